"""Writing latent features as a folder, which reads back as tables."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from relatum.data.database import Database
from relatum.data.schema import Schema
from relatum.formats.results import WRITERS
from relatum.formats.spreadsheet import guarded
from relatum.formats.tables.schema_file import SCHEMA_FILE, schema_text
from relatum.formats.tabular import table_files
from relatum.runtime.errors import InputError
from relatum.runtime.files import check_output, has_content, replacing
from relatum.runtime.progress import log

MODEL_FILE, ABOUT = "features.relatum", "about"
FORMATS = ("csv", "parquet")
_PREFACE = "# `relatum features` wrote these tables, and its next run here replaces them: "


def check_folder(folder: Path, database: Database, *, force: bool) -> None:
    """Refuse a folder where the data lies, or whose tables or schema are not from an earlier run."""
    check_output(folder / MODEL_FILE)
    filed = [Path(s.name) for s in database.sources if database.parts or (s.table and s.format != "SQLite")]
    if folder.is_dir() and any(path.is_file() and folder.samefile(path.parent) for path in filed):
        raise InputError(f"{folder} holds the data, which the features' tables would replace. Choose another folder.")
    if not force and not _is_ours(folder) and (found := next(filter(has_content, _fixed_files(folder)), None)):
        raise _in_the_way(found)


def write_folder(
    folder: Path, tables: Mapping[str, pl.DataFrame], schema: Schema, about: Mapping[str, pl.DataFrame],
    save: Callable[[Path], object], database: Database, *, suffix: str, force: bool,
) -> None:  # fmt: skip
    check_folder(folder, database, force=force)
    frames = {folder / f"{name}.{suffix}": frame for name, frame in tables.items()}
    frames |= {folder / ABOUT / f"{name}.{suffix}": frame for name, frame in about.items()}
    earlier = _earlier_files(folder, list(about))
    for path in frames:
        check_output(path, [source.name for source in database.sources])
        if has_content(path) and path not in earlier and not force:
            raise _in_the_way(path)
    if suffix == "csv":
        ids = {name: frame.select(pl.col(pl.String)) for name, frame in tables.items()}
        schema = {
            name: replace(table, guarded=not guarded(ids[name]).equals(ids[name])) for name, table in schema.items()
        }
        if any(table.guarded for table in schema.values()):
            log.warning(
                "Ids that a spreadsheet would run as formulas are written after an apostrophe. relatum reads them "
                "back exactly; for other programs, use --format parquet."
            )
    with ExitStack() as written:  # no file is renamed until all are written
        save(written.enter_context(replacing(folder / MODEL_FILE)))
        for path, frame in frames.items():
            WRITERS[path.suffix](frame, written.enter_context(replacing(path)))
        written.enter_context(replacing(folder / SCHEMA_FILE)).write_text(
            schema_text(schema, _PREFACE + json.dumps([path.name for path in frames if path.parent == folder]) + "\n"),
            "utf-8",
        )
    for path in earlier - frames.keys():
        path.unlink(missing_ok=True)


def _fixed_files(folder: Path) -> list[Path]:
    return [folder / MODEL_FILE, folder / SCHEMA_FILE]


def _is_ours(folder: Path) -> bool:
    return (folder / SCHEMA_FILE).is_file() and (folder / SCHEMA_FILE).read_bytes().startswith(_PREFACE.encode())


def _earlier_files(folder: Path, about: list[str]) -> set[Path]:
    if not _is_ours(folder):
        return set()
    line = (folder / SCHEMA_FILE).read_text("utf-8").partition("\n")[0]
    tables = {path for path in table_files(folder).values() if json.dumps(path.name) in line}
    return tables | {folder / ABOUT / f"{name}.{suffix}" for name in about for suffix in FORMATS}


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} exists, and is not from `relatum features`. Choose another folder, or add --force.")
