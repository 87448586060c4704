"""Numbers that sum up what each path reaches: counts, values, shares, aggregates and identities."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from relatum.labelling.clock import DAY
from relatum.labelling.paths import Path, Walker
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.neighbourhoods import AGGREGATES, without
from relatum.latent.overlaps import sparse_parts
from relatum.runtime.compiling import jit

SPARSE_KINDS = ("rare tokens", "identities")
_MOST_LEVELS = 12  # a column of so few whole numbers may be one of codes
_COMMONEST = 40  # tokens of one column, which get dense columns
_LEAST_SHARED, _MOST_SPARSE = 5, 20_000
_MOST_CONDITIONS, _MOST_NARROWED = 12, 8  # tokens that narrow a path, and numbers summed up under each
_WINDOWS = 7, 30, 90, 365  # days
_MOST_CELLS, _MOST_COLUMNS = 60_000_000, 4000


class Block(NamedTuple):
    """One kind of summary of one path. `columns` are the codes of the tokens, numbers or vertices that it keeps."""

    path: Path
    kind: str  # count, tokens, shares, an aggregate, or one of SPARSE_KINDS
    columns: np.ndarray
    where: int = -1  # only the rows that have this token
    days: int = 0  # only the rows of the last so many days

    @property
    def narrowed(self) -> bool:
        return self.where >= 0 or self.days > 0


@dataclass(frozen=True, eq=False)
class Plan:
    """Which summaries are taken. It is made without the labels, and applies to any later data."""

    blocks: list[Block]
    tokens: int  # of the graph. The codes after them stand for `levels`
    levels: np.ndarray  # (levels, 2): a number's code, and one of its few values
    labelled_paths: list[Path]  # those that end at entities of the target's type

    @classmethod
    def of(cls, walker: Walker, hops: int) -> tuple["Plan", list[np.ndarray | csr_array]]:
        graph, paths = walker.graph, walker.paths(hops)
        kin = [path for path in paths[1:] if walker.end_type(path) == walker.end_type(())]
        plan = cls([], len(graph.token_names), _levels(graph), kin)
        summariser, matrices, seen = Summariser(plan, walker), [], set[int]()
        room = min(_MOST_COLUMNS, _MOST_CELLS // len(walker.roots))
        for path in paths:
            for block in summariser.candidates(path) if room > 0 else ():
                values = summariser.values(block)
                if block.kind not in SPARSE_KINDS:
                    kept = _informative(values, seen)[: room if path else None]
                    block, values, room = block._replace(columns=block.columns[kept]), values[:, kept], room - len(kept)
                if len(block.columns):
                    plan.blocks.append(block)
                    matrices.append(values)
        return plan, matrices

    def matrices(self, walker: Walker) -> list[np.ndarray | csr_array]:
        return list(map(Summariser(self, walker).values, self.blocks))


class Summariser:
    def __init__(self, plan: Plan, walker: Walker) -> None:
        self._plan, self._walker, self._graph = plan, walker, walker.graph
        self._key: object = None  # of the latest rows, for which `_memo` keeps what several blocks need
        self._memo: dict[object, np.ndarray | csr_array] = {}

    def candidates(self, path: Path) -> Iterator[Block]:
        reach, end = self._walker.reach(path), self._walker.end_type(path)
        several = np.diff(reach.indptr).max() > 1
        if path:
            yield Block(path, "count", np.zeros(1, int))
        holders = np.bincount(
            self._token_counts(Block(path, "tokens", np.empty(0, int))).indices, minlength=len(self._token_columns)
        )
        by_count = np.lexsort((-holders, self._token_columns))
        ranks = np.empty_like(by_count)
        ranks[by_count] = np.arange(len(ranks)) - self._token_columns[by_count].searchsorted(
            self._token_columns[by_count]
        )
        # A number's own value says all that its levels would.
        usable = (holders > 1) & (several | (np.arange(len(holders)) < self._plan.tokens))
        for kind in ("tokens", "shares") if several else ("tokens",):
            yield Block(path, kind, np.flatnonzero(usable & (ranks < _COMMONEST)))
        yield Block(path, "rare tokens", _shared(holders * (ranks >= _COMMONEST)))
        numbers = np.flatnonzero(np.equal(self._graph.number_names.types, end))
        for kind in AGGREGATES if several else AGGREGATES[:1]:
            yield Block(path, kind, self._summable(numbers) if kind == "sum" else numbers)
        if path and end != self._walker.end_type(()) and self._walker.hops(path) <= 1:
            yield Block(path, "identities", _shared(np.bincount(reach.indices)))
        if several and end != self._walker.end_type(()) and self._walker.hops(path) == 1:
            yield from self._narrowed(path, holders[: self._plan.tokens], numbers[:_MOST_NARROWED])

    def _narrowed(self, path: Path, holders: np.ndarray, numbers: np.ndarray) -> Iterator[Block]:
        """What matters is often two things of one row, as a large order by card is, which separate summaries miss."""
        tokens = np.sort(np.argsort(-holders, kind="stable")[: min(_MOST_CONDITIONS, np.count_nonzero(holders > 1))])
        summable = self._summable(numbers)
        for token in tokens.tolist():
            yield Block(path, "tokens", tokens[self._token_columns[tokens] > self._token_columns[token]], token)
            yield from (
                Block(path, kind, columns, token)
                for kind, columns in (("min", numbers), ("max", numbers), ("sum", summable))
            )
        clock = self._walker.clock
        if (
            clock
            and clock.column.kind == "date"
            and np.isfinite(clock.vertices[self._walker.reach(path).indices]).any()
        ):
            for days in _WINDOWS:
                kinds = ("count", np.zeros(1, int)), ("tokens", tokens), ("sum", summable)
                yield from (Block(path, kind, columns, days=days) for kind, columns in kinds)

    def _summable(self, numbers: np.ndarray) -> np.ndarray:
        return np.setdiff1d(
            numbers, [code for column, code in self._graph.number_names.codes.items() if column.kind == "date"]
        )

    def rows(self, block: Block) -> csr_array:
        """Give what a block's path reaches, less what its condition rules out."""
        key = block.path, block.where, block.days
        if key != self._key:
            reach = self._walker.reach(block.path)
            if block.where >= 0:
                reach = without(reach.copy(), self._tokens[:, [block.where]].toarray()[reach.indices, 0] == 0)
            elif block.days and (clock := self._walker.clock):
                reach = without(
                    reach.copy(), clock.vertices[reach.indices] < self._walker.cutoffs(reach) - block.days * DAY
                )
            self._key, self._rows, self._memo = key, reach, {}
        return self._rows

    def values(self, block: Block) -> np.ndarray | csr_array:
        if not len(block.columns):
            return np.empty((len(self._walker.roots), 0), np.float32)
        reach = self.rows(block)
        if block.kind in SPARSE_KINDS:
            return (reach if block.kind == "identities" else self._token_counts(block))[:, block.columns]
        if block.kind in AGGREGATES:
            if (key := block.columns.tobytes()) not in self._memo:
                self._memo[key] = self._aggregates(reach, block.columns)
            return self._memo[key][AGGREGATES.index(block.kind)]
        counts = reach.sum(axis=1)[:, None]
        if block.kind == "count":
            return counts
        tokens = self._token_counts(block)[:, block.columns].toarray()
        return tokens if block.kind == "tokens" else tokens / np.maximum(counts, 1)

    @cached_property
    def _tokens(self) -> csr_array:
        held, codes = self._graph.numbers.tocsc(), self._plan.levels[:, 0].astype(int)
        holders = [
            held.indices[span][held.data[span] == value]
            for span, value in zip(
                map(slice, held.indptr[codes], held.indptr[codes + 1]), self._plan.levels[:, 1], strict=True
            )
        ]
        starts = np.cumsum([0, *map(len, holders)])
        levels = csr_array(
            (np.ones(starts[-1]), np.concatenate([starts[:0], *holders]), starts), (len(holders), self._graph.size)
        )
        return hstack([self._graph.tokens[:, : self._plan.tokens], levels.T], "csr", np.float32)

    @cached_property
    def _token_columns(self) -> np.ndarray:
        codes: dict[object, int] = {}
        keys = [*(token.column for token in self._graph.token_names.codes), *self._plan.levels[:, 0].tolist()]
        return np.array([codes.setdefault(key, len(codes)) for key in keys], int)

    def _token_counts(self, block: Block) -> csr_array:
        reach = self.rows(block)
        if "tokens" not in self._memo:
            self._memo["tokens"] = reach @ self._tokens
        return self._memo["tokens"]

    def _aggregates(self, reach: csr_array, numbers: np.ndarray) -> np.ndarray:
        walker, clock, graph = self._walker, self._walker.clock, self._graph
        places = np.full(len(graph.number_names), -1)
        places[numbers] = np.arange(len(numbers))
        timed = np.array([bool(clock and clock.measures(column)) for column in graph.number_names.codes], bool)
        cutoffs = clock.moments[walker.roots] if clock else np.zeros(len(walker.roots))
        found = _aggregate(*sparse_parts(reach), *sparse_parts(graph.numbers), places, timed, cutoffs)
        return np.asarray(found.clip(-1e37, 1e37), np.float32)


