"""Laying what the user says (a schema, and columns to withhold) over what the tables themselves declare."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from relatum.data.schema import Link, Schema, Table, find_column, spelled
from relatum.formats.tables.cells import Cells
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.progress import log

_WANTS = {False: "the schema names", True: "the model was made with"}


def declarations(tables: Mapping[str, Cells], given: Schema, *, lenient: bool) -> dict[str, Table]:
    """If `lenient`, what the schema ignores may be absent: new data need not have the label's column."""
    columns = {name: cells.frame.columns for name, cells in tables.items()}
    declared = {name: cells.declared for name, cells in tables.items()}
    for name, table in given.items():
        if not lenient or table.shape != "nothing" or spelled(name, tables):
            name = _spelled(name, tables, f"the table {quoted(name)}, which {_WANTS[lenient]}")
            declared[name] = _overlaid(declared[name], _respelled(table, name, columns, lenient))
    return declared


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
    def found(wanted: Iterable[str], owner: str = name) -> tuple[str, ...]:
        lack = f"of {quoted(owner)}, which {_WANTS[lenient]}"
        return tuple(_spelled(c, columns.get(owner, ()), f"the column {quoted(c)} {lack}") for c in wanted)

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
