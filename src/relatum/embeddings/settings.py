"""An embedding's settings: what the user asked for, and defaults that follow from the graph's shape."""

from dataclasses import dataclass

import numpy as np

from relatum.data.graph import Graph
from relatum.embeddings.models import MODELS
from relatum.runtime.errors import InputError, check_range, choose

EFFORTS = {"low": 0.5, "normal": 1.0, "high": 2.0}  # scales both the dimension and the epochs
_SPARSE = 8  # facts that an entity is in, on average


@dataclass(frozen=True)
class Settings:
    model: str
    dim: int  # real numbers in a row
    epochs: int
    batch: int  # queries a step; a fact gives two
    negatives: int  # uniform draws a step; as many as there are entities means each of them once
    learning_rate: float
    n3: float
    n3_aim: float | None  # if set, `n3` is only the start, and validation steers it: see penalty.py


@dataclass(frozen=True)
class Wishes:
    """None leaves a setting to its default."""

    model: str = "ComplEx"  # or "auto", for the one under a reranker
    effort: str = "normal"
    dim: int | None = None
    epochs: int | None = None
    batch: int | None = None
    negatives: int | None = None
    learning_rate: float | None = None
    n3: float | None = None

    def __post_init__(self) -> None:
        check_range("--dim", self.dim, 1, 16_384, optional=True)
        check_range("--epochs", self.epochs, 1, 1_000_000, optional=True)
        check_range("--batch", self.batch, 1, 65_536, optional=True)
        check_range("--negatives", self.negatives, 0, 2**31, optional=True)
        check_range("--learning-rate", self.learning_rate, 1e-9, 100, whole=False, optional=True)
        check_range("--n3", self.n3, 0, 100, whole=False, optional=True)
        if (self.dim or 0) % MODELS[self._model].reals_per_coordinate:
            raise InputError(
                f"{self._model} stores complex numbers as pairs of reals, so --dim must be even; got {self.dim}."
            )
        if self._scale != 1 and self.dim and self.epochs and not self._reranked:
            raise InputError("--effort sets --dim and --epochs, and both are given. Leave one of the three out.")

    @property
    def _model(self) -> str:
        name = choose("--model", self.model, ["auto", *MODELS])
        return "ComplEx" if name == "auto" else name

    @property
    def _reranked(self) -> bool:
        return self.model.casefold() == "auto"

    @property
    def _scale(self) -> float:
        return EFFORTS[choose("--effort", self.effort, EFFORTS)]

    def settings_for(self, graph: Graph) -> Settings:
        """docs/embeddings.md gives the reasons for these defaults."""
        entities, queries, scale = len(graph.entities), 2 * len(graph), self._scale
        degree, redundancy = queries / entities, _redundancy(graph)
        n3 = np.clip(0.24 * degree**-0.35 * (1 - redundancy), 0.01, 0.1)
        # Where facts restate each other, or join a large share of all pairs, the best ranks need overconfidence.
        fullness = np.log10(len(graph) / entities**2)
        aim = min(np.interp(redundancy, [0.35, 0.75], [1.05, 0.8]), np.interp(fullness, [-2.7, -2.1], [1.05, 0.8]))
        dim = 512 if queries <= 4_000_000 else 256 if queries <= 40_000_000 else 128
        epochs = np.clip(8 * (550_000 / queries) ** 0.7, np.interp(redundancy, [0.4, 0.75], [6, 12]), 60)
        negatives = entities if entities <= 1024 else np.clip(entities // 32 // 256 * 256, 512, 2048)
        if self._reranked and degree < _SPARSE and entities > 1024:  # rules do most of the work, and folds do more good
            dim, epochs, negatives = 128, 2 * epochs / 3, negatives // 2
        return Settings(
            model=self._model,
            dim=int(self.dim or scale * dim),
            epochs=int(self.epochs or round((min(scale, 1) if self._reranked else scale) * epochs)),
            batch=int(self.batch or (1024 if queries >= 50_000 else 256)),
            negatives=int(negatives if self.negatives is None else self.negatives),
            learning_rate=float(self.learning_rate or round(np.interp(degree, [10, 30], [0.5, 0.3]), 2)),
            n3=float(round(n3, 4) if self.n3 is None else self.n3),
            n3_aim=round(float(aim), 2) if self.n3 is None else None,
        )


def _redundancy(graph: Graph) -> float:
    """Give the share of facts whose two entities another fact joins too. Where it is high, memorising facts pays."""
    heads, _, tails = graph.facts.T
    pairs = np.minimum(heads, tails).astype(np.int64) * len(graph.entities) + np.maximum(heads, tails)
    return 1 - np.count_nonzero(np.unique_counts(pairs).counts == 1) / len(graph)
