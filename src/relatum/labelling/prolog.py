"""A tree as a Prolog program, with the facts that it tests."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from relatum.labelling.naming import Naming
from relatum.labelling.tilde import TreeModel
from relatum.trees.logic import KEY, Bound, Constant, Literal, Predicate, Test
from relatum.trees.queries import independent_parts, rules

_PREFACE = """\
% A decision tree from relatum. predict(Id, Label) gives each entity's label, by the first rule that applies.
% fact(Name, ...) holds the rows that it tests, as relatum read them.
:- encoding(utf8).
:- style_check(-singleton).
:- dynamic fact/2, fact/3.

predict(Id, Label) :- entity(Id), once(label(Id, Found)), Label = Found.

summary(count, Values, N) :- length(Values, N).
summary(sum, Values, N) :- sum_list(Values, N).
summary(mean, Values, N) :- sum_list(Values, Sum), length(Values, Count), N is Sum / Count.
"""


def prolog_program(model: TreeModel) -> str:
    task, naming = model.task, Naming(model.task.scene.graph)
    predicates, numbers = model.predicates(task.scene, task.members), count()

    def value(predicate: Predicate, place: int, code: float) -> str:
        if predicate.kind == "number" and place == len(predicate.types) - 1:
            return _float(code)
        return _atom(naming.constant(predicate, place, int(code))) if code >= 0 else "[]"

    def goals(literal: Literal, number: str) -> list[str]:
        predicate, arguments, checks = predicates[literal.predicate], [], []
        for place, (argument, column) in enumerate(zip(literal.arguments, predicate.columns, strict=True)):
            if isinstance(argument, int):
                arguments.append(f"V{argument}")
                checks += [f"V{argument} \\== []"] * bool((column < 0).any())  # [] stands in an empty place
            elif isinstance(argument, Constant):
                arguments.append(value(predicate, place, argument.code))
            else:
                arguments.append(number if predicate.kind == "number" else "_")
                checks += [f"{number} {_bound(argument)}"] if argument else []
        return [f"fact({_atom(predicate.name)}, {', '.join(arguments)})", *checks]

    def body(test: Test) -> list[str]:
        names = [f"N{next(numbers)}" for _ in test.literals]
        first, *second = (goals(literal, name) for literal, name in zip(test.literals, names, strict=True))
        if test.aggregate is None:
            return [*first, *(second[0] if second else ())]
        (function, over, bound), values = test.aggregate, f"L{next(numbers)}"
        found = ", ".join([*first, *(second[0] if second else ())])
        term = f"V{over}-{'1' if function == 'count' else names[-1]}"
        return [
            f"findall({term}, ({found}), {values}), sort({values}, {values}s), pairs_values({values}s, {values}v)",
            f"{values}v \\== [], summary({function}, {values}v, {values}n), {values}n {_bound(bound)}",
        ]

    def clause(query: Sequence[Test], label: str) -> str:
        parts = [
            "\\+ \\+ (" + ", ".join(goal for test in part for goal in body(test)) + ")"
            for part in independent_parts(query)
        ]
        return f"label(V{KEY}, {_atom(label)})" + (" :-\n    " + ",\n    ".join(parts) if parts else "") + "."

    def facts(predicate: Predicate) -> Iterator[str]:
        for row in zip(*(column.tolist() for column in predicate.columns), strict=True):
            yield f"fact({_atom(predicate.name)}, {', '.join(value(predicate, *each) for each in enumerate(row))})."

    used = model.root.tested_predicates
    clauses = [clause(query, model.class_of(leaf)) for query, leaf in rules(model.root)]
    entities = [f"entity({_atom(naming.id(vertex))})." for vertex in task.members.tolist()]
    by_arity = sorted((predicates[name] for name in sorted(used)), key=lambda predicate: len(predicate.types))
    return "\n".join([_PREFACE, *clauses, "", *entities, "", *(fact for each in by_arity for fact in facts(each)), ""])


def _atom(text: str) -> str:
    return "'" + re.sub(r"['\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]", lambda found: _escaped(found[0]), text) + "'"


def _escaped(character: str) -> str:
    return "\\" + character if character in "'\\" else f"\\x{ord(character):x}\\"


def _float(number: float) -> str:
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(number)))


def _bound(bound: Bound) -> str:
    return f"{'>' if bound.above else '=<'} {_float(bound.threshold)}"
