"""The embedding models. Each is a query and a kernel: score = kernel(query(anchor, relation), candidate)."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from relatum.embeddings.kernels import Dot, Kernel


class Model(ABC):
    """A formula, with no state. Training, ranking and prediction all use this one statement of it.

    Heads are predicted as the tails of a reciprocal relation, so a model needs no code for them.
    """

    kernel: ClassVar[Kernel] = Dot()
    reals_per_coordinate: ClassVar[int] = 1

    @abstractmethod
    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        """Map (batch, dim) entity rows and (batch, dim) relation rows to (batch, dim) queries."""


class DistMult(Model):
    """Yang et al., 2015: score = sum_k h_k r_k t_k."""

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return anchor * relation


class ComplEx(Model):
    """Trouillon et al., 2016: score = Re(sum_k h_k r_k conj(t_k)). Rows hold (real, imaginary) pairs."""

    reals_per_coordinate = 2

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return torch.view_as_real(_complex(anchor) * _complex(relation)).flatten(1)


def _complex(rows: Tensor) -> Tensor:
    return torch.view_as_complex(rows.unflatten(1, (-1, 2)))


MODELS: dict[str, Model] = {"ComplEx": ComplEx(), "DistMult": DistMult()}
