"""Writing a table of results, in the format that the file's name asks for."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from relatum.formats.graphs.writing import NEO4J_MARK, NTRIPLES_MARK, write_neo4j, write_ntriples
from relatum.formats.spreadsheet import LABEL_HEADINGS, PREDICTION_HEADINGS, guarded
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.files import PathLike, check_output, has_content, replacing
from relatum.runtime.progress import printable

NOT_IN_TSV = r"[\t\r\n]"
_RESULTS = (
    PREDICTION_HEADINGS,
    LABEL_HEADINGS,
    ("id", "name", "v0"),
    ("rule", "confidence", "right"),
)  # the first columns of what relatum writes


def write_tsv(frame: pl.DataFrame, path: Path, *, header: bool = True) -> None:
    for column in frame.select(pl.col(pl.String)):
        if len(unfit := column.filter(column.str.contains(NOT_IN_TSV))):
            raise InputError(f"TSV cannot hold the name {quoted(unfit[0])}. Write a .csv, .parquet or .json file.")
    frame.write_csv(path, separator="\t", quote_style="never", include_header=header)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an explained prediction's reasons, with their facts, in one cell, and each contribution in its own."""
    if "reasons" not in frame.columns:
        return frame

    def told(reason: dict[str, Any]) -> str:
        facts = "; ".join(" ".join(fact) for fact in reason["fact_names"])
        return printable(f"{reason['text']} [{facts}]" if facts else reason["text"])

    texts = [" | ".join(map(told, reasons or [])) for reasons in frame["reasons"].to_list()]
    return frame.with_columns(reasons=pl.Series(texts, dtype=pl.String)).unnest("contributions")


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".neo4j.csv": write_neo4j,
    ".csv": lambda frame, path: guarded(_flat(frame)).write_csv(path),
    ".tsv": lambda frame, path: write_tsv(_flat(frame), path),
    ".txt": lambda frame, path: write_tsv(_flat(frame), path),
    ".parquet": pl.DataFrame.write_parquet,
    ".json": pl.DataFrame.write_json,
    ".nt": write_ntriples,
}


def check_table_output(path: Path, inputs: Iterable[PathLike | None] = (), *, force: bool) -> None:
    """Results replace only earlier results: a slip in `-o` must not cost the user a data file."""
    check_output(path, inputs)
    if not path.name.lower().endswith(tuple(WRITERS)):
        raise InputError(f"Cannot tell which format {path} should have. End its name in one of {', '.join(WRITERS)}.")
    if has_content(path) and not force and not holds_results(path):
        raise InputError(f"{path} exists, and holds no results of relatum's. Choose another name, or add --force.")


def write_table(frame: pl.DataFrame, path: Path, *, force: bool) -> None:
    check_table_output(path, force=force)
    with replacing(path) as temporary:
        next(write for ending, write in WRITERS.items() if path.name.lower().endswith(ending))(frame, temporary)


def write_program(text: str, path: Path, *, force: bool) -> None:
    """A program replaces only one with the same first line, which says where it came from."""
    check_output(path)
    if has_content(path) and not force and not path.read_bytes().startswith(text.partition("\n")[0].encode()):
        raise InputError(f"{path} exists, and is no such export of relatum's. Choose another name, or add --force.")
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())


def holds_results(path: Path) -> bool:
    with path.open(errors="replace", encoding="utf-8") as file:
        start = file.readline(1 << 16)
    if start.strip() == NTRIPLES_MARK or NEO4J_MARK in start:
        return True
    headings = re.findall(r'[{,]"(\w+)":', start) if start.startswith("[") else re.split(r"[,\t\n]", start)
    with suppress(pl.exceptions.PolarsError):
        headings = list(pl.read_parquet_schema(path)) if start.startswith("PAR1") else headings
    return start == "[]" or any(tuple(headings[: len(first)]) == first for first in _RESULTS)
