"""A table of trainable rows. The trainer only fetches rows and updates rows, so the table may live anywhere."""

from types import ModuleType

import torch
from torch import Tensor

from relatum.embeddings import compiled, portable
from relatum.embeddings.portable import Gradient


def operations(device: torch.device) -> ModuleType:
    return compiled if device.type == "cpu" else portable


class Table:
    """Float32 rows under row-sparse Adagrad with the N3 penalty."""

    def __init__(self, weights: Tensor, reals_per_coordinate: int) -> None:
        self.weights, self.squares = weights, torch.zeros_like(weights)
        self._width = reals_per_coordinate
        self._operations = operations(weights.device)

    def fetch(self, rows: Tensor, out: Tensor) -> Tensor:
        self._operations.gather(self.weights, rows, out)
        return out

    def update(self, gradient: Gradient, rate: float, n3: float, part: int, parts: int) -> None:
        """Update one of `parts` disjoint sets of rows. The parts may run at once."""
        self._operations.adagrad(self.weights, self.squares, gradient, rate, n3, self._width, part, parts)
