"""The tables of a SQLite file, with the keys that it declares. The file is opened read-only."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import polars as pl

from relatum.data.schema import Link, Table, spelled
from relatum.formats.tables.cells import Cells, frame_cells
from relatum.runtime.errors import InputError

LONGEST_BLOB = 32  # long enough for any key; a picture is of no use here


def is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def sqlite_cells(path: Path) -> dict[str, Cells]:
    """Read the stored tables. Views are left out, since they only restate them."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")  # one snapshot for all the tables
            listing = "SELECT name FROM pragma_table_list WHERE type = 'table' AND substr(name, 1, 7) != 'sqlite_'"
            names = sorted(name for (name,) in connection.execute(listing))
            keys = {name: _key(connection, name) for name in names}
            tables = {name: _cells(connection, name, path) for name in names}
            return {
                name: replace(cells, declared=Table(keys[name] or None, _links(connection, name, tables, keys)))
                for name, cells in tables.items()
            }
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path} as a SQLite database: {error}. Copy or export it again.") from None


def _cells(connection: sqlite3.Connection, table: str, path: Path) -> Cells:
    columns = [name for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]
    texts = (
        f"CASE WHEN typeof({name}) != 'blob' THEN CAST({name} AS TEXT) "
        f"WHEN length({name}) <= {LONGEST_BLOB} THEN lower(hex({name})) END"
        for name in map(identifier, columns)
    )
    cursor = connection.execute(f"SELECT {', '.join(texts)} FROM {identifier(table)}")
    schema = dict.fromkeys(columns, pl.String)
    try:
        batches = [pl.DataFrame(rows, schema, orient="row") for rows in iter(lambda: cursor.fetchmany(1 << 16), [])]
    except sqlite3.OperationalError as error:
        cause = "a cell is not UTF-8" if "UTF-8" in str(error) else error
        raise InputError(
            f"Cannot read the table {table!r} of {path}: {cause}. Repair it, or export it again."
        ) from None
    return frame_cells(pl.concat([pl.DataFrame(schema=schema), *batches]), table, f"{path}:{table}", "SQLite")


def _key(connection: sqlite3.Connection, table: str) -> tuple[str, ...]:
    query = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk"
    return tuple(name.strip() for (name,) in connection.execute(query, [table]))


def _links(
    connection: sqlite3.Connection, table: str, tables: dict[str, Cells], keys: dict[str, tuple[str, ...]]
) -> tuple[Link, ...]:
    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
    links = {}
    for _, group in groupby(connection.execute(query, [table]), lambda row: row[0]):
        _, parents, columns, targets = zip(*group, strict=True)
        parent = spelled(parents[0], tables)  # SQLite does not check that it exists
        on = tuple(spelled(t, tables[parent].frame.columns) or "" for t in targets if t) if parent else ()
        usable = parent and all(on) and on != keys[parent]
        links[columns] = Link(tuple(map(str.strip, columns)), parent or parents[0], on if usable else ())
    return tuple(links.values())


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
