"""A graph with attributes as tables, so that an attribute can be predicted; and its nodes as one table, to write."""

from collections import Counter, defaultdict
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
    by_type = defaultdict(list)
    for attribute in database.attributes:
        by_type[attribute.table].append(attribute)
    for code, title in enumerate(types):
        members = database.members(code)
        columns = {"id": ids.gather(members), "display name": database.entities.labels.gather(members)}
        kinds = {"display name": "name"}
        for attribute in by_type[title]:
            if (np.diff(attribute.holders) == 0).any() or attribute.column in columns:
                several.append(attribute)
            else:
                cells = ids.clear(len(members)).scatter(attribute.holders - members[0], attribute.texts())
                columns[attribute.column], kinds[attribute.column] = cells, attribute.kind
        add(title, pl.DataFrame(columns), Table(("id",), (), kinds))
    for attribute in several:
        frame = pl.DataFrame({"of": ids.gather(attribute.holders), "value": attribute.texts()})
        declared = Table((), (Link(("of",), attribute.table),), {"value": attribute.kind})
        add(f"{attribute.table}_{attribute.column}", frame, declared)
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
    columns = dict(_value_columns(database.attributes))
    heights = np.ones(len(types), np.int64)
    for rows in columns.values():
        np.maximum.at(heights, rows["holder"].to_numpy(), rows["turn"].to_numpy() + 1)
    starts, empty = heights.cumsum() - heights, types.clear(int(heights.sum()))
    table = {
        "id": database.distinct_names().ids.gather(np.arange(len(types)).repeat(heights)),
        "type": empty.clone().scatter(starts, types),
    }
    for heading, rows in columns.items():
        table[heading] = empty.clone().scatter(starts[rows["holder"]] + rows["turn"].to_numpy(), rows["value"])
    return pl.DataFrame(table)


def _value_columns(attributes: tuple[Attribute, ...]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Give each heading's holders and values, and which of its holder's values each is."""
    kinds = Counter(column for column, _ in {(attribute.column, attribute.kind) for attribute in attributes})
    columns = defaultdict(list)
    for attribute in attributes:
        name = attribute.column if kinds[attribute.column] == 1 else attribute.name
        holders = attribute.holders.astype(np.int64)
        turns = np.arange(len(holders)) - holders.searchsorted(holders)
        rows = pl.DataFrame({"holder": holders, "turn": turns, "value": attribute.texts()})
        columns[f"{name}:{attribute.kind}"].append(rows)
    return ((heading, pl.concat(frames)) for heading, frames in columns.items())
