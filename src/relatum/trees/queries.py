"""A tree as a list of rules, and the parts of a rule that can be solved apart."""

from collections.abc import Iterator, Sequence

from relatum.trees.logic import KEY, Test
from relatum.trees.tree import Node


def rules(node: Node, query: tuple[Test, ...] = ()) -> Iterator[tuple[tuple[Test, ...], Node]]:
    """Give each leaf, yes branches first, with the tests that hold there. The first rule that applies decides."""
    if node.test is None:
        yield query, node
    else:
        yield from rules(node.branches[0], (*query, node.test))
        yield from rules(node.branches[1], query)


def variables_of(test: Test) -> list[int]:
    return list(dict.fromkeys(variable for literal in test.literals for variable in literal.variables))


def independent_parts(query: Sequence[Test]) -> list[list[Test]]:
    """Group the tests that share a variable other than the key. Solving the groups apart spares their product."""
    parts: list[list[int]] = []
    for place, test in enumerate(query):
        ours = set(variables_of(test)) - {KEY}
        touched = [part for part in parts if any(not ours.isdisjoint(variables_of(query[at])) for at in part)]
        parts = [part for part in parts if part not in touched] + [
            sorted([place, *(at for part in touched for at in part)])
        ]
    return [[query[at] for at in part] for part in parts]


def letter(number: int) -> str:
    return chr(ord("A") + number % 26) + str(number // 26 or "")
