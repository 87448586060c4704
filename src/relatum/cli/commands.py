"""The commands. Heavy libraries load inside them, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

import relatum
from relatum.cli import display, fact_display, label_display
from relatum.cli.analysis import capacity, compare, patterns
from relatum.cli.features import features
from relatum.cli.options import (
    Also,
    Columns,
    Data,
    Delimiter,
    Drop,
    Encoding,
    Force,
    Header,
    HeldRelations,
    Json,
    Quiet,
    Schema,
    Seed,
    Threads,
    read,
)
from relatum.cli.report import report
from relatum.cli.training import train
from relatum.cli.using import evaluate, explain, export, predict
from relatum.runtime.errors import without_passwords
from relatum.runtime.progress import log


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except Exception as error:  # a usage error repeats the arguments
            if isinstance(message := getattr(error, "message", None), str):
                error.message = without_passwords(message)  # type: ignore[attr-defined]
            raise


app = Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"relatum {relatum.__version__}")
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Find what is missing in relational data. To see it at work, run `relatum demo`."""


@app.command()
def demo(seed: Seed = 0, threads: Threads = None, as_json: Json = False, quiet: Quiet = False) -> None:
    """Hide some facts and labels about the world, and predict them. Needs no network."""
    from relatum.api.demo import run_demo

    result = run_demo(seed, threads, quiet)
    if as_json:
        display.as_json(
            {
                "test": result.test.to_dict(),
                "examples": result.examples.to_dicts(),
                "explained": result.explained,
                "labels": result.labels,
            }
        )
    else:
        display.demo(result)
        display.say()
        fact_display.explanation(result.explained)
        label_display.demo(result.labels)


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
    also: Also = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Show what was read, and how."""
    database = read(data, columns, header, delimiter, encoding, schema, drop, also)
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
    also: Also = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Split facts into train, valid and test, with no leak and no stranded entity."""
    database = read(data, columns, header, delimiter, encoding, schema, drop, also)
    parts = relatum.split(database, output, valid=valid, test=test, relations=relations or (), seed=seed, force=force)
    sizes = {part: len(parts.graph(part)) for part in parts.parts}
    if as_json:
        display.as_json(sizes)
    else:
        display.say(f"Wrote {display.counted(sizes)} facts to {output}")


for command in (train, evaluate, predict, explain, features, report, export, patterns, capacity, compare):
    app.command()(command)
