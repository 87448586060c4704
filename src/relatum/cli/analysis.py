"""The `patterns`, `capacity` and `compare` commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

import relatum
from relatum.cli import analysis_display, display
from relatum.cli.options import (
    EMBEDDINGS,
    Also,
    Columns,
    Data,
    Delimiter,
    Drop,
    Encoding,
    Header,
    Json,
    Quiet,
    Schema,
    Seed,
    Threads,
    read,
)


def patterns(
    data: Data,
    model: Annotated[Path | None, Option(metavar="MODEL", help="A saved model, to see how it fares with each.")] = None,
    min_confidence: Annotated[float, Option(help="The least share of its cases in which a pattern must hold.")] = 0.7,
    top: Annotated[int, Option(min=0, help="How many patterns of each kind to print.")] = 5,
    seed: Seed = 0,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    drop: Drop = None,
    also: Also = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find a graph's inference patterns, and the test facts that training facts give away."""
    database = read(data, columns, header, delimiter, encoding, schema, drop, also)
    found = relatum.patterns(database, model, min_confidence=min_confidence, seed=seed, threads=threads, quiet=quiet)
    if as_json:
        display.as_json(found)
    else:
        analysis_display.patterns(found, top)


def capacity(
    models: Annotated[
        list[str] | None, Option("--model", help=f"{EMBEDDINGS}. May be repeated.", show_default="all")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure which patterns each embedding model learns, and whether it fits any ground truth."""
    (display.as_json if as_json else analysis_display.capacity)(relatum.capacity(models, seed=seed, quiet=quiet))


def compare(
    data: Data,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", help=f"all, auto, rules, {EMBEDDINGS}. May be repeated.", show_default="TransE, RotatE, ComplEx"
        ),
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each model.")] = 3,
    seed: Annotated[int, Option(help="The seed of the first run.")] = 0,
    effort: Annotated[str, Option(help="low, normal or high.")] = "normal",
    dim: Annotated[int | None, Option(help="Real numbers for each entity.", show_default="each model's own")] = None,
    epochs: Annotated[int | None, Option(help="The most passes over the facts.", show_default="likewise")] = None,
    loss: Annotated[str | None, Option(help="softmax (the default), margin, bce or self-adversarial.")] = None,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    drop: Drop = None,
    also: Also = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train and test several fact models with several seeds."""
    table = relatum.compare(
        read(data, columns, header, delimiter, encoding, schema, drop, also), models, seeds=seeds, seed=seed,
        effort=effort, threads=threads, quiet=quiet, dim=dim, epochs=epochs, loss=loss,
    )  # fmt: skip
    (display.as_json if as_json else analysis_display.comparison)(table.to_dicts())
