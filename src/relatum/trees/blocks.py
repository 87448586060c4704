"""Blocks of candidate tests, each worked out for every value of its inputs.

A test is one bit, or else one threshold on a binned column. Both kinds combine by a maximum, so a lookahead's block is
its second literal's, carried back over the first literal's facts.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from relatum.trees import kernels
from relatum.trees.bindings import reduced
from relatum.trees.candidates import Candidate
from relatum.trees.logic import Bound, Constant
from relatum.trees.modes import CONSTANT, NEW, Lookahead, Template
from relatum.trees.tables import Table, packed

_MOST_BINS, _MOST_COUNTED = 255, 60
ROW = -1  # the variable under which an index gives its row numbers


class Column(NamedTuple):
    """A number for each row, binned. Bin 0 is none, and test t holds in the bins above t + 1."""

    thresholds: np.ndarray
    candidate: Callable[[float], Candidate]


@dataclass
class Block:
    """Some tests, for each row of an index."""

    bits: np.ndarray  # (rows, words)
    flags: Callable[[int], Candidate]
    bins: np.ndarray  # (rows, columns)
    columns: list[Column]
    literals: int
    modes: np.ndarray  # of each bit, and then of each column; -1 for the bits that only fill a word
    groups: np.ndarray  # likewise: the mode of the last literal
    latent_modes: Set[int] = frozenset()
    counts: list[tuple[Template, Constant | None, int]] = field(default_factory=list)  # the bits worth counting


class Index:
    """Numbers the distinct inputs of some templates, which share a signature."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._inputs = {self._key(t): [t.predicate.columns[place] for place in t.inputs] for t in templates}
        stacked = Table(dict(enumerate(map(np.concatenate, zip(*self._inputs.values(), strict=True)))))
        self.table = stacked.take(np.min(list(stacked.columns.values()), axis=0) >= 0).distinct()
        self._keys, self._rows = packed(list(self.table.columns.values())), dict[tuple[int, ...], np.ndarray]()
        self.table = Table(self.table.columns | {ROW: np.arange(len(self._keys))})

    def __len__(self) -> int:
        return len(self._keys)

    def rows(self, columns: list[np.ndarray]) -> np.ndarray:
        """Give each input's row, or -1."""
        wanted = packed(columns)
        rows = self._keys.searchsorted(wanted)
        return np.where(np.append(self._keys, -2)[rows] == wanted, rows, -1)

    def rows_of(self, template: Template) -> np.ndarray:
        """Give the row of each fact, or -1 if it is empty where the template has a variable."""
        if (key := self._key(template)) not in self._rows:
            self._rows[key] = self.rows(self._inputs[key])
        rows = self._rows[key]
        for slot, column in zip(template.slots, template.predicate.columns, strict=True):
            if slot == NEW and template.predicate.kind != "latent" and column.min() < 0:
                rows = np.where(column < 0, -1, rows)
        return rows

    @staticmethod
    def _key(template: Template) -> tuple[int, ...]:
        return tuple(id(template.predicate.columns[place]) for place in template.inputs)  # latent predicates share them


Binned = tuple[np.ndarray, Column]


