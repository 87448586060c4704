"""Entity types, where the data has them: a relation joins only the types that it has been seen to join."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from relatum.completion.attributes import Attributes, Coding
from relatum.data.database import UNTYPED, Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.store.databases import database_from, plain_database

ANY, VALUE = -1, -2  # the codes of an entity that fits anywhere, and of an attribute's value
_OPEN = 0.02  # if so large a share of a relation's answers are alone of their type, other types are likely too


@dataclass(frozen=True, eq=False)
class Types:
    names: list[str]
    codes: np.ndarray  # of each entity
    tables: Database | None = None  # without their values; later tables are read by their schema and keys
    attributes: Attributes = field(default_factory=lambda: Attributes({}))  # their relations follow the others

    @classmethod
    def of(cls, database: Database, entities: Names, attributes: Attributes) -> "Types":
        names, tables = database.types.ids.to_list(), None
        if database.schema:
            relations = tuple(replace(relation, attributes=()) for relation in database.relations)
            tables = replace(database, attributes=(), relations=relations)
        elif names == [UNTYPED]:
            names = []
        own = _codes_among(names, database)
        return cls(
            names, np.append(own, np.int32(VALUE))[database.distinct_names().codes(entities.ids)], tables, attributes
        )

    @cached_property
    def things(self) -> np.ndarray | None:
        """Mark the entities that are no attribute's value. None means all."""
        return self.codes != VALUE if self.attributes.codings else None

    def asked(self, graph: Graph) -> int:
        """Count the relations that hold facts, as opposed to attributes."""
        return len(graph.relations) - len(self.attributes.codings)

    def plain(self) -> dict[str, Any]:
        tables = self.tables and plain_database(self.tables)
        return {"names": self.names, "codes": self.codes, "tables": tables, "attributes": vars(self.attributes)}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Types":
        codings = {column: Coding(*coding) for column, coding in fields["attributes"]["codings"].items()}
        attributes = Attributes(codings, fields["attributes"]["brackets"])
        return cls(fields["names"], fields["codes"], fields["tables"] and database_from(fields["tables"]), attributes)

    def allowed(self, graph: Graph) -> np.ndarray:
        """Give (direction, type): whether an answer may have that type. The last columns are for VALUE and ANY."""
        width, index = len(self.names) + 2, graph.answers
        directions = np.repeat(index.keys % index.directions, np.diff(index.starts))
        counts = np.bincount(
            directions * width + self.codes[index.entities] % width, minlength=index.directions * width
        )
        typed = counts.reshape(-1, width)[:, :VALUE]
        is_open = ((typed > 0).sum(axis=1) > 2) & ((typed == 1).sum(axis=1) > _OPEN * typed.sum(axis=1))
        return np.column_stack([(typed > 0) | is_open[:, None], np.tile([False, True], (len(typed), 1))])

    def later(self, known: Names, database: Database, graph: Graph) -> tuple[Graph, np.ndarray]:
        """Name the entities of later tables as `known` does, and give their types.

        A type's ids are written `type:id` only where two types share one, which may hold of one set of tables and not
        of the other.
        """
        codes = _codes_among(self.names, database)
        if not (self.tables and database.schema):
            return graph, codes
        types, ids = database.types.ids.gather(database.entity_types), database.entities.ids
        prefixes = pl.Series([*self.names, "", ""]).gather(self.codes) + ":"
        plain_types = np.unique(
            self.codes[~pl.select(pl.lit(known.ids).str.starts_with(pl.lit(prefixes))).to_series().to_numpy()]
        )
        found = known.codes(ids)
        free = np.where(found >= 0, self.codes[found] == codes, ~ids.is_duplicated().to_numpy())
        names = ids.zip_with(pl.Series(np.isin(codes, plain_types) & free), types + ":" + ids)
        return Graph(Names(names, graph.entities.labels), graph.relations, graph.facts), codes


def _codes_among(names: list[str], database: Database) -> np.ndarray:
    codes = {name: code for code, name in enumerate(names) if database.schema or name != UNTYPED}
    return np.array([codes.get(name, ANY) for name in database.types.ids], np.int32).take(database.entity_types)
