"""Which files of a folder, or sheets of a workbook, make up a graph."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from relatum.data.database import PARTS
from relatum.formats.columns import heading_like, roles_in
from relatum.formats.graphs import neo4j, openke
from relatum.formats.graphs.labels import NAMES_FILE
from relatum.formats.graphs.rdf_syntax import is_rdf
from relatum.formats.options import ReadOptions
from relatum.formats.results import holds_results
from relatum.formats.tables.schema_file import SCHEMA_FILE
from relatum.formats.tables.wording import is_id
from relatum.formats.tabular import Tabular, is_text, opened, table_files, top_rows
from relatum.formats.text import COMPRESSED, suffix_of
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log

_ALIASES = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}
_ENDING = rf"\.((tsv|csv|txt|tab|sif|nt|nq|ttl){COMPRESSED}|parquet)"
PART_FILES = {part: re.compile(rf"({_ALIASES[part]}){_ENDING}", re.IGNORECASE) for part in PARTS}
NODES_FILE = re.compile(rf"nodes{_ENDING}", re.IGNORECASE)
_EDGES, _NODES = (re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])") for words in ("edges|relationships|rels", "nodes"))
_WHOLE_GRAPH = re.compile(rf"((dr|prime)?kg|triples){_ENDING}", re.IGNORECASE)
_CHECKED_FOR_NEO4J = 200  # files


class Parted(NamedTuple):
    """A Neo4j header, and the files that hold its rows."""

    header: Path
    parts: list[Path]


class GraphFiles(NamedTuple):
    parts: Mapping[str, list[Tabular]]  # of a split; without one, everything is under the name ""
    nodes: tuple[Tabular, ...] = ()


def beside(path: Path) -> tuple[Path, ...]:
    """Find the nodes of a lone file: `x_nodes.tsv` for `x_edges.tsv`, and `nodes.tsv` for a part of a split."""
    stem = _stem(path)
    if any(pattern.fullmatch(path.name) for pattern in PART_FILES.values()):
        stem = "edges"
    wanted = _EDGES.sub("nodes", stem).casefold()
    return tuple(p for p in _data_files(path.parent) if _stem(p).casefold() == wanted) if _EDGES.search(stem) else ()


def in_folder(folder: Path, options: ReadOptions) -> GraphFiles | None:
    """Give None if the folder holds something else."""
    if options.schema is not None or (folder / SCHEMA_FILE).is_file():
        return None
    if numbered := {part: [folder / name] for part, name in openke.FACT_FILES.items() if (folder / name).is_file()}:
        return GraphFiles(numbered)
    if split := _split_in(folder, options):
        return split
    tables, files = list(table_files(folder).values()), _data_files(folder)
    rdf = [path for path in sorted(folder.iterdir()) if is_rdf(path) and suffix_of(path) != ".xml" and path.is_file()]
    if parted := _neo4j_files(tables, options):
        found, read = GraphFiles({"": parted}), [path for header, parts in parted for path in (header, *parts)]
    elif rdf and all(NAMES_FILE.fullmatch(path.name) or holds_results(path) for path in tables):
        found = GraphFiles({"": (read := _without_results(rdf))})
    elif graph := _tabular_graph(files, tables, options):
        found, read = graph, [*graph.parts[""], *graph.nodes]
    else:
        return None
    if unread := sorted(path.name for path in {*tables, *rdf} - {*read} if not NAMES_FILE.fullmatch(path.name)):
        log.warning(f"{folder} is read as a graph, without {', '.join(unread[:8])}. To add facts or nodes, use --with.")
    return found


def holds_facts(path: Path, options: ReadOptions) -> bool:
    """Tell by the top rows: they name the three roles, or are three cells wide and head no column of ids."""
    top = top_rows(path, options)
    return any(len(roles_in(row)) == 3 for row in top) or (bool(top) and _is_like_a_fact(top[0]))


def in_mapping(items: Mapping[str, Tabular], options: ReadOptions) -> GraphFiles | None:
    """Sheets or frames make a graph if they are named as a split's parts, or as edges and nodes."""
    if options.tables or options.schema is not None:
        return None
    nodes = tuple(item for name, item in items.items() if _NODES.search(str(name)))
    parts = {p: [i] for p in PARTS for n, i in items.items() if re.fullmatch(_ALIASES[p], str(n), re.IGNORECASE)}
    if len(parts) + len(nodes) == len(items) and (parts or not items):
        return GraphFiles(parts, nodes)
    if len(items) == 1 and is_text(sole := next(iter(items.values()))):
        rows = top_rows(sole, options)
        is_table = not options.columns and not any(map(heading_like, rows)) and max(map(len, rows), default=0) != 3
        return None if is_table else GraphFiles({"": [sole]})
    found = _edges_and_nodes(items, options)
    return found if found and len(found.parts[""]) + len(nodes) == len(items) else None


