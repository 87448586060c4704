"""Growing a tree: at each node, every candidate test is counted for all examples at once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, product

import numpy as np
from scipy.special import xlogy

from relatum.trees import kernels
from relatum.trees.bindings import Bindings
from relatum.trees.blocks import ROW
from relatum.trees.coverage import Coverage, Coverages
from relatum.trees.logic import KEY, Predicates, Test
from relatum.trees.tables import Table, TooManyError
from relatum.trees.tree import Node

CRITERIA = ("gain-ratio", "gain")
MOST_DEPTH = 100
_TIE = 1e-12
# A test costs this share of the bits that it takes to name it, and this of all the information in the labels.
_BITS_SHARE, _LEAST_SHARE = 0.8, 0.0025
_VARIABLE_BITS = 3  # to name a variable other than the key
_ROWS_EACH, _LEAST_ROWS = 300, 200_000  # the most bindings in one factor: for each example, and in any case


@dataclass(frozen=True)
class Growth:
    criterion: str = "gain-ratio"
    min_cases: int = 2
    penalty: float = 1.0  # how much of a test's cost its gain must repay
    max_depth: int = MOST_DEPTH


class Grower:
    def __init__(
        self, coverages: Coverages, predicates: Predicates, key_type: str, growth: Growth, keyed: bool = False
    ) -> None:
        self._coverages, self._predicates, self._key_type, self._growth, self._keyed = (
            coverages,
            predicates,
            key_type,
            growth,
            keyed,
        )

    def grow(self, keys: np.ndarray, labels: np.ndarray, classes: int) -> Node:
        """Give the unpruned tree."""
        self._labels, self._classes = np.zeros(keys.max() + 1, np.int64), classes
        self._labels[keys] = labels
        self._n_log_n = xlogy(np.arange(len(keys) + 1), np.arange(len(keys) + 1)) / np.log(2)
        self._least_gain = _LEAST_SHARE * (self._n_log_n[-1] - self._n_log_n[np.bincount(labels)].sum())
        self._fresh = count(KEY + 1)
        self._limit = max(_LEAST_ROWS, min(_ROWS_EACH * len(keys), 50 * _LEAST_ROWS))
        return self._node(Bindings.of(np.sort(keys)), {KEY: self._key_type}, Counter(), 0)

    def _node(self, bindings: Bindings, variables: Mapping[int, str], uses: Counter[int], depth: int) -> Node:
        counts = np.bincount(self._labels[bindings.keys], minlength=self._classes)
        splittable = counts.max() < counts.sum() >= 2 * self._growth.min_cases and depth < self._growth.max_depth
        if not splittable or not (best := self._best(bindings, variables, uses, counts)):
            return Node(counts)
        test, mode = best
        try:
            passed = bindings.given(test, self._predicates, self._limit)
        except TooManyError:  # the test stands, but its variables stay its own
            test = replace(test, new={})
            passed = bindings.given(test, self._predicates)
        failed = bindings.only(np.setdiff1d(bindings.keys, passed.keys))
        yes = self._node(passed, {**variables, **test.new}, uses + Counter([mode]), depth + 1)
        return Node(counts, test, (yes, self._node(failed, variables, uses, depth + 1)))

    def _best(
        self, bindings: Bindings, variables: Mapping[int, str], uses: Counter[int], totals: np.ndarray
    ) -> tuple[Test, int] | None:
        """Among equal scores, prefer fewer literals, then earlier modes, older variables and earlier constants."""
        spent = [mode for mode, most in self._coverages.bias.most_uses.items() if uses[mode] >= most]
        growth, scored = self._growth, []
        for coverage, inputs, matches in self._matches(bindings, variables):
            counts = coverage.passing(matches, bindings.keys, self._labels[bindings.keys], self._classes)
            costs = growth.penalty * (_BITS_SHARE * (coverage.costs + _VARIABLE_BITS * any(inputs)) + self._least_gain)
            gains, splits = kernels.gains(counts, totals, growth.min_cases, costs, self._n_log_n)
            tests = np.flatnonzero((gains > _TIE) & ~np.isin(coverage.modes, spent) if spent else gains > _TIE)
            scored += [(coverage, inputs, tests, gains[tests], splits[tests])] * bool(len(tests))
        if not scored:
            return None
        scores = [gains / splits if growth.criterion == "gain-ratio" else gains for *_, gains, splits in scored]
        top = max(each.max() for each in scores)
        tied = (
            ((coverage.literals[test], coverage.modes[test], -len(inputs), inputs, test), coverage)
            for (coverage, inputs, tests, *_), each in zip(scored, scores, strict=True)
            for test in tests[each >= top - _TIE].tolist()
        )
        (_, mode, _, inputs, test), coverage = min(tied, key=lambda entry: entry[0])
        literals, aggregate = coverage.candidate(test).literals(inputs, self._fresh)
        new = {
            variable: kind
            for name, arguments in literals
            for variable, kind in zip(arguments, self._predicates[name].types, strict=True)
            if isinstance(variable, int) and variable not in variables and not aggregate
        }
        return Test(tuple(literals), inputs, new, aggregate), int(mode)

    def _matches(
        self, bindings: Bindings, variables: Mapping[int, str]
    ) -> Iterator[tuple[Coverage, tuple[int, ...], Table]]:
        """Give each way to fill a signature with variables, and the rows of its coverage that each example can bind."""
        for signature in self._coverages.templates:
            choices = [[variable for variable in variables if variables[variable] == kind] for kind in signature]
            if self._keyed and len(signature) > 1:
                choices[0] = [KEY]
            for inputs in product(*choices):
                coverage = self._coverages[signature]
                try:
                    matches = bindings.joined(coverage.index.table.named([*inputs, ROW]), 4 * self._limit)
                except TooManyError:
                    continue
                if len(matches):
                    yield coverage, inputs, matches
