"""The `train` command."""

import logging
import os
import time as clock
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import relatum
from relatum.cli import display, label_display
from relatum.cli.options import (
    EMBEDDINGS,
    Also,
    Columns,
    Data,
    Delimiter,
    Drop,
    Encoding,
    Header,
    HeldRelations,
    Json,
    Quiet,
    Schema,
    Seed,
    Threads,
    read,
)  # fmt: skip
from relatum.runtime.progress import log


def _fact(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Missing facts")


def _embedding(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Embeddings (defaults follow from the model and the graph)")


def _label(text: str, default: str | bool = False, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=default, rich_help_panel="Missing labels", **more)


def _tree(text: str, default: str | bool = False, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=default, rich_help_panel="Trees", **more)


def train(
    data: Data,
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="The model file to write.")] = None,
    model: Annotated[str, Option(help=f"auto; for labels also tree; for facts also rules, {EMBEDDINGS}.")] = "auto",
    effort: Annotated[str, Option(help="low, normal or high.")] = "normal",
    seed: Seed = 0,
    threads: Threads = None,
    drop: Drop = None,
    also: Also = None,
    target: Annotated[str | None, _label("The column to predict.", metavar="T.COL")] = None,
    folds: Annotated[
        str | None, _label("A number, 0 for none, or a file of id and fold.", "10", metavar="N|FILE")
    ] = None,
    time: Annotated[
        str | None, _label("The moment of each prediction. Only earlier rows are used.", metavar="T.COL")
    ] = None,
    no_time: Annotated[bool, _label("Use linked rows whatever their dates.", False, "--no-time")] = False,
    horizon: Annotated[float | None, _label("Days after that moment until its label is known.", metavar="DAYS")] = None,
    task: Annotated[str | None, _label("classes or number, for a column of numbers.", "by its values")] = None,
    hops: Annotated[int | None, _label("How many links away the features look.", "2")] = None,
    on: Annotated[str | None, _tree("The predicates to test: original, latent or both.", "both")] = None,
    modes: Annotated[Path | None, _tree("The tests to try.", "from the schema", metavar="FILE")] = None,
    criterion: Annotated[str | None, _tree("gain-ratio or gain.", "gain-ratio")] = None,
    min_cases: Annotated[int | None, _tree("The fewest examples in a branch.", "2")] = None,
    penalty: Annotated[float | None, _tree("How much of its cost a test must repay. 0 is plain TILDE.", "1")] = None,
    aggregates: Annotated[
        bool | None, _tree("Try counts, means and sums.", "yes", "--aggregates/--no-aggregates")
    ] = None,
    lookahead: Annotated[
        bool | None, _tree("Try a link with a test on its end.", "yes", "--lookahead/--no-lookahead")
    ] = None,
    prune: Annotated[bool | None, _tree("Apply C4.5's pruning.", "yes", "--prune/--no-prune")] = None,
    alpha: Annotated[float | None, _tree("The overlap filter of the latent features.", "0.95")] = None,
    valid: Annotated[float | None, _fact("The share of facts to hold out, if DATA has no valid part.")] = None,
    relations: HeldRelations = None,
    forbid: Annotated[Path | None, _fact("A file of rules not to use, as `export` writes them.")] = None,
    resume: Annotated[bool, _fact("Go on from the checkpoint of a run that was killed.", "--resume")] = False,
    dim: Annotated[int | None, _embedding("Real numbers for each entity.")] = None,
    epochs: Annotated[int | None, _embedding("The most passes over the facts.")] = None,
    batch: Annotated[int | None, _embedding("Queries in a step. A fact gives two.")] = None,
    loss: Annotated[str | None, _embedding("softmax (the default), margin, bce or self-adversarial.")] = None,
    margin: Annotated[float | None, _embedding("The margin of the losses other than softmax.")] = None,
    sampling: Annotated[
        str | None, _embedding("Which negatives: batch (the default), uniform, bernoulli, adversarial, typed or all.")
    ] = None,
    negatives: Annotated[int | None, _embedding("Entities drawn in a step, and shared by its queries.")] = None,
    filtered: Annotated[
        bool | None, _embedding("Keep known facts out of the negatives.", "--filtered/--no-filtered")
    ] = None,
    temperature: Annotated[float | None, _embedding("How strongly scores weight adversarial negatives.")] = None,
    optimiser: Annotated[str | None, _embedding("adagrad (the default) or adam.", "--optimiser", "--optimizer")] = None,
    learning_rate: Annotated[float | None, _embedding("The first rate. It falls to nothing.")] = None,
    regulariser: Annotated[str | None, _embedding("n3, lp, dura or none.", "--regulariser", "--regularizer")] = None,
    power: Annotated[float | None, _embedding("The p of lp.")] = None,
    strength: Annotated[float | None, _embedding("The regulariser's weight. By default, validation steers it.")] = None,
    dropout: Annotated[float | None, _embedding("The share of numbers to drop in each step.")] = None,
    device: Annotated[str, _embedding("cpu, cuda, or auto for a GPU if there is one.")] = "cpu",
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Learn to predict missing facts or, with --target, missing labels."""
    if output is None and target is None:
        raise relatum.InputError("Name the model file to write, with --output MODEL.")
    if time and no_time:
        raise relatum.InputError("Give either --time or --no-time.")
    if forbid and target is None:
        from relatum.formats.queries import rules_from

        forbidden: Any = rules_from(forbid, encoding)
    else:
        forbidden = forbid
    distributed = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
    if distributed and int(os.environ["RANK"]):
        log.setLevel(logging.ERROR)  # the first process speaks for all
    began = clock.perf_counter()
    trained = relatum.train(
        partial(read, data, columns, header, delimiter, encoding, schema, drop, also, target), output, target=target,
        model=model, effort=effort, seed=seed, threads=threads, quiet=quiet, dim=dim, epochs=epochs, batch=batch,
        negatives=negatives, loss=loss, margin=margin, sampling=sampling, filtered=filtered, temperature=temperature,
        optimiser=optimiser, learning_rate=learning_rate, regulariser=regulariser, power=power, strength=strength,
        dropout=dropout, valid=valid, relations=relations or (), device=device, resume=resume, distributed=distributed,
        forbid=forbidden, folds=folds, time=False if no_time else time, task=task, hops=hops, on=on, modes=modes,
        criterion=criterion, min_cases=min_cases, penalty=penalty, aggregates=aggregates, lookahead=lookahead,
        prune=prune, alpha=alpha, horizon=horizon,
    )  # fmt: skip
    seconds = clock.perf_counter() - began
    if trained is None:
        return
    if target is None:
        _report_facts(trained, seconds, as_json)
    elif as_json:
        display.as_json({"seconds": seconds, **trained.metrics, "classes": trained.classes, "tree": trained.tree})
    else:
        label_display.training(trained, seconds)
        if output is None:
            log.info("To keep the model, add -o MODEL.")


def _report_facts(trained: "relatum.FactModel", seconds: float, as_json: bool) -> None:
    if as_json:
        display.as_json({
            "seconds": seconds, "valid": trained.valid and trained.valid.to_dict(), "facts": trained.facts,
            "epochs": trained.epochs, "interrupted": trained.interrupted, "model": trained.kind,
            "path_rules": trained.path_rules, "settings": trained.settings and asdict(trained.settings),
        })  # fmt: skip
    else:
        display.training(trained, seconds)
    if trained.interrupted:
        log.warning("To finish it, repeat the command with --resume.")
        raise Exit(1)
