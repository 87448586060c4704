"""A table of trainable rows. The trainer only fetches rows and updates rows, so the table may live anywhere."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings import compiled, portable
from relatum.embeddings.portable import Descent, Gradient

Wanted = tuple[np.ndarray, np.ndarray]  # rows, and how often each is used


def operations(device: torch.device) -> ModuleType:
    return compiled if device.type == "cpu" else portable


class Table:
    """Float32 rows under a row-sparse optimiser. A shared array is a table whose rows every step touches."""

    def __init__(self, weights: Tensor, pace: float, optimiser: str) -> None:
        self.weights, self.rows = weights, weights.view(len(weights), -1) if weights.dim() > 1 else weights.view(1, -1)
        self.squares = torch.zeros_like(self.rows)
        self.means = torch.zeros_like(self.rows if optimiser == "adam" else self.rows[:0])
        self._pace, self._operations = pace, operations(weights.device)

    def prepare(self, wanted: Sequence[Wanted]) -> np.ndarray:
        """Hear which rows each of several processes wants in a coming step. Give the numbers to fetch this one's by."""
        return wanted[0][0]

    def begin(self) -> None:
        """Wait for the rows of the next step that was prepared."""

    def fetch(self, rows: Tensor, out: Tensor) -> Tensor:
        self._operations.gather(self.rows, rows, out)
        return out

    def collected(self, gradient: Gradient | None) -> Gradient | None:
        """Take this process's gradient, and give any that is now due in the rows that are held here."""
        return gradient

    def update(self, gradient: Gradient, descent: Descent, part: int, parts: int) -> None:
        """Update one of `parts` disjoint sets of rows. The parts may run at once."""
        paced = descent._replace(rate=descent.rate * self._pace)
        self._operations.descend(self.rows, self.squares, self.means, gradient, paced, part, parts)
