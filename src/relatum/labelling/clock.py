"""When each row came to be, so that an entity's features can rest on earlier rows alone."""

from dataclasses import dataclass

import numpy as np

from relatum.data.database import Attribute, Database
from relatum.formats.tables.wording import words
from relatum.latent.hypergraph import Column, Hypergraph, column_of

DAY = 86_400
_NO_EVENTS = {
    "birth",
    "birthday",
    "birthdate",
    "dateofbirth",
    "dob",
    "born",
}  # such a date says nothing of when its row was written


@dataclass(frozen=True, eq=False)
class Clock:
    column: Column
    moments: np.ndarray  # by vertex: the moment at which it is to be predicted, or NaN
    vertices: np.ndarray  # each is known after this moment
    facts: list[np.ndarray]  # by relation: each fact is known after this moment

    @classmethod
    def of(cls, graph: Hypergraph, column: Column) -> "Clock":
        """A row dates from its earliest date. One with no dates is as recent as the rows that it links to.

        It is known at their very moment, and not only after, since it is part of them: as an order's lines are.
        """
        known, moments = np.full(graph.size + 1, -np.inf), np.full(graph.size + 1, np.nan)
        dated = np.zeros(graph.size + 1, bool)
        for attribute, holders in graph.attributes:
            if column_of(attribute) == column:
                moments[holders] = attribute.values
            if is_timing(attribute, column) and len(holders):
                kin = np.flatnonzero(graph.vertex_types == graph.vertex_types[holders[0]])
                known[kin[~dated[kin]]], dated[kin] = np.inf, True  # a row that lacks its date may be of any time
                whole_days = attribute.kind == "date" and not (attribute.values % DAY).any()  # so perhaps at day's end
                np.minimum.at(known, holders, attribute.values + whole_days * (DAY - 0.001))
        known = np.where(np.isnan(moments), known, moments)
        parents = [graph.ends_of(code) for code in _keys_in_tables(graph.database)]
        for _ in parents:
            for child, parent in parents:
                inherited = np.where(dated[parent], np.nextafter(known[parent], -np.inf), known[parent])
                known[child] = np.where(dated[child], known[child], np.maximum(known[child], inherited))
                moments[child] = np.where(np.isnan(moments[child]), moments[parent], moments[child])
        parts = np.where(dated, np.nextafter(known, -np.inf), known)
        facts = []
        for code, relation in enumerate(graph.database.relations):
            ends = graph.ends_of(code)
            facts.append(
                np.max([*(parts[end] for end in ends), *([known[ends[-1]]] if relation.attributes else [])], 0)
            )
        return cls(column, moments[:-1], known[:-1], facts)

    def measures(self, column: Column) -> bool:
        """Tell if a column holds moments of this clock."""
        return column.kind == self.column.kind and (column.kind == "date" or column.name == self.column.name)


def is_timing(attribute: Attribute, column: Column | None = None) -> bool:
    """Tell if a column dates its rows. Where time is a plain number, the columns of that name do."""
    if column and (column.kind == "number" or column_of(attribute) == column):
        return (attribute.column.casefold(), attribute.kind) == (column.name.casefold(), column.kind)
    return attribute.kind == "date" and _NO_EVENTS.isdisjoint(words(attribute.column))


def _keys_in_tables(database: Database) -> list[int]:
    """List the relations that are a link in a table of entities: from each row to its parent."""
    return [
        code for code, name in enumerate(database.relation_names.ids) if database.schema and name not in database.schema
    ]
