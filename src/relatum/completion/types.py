"""Entity types, where the data has them: a relation joins only the types that it has been seen to join."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.store.databases import database_from, plain_database


@dataclass(frozen=True, eq=False)
class Types:
    names: list[str]
    codes: np.ndarray  # of each entity; -1 fits anywhere
    tables: Database | None = None  # without their values; later tables are read by their schema and keys

    @classmethod
    def of(cls, database: Database, entities: Names) -> "Types":
        if not database.schema:
            return cls([], np.full(len(entities), -1, np.int32))
        tables = replace(
            database, attributes=(), relations=tuple(replace(r, attributes=()) for r in database.relations)
        )
        codes = database.entity_types[database.distinct_names().codes(entities.ids)]
        return cls(database.types.ids.to_list(), codes, tables)

    def plain(self) -> dict[str, Any]:
        return vars(self) | {"tables": self.tables and plain_database(self.tables)}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Types":
        return cls(fields["names"], fields["codes"], fields["tables"] and database_from(fields["tables"]))

    def allowed(self, graph: Graph) -> np.ndarray:
        """Give (direction, type): whether an answer may have that type. The last column is for entities of none."""
        allowed = np.zeros((2 * len(graph.relations), len(self.names) + 1), bool)
        _, directions, answers = graph.queries().T
        allowed[directions, self.codes[answers]] = allowed[:, -1] = True
        return allowed

    def later(self, known: Names, database: Database, graph: Graph) -> tuple[Graph, np.ndarray]:
        """Name the entities of later tables as `known` does, and give their types.

        A type's ids are written `type:id` only where two types share one, which may hold of one set of tables and not
        of the other.
        """
        if not (self.names and database.schema):
            return graph, np.full(len(graph.entities), -1, np.int32)
        types, ids = database.types.ids.gather(database.entity_types), database.entities.ids
        codes = types.replace_strict({name: code for code, name in enumerate(self.names)}, default=-1).to_numpy()
        prefixes = pl.Series([*self.names, ""]).gather(self.codes) + ":"
        plain_types = np.unique(
            self.codes[~pl.select(pl.lit(known.ids).str.starts_with(pl.lit(prefixes))).to_series().to_numpy()]
        )
        found = known.codes(ids)
        free = np.where(found >= 0, self.codes[found] == codes, ~ids.is_duplicated().to_numpy())
        names = ids.zip_with(pl.Series(np.isin(codes, plain_types) & free), types + ":" + ids)
        return Graph(Names(names, graph.entities.labels), graph.relations, graph.facts), codes.astype(np.int32)
