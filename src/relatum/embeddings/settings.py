"""An embedding's settings: what the user asked for, and defaults that follow from the graph's shape."""

from dataclasses import dataclass, replace

import numpy as np

from relatum.data.graph import Graph
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import Model
from relatum.embeddings.models import model_named
from relatum.runtime.errors import InputError, check_range, choose

EFFORTS = {"low": 0.5, "normal": 1.0, "high": 2.0}  # scales both the dimension and the epochs
CHOICES = {
    "loss": ("softmax", "margin", "bce", "self-adversarial"),
    "sampling": ("batch", "uniform", "bernoulli", "adversarial", "typed", "all"),
    "regulariser": ("n3", "lp", "dura", "none"),
    "optimiser": ("adagrad", "adam"),
}
_LARGEST_MATRIX = 1_024  # rows
_SPARSE = 8  # facts that an entity is in, on average


@dataclass(frozen=True)
class Settings:
    model: str
    dim: int  # real numbers in an entity's row
    epochs: int
    batch: int  # queries a step; a fact gives two
    loss: str
    margin: float
    sampling: str
    negatives: int  # uniform draws a step; as many as there are entities means each of them once
    filtered: bool
    temperature: float  # 0 weights all negatives alike
    optimiser: str
    learning_rate: float
    regulariser: str
    power: float
    strength: float
    aim: float | None  # if set, `strength` is only the start, and validation steers it: see penalty.py
    dropout: float


