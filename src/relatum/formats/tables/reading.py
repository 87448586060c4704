"""Turn a folder of tables, a dict of frames or a SQLite file into a `Database`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from relatum.data.database import Database
from relatum.data.merging import completed
from relatum.data.schema import Schema
from relatum.formats.options import ReadOptions
from relatum.formats.spreadsheet import unguarded
from relatum.formats.tables.assembly import assemble
from relatum.formats.tables.cells import Cells, read_cells
from relatum.formats.tables.declarations import declarations, dropped, with_absent_tables, with_target
from relatum.formats.tables.inference import infer
from relatum.formats.tables.schema_file import SCHEMA_FILE, read_schema, schema_from
from relatum.formats.tables.sqlite import is_sqlite, sqlite_cells
from relatum.formats.tables.values import looks_dated
from relatum.formats.tabular import Tabular, table_files
from relatum.formats.workbook import is_workbook, read_sheets
from relatum.runtime import limits
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.files import as_path
from relatum.runtime.progress import log

SOLE_FRAME = "table"
_OTHER_DATA = re.compile(r"[^.~].*\.(zip|jsonl|parquet|feather|pl|kb|facts|nt|ttl)", re.IGNORECASE)


def read_tables(source: Path | Mapping[str, Any], options: ReadOptions) -> Database:
    beside = source / SCHEMA_FILE if isinstance(source, Path) else None
    if options.schema is None and beside and beside.is_file():
        options = replace(options, schema=beside)
    return tables_from(_cells(source, options), options)


def tables_from(found: Mapping[str, Cells], options: ReadOptions) -> Database:
    tables = dict(sorted(found.items()))
    if options.earlier:
        tables = with_absent_tables(tables, options.earlier.schema, options.target)
    given = options.earlier.schema if options.earlier else _given_schema(options.schema)
    declared = with_target(declarations(tables, given, lenient=bool(options.earlier)), tables, options.target)
    for name, cells in tables.items():
        if declared[name].guarded:
            tables[name] = replace(cells, frame=unguarded(cells.frame))
    schema, all_doubts = infer(tables, declared)
    if not options.tables:
        _check_not_triples(tables, schema, given)
    schema, gone = dropped(schema, options.drop)
    doubts = tuple(doubt for doubt in all_doubts if not doubt.startswith(tuple(f"{name} " for name in gone)))
    for doubt in doubts:
        log.warning(doubt)
    if doubts:
        log.warning("To settle that, run `relatum inspect DATA -o schema.toml`, correct it, and pass it as --schema.")
    for name in (
        ()
        if options.earlier
        else sorted({link.to for table in declared.values() for link in table.links} - tables.keys())
    ):
        log.info(f"There is no table {quoted(name)}, so its entities are the values that link to it.")
    unread = tuple(
        (name, column)
        for name, table in schema.items()
        for column, kind in table.columns.items()
        if (kind == "ignore" or any(doubt.startswith(f"{name}.{column} ") for doubt in doubts))
        and looks_dated(tables[name].frame[column])
    )
    database = replace(
        assemble(tables, schema, options.earlier, options.target[0] if options.target else None),
        doubts=doubts,
        unread_dates=unread,
    )
    if options.earlier and len(database.borrowed):
        log.info(f"The data holds only some of the rows, so {len(database.borrowed):,} more are taken from the model.")
        return completed(database, options.earlier)
    return database


def _cells(source: Path | Mapping[str, Any], options: ReadOptions) -> dict[str, Cells]:
    if options.columns is not None or options.header is not None:
        raise InputError("--columns and --header are for triples. A table needs a header; --schema tells its columns.")
    if isinstance(source, Mapping) or is_sqlite(source):
        if options.delimiter or options.encoding:
            raise InputError("--delimiter and --encoding apply only to TSV and CSV files. Leave them out.")
        if isinstance(source, Mapping):
            return {str(name): read_cells(table, str(name)) for name, table in source.items()}
        if not (tables := sqlite_cells(source)):
            raise InputError(f"{source} holds no tables.")
        return tables
    files = _in_folder(source) if source.is_dir() else {source.name.partition(".")[0]: source}
    if len(files) > limits.TABLES:
        raise InputError(f"{source} holds {len(files):,} tables, and the limit is {limits.TABLES:,}. Use fewer.")
    return {name: read_cells(file, name, options.delimiter, options.encoding) for name, file in files.items()}


def _in_folder(folder: Path) -> dict[str, Tabular]:
    """A workbook of one sheet is a table named after the file."""
    files: dict[str, Tabular] = dict(table_files(folder))
    for path in sorted(path for path in folder.iterdir() if is_workbook(path) and path.name[0] not in ".~"):
        sheets = read_sheets(path)
        for title, sheet in sheets.items():
            if files.setdefault(name := title if len(sheets) > 1 else path.stem, sheet) is not sheet:
                raise InputError(f"{folder} holds the table {quoted(name)} twice, once in {path.name}. Move one away.")
    if not files:
        raise InputError(
            f"{folder} holds no train, valid or test file, no edges, RDF or logic facts, and no tables (.csv, .tsv, "
            ".parquet or .xlsx). Name the file to read."
        )
    if unread := sorted(p.name for p in folder.iterdir() if _OTHER_DATA.fullmatch(p.name) and p not in files.values()):
        log.warning(f"{folder}: only CSV, TSV, workbooks and single Parquet files are read, and not {listed(unread)}.")
    return files


def _given_schema(schema: Any) -> Schema:
    if schema is None:
        return {}
    if not isinstance(schema, Mapping):
        return read_schema(as_path(schema))
    return schema_from(schema, "The schema")


def _check_not_triples(tables: Mapping[str, Cells], schema: Schema, given: Schema) -> None:
    if not given and all(not (t.key or t.links) and tables[name].frame.width == 3 for name, t in schema.items()):
        raise InputError(
            f"No key or link was found in {listed(cells.source.name for cells in tables.values())}. For triples, "
            "name one file, or call the parts train, valid and test. For tables, give the keys with --schema."
        )
