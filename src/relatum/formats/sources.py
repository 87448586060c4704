"""Work out what the user's DATA is (triples or tables; a path, a name or frames), and read it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from relatum.data.database import PARTS, Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.formats.columns import heading_like
from relatum.formats.delimited import DelimitedFile
from relatum.formats.graphs import PART_FILES, find_file, read_graph
from relatum.formats.labels import NAMES_FILE
from relatum.formats.tables.reading import SOLE_FRAME, read_tables, table_files
from relatum.formats.tables.schema_file import SCHEMA_FILE
from relatum.formats.tables.sqlite import is_sqlite
from relatum.formats.tables.wording import is_id
from relatum.formats.triples import ReadOptions
from relatum.runtime.errors import InputError, choose
from relatum.runtime.files import as_path
from relatum.runtime.progress import log

EXAMPLES = Path(__file__).parent.parent / "examples"
_EXAMPLES = {"world": EXAMPLES / "world/facts.tsv", "countries": EXAMPLES / "countries"}


def read_database(source: Any, options: ReadOptions, familiar: Names | None = None) -> Database:
    """`familiar` holds relations known from elsewhere: a first row of triples that has one of them is no header."""
    if isinstance(source, Database | Graph):
        if replace(options, drop=(), tables=False, target=None) != ReadOptions():
            raise InputError("This data is already read, so the options for reading cannot act on it.")
        database = source if isinstance(source, Database) else Database.from_graphs({"": source})
    else:
        found = _locate(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
        if isinstance(found, Path) and found.is_dir():
            found = _split_in(found, options) or found
        elif isinstance(found, Mapping) and all(str(key).casefold() in PARTS for key in found):
            by_part = {key.casefold(): item for key, item in found.items()}
            found = {part: by_part[part] for part in PARTS if part in by_part}
        if options.tables and not isinstance(found, Path | Mapping):
            found = {SOLE_FRAME: found}
        if options.tables or _holds_tables(found):
            return read_tables(found, options)
        database = read_graph(found, options, familiar)
    return database.without(options.drop) if options.drop else database


def _holds_tables(found: Any) -> bool:
    if isinstance(found, Path):
        return found.is_dir() or is_sqlite(found)
    return isinstance(found, Mapping) and not found.keys() <= set(PARTS)


def _locate(source: str) -> Path | dict[str, Path]:
    scheme, _, name = source.partition(":")
    if scheme.lower() == "example" and name:
        return _EXAMPLES[choose("The example", name, _EXAMPLES)]
    if scheme.lower() == "benchmark" and name:
        from relatum.formats.benchmarks import fetch

        return fetch(name)
    path = as_path(source)
    if not source or not path.exists():
        raise InputError(
            f"There is no file or folder {source!r}. Give a file of triples, a folder with train, valid and test "
            "files, a folder of tables, a SQLite file, example:NAME or benchmark:NAME."
        )
    return path


def _split_in(folder: Path, options: ReadOptions) -> dict[str, Path]:
    """Give the file of each part, or nothing if the folder holds tables."""
    files = {part: file for part, pattern in PART_FILES.items() if (file := find_file(folder, pattern))}
    if not files:
        if not table_files(folder):
            raise InputError(
                f"{folder} holds no train, valid or test file (.tsv, .csv or .txt), and no tables (.csv, .tsv or "
                ".parquet). Name the file to read."
            )
        return {}
    if (
        options.tables
        or options.schema is not None
        or (folder / SCHEMA_FILE).is_file()
        or _is_table_named_so(folder, files, options)
    ):
        return {}
    for part in PARTS:
        if part not in files and (near := [file.name for file in folder.iterdir() if part in file.name.lower()]):
            log.warning(f"{folder} has no {part} part: {min(near)!r} is not read. To use it, name it {part}.tsv.")
    return files


def _is_table_named_so(folder: Path, files: dict[str, Path], options: ReadOptions) -> bool:
    """Tell a table called train or test from a part of a split: it lies among tables, and has ids in its header."""
    others = [
        path
        for path in table_files(folder).values()
        if path not in files.values() and not NAMES_FILE.fullmatch(path.name)
    ]
    if not others or options.columns is not None or options.header is not None:
        return False
    top = DelimitedFile(next(iter(files.values())), 3, options.delimiter, options.encoding).sample
    return bool(top) and not heading_like(top[0].cells) and (len(top[0].cells) != 3 or any(map(is_id, top[0].cells)))
