"""Reading, inspecting and splitting data. None of this needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from relatum.data.database import PARTS, Database
from relatum.data.splitting import eligible_facts, hold_out
from relatum.formats.options import ReadOptions
from relatum.formats.results import write_table
from relatum.formats.sources import read_database
from relatum.formats.splits import write_split
from relatum.formats.tables.schema_file import plain_schema, write_schema
from relatum.runtime.errors import InputError, check_range, check_seed
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.progress import log

Data = Any  # a Database, or anything that `read` takes


def read(
    source: Data, *, columns: str | Sequence[str | int] | None = None, header: bool | None = None,
    delimiter: str | None = None, encoding: str | None = None, schema: PathLike | Mapping[str, Any] | None = None,
    drop: str | Sequence[str] = (), target: str | None = None, also: Data = (),
) -> Database:  # fmt: skip
    """Read a graph, or linked tables.

    Args:
        source: For a graph: a file of triples (TSV, CSV, Parquet, a workbook) or of RDF; a folder of train, valid and
            test files, or of edges and nodes; "benchmark:NAME"; a polars or pandas frame; a networkx graph; or a dict
            of frames with the keys train, valid and test, or edges, and perhaps nodes.
            For tables: a folder of CSV, TSV or Parquet files; a workbook; a SQLite file; a PostgreSQL URL; logic
            facts; or a dict of frames. Or "example:world" or "example:countries".
        columns: The head's, relation's and tail's columns, by heading or by number from 1.
        header: Whether the file of triples has a header. By default it is recognised.
        delimiter: The character between cells. By default it is recognised.
        encoding: The files' encoding, if it is not UTF-8 and they have no byte-order mark.
        schema: The tables' keys, links and column kinds: a TOML file, or a dict of the same form. What it leaves out
            is inferred.
        drop: Columns to withhold, as "TABLE.COLUMN"; or whole tables, or relations.
        target: A column of labels, which is then never taken for a link, a name or free text. With it, a single
            file or frame is read as a table.
        also: More facts or nodes of a graph: a file or a frame, or a list of them. They join any training part.
    """
    source = source() if isinstance(source, partial) else source  # read only now, so that no caller holds on to it
    drop = (drop,) if isinstance(drop, str) else tuple(drop)
    also = tuple(also) if isinstance(also, list | tuple) else (also,)
    options = ReadOptions(columns, header, delimiter, encoding, schema, drop, target is not None, target, also=also)
    return read_database(source, options)


def inspect(data: Data, output: PathLike | None = None, *, force: bool = False) -> dict[str, Any]:
    """Say what was read and how, as plain values.

    Args:
        data: A `Database`, or anything that `read` takes.
        output: A TOML file to write the tables' schema to.
        force: Replace `output` if it exists.
    """
    database = read(data)
    if output is not None:
        write_schema(database, as_path(output), force=force)
    if database.schema:
        names, counts = database.relation_names, np.array([len(relation.rows) for relation in database.relations], int)
        parts, duplicates = {}, sum(source.repeated_rows for source in database.sources)
    else:
        graph = database.graph()
        names, counts = graph.relations, np.bincount(graph.facts[:, 1], minlength=len(graph.relations))
        parts = {part: len(database.graph(part)) for part in database.parts}
        rows = sum(source.rows for source in database.sources if "id" not in source.columns)
        duplicates = max(rows - (sum(parts.values()) or len(graph)), 0)
    types = np.bincount(database.entity_types, minlength=len(database.types))
    return {
        "entities": len(database.entities),
        "relations": len(names),
        "facts": int(counts.sum()),
        "types": dict(zip(database.types.ids, types.tolist(), strict=True)),
        "attributes": {attribute.name: attribute.kind for attribute in database.attributes},
        "parts": parts,
        "duplicates": duplicates,
        "in_several_parts": sum(parts.values()) - int(counts.sum()) if parts else 0,
        "display_names": len(database.entities) - database.entities.labels.null_count(),
        "names_file": database.names_file,
        "by_relation": {names.ids[r]: int(counts[r]) for r in np.argsort(-counts, kind="stable").tolist()},
        "sources": [asdict(source) for source in database.sources],
        "schema": plain_schema(database.schema),
        "dangling": sum(sum(source.dangling.values()) for source in database.sources),
        "doubts": list(database.doubts),
    }


def write(results: Any, output: PathLike, *, force: bool = False) -> None:
    """Write what `predict` gave, or some of its rows, in the format that the file's name asks for.

    Args:
        results: A polars frame.
        output: A name that ends in .csv, .tsv, .txt, .parquet or .json; or for facts, in .nt or .neo4j.csv.
        force: Replace a file that holds something other than earlier results.
    """
    if not isinstance(results, pl.DataFrame):
        raise InputError(f"write takes a polars frame, such as predict gives; got a {type(results).__name__}.")
    write_table(results, as_path(output), force=force)


def split(
    data: Data, output: PathLike | None = None, *, valid: float = 0.1, test: float = 0.1,
    relations: Sequence[str] = (), seed: int = 0, force: bool = False,
) -> Database:  # fmt: skip
    """Split facts into train, valid and test parts. Every entity and relation keeps a training fact.

    Args:
        data: The facts. Those of an earlier split are pooled.
        output: A folder to write the parts to.
        valid: The share of the facts to hold out for validation.
        test: The share to hold out for testing.
        relations: Hold out facts of these relations only; the shares are then of their facts.
        seed: The same seed gives the same split, in whatever order the rows came.
        force: Replace a split that `output` already holds.
    """
    check_range("--valid", valid, 0, 1, whole=False)
    check_range("--test", test, 0, 1, whole=False)
    check_seed(seed)
    if not 0 < valid + test < 1:
        raise InputError(f"--valid and --test must add up to more than 0 and less than 1; got {valid} and {test}.")
    database = read(data)
    graph = database.graph()
    eligible = eligible_facts(graph, relations)
    sizes = [round(share * int(eligible.sum())) for share in (valid, test)]
    parts = hold_out(graph, sizes, eligible, seed)
    held = len(graph) - len(parts[0])
    if not held:
        raise InputError(
            "No fact can be held out: there are too few, or each is the only one of an entity or a relation. "
            "Train on the whole graph instead."
        )
    if held < sum(sizes):
        log.warning(f"Only {held:,} of the {sum(sizes):,} facts asked for can be held out without losing an entity.")
    if restating := sum(np.count_nonzero(~eligible_facts(part, relations)) for part in parts[1:]):
        log.info(f"{restating:,} facts of other relations are held out too, since they only restate held-out facts.")
    result = Database.from_graphs(dict(zip(PARTS, parts, strict=True)), database.sources)
    result = replace(
        result, names_file=database.names_file, types=database.types, entity_types=database.entity_types,
        attributes=database.attributes,
    )  # fmt: skip
    if output is not None:
        write_split(result, as_path(output), force=force)
    return result
