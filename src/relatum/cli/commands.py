"""The commands. Heavy libraries load inside them, so that `--help` is instant."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import relatum
from relatum.cli import display
from relatum.cli.features import features
from relatum.cli.options import (
    Columns,
    Data,
    Delimiter,
    Drop,
    Encoding,
    Force,
    Header,
    HeldRelations,
    Json,
    Model,
    Quiet,
    Schema,
    Seed,
    Threads,
    read,
)
from relatum.runtime.files import check_output
from relatum.runtime.progress import log

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"relatum {relatum.__version__}")
        raise Exit


def _setting(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Settings (by default, they follow from the graph's shape)")


def _fact_model(path: Path) -> "relatum.FactModel":
    from relatum.api.loading import load_facts

    return load_facts(path)


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Find what is missing in relational data. To see it at work, run `relatum demo`."""


@app.command()
def demo(seed: Seed = 0, threads: Threads = None, as_json: Json = False, quiet: Quiet = False) -> None:
    """Hide some facts about the world, and predict them. Needs no network."""
    from relatum.api.demo import run_demo

    result = run_demo(seed, threads, quiet)
    if as_json:
        display.as_json({"test": result.test.to_dict(), "examples": result.examples.to_dicts()})
    else:
        display.demo(result)


@app.command()
def inspect(
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the tables' schema as TOML, to correct it.")
    ] = None,
    force: Force = False,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    drop: Drop = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Show what was read, and how."""
    database = read(data, columns, header, delimiter, encoding, schema, drop)
    (display.as_json if as_json else display.inspection)(relatum.inspect(database, output, force=force))
    if output:
        log.info(f"Wrote {output}")


@app.command()
def split(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    valid: Annotated[float, Option(help="The share of facts for validation.")] = 0.1,
    test: Annotated[float, Option(help="The share of facts for testing.")] = 0.1,
    relations: HeldRelations = None,
    force: Force = False,
    seed: Seed = 0,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    drop: Drop = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Split facts into train, valid and test, with no leak and no stranded entity."""
    database = read(data, columns, header, delimiter, encoding, schema, drop)
    parts = relatum.split(database, output, valid=valid, test=test, relations=relations or (), seed=seed, force=force)
    sizes = {part: len(parts.graph(part)) for part in parts.parts}
    if as_json:
        display.as_json(sizes)
    else:
        display.say(f"Wrote {display.counted(sizes)} facts to {output}")


@app.command()
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    model: Annotated[str, Option(help="auto, ComplEx or DistMult.")] = "auto",
    effort: Annotated[str, Option(help="low, normal or high: each takes about four times as long.")] = "normal",
    valid: Annotated[float | None, Option(help="The share of facts to hold out, if DATA has no valid part.")] = None,
    relations: HeldRelations = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint of a run that was killed.")] = False,
    dim: Annotated[int | None, _setting("Real numbers for each entity.")] = None,
    epochs: Annotated[int | None, _setting("The most passes over the facts.")] = None,
    batch: Annotated[int | None, _setting("Queries in a step. A fact gives two.")] = None,
    negatives: Annotated[int | None, _setting("Entities drawn in a step, beside the batch's own answers.")] = None,
    learning_rate: Annotated[float | None, _setting("Adagrad's first rate.")] = None,
    n3: Annotated[float | None, _setting("The weight of the N3 penalty.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    device: Annotated[str, Option(help="cpu, cuda, or auto for a GPU if there is one.")] = "cpu",
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    drop: Drop = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Learn to predict missing facts. Ctrl-C keeps the best model so far."""
    began = time.perf_counter()
    database = read(data, columns, header, delimiter, encoding, schema, drop)
    trained = relatum.train(
        database,
        output,
        model=model,
        effort=effort,
        dim=dim,
        epochs=epochs,
        batch=batch,
        negatives=negatives,
        learning_rate=learning_rate,
        n3=n3,
        valid=valid,
        relations=relations or (),
        seed=seed,
        threads=threads,
        device=device,
        resume=resume,
        quiet=quiet,
    )
    seconds = time.perf_counter() - began
    if as_json:
        display.as_json(
            {
                "seconds": seconds,
                "valid": trained.valid and trained.valid.to_dict(),
                "facts": trained.facts,
                "epochs": trained.epochs,
                "interrupted": trained.interrupted,
                "settings": asdict(trained.settings),
            }
        )
    else:
        display.training(trained, seconds)
    if trained.interrupted:
        log.warning("To finish it, repeat the command with --resume.")
        raise Exit(1)


@app.command()
def evaluate(
    model: Model,
    data: Data,
    part: Annotated[str | None, Option(help="The part of a split to rank.", show_default="test")] = None,
    top: Annotated[int, Option(min=0, help="How many relations to print, the commonest first.")] = 20,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure a model on held-out facts: a file of them, or a folder's test part."""
    evaluation = _fact_model(model).evaluate(
        data,
        part=part,
        columns=columns,
        header=header,
        delimiter=delimiter,
        encoding=encoding,
        threads=threads,
        quiet=quiet,
    )
    if as_json:
        display.as_json(evaluation.to_dict())
    else:
        display.evaluation(evaluation, "Ranked")
        display.by_relation(evaluation, top)


@app.command()
def predict(
    model: Model,
    head: Annotated[str | None, Option(help="Predict tails for this entity: an id or a display name.")] = None,
    relation: Annotated[str | None, Option(help="The relation to follow.")] = None,
    tail: Annotated[str | None, Option(help="Predict heads for this entity.")] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of head, relation, tail, with ? for one side.")
    ] = None,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="The only answers allowed, one on each line.")
    ] = None,
    top: Annotated[int, Option(help="Answers for each query.")] = 10,
    include_known: Annotated[bool, Option("--include-known", help="Also list facts that are known already.")] = False,
    include_self: Annotated[bool, Option("--include-self", help="Let an entity be its own answer.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet or .json.")
    ] = None,
    force: Force = False,
    encoding: Encoding = None,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the likeliest missing tails or heads, best first."""
    from relatum.formats.results import check_table_output, write_table

    if output:
        check_table_output(output, [model, queries, candidates], force=force)
    answers = _fact_model(model).predict(
        head=head,
        relation=relation,
        tail=tail,
        queries=queries,
        candidates=candidates,
        top=top,
        include_known=include_known,
        include_self=include_self,
        encoding=encoding,
        threads=threads,
    )
    if answers.is_empty():
        log.warning("Every candidate is a known answer or the entity itself. See --include-known and --include-self.")
    if output:
        write_table(answers, output, force=force)
        log.info(f"Wrote {len(answers):,} answers to {output}")
    if as_json:
        display.as_json(answers.to_dicts())
    elif not output:
        display.answers(answers)


app.command()(features)


@app.command()
def export(
    model: Model,
    what: Annotated[str, Argument(metavar="WHAT", help="vectors")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet or .json.")],
    of: Annotated[str, Option(help="entities or relations.")] = "entities",
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a model's vectors, with their ids and names."""
    check_output(output, [model])
    _fact_model(model).export(what, output, of=of, force=force)
    log.info(f"Wrote {output}")
    if as_json:
        display.as_json({"output": str(output)})
