"""What the ranker asks of a predictor."""

from typing import Protocol

import numpy as np

from relatum.runtime.errors import RelatumError

_SCORES_AT_ONCE = 4 << 20  # 16 MiB a thread; glibc reuses blocks under 32 MiB, and maps larger ones afresh


class Scorer(Protocol):
    @property
    def entities(self) -> int:
        """How many entities it knows. Higher codes are entities that it has not seen."""

    @property
    def directions(self) -> int:
        """Twice the number of relations that it knows."""

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Score every known entity as each query's answer, in a new float32 array. Threads may call this at once."""


class NotANumberError(RelatumError):
    def __init__(self) -> None:
        super().__init__(
            "The model gave a score that is not a number (NaN), which cannot be ranked. Its training has diverged: "
            "train again with a lower --learning-rate."
        )


def queries_at_once(entities: int, most: int) -> int:
    return min(max(_SCORES_AT_ONCE // entities // 16 * 16, 32 if entities < 500_000 else 16), most)