def simple_block(templates: Sequence[Template], index: Index) -> Block:
    flags: list[tuple[Template, Constant | None]] = []
    marks, columns, modes = [], list[Binned](), list[int]()
    for template in templates:
        rows, predicate = index.rows_of(template), template.predicate
        if CONSTANT not in template.slots:
            marks.append((rows, np.broadcast_to(0, len(rows)), np.zeros(1, int), len(flags)))
            flags.append((template, None))
        elif predicate.kind == "number":
            for above in True, False:
                extremes = np.full(len(index) + 1, np.nan)
                (np.fmax if above else np.fmin).at(extremes, rows, predicate.columns[-1])
                columns += _binned(extremes[:-1], above, partial(Candidate, template))
            modes += [template.mode] * (len(columns) - len(modes))
        else:
            codes = predicate.columns[template.slots.index(CONSTANT)]
            constants = (
                np.flatnonzero(np.bincount(codes[codes >= 0])) if template.constants is None else template.constants
            )
            places = np.full(max(int(codes.max(initial=0)), int(constants.max(initial=0))) + 2, -1)
            places[constants] = np.arange(len(constants))
            marks.append((rows, codes, places, len(flags)))
            flags += [(template, Constant(code)) for code in constants.tolist()]
    bits = np.zeros((len(index), -(-len(flags) // 64)), np.uint64)
    for rows, codes, places, first in marks:
        kernels.mark(bits, rows, places[codes], first)
    block = block_of(bits, [Candidate(*flag) for flag in flags], columns, len(templates[0].predicate.parts) or 1, modes)
    block.latent_modes = {template.mode for template in templates if template.predicate.kind == "latent"}
    countable = [(*flag, bit) for bit, flag in enumerate(flags) if flag[0].predicate.kind in ("category", "flag")]
    block.counts = [entry for entry in countable if entry[1] or entry[0].predicate.kind == "flag"]
    return block


def block_of(bits: np.ndarray, flags: list[Candidate], columns: list[Binned], literals: int, modes: list[int]) -> Block:
    padded = [*(flag.first.mode for flag in flags), *[-1] * (64 * bits.shape[1] - len(flags)), *modes]
    bins = np.array([bins for bins, _ in columns], np.uint8).reshape(len(columns), len(bits)).T
    modes_of = np.array(padded, int)
    return Block(
        bits, flags.__getitem__, np.ascontiguousarray(bins), [c for _, c in columns], literals, modes_of, modes_of
    )


def chained_block(rule: Lookahead, links: csr_array, second: Block) -> Block:
    def after(find: Callable[..., Candidate], *given: float) -> Candidate:
        return Candidate(rule.first, None, find(*given), rule.places)

    bits, bins = kernels.carried(
        links.indptr.astype(np.int64), links.indices.astype(np.int64), second.bits, second.bins
    )
    columns = [Column(column.thresholds, partial(after, column.candidate)) for column in second.columns]
    modes = np.where(second.modes < 0, -1, rule.first.mode)
    return Block(bits, partial(after, second.flags), bins, columns, 2, modes, second.modes, second.latent_modes)


def count_columns(rule: Lookahead, counts: np.ndarray, second: Candidate | None) -> list[Binned]:
    """That there is at least one is a plain test already."""
    describe = partial(Candidate, rule.first, second=second, places=rule.places, function="count")
    return _binned(np.where(counts > 0, counts, np.nan), True, describe)


def aggregate_columns(rule: Lookahead, links: csr_array, index: Index, second: Block) -> list[Binned]:
    """A least or greatest value is left to the plain test for some such row, which keeps that row for later tests."""
    columns = []
    held = [
        (second.bits[:, bit // 64] >> np.uint64(bit % 64) & np.uint64(1)).astype(bool)
        for *_, bit in second.counts[: 20 * _MOST_COUNTED]
    ]
    for place in np.sort(np.argsort([-np.count_nonzero(holders) for holders in held], kind="stable")[:_MOST_COUNTED]):
        columns += count_columns(rule, links @ held[place].astype(float), Candidate(*second.counts[place][:2]))
    for template in rule.seconds:
        if template.predicate.kind == "number" and CONSTANT not in template.slots:
            values = np.full(len(index), np.nan)
            values[index.rows_of(template)] = template.predicate.columns[-1]
            values = values[links.indices]
            counts = np.diff(np.r_[0, (~np.isnan(values)).cumsum()][links.indptr])
            some = counts[counts > 0]
            for function in ("mean", "sum") if template.predicate.types[-1] == "number" else ("mean",):
                found = np.full(len(counts), np.nan)
                found[counts > 0] = reduced(function, values[~np.isnan(values)], some.cumsum() - some, some)
                describe = partial(
                    Candidate, rule.first, second=Candidate(template), places=rule.places, function=function
                )
                columns += [column for above in (True, False) for column in _binned(found, above, describe)]
    return columns


def _binned(values: np.ndarray, above: bool, describe: Callable[[Bound], Candidate]) -> list[Binned]:
    """Cut between neighbouring values: all of them, or evenly spaced quantiles if they are many."""
    held = np.sort(values[~np.isnan(values)])
    steps = np.flatnonzero(np.diff(held) > 1e-9 * np.abs(held[1:]) + 1e-12 * np.abs(held).max(initial=0))
    if len(steps) >= _MOST_BINS:
        steps = np.unique(steps[steps.searchsorted(np.linspace(steps[0], steps[-1], _MOST_BINS - 1))])
    if not len(steps):
        return []
    thresholds = (held[steps] + held[steps + 1]) / 2
    bins = thresholds.searchsorted(values)
    bins = np.where(np.isnan(values), 0, 1 + (bins if above else len(thresholds) - bins)).astype(np.uint8)
    gaps = dict(zip(thresholds.tolist(), (held[steps + 1] - held[steps]).tolist(), strict=True))
    return [
        (bins, Column(thresholds[:: 1 if above else -1], lambda cut: describe(Bound(above, _short(cut, gaps[cut])))))
    ]


def _short(middle: float, gap: float) -> float:
    """Give the number of the fewest digits that lies well inside the gap."""
    return next(near for digits in range(1, 18) if abs((near := float(f"{middle:.{digits}g}")) - middle) <= gap / 4)
