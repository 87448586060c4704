"""A tree in words: drawn whole, or as the path that one entity takes, with the rows that put it there."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from relatum.labelling.naming import Fact, Naming
from relatum.labelling.task import Scene
from relatum.labelling.tilde import TreeModel
from relatum.latent.catalogue import catalogue
from relatum.latent.sentences import date_text
from relatum.trees.bindings import Bindings
from relatum.trees.logic import KEY, Bound, Constant, Literal, Predicates, Test
from relatum.trees.queries import letter, variables_of
from relatum.trees.tables import Table
from relatum.trees.tree import Node

_MOST_FACTS = 5


class Outline(NamedTuple):
    """A node in words."""

    text: str  # its test or, in a leaf, its class
    meanings: dict[str, str]  # of the latent features that it tests
    counts: np.ndarray
    branches: tuple["Outline", ...]  # yes, then no


class TreeText:
    def __init__(self, model: TreeModel) -> None:
        self._model, self._naming = model, Naming(model.task.scene.graph)
        self._predicates = model.predicates(model.task.scene, model.task.entities[:1])
        tests = [node.test for node in model.root.walk() if node.test]
        self._uses = Counter(
            a for test in tests for literal in test.literals for a in literal.arguments if isinstance(a, int)
        )

    def drawn(self) -> list[str]:
        heading = f"{self._model.task.name} of {self._model.task.type} {letter(KEY)}:"
        return [heading, *_lines(self.outline(), "", "")]

    def outline(self) -> Outline:
        return self._outline(self._model.root, {KEY: letter(KEY)})

    def reasons(self, scene: Scene, vertex: int) -> list[dict[str, Any]]:
        """Give each test on the entity's path, with one set of rows that satisfies all that hold."""
        predicates = self._model.predicates(scene, np.array([vertex]))
        node, bindings, names, steps = self._model.root, Bindings.of(np.array([vertex])), {KEY: letter(KEY)}, []
        while node.test:
            opened = node.test if node.test.aggregate else _opened(node.test)
            passed = bindings.given(opened, predicates)
            holds, text, below = len(passed.keys) > 0, *self._test(node.test, names)
            steps.append(
                (node.test, holds, " ".join([text, *(f"[{meaning}]" for _, meaning in self._meanings(node.test))]))
            )
            node, bindings, names = (node.branches[0], passed, below) if holds else (node.branches[1], bindings, names)
        values, naming = bindings.one_solution(), Naming(scene.graph)
        found = [
            {
                "text": f"{'yes' if holds else 'no'}: {text}",
                "facts": _facts(test, values, predicates, naming) if holds else [],
            }
            for test, holds, text in steps
        ]
        most, label = node.counts.max(), self._model.class_of(node)
        leaf = f"{most:,} of the {node.counts.sum():,} training rows on this path are {label}"
        return [*found, {"text": leaf, "facts": []}]

    def _outline(self, node: Node, names: Mapping[int, str]) -> Outline:
        if node.test is None:
            return Outline(self._model.class_of(node), {}, node.counts, ())
        text, below = self._test(node.test, names)
        branches = self._outline(node.branches[0], below), self._outline(node.branches[1], names)
        return Outline(text, dict(self._meanings(node.test)), node.counts, branches)

    def _test(self, test: Test, known: Mapping[int, str]) -> tuple[str, dict[int, str]]:
        """Also give the variables' names below the yes branch."""
        names = dict(known)
        for variable in variables_of(test):
            if variable not in names and (self._uses[variable] > 1 or test.aggregate):
                names[variable] = letter(len(names))
        shown = [self._literal(literal, names) for literal in test.literals]
        if test.aggregate is None:
            return ", ".join(shown), names
        function, over, bound = test.aggregate
        what = names[over] if function == "count" else self._literal(test.literals[1], names).removesuffix(", _)") + ")"
        unit = "" if function == "count" else self._predicates[test.literals[1].predicate].types[-1]
        among = ", ".join(shown if function == "count" else shown[:1])
        return f"{function}({what} where {among}) {_bound(bound, unit)}", dict(known)

    def _literal(self, literal: Literal, names: Mapping[int, str]) -> str:
        predicate, last = self._predicates[literal.predicate], literal.arguments[-1]
        arguments = [
            names.get(a, "_")
            if isinstance(a, int)
            else repr(self._naming.constant(predicate, place, a.code))
            if isinstance(a, Constant)
            else "_"
            for place, a in enumerate(literal.arguments)
        ]
        if self._model.task.time and len(arguments) > 2 and predicate.kind != "latent":
            arguments = arguments[1:]  # the key, which only says whose earlier rows these are
        if predicate.kind == "latent" and isinstance(last, Constant):
            return f"{predicate.name}_{predicate.values[last.code]}({', '.join(arguments[:-1])})"
        if isinstance(last, Bound):
            return f"{predicate.name}({', '.join(arguments[:-1])}) {_bound(last, predicate.types[-1])}"
        return f"{predicate.name}({', '.join(arguments)})"

    def _meanings(self, test: Test) -> Iterator[tuple[str, str]]:
        for name, (*_, last) in test.literals:
            if self._predicates[name].kind == "latent" and isinstance(last, Constant):
                feature = f"{name}_{self._predicates[name].values[last.code]}"
                yield feature, self._catalogue[feature]

    @cached_property
    def _catalogue(self) -> dict[str, str]:
        assert self._model.latent
        return dict(catalogue(self._model.latent, 1).features.select("name", "meaning").rows())


