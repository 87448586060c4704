"""Arguments and options that several commands share."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from relatum.runtime.progress import log

_LAYOUT = "Layout of the file (recognised by default)"


def _hush(quiet: bool) -> bool:
    if quiet:
        log.setLevel(logging.WARNING)
    return quiet


Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="A file of triples, a folder of train/valid/test files, example:world or benchmark:NAME."
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model saved by `relatum train`.")]
Columns = Annotated[
    str | None,
    Option(metavar="HEAD,RELATION,TAIL", help="The columns to read, by heading or number.", rich_help_panel=_LAYOUT),
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether there is a header.", rich_help_panel=_LAYOUT)
]
Delimiter = Annotated[str | None, Option(help="The character between cells, or `tab`.", rich_help_panel=_LAYOUT)]
Encoding = Annotated[str | None, Option(help="The encoding, if not UTF-8.", rich_help_panel=_LAYOUT)]
HeldRelations = Annotated[
    list[str] | None, Option("--relation", help="Hold out facts of this relation only. May be repeated.")
]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(help="Threads to use.", show_default="one for each core")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Quiet = Annotated[bool, Option("--quiet", "-q", callback=_hush, help="Show no progress, only warnings.")]