def find_file(folder: Path, pattern: re.Pattern[str]) -> Path | None:
    found = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Move one of them away.")
    return found[0] if found else None


def _neo4j_files(tables: list[Path], options: ReadOptions) -> list[Parted]:
    tops = {path: top_rows(path, options) for path in filter(is_text, tables[:_CHECKED_FOR_NEO4J])}
    headed = [path for path, rows in tops.items() if any(map(neo4j.is_header, rows))]
    if not headed or (all(map(holds_results, headed)) and len(headed) < len(tables)):
        return []
    _check_readable((path for path, rows in tops.items() if not rows), options)
    parted = neo4j.with_parts(_without_results(headed), [path for path in tables if path not in headed])
    return [Parted(*item) for item in parted.items()]


def _tabular_graph(files: list[Path], tables: list[Path], options: ReadOptions) -> GraphFiles | None:
    if options.tables and tables == files:  # the label may be a column that a graph would take for the type
        return None
    _check_readable((path for path in files if _EDGES.search(path.name) and not top_rows(path, options)), options)
    if found := _edges_and_nodes({path.name: path for path in files}, options):
        return GraphFiles({"": _without_results(found.parts[""])}, found.nodes)
    whole = [path for path in files if _WHOLE_GRAPH.fullmatch(path.name) and holds_facts(path, options)]
    return GraphFiles({"": whole[:1]}) if whole else None


def _check_readable(paths: Iterable[Path], options: ReadOptions) -> None:
    """A file in another encoding shows no header, and must not be passed over for that."""
    for path in filter(is_text, paths):
        opened(path, 3, options.delimiter, options.encoding)


def _without_results(paths: list[Path]) -> list[Path]:
    """Predictions that were written beside the data are no part of it."""
    return [path for path in paths if not holds_results(path)] or paths


def _is_like_a_fact(row: list[str]) -> bool:
    return len(row) == 3 and not any(map(is_id, row))


def _edges_and_nodes(items: Mapping[str, Tabular], options: ReadOptions) -> GraphFiles | None:
    """Edges without a relation column are left to the reader of tables."""
    edges = [
        item
        for name, item in items.items()
        if _EDGES.search(str(name))
        and (options.columns or any(len(roles_in(row)) == 3 for row in top_rows(item, options)))
    ]
    nodes = tuple(item for name, item in items.items() if _NODES.search(str(name)) and not _EDGES.search(str(name)))
    return GraphFiles({"": edges}, nodes) if edges else None


def _split_in(folder: Path, options: ReadOptions) -> GraphFiles | None:
    files = {part: file for part, pattern in PART_FILES.items() if (file := find_file(folder, pattern))}
    if not files or (not is_rdf(first := next(iter(files.values()))) and _is_table(first, options)):
        return None
    for part in PARTS:
        if part not in files and (near := [file.name for file in folder.iterdir() if part in file.name.lower()]):
            log.warning(f"{folder} has no {part} part: {min(near)!r} is not read. To use it, name it {part}.tsv.")
    return GraphFiles({part: [file] for part, file in files.items()}, beside(first))


def _is_table(part: Path, options: ReadOptions) -> bool:
    """Tell a table called train or test from a part of a split: it lies among tables, and has ids in its header."""
    if options.tables and not (beside(part) and holds_facts(part, options)):
        return True
    patterns = [*PART_FILES.values(), NAMES_FILE, NODES_FILE]
    others = [path for path in table_files(part.parent).values() if not any(p.fullmatch(path.name) for p in patterns)]
    if not others or options.columns is not None or options.header is not None:
        return False
    top = top_rows(part, options)
    return bool(top) and not heading_like(top[0]) and not _is_like_a_fact(top[0])


def _data_files(folder: Path) -> list[Path]:
    pattern = re.compile(rf"[^.~].*{_ENDING}", re.IGNORECASE)
    return [path for path in sorted(folder.iterdir()) if pattern.fullmatch(path.name) and not is_rdf(path)]


def _stem(path: Path) -> str:
    return re.sub(f"(?i){_ENDING}$", "", path.name)
