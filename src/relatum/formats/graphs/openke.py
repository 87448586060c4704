"""OpenKE's folder: numbered entities and relations, and facts in the order head, tail, relation."""

from pathlib import Path

import polars as pl

from relatum.data.database import PARTS, Source
from relatum.formats.graphs.statements import Statements, categorical
from relatum.formats.options import ReadOptions
from relatum.formats.text import read_text
from relatum.runtime.errors import InputError, quoted

FACT_FILES = {part: f"{part}2id.txt" for part in PARTS}
_FACT = r"^\s*(?<head>\d+)\s+(?<tail>\d+)\s+(?<relation>\d+)\s*$"
_NAME = r"^(?:(?<tabbed>[^\t]+)\t|(?<spaced>[^\t]+?) +)(?<number>\d+)\s*$"


def read_openke(path: Path, options: ReadOptions) -> Statements:
    options.refuse("OpenKE's files", "columns", "header", "delimiter")
    facts = _fields(path, _FACT, "three numbers: head, tail, relation", options)
    for name, roles in (("entity2id.txt", ("head", "tail")), ("relation2id.txt", ("relation",))):
        if not (listing := path.with_name(name)).is_file():
            raise InputError(f"{path} holds OpenKE's numbers, and their names are missing. Put {name} beside it.")
        names = _fields(listing, _NAME, "a name, a tab and a number", options)
        if len(again := names.filter(~pl.col("number").is_first_distinct())):
            raise InputError(f"{listing}:{again['line'][0]}: this number is used above too. Give each name its own.")
        for role in roles:
            named = facts[role].replace_strict(
                names["number"], names["tabbed"].fill_null(names["spaced"]), default=None
            )
            if len(lost := facts.filter(named.is_null())):
                raise InputError(
                    f"{path}:{lost['line'][0]}: the {role} {lost[role][0]} is not in {name}. Add it there."
                )
            facts = facts.with_columns(named)
    columns = {"head": "column 1", "relation": "column 3", "tail": "column 2"}
    source = Source(str(path), "OpenKE's numbers", False, columns, len(facts))
    return Statements(categorical(facts.select(*columns)), sources=(source,))


def _fields(path: Path, pattern: str, expected: str, options: ReadOptions) -> pl.DataFrame:
    lines = pl.Series("text", read_text(path, options.encoding).decode().split("\n")).str.strip_suffix("\r").to_frame()
    lines = lines.with_row_index("line", 1).filter(pl.col("text").str.contains(r"\S"))
    if len(lines) and (count := lines["text"][0].strip()).isdecimal():
        lines = lines[1:]
        if count.lstrip("0") != str(len(lines)).lstrip("0"):
            raise InputError(
                f"{path}:1: the file announces {count} rows, and has {len(lines):,}. Copy it again, or correct that."
            )
    if len(wrong := lines.filter(~pl.col("text").str.contains(pattern))):
        raise InputError(
            f"{path}:{wrong['line'][0]}: expected {expected}: {quoted(wrong['text'][0])}\nCorrect the line."
        )
    return lines.select("line", pl.col("text").str.extract_groups(pattern).struct.unnest())
