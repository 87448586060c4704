"""A graph: distinct binary facts, and an index from queries to their answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from relatum.data.names import Names
from relatum.runtime.errors import InputError

ROLES = ("head", "relation", "tail")
_FEW = 10  # a graph that many times smaller is merged into another, which spares sorting both
_CACHED = 1 << 15  # rows worked on at once, so that the steps between stay in the cache


@dataclass(frozen=True, eq=False)
class Answers:
    """A CSR index. The answers of the query with key `keys[i]` are `entities[starts[i]:starts[i + 1]]`, ascending."""

    directions: int
    keys: np.ndarray
    starts: np.ndarray
    entities: np.ndarray

    def spans(self, anchors: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each query's start and stop in `entities`. They are equal where it has no answer."""
        wanted = anchors.astype(np.int64) * self.directions + directions
        return self.starts[self.keys.searchsorted(wanted)], self.starts[self.keys.searchsorted(wanted, "right")]

    def listed(self, anchors: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give all the queries' answers, each with the place of its query."""
        starts, stops = self.spans(anchors, directions)
        places = np.repeat(np.arange(len(starts)), stops - starts)
        return places, self.entities[np.arange(len(places)) + (stops - (stops - starts).cumsum())[places]]


@dataclass(frozen=True, eq=False)
class Graph:
    """`facts` holds (head, relation, tail) codes as int32, distinct and sorted. `Graph.of` makes them so.

    A query is an anchor and a direction: direction 2r asks for the tails of relation r, and 2r + 1 for its heads.
    """

    entities: Names
    relations: Names
    facts: np.ndarray

    def __post_init__(self) -> None:
        self.facts.flags.writeable = False

    @classmethod
    def of(cls, entities: Names, relations: Names, facts: np.ndarray) -> "Graph":
        check_size(entities, relations)
        return cls(entities, relations, distinct_rows(facts.T, len(relations), len(entities)))

    def __len__(self) -> int:
        return len(self.facts)

    def where(self, keep: np.ndarray) -> "Graph":
        return Graph(self.entities, self.relations, self.facts[keep])

    def none(self) -> "Graph":
        return Graph(self.entities, self.relations, self.facts[:0])

    def coded_as(self, entities: Names, relations: Names) -> "Graph":
        """Restate the facts in other codes, without those whose names are not there."""
        if entities is self.entities and relations is self.relations:
            return self
        facts = self.recoded(self.facts, entities, relations)
        return Graph.of(entities, relations, facts[(facts >= 0).all(axis=1)])

    def recoded(self, facts: np.ndarray, entities: Names, relations: Names) -> np.ndarray:
        """Restate any rows of this graph's codes. A name that is not there becomes -1."""
        return _mapped(facts, entities.codes(self.entities.ids), relations.codes(self.relations.ids))

    def compact(self) -> "Graph":
        """Drop the names that no fact uses."""
        entity_used, relation_used = np.zeros(len(self.entities), bool), np.zeros(len(self.relations), bool)
        entity_used[self.facts[:, ::2]], relation_used[self.facts[:, 1]] = True, True
        facts = _mapped(self.facts, entity_used.cumsum(dtype=np.int32) - 1, relation_used.cumsum(dtype=np.int32) - 1)
        return Graph(
            self.entities.take(entity_used.nonzero()[0]), self.relations.take(relation_used.nonzero()[0]), facts
        )

    def union(self, other: "Graph") -> "Graph":
        """Keep these codes; the names that only `other` has come after them."""
        entities, relations = self.entities.extended(other.entities), self.relations.extended(other.relations)
        more, sizes = other.coded_as(entities, relations).facts, (len(relations), len(entities))
        if _FEW * len(more) > len(self):
            return Graph.of(entities, relations, np.concatenate([self.facts, more]))
        check_size(entities, relations)
        stored, wanted = _pack(self.facts.T, *sizes), _pack(more.T, *sizes)
        places = stored.searchsorted(wanted)
        new = stored.searchsorted(wanted, "right") == places
        del stored
        if not new.any():
            return Graph(entities, relations, self.facts)
        merged = np.insert(self.facts.reshape(-1), 3 * places[new].repeat(3), more[new].ravel())
        return Graph(entities, relations, merged.reshape(-1, 3))

    def contains(self, facts: np.ndarray) -> np.ndarray:
        """Tell which rows of (head, relation, tail) codes are facts here."""
        sizes = len(self.relations), len(self.entities)
        stored, wanted = _pack(self.facts.T, *sizes), _pack(facts.T, *sizes)
        found: np.ndarray = stored.searchsorted(wanted, "right") > stored.searchsorted(wanted)
        return found

    def degrees(self) -> np.ndarray:
        return np.asarray(sum(np.bincount(self.facts[:, side], minlength=len(self.entities)) for side in (0, 2)))

    def answering(self, asked: "Graph") -> "Graph":
        """Keep the facts that answer a query of the facts of `asked`, which has these codes."""
        keep = np.zeros(len(self), bool)
        for side in (0, 2):
            near = np.flatnonzero(
                np.bincount(asked.facts[:, side], minlength=len(self.entities)).astype(bool)[self.facts[:, side]]
            )
            ours, theirs = (
                f[:, side].astype(np.int64) * len(self.relations) + f[:, 1] for f in (self.facts[near], asked.facts)
            )
            keep[near[np.isin(ours, theirs)]] = True
        return self.where(keep)

    def queries(self) -> np.ndarray:
        return queries_of(self.facts)

    @cached_property
    def answers(self) -> Answers:
        directions = 2 * len(self.relations)
        heads, kinds, tails = self.facts.T
        sides = (heads, 2 * kinds, tails), (tails, 2 * kinds + 1, heads)
        keys = np.concatenate([_pack(side, directions, len(self.entities)) for side in sides])
        keys.sort()
        entities = np.remainder(keys, len(self.entities), out=np.empty(len(keys), np.int32), casting="unsafe")
        starts = run_starts(np.floor_divide(keys, len(self.entities), out=keys))
        return Answers(directions, keys[starts], np.append(starts, len(keys)), entities)

    def to_frame(self) -> pl.DataFrame:
        return self.named(self.facts)

    def named(self, facts: np.ndarray, *, display: bool = False) -> pl.DataFrame:
        """Spell rows of (head, relation, tail) codes out, as ids or as display names."""
        entities, relations = (names.display() if display else names.ids for names in (self.entities, self.relations))
        columns = zip(ROLES, (entities, relations, entities), facts.T, strict=True)
        return pl.DataFrame({role: names.gather(codes) for role, names, codes in columns})


def _mapped(facts: np.ndarray, entity_codes: np.ndarray, relation_codes: np.ndarray) -> np.ndarray:
    heads, kinds, tails = facts.T
    return np.stack([entity_codes[heads], relation_codes[kinds], entity_codes[tails]], axis=1)


def queries_of(facts: np.ndarray) -> np.ndarray:
    """Give (anchor, direction, answer) rows: first every fact's tail query, then every fact's head query."""
    both = np.concatenate([facts, facts[:, ::-1]])
    both[:, 1] *= 2
    both[len(facts) :, 1] += 1
    return both


def facts_of(anchors: np.ndarray, directions: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Give the (head, relation, tail) rows that answered queries stand for."""
    facts = np.stack([anchors, directions // 2, answers], axis=1)
    return np.where(directions[:, None] % 2 == 1, facts[:, ::-1], facts)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Give the places at which a run of equal values begins."""
    return np.flatnonzero(np.r_[len(values) > 0, values[1:] != values[:-1]])


def check_size(entities: Names, relations: Names) -> None:
    if 2 * len(relations) * len(entities) ** 2 >= 2**63:
        raise InputError(
            f"{len(entities):,} entities with {len(relations):,} relations are more than relatum can index "
            "(relations x entities² must be under 2⁶²). Use a part of the graph."
        )


def distinct_rows(columns: Iterable[np.ndarray], middles: int, lasts: int) -> np.ndarray:
    """Sort three columns of codes as rows, and give each row once."""
    keys = _pack(columns, middles, lasts)
    keys.sort()
    keys = keys[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]]
    unpacked = np.empty((len(keys), 3), np.int32)
    for start in range(0, len(keys), _CACHED):
        some, rows = keys[start : start + _CACHED], unpacked[start : start + _CACHED]
        rest = some // lasts  # far quicker than divmod
        rows[:, 0], rows[:, 2] = (leading := rest // middles), some - rest * lasts
        rows[:, 1] = rest - leading * middles
    return unpacked


def _pack(columns: Iterable[np.ndarray], middles: int, lasts: int) -> np.ndarray:
    first, middle, last = columns
    keys = np.empty(len(first), np.int64)
    for some in (slice(start, start + _CACHED) for start in range(0, len(keys), _CACHED)):
        keys[some] = (first[some].astype(np.int64) * middles + middle[some]) * lasts + last[some]
    return keys
