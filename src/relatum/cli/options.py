"""Arguments and options that several commands share."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import relatum
from relatum.runtime.progress import log

EMBEDDINGS = "TransE, TransE-L1, RotatE, BoxE, DistMult, ComplEx, SimplE, RESCAL, TuckER or ConvE"
_LAYOUT = "Layout of the data (recognised by default)"


def _hush(quiet: bool) -> bool:
    if quiet:
        log.setLevel(logging.WARNING)
    return quiet


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file or folder of triples, edges and nodes, RDF, tables or logic facts; a workbook; a SQLite file; "
        "a PostgreSQL URL; example:world, example:countries or benchmark:NAME.",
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
Schema = Annotated[
    Path | None,
    Option(metavar="FILE", help="The tables' keys and kinds, as `inspect -o` writes them.", rich_help_panel=_LAYOUT),
]
Drop = Annotated[
    list[str] | None, Option(metavar="T.COL", help="Withhold a column, a table or a relation. May be repeated.")
]
Also = Annotated[
    list[str] | None, Option("--with", metavar="FILE", help="More facts or nodes of the graph. May be repeated.")
]
HeldRelations = Annotated[
    list[str] | None, Option("--relation", help="Hold out facts of this relation only. May be repeated.")
]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(help="Threads to use.", show_default="one for each core")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Quiet = Annotated[bool, Option("--quiet", "-q", callback=_hush, help="Show no progress, only warnings.")]


def read(
    data: str, columns: str | None, header: bool | None, delimiter: str | None, encoding: str | None,
    schema: Path | None, drop: list[str] | None, also: list[str] | None, target: str | None = None,
) -> "relatum.Database":  # fmt: skip
    return relatum.read(
        data,
        columns=columns,
        header=header,
        delimiter=delimiter,
        encoding=encoding,
        schema=schema,
        drop=drop or (),
        target=target,
        also=also or (),
    )
