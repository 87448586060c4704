"""A graph with attributes as tables, so that an attribute can be predicted; and its nodes as one table, to write."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from relatum.data.database import UNTYPED, Attribute, Database
from relatum.data.schema import Link, Table
from relatum.formats.tables.cells import Cells, frame_cells


def graph_tables(database: Database, name: str) -> dict[str, Cells]:
    """Make a table for each type, each attribute with several values, and each pair of types that a relation joins."""
    tables: dict[str, Cells] = {}

    def add(title: str, frame: pl.DataFrame, declared: Table) -> None:
        while title in tables:
            title += "_"
        tables[title] = replace(frame_cells(frame, title, name, "graph"), declared=declared)

    ids, types, several = database.entities.ids, database.types.ids, []
    for code, title in enumerate(types):
        members = database.members(code)
        columns = {"id": ids.gather(members), "display name": database.entities.labels.gather(members)}
        kinds = {"display name": "name"}
        for attribute in (each for each in database.attributes if each.table == title):
            if (np.diff(attribute.holders) == 0).any() or attribute.column in columns:
                several.append(attribute)
            else:
                cells = ids.clear(len(members)).scatter(attribute.holders - members[0], attribute.texts())
                columns[attribute.column], kinds[attribute.column] = cells, attribute.kind
        add(title, pl.DataFrame(columns), Table(("id",), (), kinds))
    for attribute in several:
        frame = pl.DataFrame({"of": ids.gather(attribute.holders), "value": attribute.texts()})
        add(
            f"{attribute.table}_{attribute.column}",
            frame,
            Table((), (Link(("of",), attribute.table),), {"value": attribute.kind}),
        )
    for title, relation in zip(database.relation_names.display(), database.relations, strict=True):
        pairs, places = np.unique(database.entity_types[relation.rows], axis=0, return_inverse=True)
        for place, (first, second) in enumerate(pairs.tolist()):
            heads, tails = relation.rows[places == place].T
            links = Link(("head",), types[first]), Link(("tail",), types[second])
            whole = title if len(pairs) == 1 else f"{title}_{types[first]}_{types[second]}"
            add(whole, pl.DataFrame({"head": ids.gather(heads), "tail": ids.gather(tails)}), Table((), links))
    return tables


def node_table(database: Database) -> pl.DataFrame | None:
    """Give a row for each node, and more where it has several values. None if the nodes are only names."""
    if not database.attributes and database.types.ids.to_list() == [UNTYPED]:
        return None
    types = database.types.ids.gather(database.entity_types).replace(UNTYPED, None)
    table = pl.DataFrame({"type": types}).with_row_index("holder").with_columns(turn=pl.lit(0, pl.UInt32))
    for heading, rows in _value_columns(database.attributes):
        turns = rows.with_columns(turn=pl.int_range(pl.len(), dtype=pl.UInt32).over("holder"))
        table = table.join(turns.rename({"value": heading}), on=["holder", "turn"], how="full", coalesce=True)
    table = table.sort("holder", "turn")
    return table.select(database.distinct_names().ids.gather(table["holder"]).alias("id"), pl.exclude("holder", "turn"))


def _value_columns(attributes: tuple[Attribute, ...]) -> Iterator[tuple[str, pl.DataFrame]]:
    columns: dict[str, list[pl.DataFrame]] = {}
    for attribute in attributes:
        kinds = {other.kind for other in attributes if other.column == attribute.column}
        rows = pl.DataFrame({"holder": attribute.holders.astype(np.uint32), "value": attribute.texts()})
        columns.setdefault(f"{attribute.column if len(kinds) == 1 else attribute.name}:{attribute.kind}", []).append(
            rows
        )
    return ((heading, pl.concat(frames)) for heading, frames in columns.items())
