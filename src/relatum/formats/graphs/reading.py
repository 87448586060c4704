"""Turn the files or frames of a graph into a `Database`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from relatum.data.database import Database
from relatum.data.graph import ROLES
from relatum.data.names import Names
from relatum.formats.delimited import DelimitedFile
from relatum.formats.graphs import doubts, neo4j, openke
from relatum.formats.graphs.coding import database_of, joinable
from relatum.formats.graphs.edges import read_edges
from relatum.formats.graphs.finding import GraphFiles, Parted, find_file
from relatum.formats.graphs.labels import NAMES_FILE, read_labels
from relatum.formats.graphs.networks import is_network, read_network
from relatum.formats.graphs.nodes import describes_nodes, read_nodes
from relatum.formats.graphs.rdf import read_rdf
from relatum.formats.graphs.rdf_syntax import is_rdf
from relatum.formats.graphs.statements import Statements, linked_ids
from relatum.formats.options import ReadOptions
from relatum.formats.tabular import is_text, opened, top_rows
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log


def read_graph(files: GraphFiles, options: ReadOptions, familiar: Names | None) -> Database:
    """What `options.also` adds is read by its own layout, and joins the training part."""
    if options.schema is not None:
        raise InputError("--schema describes tables, and this data holds triples. Leave it out, or give a folder.")
    of_others = ReadOptions(encoding=options.encoding)
    also = [_rereadable(item, options.encoding) for item in options.also]
    more_nodes = [item for item in also if _holds_nodes(item, of_others)]
    items = {part: [(item, options) for item in given] for part, given in files.parts.items()}
    if more := [(item, of_others) for item in also if not any(item is nodes for nodes in more_nodes)]:
        items.setdefault("" if "" in items else "train", []).extend(more)
    found = {
        part: [
            read_statements(item, how, f"the {part} frame" if part else "the frame", str(place) if place else "")
            for place, (item, how) in enumerate(given)
        ]
        for part, given in items.items()
    }
    pieces = [piece for each in found.values() for piece in each]
    if not any(len(piece.triples) for piece in pieces):
        name = next((source.name for piece in pieces for source in piece.sources), "The data")
        raise InputError(f"{name} holds no facts. Each row needs a head, a relation and a tail.")
    parts = joinable({part: Statements.joined(each) for part, each in found.items()})
    first = next(iter(parts))
    described = [parts[first]]
    if nodes := [*files.nodes, *more_nodes]:
        linked = linked_ids(part.triples for part in parts.values())
        described += [read_nodes(item, linked, of_others) for item in nodes]
    paths = [item for given in files.parts.values() for item in given if isinstance(item, Path)]
    names_file = find_file(paths[0].parent, NAMES_FILE) if paths else None
    if names_file := None if names_file in paths else names_file:
        described.insert(0, Statements(labels=read_labels(names_file, options.encoding)))
    database = database_of(parts | {first: Statements.joined(described)}, familiar)
    database = replace(database, names_file=str(names_file) if names_file else None)
    _check(database, pieces, options, familiar)
    return database


def read_statements(item: Any, options: ReadOptions, name: str = "the frame", scope: str = "") -> Statements:
    """Read one file, sheet, frame or networkx graph."""
    if isinstance(item, Parted):
        return neo4j.read_neo4j(item.header, options, item.parts)
    if is_network(item):
        return read_network(item, options)
    if isinstance(item, Path) and is_rdf(item):
        return read_rdf(item, options, scope)
    if isinstance(item, Path) and item.name in openke.FACT_FILES.values():
        return openke.read_openke(item, options)
    if is_text(item):
        item = opened(item, len(ROLES), options.delimiter, options.encoding)
        if options.header is not False and any(map(neo4j.is_header, top_rows(item, options))):
            return neo4j.read_neo4j(item, options)
    return read_edges(item, options, name)


def _rereadable(item: Any, encoding: str | None) -> Any:
    """A pipe gives its text only once, and a look at its header would use that up."""
    is_pipe = isinstance(item, Path) and not item.is_file() and is_text(item) and not is_rdf(item)
    return opened(item, len(ROLES), None, encoding) if is_pipe else item


def _holds_nodes(item: Any, options: ReadOptions) -> bool:
    if is_network(item) or (isinstance(item, Path) and is_rdf(item)):
        return False
    rows = top_rows(item, options)
    return describes_nodes(rows[:3]) and not (
        isinstance(item, Path | DelimitedFile) and any(map(neo4j.is_header, rows))
    )


def _check(database: Database, pieces: list[Statements], options: ReadOptions, familiar: Names | None) -> None:
    if database.names_file and not (database.entities.labelled or database.relation_names.labelled):
        log.warning(f"{database.names_file} names none of the graph's ids, so there are no display names.")
    # Only a table's layout was guessed.
    guessed = [(piece.triples, piece.sources[0]) for piece in pieces if piece.sources and piece.sources[0].guessed]
    if guessed and options.columns is None:
        source = guessed[0][1]
        doubts.check_column_order(database, source)
        if any(source.unused_columns):
            log.info(f"{source.name}: reading head, relation and tail from {listed(source.columns[r] for r in ROLES)}.")
    if options.header is None and not all(source.header for _, source in guessed):
        doubts.check_first_rows(database.graph(), guessed, familiar)
    doubts.warn_of_stray_spaces(database.entities)
    doubts.warn_of_stray_spaces(database.relation_names)
