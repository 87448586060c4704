"""Relational algebra on columns of codes, with a column for each variable."""

from collections.abc import Iterable, Mapping

import numpy as np

from relatum.trees.logic import Bound, Constant, Literal, Predicates

_MIXER = np.int64(0x5851F42D4C957F2D)


class Table:
    def __init__(
        self,
        columns: Mapping[int, np.ndarray],
        orders: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] | None = None,
    ) -> None:
        self.columns = dict(columns)
        self._orders = {} if orders is None else orders  # by the places of the columns, so renaming keeps them

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, variable: int) -> np.ndarray:
        return self.columns[variable]

    def take(self, rows: np.ndarray) -> "Table":
        return Table({variable: column[rows] for variable, column in self.columns.items()})

    def named(self, variables: Iterable[int]) -> "Table":
        """Give the columns these variables. Where two get the same, they must be equal."""
        columns, equal = dict[int, np.ndarray](), np.True_
        for variable, column in zip(variables, self.columns.values(), strict=True):
            if columns.setdefault(variable, column) is not column:
                equal = equal & (columns[variable] == column)
        return (
            Table(columns, self._orders)
            if len(columns) == len(self.columns)
            else Table(columns).take(np.flatnonzero(equal))
        )

    def projected(self, variables: Iterable[int]) -> "Table":
        kept = Table({variable: column for variable, column in self.columns.items() if variable in variables})
        if len(kept.columns) == len(self.columns):
            return self
        return kept.distinct()

    def distinct(self) -> "Table":
        keys, order = self._sorted(list(self.columns))
        return self.take(order[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]])

    def spans(self, other: "Table") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give an order of `other`'s rows, and for each row here where its matches start and how many they are."""
        shared = [variable for variable in other.columns if variable in self.columns]
        keys, order = other._sorted(shared)
        wanted = packed([self[variable] for variable in shared])
        starts = keys.searchsorted(wanted)
        return order, starts, keys.searchsorted(wanted, "right") - starts

    def matching(self, other: "Table") -> "Table":
        """Keep the rows that agree with one of `other`."""
        found = self.spans(other)[2] > 0
        return self if found.all() else self.take(found)

    def joined(self, other: "Table", limit: float = np.inf) -> "Table":
        order, starts, counts = self.spans(other)
        if (total := int(counts.sum())) > limit:
            raise TooManyError
        ours = np.repeat(np.arange(len(counts)), counts)
        theirs = order[(starts + counts - counts.cumsum())[ours] + np.arange(total)]
        added = {variable: column[theirs] for variable, column in other.columns.items() if variable not in self.columns}
        return Table(self.take(ours).columns | added)

    def _sorted(self, variables: list[int]) -> tuple[np.ndarray, np.ndarray]:
        places = tuple(map(list(self.columns).index, variables))
        if places not in self._orders:
            keys = packed([self[variable] for variable in variables])
            order = keys.argsort(kind="stable")
            self._orders[places] = keys[order], order
        return self._orders[places]


class TooManyError(Exception):
    """A join would have more rows than allowed."""


def packed(columns: list[np.ndarray]) -> np.ndarray:
    """Give each row one number: exact for two columns, and a 64-bit hash for more."""
    keys = columns[0].astype(np.int64)
    for place, column in enumerate(columns[1:]):
        keys = (keys << 32 if place == 0 else (keys ^ keys >> 29) * _MIXER) + column
    return keys


def solutions(literal: Literal, predicates: Predicates) -> Table:
    """Give the distinct values of a literal's variables."""
    predicate, kept = predicates[literal.predicate], np.ones(len(predicates[literal.predicate]), bool)
    variables, columns = [], []
    for argument, column in zip(literal.arguments, predicate.columns, strict=True):
        if isinstance(argument, Constant):
            kept &= column == argument.code
        elif isinstance(argument, Bound):
            kept &= argument.holds(column)
        elif argument is not None:
            variables.append(argument)
            columns.append(column)
            kept &= column >= 0
    return Table(dict(enumerate(columns))).take(kept).named(variables).distinct()
