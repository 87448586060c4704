"""The usual summaries of ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Metrics:
    """Mean rank, mean reciprocal rank, and the share of ranks that are at most 1, 3 and 10."""

    mr: float
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float

    @classmethod
    def of(cls, ranks: np.ndarray) -> Self:
        return cls(*(float(values.mean()) for values in (ranks, 1 / ranks, ranks <= 1, ranks <= 3, ranks <= 10)))
