"""The one data model that every reader yields: integer-coded arrays, with the names beside them."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from relatum.data.graph import ROLES, Graph, check_size, distinct_rows
from relatum.data.names import Names
from relatum.data.schema import Schema, find_column
from relatum.runtime import limits
from relatum.runtime.errors import InputError, choose, quoted

PARTS = ("train", "valid", "test")
UNTYPED = "entity"  # the type of the entities of a graph that declares none for them


@dataclass(frozen=True)
class Source:
    """How one file or frame was read."""

    name: str
    format: str
    header: bool
    columns: dict[str, str]  # role: the column that it was read from
    rows: int
    empty_rows: int = 0
    title_lines: int = 0
    unused_columns: tuple[str, ...] = ()
    table: str | None = None  # its name, if it is one of several tables and not a file of triples
    repeated_rows: int = 0  # of a table
    dangling: dict[str, int] = field(default_factory=dict)  # link: rows whose key matches nothing
    others: dict[str, int] = field(default_factory=dict)  # rows that are no facts, by what became of them
    guessed: bool = False  # which of its columns hold the head, the relation and the tail


@dataclass(frozen=True, eq=False)
class Attribute:
    """A column's values. An entity without one is not listed, and one with several is listed again."""

    table: str
    column: str
    kind: str  # category, flag, number or date
    holders: np.ndarray  # entity codes, or the row numbers of a relation; ascending
    values: np.ndarray  # codes into `categories`, where a flag's 1 is true; or floats, a date's in seconds since 1970
    categories: Names | None = None

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def spellings(self) -> list[str]:
        return self.categories.ids.to_list() if self.categories else []

    def texts(self) -> pl.Series:
        """Spell the values out, so that they read back."""
        if self.kind == "flag":
            return pl.Series(["false", "true"]).gather(self.values)
        if self.categories is not None:
            return self.categories.ids.gather(self.values)
        if self.kind == "date":
            return pl.Series(self.values * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")).cast(pl.String)
        return pl.Series(self.values).cast(pl.String)


@dataclass(frozen=True, eq=False)
class Relation:
    rows: np.ndarray  # (rows, arity) entity codes; -1 where a table's cell is empty or matches nothing
    parts: np.ndarray  # each row's place in `Database.parts`; zeros without a split
    roles: tuple[str, ...] = ("head", "tail")
    attributes: tuple[Attribute, ...] = ()

    def __post_init__(self) -> None:
        self.rows.flags.writeable = self.parts.flags.writeable = False


@dataclass(frozen=True, eq=False, repr=False)
class Database:
    """Typed entities, relations of any arity, and attributes. Immutable."""

    entities: Names  # sorted by type and then by id; two types may use one id
    types: Names
    entity_types: np.ndarray
    relation_names: Names
    relations: tuple[Relation, ...]
    attributes: tuple[Attribute, ...] = ()
    parts: tuple[str, ...] = ()  # of a supplied split
    sources: tuple[Source, ...] = ()
    names_file: str | None = None  # where the display names came from
    schema: Schema = field(default_factory=dict)  # empty unless it was read from tables
    doubts: tuple[str, ...] = ()  # about the schema
    borrowed: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))  # entities of an earlier database
    unread_dates: tuple[tuple[str, str], ...] = ()  # (table, column) that hold dates, but are not used
    withheld: tuple[str, ...] = ()  # relations that were dropped

    @classmethod
    def from_triples(
        cls, triples: pl.DataFrame | Mapping[str, pl.DataFrame], labels: pl.DataFrame | None = None,
        sources: tuple[Source, ...] = (), entities: Names | None = None,
    ) -> "Database":  # fmt: skip
        """Code a frame of head, relation and tail names, or one such frame for each part of a split."""
        frames = {"": triples} if isinstance(triples, pl.DataFrame) else triples
        heads, kinds, tails = pl.concat(frames.values()).select(ROLES).get_columns()
        entities = entities or Names.of(pl.concat([heads.unique(), tails.unique()]), labels)
        # Where ids are numbers, entity 0 and relation 0 are different things, and the name is the entity's.
        relations = Names.of(kinds, None if labels is None else labels.filter(entities.codes(labels["id"]) < 0))
        if len(relations) > limits.RELATIONS:
            raise InputError(
                f"The relation column holds {len(relations):,} different names, and the limit is {limits.RELATIONS:,}. "
                "If the columns are in another order, say so with --columns HEAD,RELATION,TAIL."
            )
        check_size(entities, relations)
        names = entities, relations, entities
        coded = {
            part: [its.codes(frame[role]) for its, role in zip(names, ROLES, strict=True)]
            for part, frame in frames.items()
        }
        return cls._of_codes(entities, relations, coded, sources)

    @classmethod
    def from_graphs(cls, graphs: Mapping[str, Graph], sources: tuple[Source, ...] = ()) -> "Database":
        """Join the parts of a split, which share their names. A sole graph under the name "" is no split."""
        first = next(iter(graphs.values()))
        return cls._of_codes(first.entities, first.relations, {part: g.facts.T for part, g in graphs.items()}, sources)

    @classmethod
    def _of_codes(
        cls, entities: Names, names: Names, parts: Mapping[str, Iterable[np.ndarray]], sources: tuple[Source, ...]
    ) -> "Database":
        pieces = []
        for heads, kinds, tails in parts.values():
            rows = distinct_rows((kinds, heads, tails), len(entities), len(entities))
            pieces.append(np.split(rows[:, 1:], np.bincount(rows[:, 0], minlength=len(names)).cumsum()[:-1]))
        relations = tuple(
            Relation(np.concatenate(rows), np.arange(len(rows), dtype=np.uint8).repeat([*map(len, rows)]))
            for rows in zip(*pieces, strict=True)
        )
        types, untyped = Names.of(pl.Series([UNTYPED])), np.zeros(len(entities), np.int32)
        return cls(entities, types, untyped, names, relations, (), tuple(filter(None, parts)), sources)

    def graph(self, part: str | None = None) -> Graph:
        """Give the binary view of everything, or of one part.

        A relation of higher arity becomes one relation for each pair of its roles, named `relation.role.role`.
        """
        if part is not None and (part := choose("The part", part, PARTS)) not in self.parts:
            has = f"only {' and '.join(self.parts)}" if self.parts else "since it is not split"
            raise InputError(f"This data has no {part} part, {has}. Name the file to use, or run `relatum split`.")
        wanted = None if part is None else self.parts.index(part)
        names: list[tuple[str, str | None]] = []
        blocks = [np.empty((0, 3), np.int32)]
        for name, label, relation in zip(
            self.relation_names.ids, self.relation_names.labels, self.relations, strict=True
        ):
            rows = relation.rows if wanted is None else relation.rows[relation.parts == wanted]
            for (i, first), (j, second) in combinations(enumerate(relation.roles), 2):
                facts = np.stack([rows[:, i], np.full(len(rows), len(names), np.int32), rows[:, j]], axis=1)
                blocks.append(facts[(facts >= 0).all(axis=1)] if self.schema else facts)
                names.append((name, label) if len(relation.roles) == 2 else (f"{name}.{first}.{second}", None))
        columns = pl.DataFrame(names, schema={"id": pl.String, "label": pl.String}, orient="row").get_columns()
        return Graph.of(self.distinct_names(), Names(*columns), np.concatenate(blocks))

    def named_relations(self) -> list[tuple[str, Relation]]:
        return list(zip(self.relation_names.ids, self.relations, strict=True))

    def members(self, type_code: int) -> np.ndarray:
        return np.arange(*self.entity_types.searchsorted([type_code, type_code + 1]), dtype=np.int32)

    def distinct_names(self) -> Names:
        """Name the entities apart: a type that shares an id with another has all of its ids as `type:id`."""
        ids = self.entities.ids
        clashing = np.unique(self.entity_types[ids.is_duplicated().to_numpy()]) if len(self.types) > 1 else ()
        if not len(clashing):
            return self.entities
        qualified = self.types.ids.gather(self.entity_types) + ":" + ids
        return Names(qualified.zip_with(pl.Series(np.isin(self.entity_types, clashing)), ids), self.entities.labels)

    def attribute(self, text: str, option: str) -> Attribute:
        """Find the column of an entity type that the user names."""
        named = find_column(text, _columns_of(self.all_attributes()), option)
        if named[0] in self.relation_names.ids and named[1]:
            raise InputError(
                f"{option} takes a column of entities, and the rows of {quoted(named[0])} are links. Give them "
                "an id column or, if each entity has one row, name the link as the key in --schema."
            )
        if named[1] is None:
            raise InputError(f"{option} takes TABLE.COLUMN, and {quoted(text)} is a whole table.")
        return next(attribute for attribute in self.attributes if (attribute.table, attribute.column) == named)

    def all_attributes(self) -> list[Attribute]:
        return [*self.attributes, *(attribute for relation in self.relations for attribute in relation.attributes)]

    def without(self, texts: Iterable[str]) -> "Database":
        """Withhold the columns, the tables' columns and the relations that the user names."""
        known = dict.fromkeys(self.relation_names.ids, ()) | _columns_of(self.all_attributes())
        return self.withholding({find_column(text, known, "--drop") for text in texts})

    def withholding(self, gone: Set[tuple[str, str | None]]) -> "Database":
        """Leave out each (table, column), and for (name, None) that relation or all of that table's columns."""

        def is_kept(table: str, column: str | None = None) -> bool:
            return (table, column) not in gone and (table, None) not in gone

        def kept(attributes: tuple[Attribute, ...]) -> tuple[Attribute, ...]:
            return tuple(attribute for attribute in attributes if is_kept(attribute.table, attribute.column))

        dates = [
            (a.table, a.column) for a in self.all_attributes() if a.kind == "date" and not is_kept(a.table, a.column)
        ]
        codes = np.flatnonzero([is_kept(name) for name in self.relation_names.ids])
        relations = tuple(replace(self.relations[c], attributes=kept(self.relations[c].attributes)) for c in codes)
        schema = {
            name: replace(table, columns={c: k if is_kept(name, c) else "ignore" for c, k in table.columns.items()})
            for name, table in self.schema.items()
        }
        return replace(
            self, relation_names=self.relation_names.take(codes), relations=relations, schema=schema,
            attributes=kept(self.attributes), unread_dates=(*self.unread_dates, *dates),
            withheld=(*self.withheld, *(name for name in self.relation_names.ids if not is_kept(name))),
        )  # fmt: skip

    def __deepcopy__(self, memo: object) -> Self:
        return self  # scikit-learn copies an estimator's parameters for each fold

    def __repr__(self) -> str:
        rows = sum(len(relation.rows) for relation in self.relations)
        parts = f" in {', '.join(self.parts)}" if self.parts else ""
        return f"<Database: {len(self.entities):,} entities, {len(self.relations):,} relations, {rows:,} facts{parts}>"


def _columns_of(attributes: Iterable[Attribute]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for attribute in attributes:
        columns.setdefault(attribute.table, []).append(attribute.column)
    return columns
