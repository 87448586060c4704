"""A tree: its nodes, C4.5's pruning, and sending examples down it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatum.learning.metrics import likeliest
from relatum.trees.bindings import Bindings
from relatum.trees.logic import Aggregate, Argument, Bound, Constant, Literal, Predicates, Test

_CONFIDENCE, _Z = 0.25, 0.6925  # ACE's value for the normal quantile of that confidence


@dataclass(frozen=True, eq=False)
class Node:
    counts: np.ndarray  # of the training examples, by class
    test: Test | None = None
    branches: tuple["Node", ...] = ()  # yes, then no

    @property
    def label(self) -> int:
        """The majority class, and the last of those that tie."""
        return int(likeliest(self.counts[None])[0])

    def walk(self) -> Iterator["Node"]:
        yield self
        for branch in self.branches:
            yield from branch.walk()

    @property
    def inner_nodes(self) -> int:
        return sum(node.test is not None for node in self.walk())

    @property
    def tested_predicates(self) -> set[str]:
        return {literal.predicate for node in self.walk() if node.test for literal in node.test.literals}

    @property
    def estimated_errors(self) -> float:
        if self.branches:
            return sum(branch.estimated_errors for branch in self.branches)
        size = int(self.counts.sum())
        wrong = size - int(self.counts.max()) + 0.5
        if wrong < 1:
            return float(size * (1 - _CONFIDENCE ** (1 / size)))
        return float(size * (wrong + _Z**2 / 2 + _Z * np.sqrt(wrong * (1 - wrong / size) + _Z**2 / 4)) / (size + _Z**2))

    def merged(self) -> "Node":
        """Join sibling leaves that predict one class, from the bottom up."""
        branches = tuple(branch.merged() for branch in self.branches)
        alike = not any(branch.branches for branch in branches) and len({branch.label for branch in branches}) <= 1
        return Node(self.counts) if alike else replace(self, branches=branches)

    def pruned(self) -> "Node":
        node, leaf = replace(self, branches=tuple(branch.pruned() for branch in self.branches)), Node(self.counts)
        return leaf if leaf.estimated_errors <= node.estimated_errors else node

    def tightened(self) -> "Node":
        """Keep in each test's `new` only the variables that are used below it."""
        if self.test is None:
            return self
        used = {variable for node in self.branches[0].walk() if node.test for variable in node.test.inputs}
        test = replace(self.test, new={v: kind for v, kind in self.test.new.items() if v in used})
        return Node(self.counts, test, tuple(branch.tightened() for branch in self.branches))

    def leaves(self, bindings: Bindings, predicates: Predicates) -> Iterator[tuple["Node", np.ndarray]]:
        """Give each leaf that is reached, with the keys that reach it."""
        if self.test is None:
            yield self, bindings.keys
        elif len(bindings.keys):
            passed = bindings.given(self.test, predicates)
            yield from self.branches[0].leaves(passed, predicates)
            yield from self.branches[1].leaves(bindings.only(np.setdiff1d(bindings.keys, passed.keys)), predicates)

    def to_plain(self) -> dict[str, Any]:
        if self.test is None:
            return {"counts": self.counts.tolist()}
        literals = [
            [name, [a._asdict() if isinstance(a, tuple) else a for a in arguments]]
            for name, arguments in self.test.literals
        ]
        return {
            "counts": self.counts.tolist(), "literals": literals, "inputs": self.test.inputs,
            "new": list(self.test.new.items()), "aggregate": self.test.aggregate,
            "branches": [branch.to_plain() for branch in self.branches],
        }  # fmt: skip

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Node":
        def argument(entry: Any) -> Argument:
            return (Constant if "code" in entry else Bound)(**entry) if isinstance(entry, dict) else entry

        if "branches" not in plain:
            return cls(np.array(plain["counts"]))
        literals = tuple(Literal(name, tuple(map(argument, arguments))) for name, arguments in plain["literals"])
        summed = plain["aggregate"] and Aggregate(*plain["aggregate"][:2], Bound(*plain["aggregate"][2]))  # type: ignore[call-arg]
        test = Test(literals, tuple(plain["inputs"]), dict(plain["new"]), summed)
        return cls(np.array(plain["counts"]), test, tuple(map(cls.from_plain, plain["branches"])))
