"""An embedding's settings: what the user asked for, and defaults that follow from the graph's shape."""

from dataclasses import asdict, dataclass

from relatum.data.graph import Graph
from relatum.embeddings.models import MODELS
from relatum.runtime.errors import InputError, check_range, choose

EFFORTS = {"low": 0.5, "normal": 1.0, "high": 2.0}  # scales both the dimension and the epochs


@dataclass(frozen=True)
class Settings:
    model: str
    dim: int  # real numbers in a row
    epochs: int
    batch: int  # queries a step; a fact gives two
    negatives: int  # uniform draws a step; as many as there are entities means each of them once
    learning_rate: float
    n3: float


@dataclass(frozen=True)
class Wishes:
    """None leaves a setting to its default."""

    model: str = "auto"
    effort: str = "normal"
    dim: int | None = None
    epochs: int | None = None
    batch: int | None = None
    negatives: int | None = None
    learning_rate: float | None = None
    n3: float | None = None

    def __post_init__(self) -> None:
        check_range("--dim", self.dim, 1, 16_384)
        check_range("--epochs", self.epochs, 1, 1_000_000)
        check_range("--batch", self.batch, 1, 65_536)
        check_range("--negatives", self.negatives, 0, 2**31)
        check_range("--learning-rate", self.learning_rate, 1e-9, 100, whole=False)
        check_range("--n3", self.n3, 0, 100, whole=False)
        if self.dim and self.dim % MODELS[self._model].reals_per_coordinate:
            raise InputError(
                f"{self._model} stores complex numbers as pairs of reals, so --dim must be even; got {self.dim}."
            )
        if self._scale != 1 and self.dim and self.epochs:
            raise InputError("--effort sets --dim and --epochs, and both are given. Leave one of the three out.")

    @property
    def _model(self) -> str:
        name = choose("--model", self.model, ["auto", *MODELS])
        return "ComplEx" if name == "auto" else name

    @property
    def _scale(self) -> float:
        return EFFORTS[choose("--effort", self.effort, EFFORTS)]

    def settings_for(self, graph: Graph) -> Settings:
        chosen = asdict(_defaults(graph, self._model, self._scale))
        for name, default in chosen.items():
            if name != "model" and (wish := getattr(self, name)) is not None:
                chosen[name] = type(default)(wish)
        return Settings(**chosen)


def _defaults(graph: Graph, model: str, scale: float) -> Settings:
    return Settings(model, 512, 10, 1024, 512, 0.2, 0.05)