@dataclass(frozen=True)
class Wishes:
    """None leaves a setting to its default. A wish that could not act is refused."""

    model: str = "ComplEx"  # as `model_name` gives it; or "auto", for the one under a reranker
    effort: str = "normal"
    dim: int | None = None
    epochs: int | None = None
    batch: int | None = None
    loss: str | None = None
    margin: float | None = None
    sampling: str | None = None
    negatives: int | None = None
    filtered: bool | None = None
    temperature: float | None = None
    optimiser: str | None = None
    learning_rate: float | None = None
    regulariser: str | None = None
    power: float | None = None
    strength: float | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, choose(f"--{name}", getattr(self, name), allowed))
        check_range("--dim", self.dim, self._model.least_dim, 16_384, optional=True)
        check_range("--epochs", self.epochs, 1, 1_000_000, optional=True)
        check_range("--batch", self.batch, 1, 65_536, optional=True)
        check_range("--negatives", self.negatives, int(self.sampling in ("uniform", "bernoulli")), 2**31, optional=True)
        for option, value, low, high in (
            ("--margin", self.margin, 0, 1_000), ("--temperature", self.temperature, 0, 100),
            ("--learning-rate", self.learning_rate, 1e-9, 100), ("--power", self.power, 1, 8),
            ("--strength", self.strength, 0, 100), ("--dropout", self.dropout, 0, 0.95),
        ):  # fmt: skip
            check_range(option, value, low, high, whole=False, optional=True)
        if self.filtered not in (None, True, False):
            raise InputError(f"filtered must be True or False; got {self.filtered!r}.")
        for wrong, message in self._conflicts():
            if wrong:
                raise InputError(message)

    def _conflicts(self) -> list[tuple[object, str]]:
        model, softmax = self._model, self._loss == "softmax"
        return [
            ((self.dim or 0) % model.reals_per_coordinate,
             f"{model.name} stores pairs of reals, so --dim must be even; got {self.dim}."),
            (model.longest_run > 1 and (self.dim or 0) > _LARGEST_MATRIX,
             f"{model.name} has dim² numbers for each relation. Lower --dim to {_LARGEST_MATRIX:,} or less."),
            (self._scale != 1 and self.dim and self.epochs and self.model != "auto",
             "--effort sets --dim and --epochs, and both are given. Leave one of the three out."),
            (softmax and self.margin is not None,
             "--margin cannot act on the softmax loss. Add --loss margin, bce or self-adversarial."),
            (softmax and self.sampling == "adversarial",
             "The softmax loss weights negatives by their scores already. Add --loss margin or bce, or leave out "
             "--sampling adversarial."),
            (self.temperature is not None and not self._adversarial,
             "--temperature weights adversarial negatives. Add --loss self-adversarial or --sampling adversarial."),
            (self.sampling == "all" and self.negatives is not None,
             "--sampling all draws nothing, so --negatives cannot act. Leave one out."),
            (self.batch == 1 and self.negatives == 0, "A query alone in its batch needs --negatives of 1 or more."),
            (self.power is not None and self._regulariser != "lp", "--power is that of Lp. Add --regulariser lp."),
            (self.strength is not None and self._regulariser == "none",
             "--strength needs a regulariser. Add --regulariser n3, lp or dura."),
            (self._regulariser == "dura" and model.kernel is not Kernel.DOT,
             f"DURA is for models that score by an inner product, and {model.name} scores by a distance. "
             "Use --regulariser n3 or lp."),
        ]  # fmt: skip

    @property
    def _model(self) -> Model:
        return model_named("ComplEx" if self.model == "auto" else self.model)

    @property
    def _scale(self) -> float:
        return EFFORTS[choose("--effort", self.effort, EFFORTS)]

    @property
    def _loss(self) -> str:
        return self.loss or "softmax"

    @property
    def _adversarial(self) -> bool:
        return self._loss == "self-adversarial" or self.sampling == "adversarial"

    @property
    def _regulariser(self) -> str:
        return self.regulariser or self._model.recipe.regulariser

    def settings_for(self, graph: Graph) -> Settings:
        """docs/embeddings.md gives the reasons for these defaults."""
        model, entities, queries, scale = self._model, len(graph.entities), 2 * len(graph), self._scale
        recipe, degree, redundancy = model.recipe, queries / entities, _redundancy(graph)
        strength = recipe.strength * np.clip(0.24 * degree**-0.35 * (1 - redundancy), 0.01, 0.1)
        # Where facts restate each other, or join a large share of all pairs, the best ranks need overconfidence.
        fullness = np.log10(len(graph) / entities**2)
        aim = min(np.interp(redundancy, [0.35, 0.75], [1.05, 0.8]), np.interp(fullness, [-2.7, -2.1], [1.05, 0.8]))
        dim = 512 if queries <= 4_000_000 else 256 if queries <= 40_000_000 else 128
        epochs = np.clip(8 * (550_000 / queries) ** 0.7, np.interp(redundancy, [0.4, 0.75], [6, 12]), 60)
        negatives = entities if entities <= 1024 else np.clip(entities // 32 // 256 * 256, 512, 2048)
        if self.model == "auto" and degree < _SPARSE and entities > 1024:  # rules do most of the work there
            dim, epochs, negatives = 128, 2 * epochs / 3, negatives // 2
        if self.sampling == "typed":
            if (self.negatives or 0) >= entities:
                raise InputError(
                    f"--sampling typed cannot act if all {entities:,} entities are drawn. Lower --negatives."
                )
            negatives = min(negatives, entities // 16)
        dim = self.dim or int(scale * recipe.dim * dim)
        rate = recipe.learning_rate * round(np.interp(degree, [10, 30], [0.5, 0.3]), 2)
        if model.kernel is not Kernel.DOT:  # a distance over more coordinates needs smaller ones
            rate *= (256 / dim) ** 0.5
            strength *= 1 if model.kernel is Kernel.L2 else dim / 256
        softmax, regulariser = self._loss == "softmax", self._regulariser
        if regulariser == "lp":  # numbers are about 0.3, so a lower power bites harder
            strength *= 0.3 ** ((3 if recipe.regulariser == "n3" else 2) - (self.power or 2))
        if not softmax:  # among distances, a binary loss's margin holds the scale by itself
            strength *= 0.4 if self._loss == "margin" or model.kernel is Kernel.DOT else 0.01
        steered = softmax and self.strength is None and regulariser != "none"
        defaults = Settings(
            model=model.name,
            dim=int(dim),
            epochs=round((min(scale, 1) if self.model == "auto" else scale) * recipe.epochs * epochs),
            batch=1024 if queries >= 50_000 else 256,
            loss=self._loss,
            margin=_margin(self._loss, model),
            sampling="batch",
            negatives=int(entities if self.sampling == "all" else negatives),
            filtered=not softmax,
            temperature=float(self._adversarial),
            optimiser="adagrad",
            learning_rate=float(f"{rate / 12 if self.optimiser == 'adam' else rate:.3g}"),
            regulariser=regulariser,
            power=3.0 if regulariser == "n3" else 2.0,
            strength=0.0 if regulariser == "none" else round(float(strength), 4 if strength > 0.01 else 6),
            aim=round(float(recipe.aim * aim), 2) if steered else None,
            dropout=recipe.dropout,
        )
        wished = {name: value for name, value in vars(self).items() if value is not None}
        given = {name: type(getattr(defaults, name))(wished[name]) for name in wished.keys() - {"model", "effort"}}
        return replace(defaults, **given)


def _margin(loss: str, model: Model) -> float:
    if loss == "softmax":
        return 0.0
    of_products, of_distances = (4.0, 9.0) if loss == "margin" else (0.0, 6.0)
    return of_products if model.kernel is Kernel.DOT else of_distances


def _redundancy(graph: Graph) -> float:
    """Give the share of facts whose two entities another fact joins too. Where it is high, memorising facts pays."""
    heads, _, tails = graph.facts.T
    pairs = np.minimum(heads, tails).astype(np.int64) * len(graph.entities) + np.maximum(heads, tails)
    return 1 - np.count_nonzero(np.unique_counts(pairs).counts == 1) / len(graph)