def _lines(node: Outline, lead: str, indent: str) -> Iterator[str]:
    if not node.branches:
        yield f"{lead}{node.text} ({node.counts.max():,} of {node.counts.sum():,})"
        return
    yield f"{lead}{node.text}?"
    yield from (f"{indent}|    ({meaning})" for meaning in node.meanings.values())
    yield from _lines(node.branches[0], f"{indent}+- yes: ", f"{indent}|  ")
    yield from _lines(node.branches[1], f"{indent}+- no: ", f"{indent}   ")


def _opened(test: Test) -> Test:
    """Keep all of a test's variables, so that each gets a value."""
    return Test(test.literals, test.inputs, dict.fromkeys(set(variables_of(test)) - set(test.inputs), ""))


def _bound(bound: Bound, unit: str) -> str:
    if unit == "date":
        return f"{'after' if bound.above else 'by'} {date_text(bound.threshold, 0).removesuffix(' 00:00')}"
    return f"{'>' if bound.above else '<='} {bound.threshold:.12g}" + f" {unit}" * unit.endswith("ago")


def _facts(test: Test, values: Mapping[int, int], predicates: Predicates, naming: Naming) -> list[Fact]:
    """Give a stored row for each literal, or for an aggregate the first few that it sums up."""
    solutions = [values]
    if test.aggregate:
        given = Bindings(
            (Table({KEY: np.array([values[KEY]])}), Table({v: np.array([values[v]]) for v in {KEY, *test.inputs}}))
        )
        overs = given.given(_opened(test), predicates).factors[-1][test.aggregate.over]
        solutions = [{**values, test.aggregate.over: over} for over in np.unique(overs)[:_MOST_FACTS].tolist()]
    found: list[Fact] = []
    for solution in solutions:
        for name, arguments in test.literals:
            predicate, kept = predicates[name], np.ones(len(predicates[name]), bool)
            for argument, column in zip(arguments, predicate.columns, strict=True):
                if isinstance(argument, Bound):
                    kept &= argument.holds(column)
                elif argument is not None:
                    kept &= column == (argument.code if isinstance(argument, Constant) else solution[argument])
            row = [column[kept.argmax()].item() for column in predicate.columns]
            found += naming.stated(predicate, row)
    return found
