"""What an embedding model is: tables, a query and a kernel. score = kernel(query(anchor, relation), candidate)."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.kernels import Kernel

DEFINED: dict[str, type["Model"]] = {}  # every subclass so far, by name; a model file holds only the name


class Weights(NamedTuple):
    """One table's row, or one shared array."""

    shape: int | tuple[int, ...]
    spread: float = 0.03  # they start normal, with this standard deviation
    mean: float | np.ndarray = 0.0
    pace: float = 1.0  # scales the learning rate
    penalised: bool = True  # whether the regulariser acts on a table's rows

    def drawn(self, random: np.random.Generator, rows: int | None = None) -> Tensor:
        """Give the array, or a table of flat rows."""
        shape = (self.shape,) if isinstance(self.shape, int) else self.shape
        values = random.standard_normal(shape if rows is None else (rows, *shape), np.float32)
        values *= self.spread
        values += self.mean
        return torch.from_numpy(values if rows is None else values.reshape(rows, math.prod(shape)))


class Tables(NamedTuple):
    entity: Weights
    relation: Weights
    shared: Mapping[str, Weights] = {}  # arrays that all queries use; `query` gets them by name


class Recipe(NamedTuple):
    """How a model's defaults differ from ComplEx's. All but the last two are factors."""

    dim: float = 1.0
    epochs: float = 1.0
    learning_rate: float = 1.0
    strength: float = 1.0
    aim: float = 1.0  # see penalty.py
    regulariser: str = "n3"
    dropout: float = 0.0


class Model:
    """A formula, with no state. Training, ranking and prediction all use this one statement of it.

    Heads are predicted as the tails of a reciprocal relation, so a model needs no code for them.
    """

    # Maps (batch, dim) entity rows, their flat relation rows and any shared arrays to the kernel's queries.
    query: Callable[..., Tensor]
    name: ClassVar[str]
    kernel: ClassVar[Kernel] = Kernel.DOT
    recipe: ClassVar[Recipe] = Recipe()
    reals_per_coordinate: ClassVar[int] = 1
    least_dim: ClassVar[int] = 1
    # Where a relation's row is dear, training puts up to this many of its queries in a run, and fetches it once.
    # `query` then gets a relation row for each equal run of anchors.
    longest_run: ClassVar[int] = 1

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = name or cls.__name__
        DEFINED[cls.name] = cls

    def tables(self, dim: int) -> Tables:
        return Tables(entity=Weights(dim), relation=Weights(dim))
