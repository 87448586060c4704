"""Work out what the user's DATA is (a graph or tables; a path, a name, a URL or frames), and read it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.formats.graphs import finding, neo4j
from relatum.formats.graphs.as_tables import graph_tables
from relatum.formats.graphs.finding import GraphFiles
from relatum.formats.graphs.networks import is_network
from relatum.formats.graphs.rdf_syntax import is_rdf
from relatum.formats.graphs.reading import read_graph
from relatum.formats.logic.finding import logic_files
from relatum.formats.logic.tables import logic_tables
from relatum.formats.options import ReadOptions
from relatum.formats.tables.postgres import DatabaseUrl, is_url, postgres_cells
from relatum.formats.tables.reading import SOLE_FRAME, read_tables, tables_from
from relatum.formats.tables.sqlite import is_sqlite
from relatum.formats.tabular import is_text, top_rows
from relatum.formats.workbook import is_workbook, read_sheets
from relatum.runtime.errors import InputError, choose
from relatum.runtime.files import as_path

EXAMPLES = Path(__file__).parent.parent / "examples"
_EXAMPLES = {"world": EXAMPLES / "world/facts.tsv", "countries": EXAMPLES / "countries"}
_LAYOUT = "columns", "header", "delimiter"
_CREDENTIALS = re.compile(r"(?i)\b(password|pwd)\s*=|^[^/\\]+:[^/\\]+@")  # a connection string that is no URL


def read_database(source: Any, options: ReadOptions, familiar: Names | None = None) -> Database:
    """`familiar` holds relations known from elsewhere: a first row of triples that has one of them is no header."""
    if isinstance(source, Database | Graph):
        if replace(options, drop=(), tables=False, target=None) != ReadOptions():
            raise InputError("This data is already read, so the options for reading cannot act on it.")
        database = source if isinstance(source, Database) else Database.from_graphs({"": source})
        if not (options.tables and database.attributes and not database.schema):
            return _without(database, options.drop)
        return tables_from(graph_tables(database, "the graph"), options)
    found = _located(source)
    if isinstance(found, DatabaseUrl):
        options.refuse("a database", *_LAYOUT, "encoding", "also")
        return tables_from(postgres_cells(found), options)
    if isinstance(found, Path) and is_workbook(found):
        options.refuse("a workbook", "delimiter", "encoding")
        found = read_sheets(found)
    logic = logic_files(found) if isinstance(found, Path) else None
    graph = None if logic and found.is_file() else _graph_files(found, options)
    if graph is None and logic:
        options.refuse("logic facts", *_LAYOUT, "also")
        return tables_from(logic_tables(logic, options), options)
    if graph is None:
        options.refuse("tables", "also")
        return read_tables(found if isinstance(found, Path | Mapping) else {SOLE_FRAME: found}, options)
    reading = replace(options, also=[*map(_addition, options.also)], schema=None if options.tables else options.schema)
    database = read_graph(graph, reading, familiar)
    if options.tables:
        return tables_from(graph_tables(database, database.sources[0].name), options)
    return _without(database, options.drop)


def _without(database: Database, drop: Sequence[str]) -> Database:
    """In a graph, a relation also goes by its display name, and an attribute belongs to no one type."""
    if not drop or database.schema:
        return database.without(drop) if drop else database
    relations, gone, rest = database.relation_names, set[tuple[str, str | None]](), []
    for text, code in zip(drop, relations.resolve(pl.Series(drop)).tolist(), strict=True):
        columns = {(a.table, a.column) for a in database.attributes if a.column.casefold() == text.casefold()}
        gone |= columns | ({(relations.ids[code], None)} if code >= 0 else set())
        if code < 0 and not columns:
            rest.append(text)
    return database.without(rest).withholding(gone)


def _addition(source: Any) -> Any:
    found = _located(source)
    if isinstance(found, DatabaseUrl | GraphFiles) or (
        isinstance(found, Path) and (found.is_dir() or is_sqlite(found) or logic_files(found))
    ):
        raise InputError("--with takes one file of triples, RDF, edges or nodes. Repeat it for each such file.")
    return found


def _graph_files(found: Any, options: ReadOptions) -> GraphFiles | None:
    """Give None for tables. Where those are wanted, only what can be nothing but a graph is one."""
    if isinstance(found, GraphFiles):
        return found
    if isinstance(found, Mapping) and not is_network(found):
        return finding.in_mapping(found, options)
    if not isinstance(found, Path):
        return GraphFiles({"": [found]}) if is_network(found) or not options.tables else None
    if found.is_dir():
        return finding.in_folder(found, options)
    if is_sqlite(found):
        return None
    graph = GraphFiles({"": [found]}, finding.beside(found))
    if not options.tables or options.also or is_rdf(found) or (graph.nodes and finding.holds_facts(found, options)):
        return graph
    is_neo4j = found.is_file() and is_text(found) and any(map(neo4j.is_header, top_rows(found, options)))
    return graph if is_neo4j else None


def _located(source: Any) -> Any:
    """Give a path, a database's URL or a benchmark's files. What is not text stays as it is."""
    if hasattr(source, "render_as_string"):  # SQLAlchemy's URL
        source = source.render_as_string(hide_password=False)
    if not isinstance(source, str | os.PathLike):
        return source
    scheme, _, name = (text := os.fspath(source)).partition(":")
    if scheme.lower() == "example" and name:
        return _EXAMPLES[choose("The example", name, _EXAMPLES)]
    if scheme.lower() == "benchmark" and name:
        from relatum.formats.benchmarks import fetch

        return GraphFiles({part: [path] for part, path in fetch(name).items()})
    if scheme.lower() == "sqlite" and name.startswith("///"):
        text = name[3:]
    elif is_url(text):
        return DatabaseUrl(text)
    if not text or not (path := as_path(text)).exists():
        if _CREDENTIALS.search(text):
            return DatabaseUrl(text)  # which is refused without being shown
        raise InputError(
            f"There is no file or folder {text!r}. Give a file or a folder of facts or tables, a database's URL, "
            "example:NAME or benchmark:NAME."
        )
    return path
