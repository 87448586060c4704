"""Graphs in which one pattern alone decides the hidden facts, and small ground truths that some models cannot fit."""

from typing import NamedTuple

import numpy as np

X, Y, Z = R, S, T = range(3)
_ENTITIES, _HIDDEN = 100, 0.2


class Form(NamedTuple):
    """A *case* of a pattern is some facts about the same few entities. The last fact is the one that may be hidden."""

    facts: list[tuple[int, int, int]]
    truths: list[str]  # of the facts, in each round's sort of case
    undecided: tuple[str, ...] = ()  # sorts that the pattern allows, but does not decide: these are never hidden
    apart: bool = False  # whether each case has entities of its own


FORMS = {
    "symmetry": Form([(X, R, X), (X, R, Y), (Y, R, X)], ["011", "000"] * 2),
    "anti-symmetry": Form([(X, R, Y), (Y, R, X)], ["10", "01"] * 2, apart=True),
    "inversion": Form([(Y, R, X), (X, R, Y), (Y, S, X)], ["011", "000"] * 2),
    "composition": Form([(X, R, Y), (Y, S, Z), (X, T, Z)], ["111", "100", "010"]),
    "hierarchy": Form([(X, R, Y), (X, S, Y)], ["11", "00"] * 4 + ["01"], undecided=("01",)),
    "intersection": Form([(X, R, Y), (X, S, Y), (X, T, Y)], ["111", "100", "111", "010"]),
    "mutual-exclusion": Form([(X, R, Y), (X, S, Y)], ["10", "01"] * 2, apart=True),
}


class Puzzle(NamedTuple):
    facts: np.ndarray  # (cases, facts, 3)
    truths: np.ndarray  # (cases, facts)
    hidden: np.ndarray  # (cases,): whether the last fact is
    sorts: np.ndarray  # (cases,)

    def shown(self) -> tuple[np.ndarray, np.ndarray]:
        marks = np.ones_like(self.truths)
        marks[self.hidden, -1] = False
        return self.facts[marks], self.truths[marks]

    def fit(self, leads: np.ndarray) -> float:
        """Give the share of wholly shown cases in which every fact is judged rightly, for the worst sort."""
        right, sorts = ((leads > 0) == self.truths).all(axis=1)[~self.hidden], self.sorts[~self.hidden]
        return min(float(right[sorts == sort].mean()) for sort in np.unique(sorts))

    def auc(self, leads: np.ndarray) -> float:
        """Give the chance that a hidden true fact outscores a hidden false one."""
        true, false = (leads[self.hidden & (self.truths[:, -1] == truth), -1] for truth in (True, False))
        return float(np.sign(true[:, None] - false).mean() + 1) / 2


def puzzle(pattern: str, random: np.random.Generator, *, control: bool = False) -> Puzzle:
    """In each round, every entity is in one case, and all cases are of one sort. So an entity is in as many true
    facts as any other, and tells nothing by itself. A control has the same last facts, but the truths of
    the others are shuffled among the cases."""
    form = FORMS[pattern]
    entities, rounds = _matched(form, random), np.repeat(np.arange(len(form.truths)), _ENTITIES)
    entities = entities + _ENTITIES * np.arange(entities.shape[1])
    if form.apart:
        entities = np.arange(entities.size).reshape(entities.shape)
    heads, relations, tails = np.array(form.facts).T
    facts = np.stack([entities[:, heads], np.tile(relations, (len(rounds), 1)), entities[:, tails]], axis=2)
    sorts = np.array(form.truths)[rounds]
    truths = np.array([list(sort) for sort in sorts]) == "1"
    hidden = (random.random(len(rounds)) < _HIDDEN) & ~np.isin(sorts, form.undecided)
    if control:
        truths[:, :-1] = random.permutation(truths[:, :-1])
    return Puzzle(facts, truths, hidden, sorts)


def _matched(form: Form, random: np.random.Generator) -> np.ndarray:
    """Give a row of entities for each case, round by round. No two entities meet twice."""
    columns = [np.tile(np.arange(_ENTITIES), len(form.truths))]
    while len(columns) <= np.array(form.facts)[:, ::2].max():
        column = columns[0][:0]
        while len(column) < len(columns[0]):
            longer = np.r_[column, random.permutation(_ENTITIES)]
            if all(len(set(other[: len(longer)] * _ENTITIES + longer)) == len(longer) for other in columns):
                column = longer
        columns.append(column)
    return np.stack(columns, axis=1)


class Truth(NamedTuple):
    """A small ground truth."""

    text: str
    true: list[tuple[int, int, int]]
    false: list[tuple[int, int, int]]
    ratio: float = 1  # how many times as distant as a true fact a false one must be

    def shown(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.true + self.false), np.arange(len(self.true + self.false)) < len(self.true)


COUNTEREXAMPLES = (
    Truth("r(a, b), but not r(b, a)", [(0, R, 1)], [(1, R, 0)]),
    Truth("r(a, b) and r(b, a), but not r(a, a)", [(0, R, 1), (1, R, 0)], [(0, R, 0)]),
    Truth(
        "r(a, c), r(b, c) and r(b, d), but r(a, d) four times as distant",
        [(0, R, 2), (1, R, 2), (1, R, 3)], [(0, R, 3)], ratio=4,
    ),
)  # fmt: skip


def arbitrary_truth(entities: int, relations: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Toss a coin for every possible fact."""
    facts = np.indices((entities, relations, entities)).reshape(3, -1).T
    return facts, random.random(len(facts)) < 0.5
