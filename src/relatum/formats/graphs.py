"""Turn files or frames of triples into a `Database`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import PARTS, Database, Source
from relatum.data.graph import ROLES
from relatum.data.names import Names
from relatum.formats import doubts
from relatum.formats.labels import NAMES_FILE, read_labels
from relatum.formats.triples import ReadOptions, read_file, read_frame
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log

_ALIASES = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}
PART_FILES = {part: re.compile(rf"({_ALIASES[part]})\.(tsv|csv|txt)(\.gz)?", re.IGNORECASE) for part in PARTS}


def read_graph(source: Any, options: ReadOptions, familiar: Names | None) -> Database:
    """Read a file or a frame, or a dict with one for each part. A sole file may also stand under the name ""."""
    if options.schema is not None:
        raise InputError("--schema describes tables, and this data holds triples. Leave it out, or give a folder.")
    given = source if isinstance(source, Mapping) else {"": source}
    parts = {
        part: read_file(item, options)
        if isinstance(item, Path)
        else read_frame(item, options, f"the {part} frame" if part else "the frame")
        for part, item in given.items()
    }
    paths = [item for item in given.values() if isinstance(item, Path)]
    beside = find_file(paths[0].parent, NAMES_FILE) if paths else None
    names_file = None if beside in paths else beside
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
