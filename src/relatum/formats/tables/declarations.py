"""Laying what the user says (a schema, and columns to withhold) over what the tables themselves declare."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from relatum.data.database import Source
from relatum.data.schema import Link, Schema, Table, find_column, spelled
from relatum.formats.tables.cells import ABSENT, Cells
from relatum.formats.tables.values import guess_kind
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.progress import log

Target = str | tuple[str, str, str] | None  # as the user typed it, or a model's table, column and kind
_WANTS = {False: "the schema names", True: "the model was made with"}


def declarations(tables: Mapping[str, Cells], given: Schema, *, lenient: bool) -> dict[str, Table]:
    """If `lenient`, what the schema ignores may be absent: new data need not have the label's column."""
    columns = {name: cells.frame.columns for name, cells in tables.items()}
    declared = {name: cells.declared for name, cells in tables.items()}
    for name, table in given.items():
        name = _spelled(name, tables, f"the table {quoted(name)}, which {_WANTS[lenient]}")
        declared[name] = _overlaid(declared[name], _respelled(table, name, columns, lenient))
    return declared


def with_absent_tables(tables: Mapping[str, Cells], schema: Schema, target: Target) -> dict[str, Cells]:
    """Give later tables and columns a model's own spellings, and stand an empty table in for each that is absent."""
    names = {spelled(name, schema) or name: cells for name, cells in tables.items()}
    if len(names) == 1 and names.keys().isdisjoint(schema) and (target or len(schema) == 1):
        home = target[0] if target else next(iter(schema))
        extended = schema[home].extends
        names = {extended.to if extended else home: next(iter(names.values()))}
    if names.keys().isdisjoint(schema):
        raise InputError(
            f"The model was made with the tables {listed(schema, 30)}, and the data has {listed(tables, 30)}."
        )
    found = {}
    for name, table in schema.items():
        if name in names:
            frame = names[name].frame
            respelled = {spelled(column, frame.columns) or column: column for column in table.mentioned()}
            frame = frame.rename(respelled, strict=False)
            ordered = dict.fromkeys([*(c for c in table.mentioned() if c in frame.columns), *frame.columns])
            found[name] = replace(names[name], frame=frame.select(*ordered), declared=Table())  # the order sets roles
        else:
            empty = pl.DataFrame(schema=dict.fromkeys(table.mentioned(), pl.String))
            found[name] = Cells(empty, Source(name, ABSENT, True, {}, 0, table=name), str)
    return found


def with_target(declared: dict[str, Table], tables: Mapping[str, Cells], target: Target) -> dict[str, Table]:
    """Settle the kind of a label column first, so that it is not taken for a link, a name or free text."""
    if isinstance(target, str):
        name, column = find_column(target, {name: cells.frame.columns for name, cells in tables.items()}, "--target")
        if column is None or column in (declared[name].key or ()) or column.casefold() == "id":
            raise InputError(f"--target takes TABLE.COLUMN, and {quoted(target)} is a table or its key.")
        kind = (
            declared[name].columns.get(column)
            or guess_kind(tables[name].frame[column], tables[name].decimal_commas).kind
        )
        target = name, column, "category" if kind in ("ignore", "name") else kind
    if target is None or target[1] not in tables[target[0]].frame.columns:
        return declared
    name, column, kind = target
    return declared | {name: _overlaid(declared[name], Table(columns={column: kind}))}


def dropped(schema: Schema, drop: Sequence[str]) -> tuple[Schema, list[str]]:
    """Withhold columns or whole tables, and name the columns. Keys stay: links need them, and they are no features."""
    schema, names = dict(schema), []
    for text in drop:
        name, column = find_column(text, {name: table.mentioned() for name, table in schema.items()}, "--drop")
        if column in (schema[name].key or ()):
            log.warning(f"--drop {quoted(text)} names the key, which is no feature anyway. It still names the rows.")
        gone = [c for c in ([column] if column else schema[name].mentioned()) if c not in (schema[name].key or ())]
        links = tuple(link for link in schema[name].links if set(gone).isdisjoint(link.columns))
        gone += [c for c in schema[name].mentioned() if c not in replace(schema[name], links=links).mentioned()]
        schema[name] = replace(
            schema[name], links=links, columns={**schema[name].columns, **dict.fromkeys(gone, "ignore")}
        )
        names += [f"{name}.{c}" for c in gone]
        if not column and all(link.to != name for table in schema.values() for link in table.links):
            schema[name] = Table((), (), dict.fromkeys(schema[name].mentioned(), "ignore"))
    return schema, names


def _overlaid(lower: Table, upper: Table) -> Table:
    settled = {*upper.columns, *(column for link in upper.links for column in link.columns)}
    links = tuple(link for link in lower.links if settled.isdisjoint(link.columns))
    kinds = {column: kind for column, kind in lower.columns.items() if column not in upper.mentioned()}
    key = lower.key if upper.key is None else upper.key
    key = None if key and not upper.columns.keys().isdisjoint(key) else key
    return Table(key, links + upper.links, kinds | dict(upper.columns), lower.guarded or upper.guarded)


def _respelled(table: Table, name: str, columns: Mapping[str, list[str]], lenient: bool) -> Table:
    def found(wanted: Collection[str], owner: str = name) -> tuple[str, ...]:
        among = columns.get(owner, [])
        absent = [column for column in wanted if spelled(column, among) is None]
        lack = f"the column{'s' * (len(absent) > 1)} {listed(absent, 30)} of {quoted(owner)}, which {_WANTS[lenient]}"
        return tuple(_spelled(column, among, lack) for column in wanted)

    links = []
    for link in table.links:
        parent = spelled(link.to, columns) or link.to
        links.append(Link(found(link.columns), parent, found(link.on, parent)))
    kinds = {
        c: kind
        for c, kind in table.columns.items()
        if not (lenient and kind in ("ignore", "name")) or spelled(c, columns[name])
    }
    kinds = dict(zip(found(kinds), kinds.values(), strict=True))
    return replace(table, key=table.key and found(table.key), links=tuple(links), columns=kinds)


def _spelled(name: str, among: Iterable[str], what: str) -> str:
    if (found := spelled(name, among)) is None:
        raise InputError(f"The data lacks {what}. It has {listed(among, 30)}.")
    return found
