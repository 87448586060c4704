"""The language of the trees: predicates as integer tables, and the tests made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

KEY = 0  # the variable that stands for the example


@dataclass(frozen=True, eq=False)
class Predicate:
    """A column of codes for each argument. The last of a `number` holds floats, and can only be compared."""

    name: str
    kind: str  # relation, category, flag, number or latent
    types: tuple[str, ...]
    columns: tuple[np.ndarray, ...]
    values: Sequence[str] = ()  # what the last argument's codes stand for, unless they are entities
    parts: tuple[tuple[str, tuple[int, ...]], ...] = ()  # if it joins two predicates: their names and their places here

    def __len__(self) -> int:
        return len(self.columns[0])


Predicates = Mapping[str, Predicate]


class Constant(NamedTuple):
    code: int


class Bound(NamedTuple):
    """In place of a number: one that is above the threshold, or else one that is not."""

    above: bool
    threshold: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return values > self.threshold if self.above else values <= self.threshold


Argument = int | Constant | Bound | None  # a variable's number; None is a variable that is used nowhere else


class Literal(NamedTuple):
    predicate: str
    arguments: tuple[Argument, ...]

    @property
    def variables(self) -> list[int]:
        return list(dict.fromkeys(argument for argument in self.arguments if isinstance(argument, int)))


class Aggregate(NamedTuple):
    """Sums up the distinct values of `over`, or the numbers that the last literal gives them. Fails on none."""

    function: str  # count, mean or sum
    over: int
    bound: Bound


@dataclass(frozen=True)
class Test:
    """One or two literals. They bring in the variables `new`, which the tests below the yes branch may use."""

    literals: tuple[Literal, ...]
    inputs: tuple[int, ...]
    new: Mapping[int, str] = field(default_factory=dict)  # with their types
    aggregate: Aggregate | None = None
