"""The `report` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from relatum.cli import display
from relatum.cli.options import Force, Json, Quiet, Threads
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log


def _narrowing(role: str) -> Any:
    return Option(help=f"List the best new facts with this {role}.", rich_help_panel="With a fact model")


def report(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model saved by `relatum train`, or a folder of `relatum features`.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML page to write.")],
    held_out: Annotated[
        str | None, Argument(metavar="[DATA]", help="Held-out facts or newly labelled rows, to measure the model on.")
    ] = None,
    head: Annotated[str | None, _narrowing("head")] = None,
    relation: Annotated[str | None, _narrowing("relation, and its rules")] = None,
    tail: Annotated[str | None, _narrowing("tail")] = None,
    top: Annotated[
        int | None, Option(help="How many new facts (20), predicted labels (10) or latent features (24) to explain.")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    force: Force = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write one self-contained page that says what a model is, how good it is, and what it predicts and why."""
    from relatum.api.loading import load_job
    from relatum.formats.feature_folder import MODEL_FILE

    opened, job = load_job(model / MODEL_FILE if model.is_dir() else model, "facts", "labels", "features")
    query = {"head": head, "relation": relation, "tail": tail}
    if job != "facts" and (idle := [name for name, value in query.items() if value is not None]):
        raise InputError(f"--{idle[0]} cannot act on {model}, which predicts no facts. Leave it out.")
    options: dict[str, Any] = {"title": title, "force": force} | ({} if top is None else {"top": top})
    if job == "features":
        if held_out is not None:
            raise InputError(f"{model} holds latent features, which are not measured on DATA. Leave it out.")
        opened.report(output, **options, threads=threads)
    else:
        opened.report(output, held_out, **options, **(query if job == "facts" else {}), threads=threads, quiet=quiet)
    log.info(f"Wrote {output}")
    if as_json:
        display.as_json({"output": str(output), "job": job, "bytes": output.expanduser().stat().st_size})
