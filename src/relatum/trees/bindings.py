"""The solutions of a node's query for all examples at once, kept as factors so that they never multiply out."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from relatum.trees.logic import KEY, Predicates, Test
from relatum.trees.tables import Table, solutions


@dataclass(frozen=True)
class Bindings:
    """Each factor has the key and some other variables, and the solutions are the factors' join.

    The factors form no cycle, and every row of each is part of a solution. So the values that a variable can take are
    those in any factor that has it. The first factor has only the key.
    """

    factors: tuple[Table, ...]

    @classmethod
    def of(cls, keys: np.ndarray) -> "Bindings":
        return cls((Table({KEY: keys}),))

    @property
    def keys(self) -> np.ndarray:
        return self.factors[0][KEY]

    def only(self, keys: np.ndarray) -> "Bindings":
        return Bindings(tuple(factor.take(np.isin(factor[KEY], keys, kind="table")) for factor in self.factors))

    def joined(self, table: Table, limit: float = np.inf) -> Table:
        """Give the rows of `table` that agree with a solution, each with its key and what connects its variables."""
        pending = self._core(table.columns.keys())
        pending.sort(
            key=lambda factor: (
                len(factor.columns) == 1,
                len(factor) if factor.columns.keys() & table.columns.keys() - {KEY} else np.inf,
            )
        )
        result = pending.pop(0).joined(table, limit)
        while pending:
            closest = max(pending, key=lambda factor: len(factor.columns.keys() & result.columns.keys()))
            pending.remove(closest)
            result = result.joined(closest, limit)
        return result

    def given(self, test: Test, predicates: Predicates, limit: float = np.inf) -> "Bindings":
        """Keep the examples and solutions for which the test holds too."""
        bindings = self
        for table in tables_of(test, predicates):
            bindings = bindings.with_factor(bindings.joined(table, limit))
        return bindings

    def with_factor(self, new: Table) -> "Bindings":
        factors, changed = [*self.factors, new], [len(self.factors)]
        while changed:
            source = factors[place := changed.pop()]
            for other, factor in enumerate(factors):
                if other != place and (kept := factor.matching(source)) is not factor:
                    factors[other] = kept
                    changed += [other] * (other not in changed)
        covered = (factor for factor in factors[1:-1] if not factor.columns.keys() <= new.columns.keys())
        return Bindings((factors[0], *covered, *factors[-1:] * (len(new.columns) > 1)))

    def one_solution(self) -> dict[int, int]:
        """Give a value for each variable, for the first example."""
        bindings, values = self, dict[int, int]()
        while unfixed := [factor for factor in bindings.factors if factor.columns.keys() - values.keys()]:
            row = unfixed[0].take(np.zeros(1, int))
            bindings = bindings.with_factor(row)
            values |= {variable: int(column[0]) for variable, column in row.columns.items()}
        return values

    def _core(self, wanted: Collection[int]) -> list[Table]:
        """Strip away each factor that says nothing of the wanted variables which another does not (GYO reduction)."""
        scopes = {place: set(factor.columns) for place, factor in enumerate(self.factors)}
        while True:
            for place, scope in scopes.items():
                scope &= {KEY, *wanted}.union(*(other for at, other in scopes.items() if at != place))
            spare = [at for at in scopes if any(scopes[at] <= scope for other, scope in scopes.items() if other != at)]
            if not spare:
                return [self.factors[place].projected(scope) for place, scope in scopes.items()]
            del scopes[max(spare, key=lambda place: len(self.factors[place]))]


def tables_of(test: Test, predicates: Predicates) -> list[Table]:
    """Give tables whose join is the test. Variables that nothing below it uses are projected away."""
    wanted = {*test.inputs, *test.new}
    if test.aggregate:
        return [_aggregated(test, predicates)]
    first, *second = (solutions(literal, predicates) for literal in test.literals)
    if second and (second[0].columns.keys() - first.columns.keys()) & wanted:
        return [first.matching(second[0]), second[0]]
    return [(first.matching(second[0]) if second else first).projected(wanted)]


def _aggregated(test: Test, predicates: Predicates) -> Table:
    assert test.aggregate
    function, over, bound = test.aggregate
    pairs = solutions(test.literals[0], predicates)
    values = np.ones(len(pairs))
    if function != "count":
        *holders, numbers = predicates[test.literals[1].predicate].columns
        variables = [argument for argument in test.literals[1].arguments if isinstance(argument, int)]
        pairs = pairs.joined(Table({**dict(zip(variables, holders, strict=True)), -1: numbers}))
        values = pairs[-1]
    elif len(test.literals) > 1:
        pairs = pairs.matching(solutions(test.literals[1], predicates))
        values = values[: len(pairs)]
    groups = pairs.projected(set(pairs.columns) - {over, -1})
    order, starts, counts = groups.spans(pairs)
    return groups.take(bound.holds(reduced(function, values[order], starts, counts)))


def reduced(function: str, values: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sum up runs of values, which follow each other and are not empty."""
    if not len(starts):
        return values[:0]
    totals: np.ndarray = np.add.reduceat(values, starts)
    return totals / counts if function == "mean" else totals