def _levels(graph: Hypergraph) -> np.ndarray:
    held, levels = graph.numbers.tocsc(), []
    for number, column in enumerate(graph.number_names.codes):
        values = np.unique(held.data[held.indptr[number] : held.indptr[number + 1]])
        if column.kind == "number" and 2 < len(values) <= _MOST_LEVELS and (values == values.round()).all():
            levels += [(number, value) for value in values]
    return np.array(levels, float).reshape(-1, 2)


def _shared(holders: np.ndarray) -> np.ndarray:
    commonest = np.argsort(-holders, kind="stable")[:_MOST_SPARSE]
    return np.sort(commonest[holders[commonest] >= _LEAST_SHARED])


def _informative(values: np.ndarray, seen: set[int]) -> list[int]:
    """List the columns that vary, and that repeat none seen before."""
    kept = []
    for place, column in enumerate(np.ascontiguousarray(values.T).view(np.uint32)):
        if (key := zlib.crc32(column) << 32 | zlib.adler32(column)) not in seen and (column != column[0]).any():
            seen.add(key)
            kept.append(place)
    return kept


@jit()
def _aggregate(starts, ends, walks, number_starts, numbers, values, places, timed, cutoffs):  # type: ignore[no-untyped-def]
    """Give (aggregate, root, place). A `timed` number becomes the time until the cutoff, or is absent if later."""
    found = np.zeros((4, len(cutoffs), places.max() + 1))
    for root in range(len(cutoffs)):
        weights, lows, highs, sums = found[0, root], found[1, root], found[2, root], found[3, root]
        for entry in range(starts[root], starts[root + 1]):
            for at in range(number_starts[ends[entry]], number_starts[ends[entry] + 1]):
                place, value = places[numbers[at]], values[at]
                if timed[numbers[at]]:
                    value = cutoffs[root] - value
                if place >= 0 and (value > 0 or not timed[numbers[at]]):
                    lows[place] = min(lows[place], value) if weights[place] else value
                    highs[place] = max(highs[place], value) if weights[place] else value
                    weights[place] += walks[entry]
                    sums[place] += walks[entry] * value
        for place in range(len(weights)):
            if weights[place]:
                weights[place] = sums[place] / weights[place]
            else:
                weights[place] = lows[place] = highs[place] = np.nan
    return found
