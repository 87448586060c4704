"""A test whose variables are still open."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from relatum.trees.logic import Aggregate, Argument, Bound, Constant, Literal
from relatum.trees.modes import CONSTANT, NEW, OLD, Template


class Candidate(NamedTuple):
    """A test with its variables open. `places` say which arguments of the first literal feed the second."""

    first: Template
    value: Constant | Bound | None = None
    second: "Candidate | None" = None
    places: tuple[int, ...] = ()
    function: str | None = None  # of an aggregate over the last of `places`, which `value` then bounds

    def literals(self, inputs: Sequence[int], fresh: Iterator[int]) -> tuple[list[Literal], Aggregate | None]:
        given, arguments = iter(inputs), list[Argument]()
        for slot in self.first.slots:
            arguments.append(
                next(given) if slot == OLD else next(fresh) if slot == NEW else self.value if slot == CONSTANT else None
            )
        if parts := self.first.predicate.parts:
            return [Literal(name, tuple(arguments[place] for place in places)) for name, places in parts], None
        fed = [argument for place in self.places if isinstance(argument := arguments[place], int)]
        literals = [
            Literal(self.first.predicate.name, tuple(arguments)),
            *(self.second.literals(fed, fresh)[0] if self.second else ()),
        ]
        return literals, Aggregate(self.function, fed[-1], self.value) if isinstance(
            self.value, Bound
        ) and self.function else None
