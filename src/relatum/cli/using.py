"""The commands that use a trained model, of either job."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import relatum
from relatum.cli import display, label_display
from relatum.cli.options import Columns, Data, Delimiter, Encoding, Force, Header, Json, Model, Quiet, Threads
from relatum.runtime.errors import InputError, check_range
from relatum.runtime.files import check_output
from relatum.runtime.progress import log

LaterData = Annotated[
    str | None, Option("--data", metavar="DATA", help="Later tables.", rich_help_panel="With a label model")
]


def _facts(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="With a fact model", **more)


def _labels(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="With a label model")


def _opened(path: Path, of_facts: dict[str, Any], of_labels: dict[str, Any]) -> tuple[Any, bool]:
    """Open a model, and refuse the other job's options. Also tell if it is one of labels."""
    from relatum.api.loading import load_job

    model, job = load_job(path, "facts", "labels")
    foreign = of_facts if job == "labels" else of_labels
    if given := [
        name for name, value in foreign.items() if value not in (None, False) or (name == "header" and value is False)
    ]:
        raise InputError(
            f"--{given[0].replace('_', '-')} cannot act on {path}, which predicts missing {job}. Leave it out."
        )
    return model, job == "labels"


def evaluate(
    model: Model,
    data: Data,
    part: Annotated[str | None, _facts("The part of a split to rank.", show_default="test")] = None,
    top: Annotated[int, _facts("How many relations to print, the commonest first.", min=0)] = 20,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure a model on held-out facts (a file, or a folder's test part), or on newly labelled rows."""
    of_facts = {"part": part, "columns": columns, "header": header}
    opened, is_of_labels = _opened(model, of_facts, {})
    if is_of_labels:
        (display.as_json if as_json else label_display.evaluation)(
            opened.evaluate(data, delimiter=delimiter, encoding=encoding)
        )
        return
    evaluation = opened.evaluate(data, **of_facts, delimiter=delimiter, encoding=encoding, threads=threads, quiet=quiet)
    if as_json:
        display.as_json(evaluation.to_dict())
    else:
        display.evaluation(evaluation, "Ranked")
        display.by_relation(evaluation, top)


def predict(
    model: Model,
    head: Annotated[str | None, _facts("Predict tails for this entity: an id or a display name.")] = None,
    relation: Annotated[str | None, _facts("The relation to follow.")] = None,
    tail: Annotated[str | None, _facts("Predict heads for this entity.")] = None,
    queries: Annotated[
        Path | None, _facts("Rows of head, relation, tail, with ? for one side.", metavar="FILE")
    ] = None,
    candidates: Annotated[Path | None, _facts("The only answers allowed, one on each line.", metavar="FILE")] = None,
    include_known: Annotated[bool, _facts("Also list facts that are known already.", "--include-known")] = False,
    include_self: Annotated[bool, _facts("Let an entity be its own answer.", "--include-self")] = False,
    data: LaterData = None,
    entity: Annotated[list[str] | None, _labels("Label only this entity. May be repeated.")] = None,
    everything: Annotated[bool, _labels("Label every entity, even those learned from.", "--all")] = False,
    top: Annotated[int | None, Option(help="Answers for each query (10), or entities to label (all).")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet or .json.")
    ] = None,
    force: Force = False,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the likeliest missing tails or heads, or the missing labels, best first."""
    from relatum.formats.results import check_table_output, write_table

    check_range("--top", top, 1, 2**31, optional=True)
    if output:
        later = Path(data).glob("*") if data and Path(data).is_dir() else [data]
        check_table_output(output, [model, queries, candidates, *later], force=force)
    of_facts = {
        "head": head, "relation": relation, "tail": tail, "queries": queries, "candidates": candidates,
        "include_known": include_known, "include_self": include_self,
    }  # fmt: skip
    opened, is_of_labels = _opened(
        model, of_facts, {"data": data, "entity": entity, "all": everything, "delimiter": delimiter}
    )
    if is_of_labels:
        answers = opened.predict(data, entities=entity, everything=everything, delimiter=delimiter, encoding=encoding)[
            :top
        ]
        why = f"Every {opened.target} is filled. Give new rows with --data, or label all rows with --all."
    else:
        answers = opened.predict(**of_facts, top=top or 10, encoding=encoding, threads=threads)
        why = "Every candidate is a known answer or the entity itself. See --include-known and --include-self."
    if answers.is_empty():
        log.warning(why)
    if output:
        write_table(answers, output, force=force)
        log.info(f"Wrote {len(answers):,} answers to {output}")
    if as_json:
        display.as_json(answers.to_dicts())
    elif not output:
        (label_display.labels if is_of_labels else display.answers)(answers)


def explain(
    model: Model,
    entity: Annotated[str, Argument(metavar="ENTITY", help="An id or a display name.")],
    data: LaterData = None,
    top: Annotated[int, Option(help="How many contributions of the default model to tell.")] = 5,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Say why a label model gives an entity its label."""
    from relatum.api.loading import load_job

    opened: relatum.LabelModel = load_job(model, "labels")[0]
    found = opened.explain(entity, data, top=top, delimiter=delimiter, encoding=encoding)
    if as_json:
        display.as_json(found)
    else:
        label_display.explanation(found, opened.target)


def export(
    model: Model,
    what: Annotated[str, Argument(metavar="WHAT", help="vectors; or of a tree, sql or prolog.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="For vectors: .csv, .tsv, .parquet or .json.")
    ],
    of: Annotated[str | None, _facts("entities or relations.", show_default="entities")] = None,
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a fact model's vectors, or a tree as a program that makes the same predictions."""
    check_output(output, [model])
    opened, is_of_labels = _opened(model, {"of": of}, {})
    opened.export(what, output, force=force, **({} if is_of_labels else {"of": of or "entities"}))
    log.info(f"Wrote {output}")
    if as_json:
        display.as_json({"output": str(output)})
