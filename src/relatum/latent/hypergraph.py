"""A database as sparse matrices over its vertices: links, edge types, tokens and numbers."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from relatum.data.database import Attribute, Database
from relatum.data.graph import run_starts
from relatum.runtime.errors import InputError, listed

Key = TypeVar("Key", bound=Hashable)


class Column(NamedTuple):
    table: str
    name: str
    kind: str


class Token(NamedTuple):
    column: Column
    value: str  # empty for a flag, however its truth is spelled


class EdgeType(NamedTuple):
    relation: str
    position: int
    role: str


class Vocabulary(Generic[Key]):
    """Numbers keys as they come. `types[code]` is the type of the vertices that have that key."""

    def __init__(self, start: "Vocabulary[Key] | None" = None) -> None:
        self.codes: dict[Key, int] = dict(start.codes) if start else {}
        self.types: list[int] = list(start.types) if start else []

    def code(self, key: Key, vertex_type: int = -1) -> int:
        if self.codes.setdefault(key, len(self.codes)) == len(self.types):
            self.types.append(vertex_type)
        return self.codes[key]

    def __len__(self) -> int:
        return len(self.codes)


class Hypergraph:
    """The vertices are the entities, and then the rows of each relation that has columns of its own.

    Such a row is one more argument of its fact, so that its values lie one hop from each entity that it links.
    A hypergraph built `like` another keeps that one's codes and ranges, so their summaries can be compared.
    """

    def __init__(self, database: Database, like: "Hypergraph | None" = None) -> None:
        self.database, self._like = database, like
        self.types: Vocabulary[str] = Vocabulary(like.types if like else None)
        self.token_names: Vocabulary[Token] = Vocabulary(like.token_names if like else None)
        self.number_names: Vocabulary[Column] = Vocabulary(like.number_names if like else None)
        self._first_rows = self._number_vertices(like)
        self.size = len(self.vertex_types)
        self.attributes = list(self._attributes())
        self.tokens = self._tokens()
        self.numbers = self._numbers()  # every stored entry is a value, even 0
        self.ranges: np.ndarray = self._ranges(like)

    def of_later(self, database: Database) -> "Hypergraph":
        """Code later data like this. Refuse it if it lacks what this has, and withhold whatever this never saw."""
        ours, theirs = ({column_of(a) for a in each.all_attributes()} for each in (self.database, database))
        known, given = (set(each.relation_names.ids) for each in (self.database, database))
        missing = sorted(f"{table}.{column} ({kind})" for table, column, kind in ours - theirs)
        if missing := missing + (sorted(known - given) if self.database.schema or not known & given else []):
            raise InputError(
                f"The model was made with {listed(missing)}, which this data lacks. Add them, or fit anew."
            )
        if not set(database.types.ids) & set(self.database.types.ids):
            raise InputError(f"The model is of {listed(self.database.types.ids)}, and this data has none of them.")
        unwanted = given - known if self.database.schema else self.database.withheld
        gone = {column[:2] for column in theirs - ours} | {(name, None) for name in unwanted}
        return Hypergraph(database.withholding(gone), like=self)

    def lineage(self) -> Iterator["Hypergraph"]:
        """Give this one, and then those that it is coded like."""
        yield self
        yield from self._like.lineage() if self._like else ()

    def row_ends(self, vertex: int) -> list[int]:
        """Give the entities of the fact whose row a vertex is."""
        code = int(np.searchsorted(self._first_rows, vertex, "right")) - 1
        row = self.database.relations[code].rows[vertex - self._first_rows[code]]
        return [int(self.vertices[entity]) for entity in row if entity >= 0]

    @cached_property
    def vertex_entities(self) -> np.ndarray:
        """Give each vertex's entity, or -1."""
        entities = np.full(self.size, -1)
        entities[self.vertices] = np.arange(len(self.vertices))
        return entities

    def _number_vertices(self, like: "Hypergraph | None") -> list[int]:
        database = self.database
        codes = np.array([self.types.code(name) for name in database.types.ids], np.int32)
        self.vertices = np.full(len(database.entities), -1, np.int32)  # of each entity
        for code, name in enumerate(database.types.ids):
            if like and name in like.database.types.ids:
                ours, theirs = database.members(code), like.database.members(like.types.codes[name])
                found = like.database.entities.take(theirs).codes(database.entities.ids.gather(ours))
                self.vertices[ours] = np.append(theirs, -1)[found]
        new = np.flatnonzero(self.vertices < 0)
        types = [like.vertex_types if like else np.empty(0, np.int32), codes[database.entity_types[new]]]
        self.vertices[new] = len(types[0]) + np.arange(len(new))
        first_rows = []
        for name, relation in database.named_relations():
            first_rows.append(sum(map(len, types)))
            if relation.attributes:
                types.append(np.full(len(relation.rows), self.types.code(f"{name} row"), np.int32))
        self.vertex_types: np.ndarray = np.concatenate(types)
        return first_rows

    @cached_property
    def gapped(self) -> set[Column]:
        """Give the columns in which some vertex of their type has no value."""
        sizes = np.bincount(self.vertex_types)
        return {
            column_of(a) for a, held in self.attributes if len(held) and len(held) < sizes[self.vertex_types[held[0]]]
        }

    def truth_of(self, flag: Column) -> str:
        """Give a flag's true value as the data spells it."""
        return next((a.spellings[-1] for a, _ in self.attributes if column_of(a) == flag and a.spellings), "true")

    def ends_of(self, code: int) -> list[np.ndarray]:
        """Give the vertices at each position of a relation, with -1 for an empty place, and last any of its rows."""
        relation = self.database.relations[code]
        rows = [self._first_rows[code] + np.arange(len(relation.rows), dtype=np.int32)] if relation.attributes else []
        return [*np.append(self.vertices, np.int32(-1)).take(relation.rows.T), *rows]

    @property
    def links(self) -> csr_array:
        """Count the links from each vertex to each other."""
        return self._linked[0]

    @property
    def edge_types(self) -> csr_array:
        return self._linked[1]

    @property
    def edge_names(self) -> Vocabulary[EdgeType]:
        return self._linked[2]

    @cached_property
    def _linked(self) -> tuple[csr_array, csr_array, Vocabulary[EdgeType]]:
        links, names = [np.empty((3, 0), np.int32)], Vocabulary(self._like.edge_names if self._like else None)
        for code, (name, relation) in enumerate(self.database.named_relations()):
            ends = self.ends_of(code)
            roles = [*relation.roles, "row"][: len(ends)]
            for position, role in enumerate(roles if len(roles) > 1 else ()):
                source = ends[position]
                first = np.all([source >= 0, *(source != earlier for earlier in ends[:position])], axis=0)
                keys = [
                    (source.astype(np.int64) * self.size + end)[first & (end >= 0) & (end != source)] for end in ends
                ]
                sources, targets = np.divmod(_distinct(np.concatenate(keys)), self.size)
                kind = names.code(EdgeType(name, position, role))
                links.append(np.stack([sources, targets, np.full_like(sources, kind)], dtype=np.int32))
        sources, targets, kinds = np.concatenate(links, axis=1)
        return self._counts(sources, targets, self.size), self._counts(sources, kinds, len(names)), names

    def _attributes(self) -> Iterator[tuple[Attribute, np.ndarray]]:
        """Give each attribute with the vertices that hold it. A relation of one argument is a flag."""
        for attribute in self.database.attributes:
            yield attribute, self.vertices[attribute.holders]
        for (name, relation), first in zip(self.database.named_relations(), self._first_rows, strict=True):
            for attribute in relation.attributes:
                yield attribute, first + attribute.holders
            if len(relation.roles) == 1 and not relation.attributes:
                holders = relation.rows[:, 0]
                yield Attribute(name, "", "flag", holders, np.ones_like(holders)), self.vertices[holders]

    def _tokens(self) -> csr_array:
        entries = [np.empty((2, 0), np.int32)]
        for attribute, holders in self.attributes:
            if attribute.kind in ("category", "flag") and len(holders):
                column, holder_type = column_of(attribute), int(self.vertex_types[holders[0]])
                if attribute.kind == "flag":
                    codes = [-1, self.token_names.code(Token(column, ""), holder_type)]
                else:
                    codes = [self.token_names.code(Token(column, value), holder_type) for value in attribute.spellings]
                both = np.stack([holders, np.take(codes, attribute.values)], dtype=np.int32)
                entries.append(both[:, both[1] >= 0])
        holders, tokens = np.concatenate(entries, axis=1)
        return self._counts(holders, tokens, len(self.token_names)).sign()

    def _numbers(self) -> csr_array:
        entries, values = [np.empty((2, 0), np.int32)], [np.empty(0)]
        for attribute, holders in self.attributes:
            if attribute.kind in ("number", "date") and len(holders):
                code = self.number_names.code(column_of(attribute), int(self.vertex_types[holders[0]]))
                starts = run_starts(holders)  # several values are averaged
                values.append(np.add.reduceat(attribute.values, starts) / np.diff(starts, append=len(holders)))
                entries.append(np.stack([holders[starts], np.full(len(starts), code)], dtype=np.int32))
        places = tuple(np.concatenate(entries, axis=1))
        return csr_array((np.concatenate(values), places), (self.size, len(self.number_names)))

    def _ranges(self, like: "Hypergraph | None") -> np.ndarray:
        """Give each number's spread. Where there is none it is infinite, which makes all differences 0."""
        ranges = np.full(len(self.number_names), np.inf)
        if like:
            ranges[: len(like.ranges)] = like.ranges
        for attribute, holders in () if like else self.attributes:
            if attribute.kind in ("number", "date") and len(holders):
                spread, rounding = np.ptp(attribute.values), 1e-14 * np.abs(attribute.values).max()
                ranges[self.number_names.codes[column_of(attribute)]] = spread if spread > rounding else np.inf
        return ranges

    def _counts(self, vertices: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        return csr_array((np.ones(len(vertices)), (vertices, columns)), (self.size, width))


def column_of(attribute: Attribute) -> Column:
    return Column(attribute.table, attribute.column, attribute.kind)


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    return keys.take(run_starts(keys))
