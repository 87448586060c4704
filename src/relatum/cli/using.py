"""The commands that use a trained model, of either job."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from relatum.cli import display, fact_display, label_display
from relatum.cli.options import Columns, Data, Delimiter, Encoding, Force, Header, Json, Model, Quiet, Threads
from relatum.runtime.errors import InputError, check_range, listed
from relatum.runtime.files import check_output
from relatum.runtime.progress import log

LaterData = Annotated[
    str | None,
    Option("--data", metavar="DATA", help="New facts to use as evidence or, for a label model, later tables."),
]


def _facts(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="With a fact model", **more)


AnyType = Annotated[bool, _facts("Let a relation join types that it has never joined.", "--any-type")]


def _labels(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="With a label model")


def _opened(path: Path, of_facts: dict[str, Any], of_labels: dict[str, Any]) -> tuple[Any, bool]:
    """Open a model, and refuse the other job's options. Also tell if it is one of labels."""
    from relatum.api.loading import load_job

    model, job = load_job(path, "facts", "labels")
    foreign = of_facts if job == "labels" else of_labels
    if given := [
        name for name, value in foreign.items() if value is not None and (value is not False or name == "header")
    ]:
        raise InputError(
            f"--{given[0].replace('_', '-')} cannot act on {path}, which predicts missing {job}. Leave it out."
        )
    return model, job == "labels"


