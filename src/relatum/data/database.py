"""The one data model that every reader yields: integer-coded arrays, with the names beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from relatum.data.graph import ROLES, Graph
from relatum.data.names import Names
from relatum.runtime.errors import InputError, choose

PARTS = ("train", "valid", "test")
MOST_RELATIONS = 100_000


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


@dataclass(frozen=True, eq=False)
class Attribute:
    """A value for each entity, or for each row of a relation: floats with NaN for none, or codes with -1."""

    values: np.ndarray
    categories: Names | None = None


@dataclass(frozen=True, eq=False)
class Relation:
    rows: np.ndarray  # (rows, arity) entity codes
    parts: np.ndarray  # each row's place in `Database.parts`; zeros without a split
    roles: tuple[str, ...] = ("head", "tail")
    attributes: Mapping[str, Attribute] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows.flags.writeable = self.parts.flags.writeable = False


@dataclass(frozen=True, eq=False, repr=False)
class Database:
    """Typed entities, relations of any arity, and attributes. Immutable."""

    entities: Names
    types: Names
    entity_types: np.ndarray
    relation_names: Names
    relations: tuple[Relation, ...]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    parts: tuple[str, ...] = ()  # of a supplied split
    sources: tuple[Source, ...] = ()
    names_file: str | None = None  # where the display names came from

    @classmethod
    def from_triples(
        cls, triples: pl.DataFrame | Mapping[str, pl.DataFrame], labels: pl.DataFrame | None = None,
        sources: tuple[Source, ...] = (),
    ) -> "Database":  # fmt: skip
        """Code a frame of head, relation and tail names, or one such frame for each part of a split."""
        frames = {"": triples} if isinstance(triples, pl.DataFrame) else triples
        heads, kinds, tails = pl.concat(frames.values()).select(ROLES).get_columns()
        entities = Names.of(pl.concat([heads.unique(), tails.unique()]), labels)
        # Where ids are numbers, entity 0 and relation 0 are different things, and the name is the entity's.
        relations = Names.of(kinds, None if labels is None else labels.filter(entities.codes(labels["id"]) < 0))
        if len(relations) > MOST_RELATIONS:
            raise InputError(
                f"The relation column holds {len(relations):,} different names, and the limit is {MOST_RELATIONS:,}. "
                "If the columns are in another order, say so with --columns HEAD,RELATION,TAIL."
            )
        facts = np.stack([entities.codes(heads), relations.codes(kinds), entities.codes(tails)], axis=1)
        pieces = np.split(facts, np.cumsum([len(frame) for frame in frames.values()])[:-1])
        graphs = {part: Graph.of(entities, relations, piece) for part, piece in zip(frames, pieces, strict=True)}
        return cls.from_graphs(graphs, sources)

    @classmethod
    def from_graphs(cls, graphs: Mapping[str, Graph], sources: tuple[Source, ...] = ()) -> "Database":
        """Join the parts of a split, which share their names. A sole graph under the name "" is no split."""
        first = next(iter(graphs.values()))
        facts = np.concatenate([graph.facts for graph in graphs.values()])
        parts = np.repeat(np.arange(len(graphs), dtype=np.uint8), [len(graph) for graph in graphs.values()])
        order = np.argsort(facts[:, 1].astype(np.min_scalar_type(len(first.relations))), kind="stable")
        cuts = np.bincount(facts[:, 1], minlength=len(first.relations)).cumsum()[:-1]
        relations = tuple(map(Relation, np.split(facts[order, ::2], cuts), np.split(parts[order], cuts)))
        types, untyped = Names.of(pl.Series(["entity"])), np.zeros(len(first.entities), np.int32)
        return cls(first.entities, types, untyped, first.relations, relations, {}, tuple(filter(None, graphs)), sources)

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
                blocks.append(np.stack([rows[:, i], np.full(len(rows), len(names), np.int32), rows[:, j]], axis=1))
                names.append((name, label) if len(relation.roles) == 2 else (f"{name}.{first}.{second}", None))
        columns = pl.DataFrame(names, schema={"id": pl.String, "label": pl.String}, orient="row").get_columns()
        return Graph.of(self.entities, Names(*columns), np.concatenate(blocks))

    def __repr__(self) -> str:
        rows = sum(len(relation.rows) for relation in self.relations)
        parts = f" in {', '.join(self.parts)}" if self.parts else ""
        return f"<Database: {len(self.entities):,} entities, {len(self.relations):,} relations, {rows:,} facts{parts}>"
