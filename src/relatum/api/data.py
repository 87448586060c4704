"""Reading, inspecting and splitting data. None of this needs torch."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from relatum.data.database import PARTS, Database
from relatum.data.splitting import eligible_facts, hold_out
from relatum.formats.graphs import read_database
from relatum.formats.splits import write_split
from relatum.formats.triples import ReadOptions
from relatum.runtime.errors import InputError, check_range, check_seed
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.progress import log

Data = Any  # a Database, or anything that `read` takes


def read(
    source: Data, *, columns: str | Sequence[str | int] | None = None, header: bool | None = None,
    delimiter: str | None = None, encoding: str | None = None,
) -> Database:  # fmt: skip
    """Read a graph.

    Args:
        source: A TSV or CSV file, gzipped or not; a folder of train, valid and test files; "example:world";
            "benchmark:NAME"; a polars or pandas frame; or a dict of frames with the keys train, valid and test.
        columns: The head's, relation's and tail's columns, by heading or by number from 1.
        header: Whether the file has a header. By default it is recognised.
        delimiter: The character between cells. By default it is recognised.
        encoding: The file's encoding, if it is not UTF-8 and has no byte-order mark.
    """
    return read_database(source, ReadOptions(columns, header, delimiter, encoding))


def inspect(data: Data) -> dict[str, Any]:
    """Say what was read and how, as plain values."""
    database = read(data)
    graph = database.graph()
    parts = {part: len(database.graph(part)) for part in database.parts}
    counts = np.bincount(graph.facts[:, 1], minlength=len(graph.relations))
    types = np.bincount(database.entity_types, minlength=len(database.types))
    distinct = sum(parts.values()) or len(graph)
    return {
        "entities": len(graph.entities),
        "relations": len(graph.relations),
        "facts": len(graph),
        "types": dict(zip(database.types.ids, types.tolist(), strict=True)),
        "parts": parts,
        "duplicates": max(sum(source.rows for source in database.sources) - distinct, 0),
        "in_several_parts": distinct - len(graph),
        "display_names": len(graph.entities) - graph.entities.labels.null_count(),
        "names_file": database.names_file,
        "by_relation": {graph.relations.ids[r]: int(counts[r]) for r in np.argsort(-counts, kind="stable").tolist()},
        "sources": [asdict(source) for source in database.sources],
    }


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
    result = replace(result, names_file=database.names_file)
    if output is not None:
        write_split(result, as_path(output), force=force)
    return result
