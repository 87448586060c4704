"""Turn whatever names a graph (a file, a folder, frames, an example or a benchmark) into a `Database`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import PARTS, Database, Source
from relatum.data.graph import ROLES, Graph
from relatum.data.names import Names
from relatum.formats import doubts
from relatum.formats.labels import NAMES_FILE, read_labels
from relatum.formats.triples import ReadOptions, read_file, read_frame
from relatum.runtime.errors import InputError, choose, listed
from relatum.runtime.files import as_path
from relatum.runtime.progress import log

EXAMPLES = Path(__file__).parent.parent / "examples"
_ALIASES = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}
PART_FILES = {part: re.compile(rf"({_ALIASES[part]})\.(tsv|csv|txt)(\.gz)?", re.IGNORECASE) for part in PARTS}


def read_database(source: Any, options: ReadOptions, familiar: Names | None = None) -> Database:
    """`familiar` holds relations known from elsewhere: a first row that has one of them is no header."""
    if isinstance(source, Database | Graph):
        if options != ReadOptions():
            raise InputError("This data is already read, so columns, header, delimiter and encoding cannot act on it.")
        return source if isinstance(source, Database) else Database.from_graphs({"": source})
    names_file = None
    if isinstance(source, str | os.PathLike):
        paths = _locate(os.fspath(source))
        parts = {part: read_file(path, options) for part, path in paths.items()}
        beside = find_file(next(iter(paths.values())).parent, NAMES_FILE)
        names_file = None if beside in paths.values() else beside
    elif isinstance(source, Mapping):
        frames = {choose("Each key of the dict", key, PARTS): frame for key, frame in source.items()}
        parts = {part: read_frame(frames[part], options, f"the {part} frame") for part in PARTS if part in frames}
    else:
        parts = {"": read_frame(source, options)}
    sources = tuple(description for _, description in parts.values())
    if not any(description.rows for description in sources):
        name = sources[0].name if sources else "The dict"
        raise InputError(f"{name} holds no facts. Each row needs a head, a relation and a tail.")
    labels = read_labels(names_file, options.encoding) if names_file else None
    database = Database.from_triples({part: triples for part, (triples, _) in parts.items()}, labels, sources)
    database = replace(database, names_file=str(names_file) if names_file else None)
    _check(database, list(parts.values()), options, familiar)
    return database


def find_file(folder: Path, pattern: re.Pattern[str]) -> Path | None:
    found = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Move one of them away.")
    return found[0] if found else None


def _locate(source: str) -> dict[str, Path]:
    """Give the file of each part, or a sole file under the name ""."""
    scheme, _, name = source.partition(":")
    if scheme.lower() == "example" and name:
        examples = [folder.name for folder in EXAMPLES.iterdir() if folder.is_dir()]
        return {"": EXAMPLES / choose("The example", name, examples) / "facts.tsv"}
    if scheme.lower() == "benchmark" and name:
        from relatum.formats.benchmarks import fetch

        return fetch(name)
    path = as_path(source)
    if not source or not path.exists():
        raise InputError(
            f"There is no file or folder {source!r}. Give a file of triples, a folder with train, valid and test "
            "files, example:world or benchmark:NAME."
        )
    if not path.is_dir():
        return {"": path}
    files = {part: file for part, pattern in PART_FILES.items() if (file := find_file(path, pattern))}
    if not files:
        raise InputError(f"{path} holds no train, valid or test file (.tsv, .csv or .txt). Name the file to read.")
    for part in PARTS:
        if part not in files and (near := [file.name for file in path.iterdir() if part in file.name.lower()]):
            log.warning(f"{path} has no {part} part: {min(near)!r} is not read. To use it, name it {part}.tsv.")
    return files


def _check(
    database: Database, parts: list[tuple[pl.DataFrame, Source]], options: ReadOptions, familiar: Names | None
) -> None:
    graph, source = database.graph(), database.sources[0]
    if options.columns is None:
        doubts.check_column_order(graph, source)
        if any(source.unused_columns):
            log.info(f"{source.name}: reading head, relation and tail from {listed(source.columns[r] for r in ROLES)}.")
    if database.names_file and not (graph.entities.labelled or graph.relations.labelled):
        log.warning(f"{database.names_file} names none of the graph's ids, so there are no display names.")
    if options.header is None:
        doubts.check_first_rows(graph, parts, familiar)
    doubts.warn_of_stray_spaces(graph.entities)
    doubts.warn_of_stray_spaces(graph.relations)