def evaluate(
    model: Model,
    held_out: Data,
    data: Annotated[str | None, _facts("New facts to use as evidence.", "--data", metavar="DATA")] = None,
    part: Annotated[str | None, _facts("The part of a split to rank.", show_default="test")] = None,
    top: Annotated[int, _facts("How many relations to print, the commonest first.", min=0)] = 20,
    device: Annotated[str | None, _facts("Where an embedding ranks: cpu, cuda or auto.", show_default="cpu")] = None,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure a model on held-out facts (a file, or a folder's test part), or on newly labelled rows."""
    of_facts = {"part": part, "data": data, "columns": columns, "header": header}
    opened, is_of_labels = _opened(model, of_facts | {"device": device}, {})
    if is_of_labels:
        (display.as_json if as_json else label_display.evaluation)(
            opened.evaluate(held_out, delimiter=delimiter, encoding=encoding)
        )
        return
    evaluation = opened.evaluate(
        held_out,
        **of_facts,
        device=device or "cpu",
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


def predict(
    model: Model,
    head: Annotated[str | None, _facts("Predict tails for this entity: an id or a display name.")] = None,
    relation: Annotated[
        str | None, _facts("The relation to follow. Alone, it asks for that relation's best new facts.")
    ] = None,
    tail: Annotated[str | None, _facts("Predict heads for this entity.")] = None,
    queries: Annotated[
        Path | None, _facts("Rows of head, relation, tail, with ? for one side.", metavar="FILE")
    ] = None,
    facts: Annotated[Path | None, _facts("Give each of these facts a probability.", metavar="FILE")] = None,
    doubtful: Annotated[bool, _facts("List the stored facts that look most wrong.", "--doubtful")] = False,
    explain: Annotated[bool, _facts("Give each answer's reasons.", "--explain")] = False,
    min_probability: Annotated[float | None, _facts("Leave out less likely facts.")] = None,
    search: Annotated[int | None, _facts("With no query: how many queries to search.", show_default="30000")] = None,
    candidates: Annotated[Path | None, _facts("The only answers allowed, one on each line.", metavar="FILE")] = None,
    include_known: Annotated[bool, _facts("Also list facts that are known already.", "--include-known")] = False,
    include_self: Annotated[bool, _facts("Let an entity be its own answer.", "--include-self")] = False,
    any_type: AnyType = False,
    data: LaterData = None,
    entity: Annotated[list[str] | None, _labels("Label only this entity. May be repeated.")] = None,
    everything: Annotated[bool, _labels("Label every entity, even those learned from.", "--all")] = False,
    top: Annotated[
        int | None, Option(help="Answers for each query or in all (10), or entities to label (all).")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet, .json, .nt or .neo4j.csv."),
    ] = None,
    force: Force = False,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the likeliest missing facts, for a query or overall, or the missing labels; best first."""
    from relatum.formats.results import check_table_output, write_table

    check_range("--top", top, 1, 2**31, optional=True)
    if output:
        later = Path(data).glob("*") if data and Path(data).is_dir() else [data]
        check_table_output(output, [model, queries, facts, candidates, *later], force=force)
    of_facts = {
        "head": head, "relation": relation, "tail": tail, "queries": queries, "candidates": candidates,
        "include_known": include_known, "include_self": include_self, "any_type": any_type, "facts": facts,
        "doubtful": doubtful, "explain": explain, "min_probability": min_probability, "search": search,
        "columns": columns, "header": header,
    }  # fmt: skip
    opened, is_of_labels = _opened(model, of_facts, {"entity": entity, "all": everything})
    if is_of_labels:
        answers = opened.predict(data, entities=entity, everything=everything, delimiter=delimiter, encoding=encoding)[
            :top
        ]
        why = f"Every {opened.target} is filled. Give new rows with --data, or label all rows with --all."
    else:
        reading = {"data": data, "delimiter": delimiter, "encoding": encoding}
        answers = opened.predict(**of_facts, **reading, top=top, threads=threads, quiet=quiet)
        if min_probability is not None:
            why = f"No fact has a probability of {min_probability} or more. Lower --min-probability."
        elif doubtful:
            why = "No stored fact has that head, relation or tail."
        else:
            why = (
                "Every candidate is a known answer, the entity itself, or of a type that the relation never joins. "
                "See --include-known, --include-self and --any-type."
            )
    if answers.is_empty():
        log.warning(why)
    if output:
        write_table(answers, output, force=force)
        log.info(f"Wrote {len(answers):,} answers to {output}")
    if as_json:
        display.as_json(answers.to_dicts())
    elif not output:
        (label_display.labels if is_of_labels else fact_display.answers)(answers)


def explain(
    model: Model,
    names: Annotated[
        list[str],
        Argument(metavar="HEAD RELATION TAIL", help="Ids or display names. For a label model, one ENTITY."),
    ],
    data: LaterData = None,
    top: Annotated[int, Option(help="How many reasons to tell.")] = 5,
    any_type: AnyType = False,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Say why a fact gets its probability, or an entity its label."""
    of_facts = {"any_type": any_type, "columns": columns, "header": header}
    opened, is_of_labels = _opened(model, of_facts, {})
    if len(names) != (1 if is_of_labels else 3):
        wanted = "one ENTITY" if is_of_labels else "HEAD RELATION TAIL"
        raise InputError(f"With {model}, give {wanted}; got {listed(names)}. Put quotes around a name with spaces.")
    options = {} if is_of_labels else of_facts
    found = opened.explain(*names, data, top=top, delimiter=delimiter, encoding=encoding, **options)
    if as_json:
        display.as_json(found)
    elif is_of_labels:
        label_display.explanation(found, opened.target)
    else:
        fact_display.explanation(found)


def export(
    model: Model,
    what: Annotated[str, Argument(metavar="WHAT", help="vectors or rules; or of a tree, sql or prolog.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="For vectors and rules: .csv, .tsv, .parquet or .json.")
    ],
    of: Annotated[str | None, _facts("entities or relations.", show_default="entities")] = None,
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a fact model's vectors or rules, or a tree as a program that makes the same predictions."""
    check_output(output, [model])
    opened, is_of_labels = _opened(model, {"of": of}, {})
    opened.export(what, output, force=force, **({} if is_of_labels else {"of": of}))
    log.info(f"Wrote {output}")
    if as_json:
        display.as_json({"output": str(output)})
