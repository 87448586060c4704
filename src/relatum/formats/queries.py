"""The lists that users hand to `predict`: queries, candidates and facts; and to `train`: rules."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from relatum.data.graph import ROLES, Graph
from relatum.formats.columns import MOST_TITLE_ROWS, roles_in
from relatum.formats.delimited import Row, usual_delimiter
from relatum.formats.frames import TYPED_FILES, checked_frame, read_typed_file, text_column
from relatum.formats.graphs.reading import read_statements
from relatum.formats.options import ReadOptions
from relatum.formats.tabular import is_text, opened
from relatum.formats.text import read_text
from relatum.runtime.errors import InputError
from relatum.runtime.files import PathLike, as_path

_QUOTED_CELL = re.compile(r'(?:^|[,;\t])"((?:[^"]|"")*)"(?=[,;\t]|$)')
_BARE_CELL = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^;\t])+')
_ARROW, _ATOM = re.compile(r"\)\s*(?:<=|:-|<-)"), re.compile(r"\S\([^()]*,[^()]*\)")


class Listing(NamedTuple):
    rows: pl.DataFrame
    place: Callable[[int], str]  # where a row came from, as the start of a message


def queries_from(source: Any, encoding: str | None) -> Listing:
    """Give head, relation and tail columns, from a file or a frame."""
    if isinstance(source, str | os.PathLike):
        if (path := as_path(source)).suffix.lower() not in TYPED_FILES:
            return _read_queries(path, encoding)
        source = read_typed_file(path)
    frame = checked_frame(source)
    roles = roles_in([str(heading) for heading in frame.columns])
    if "relation" not in roles or len(roles) < 2:
        raise InputError("A frame of queries needs a relation column, and a head column, a tail column or both.")
    rows = pl.DataFrame({role: text_column(frame, place, "the queries") for role, place in roles.items()})
    return Listing(_with_all_roles(rows), lambda index: f"Row {index} of the queries: ")


def candidates_from(source: PathLike | Iterable[str], encoding: str | None) -> Listing:
    """Give a name column, from a file or from names."""
    if isinstance(source, str | os.PathLike):
        return _read_candidates(as_path(source), encoding)
    if hasattr(source, "columns"):
        source = text_column(checked_frame(source), 0, "the candidates")
    return Listing(pl.DataFrame({"name": [str(name) for name in source]}, {"name": pl.String}), lambda index: "")


def facts_from(source: Any, options: ReadOptions) -> pl.DataFrame:
    """Give head, relation and tail columns in the rows' order, from a file, a frame or a list of triples."""
    if isinstance(source, str | os.PathLike):
        source = as_path(source)
    if not is_text(source):
        options = ReadOptions(options.columns)
    if isinstance(source, list | tuple):
        if not all(isinstance(fact, list | tuple) and len(fact) == len(ROLES) for fact in source):
            raise InputError("Each of the facts must be a (head, relation, tail).")
        source = pl.DataFrame([[*map(str, fact)] for fact in source], dict.fromkeys(ROLES, pl.String), orient="row")
    stated = read_statements(source.to_frame() if isinstance(source, Graph) else source, options)
    return stated.triples.select(ROLES).cast(pl.String)


def rules_from(source: Any, encoding: str | None = None) -> Listing:
    """Give a rule column: from texts, a table with that column, or a file with rules on its lines."""
    if isinstance(source, Listing):
        return source
    if isinstance(source, str | os.PathLike) and not _ARROW.search(str(source)):
        path = as_path(source)
        if path.suffix.lower() not in TYPED_FILES:
            return _read_rules(path, encoding)
        source = read_typed_file(path)
    if hasattr(source, "columns"):
        headings = [str(heading).casefold() for heading in source.columns]
        source = text_column(checked_frame(source), headings.index("rule") if "rule" in headings else 0, "the rules")
    texts = [source] if isinstance(source, str) else [str(text) for text in source]
    return Listing(pl.DataFrame({"rule": texts}, {"rule": pl.String}), lambda index: "")


def _read_rules(path: Path, encoding: str | None) -> Listing:
    """A rule has commas of its own, so no delimiter fits every file. Its cell is known by its arrow instead."""
    found, most = list[tuple[str, int]](), None
    for line, text in enumerate(read_text(path, encoding).decode().split("\n"), 1):
        if not text.strip(',; \t\r"') or text.lstrip().startswith(("#", "%")):
            continue
        quoted = [cell.replace('""', '"') for cell in _QUOTED_CELL.findall(text.strip())]
        rules = [*filter(_ARROW.search, quoted)] or [*filter(_ARROW.search, _BARE_CELL.findall(text))]
        if rules or found or _ATOM.search(text):
            found += [(rule.strip(), line) for rule in rules[:most] or [text]]
        elif "in_words" in text.casefold():  # that column repeats each rule
            most = 1
    if not found:
        raise InputError(f"{path} holds no rule. Copy rows of `relatum export MODEL rules -o rules.tsv` into it.")
    return Listing(pl.DataFrame({"rule": [rule for rule, _ in found]}), lambda index: f"{path}:{found[index][1]}: ")


def _with_all_roles(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.col(role) if role in rows.columns else pl.lit(None, pl.String).alias(role) for role in ROLES)


def _read_queries(path: Path, encoding: str | None) -> Listing:
    """Read head, relation and tail columns. Without a header, two columns are the head and the relation."""
    file = opened(path, 2, None, encoding)
    if not file.sample:
        raise InputError(
            f"{path} holds no queries. Each line needs a head and a relation, or ?, a relation and a tail."
        )
    for row in file.sample[:MOST_TITLE_ROWS]:
        roles = roles_in(row.cells)
        if "relation" in roles and len(roles) > 1 and len(row.cells[roles["relation"]]) > 1:
            first_line, width = row.line + 1, len(row.cells)
            break
    else:
        first_line, width, roles = 1, len(ROLES), {role: place for place, role in enumerate(ROLES)}
    cells = file.frame(first_line, width, list(roles.values())).with_row_index().filter("filled")
    rows = _with_all_roles(cells.rename({str(place): role for role, place in roles.items()}))
    return Listing(rows, lambda index: f"{path}:{file.row_at(first_line, cells['index'][index]).line}: ")


def _read_candidates(path: Path, encoding: str | None) -> Listing:
    """Read a name from each line: all of it, or the first cell of a table. A sole line is a list of names."""
    file = opened(path, 1, usual_delimiter(path), encoding)
    rows = [row for row in file.rows() if row.cells and row.cells[0].strip()]
    if len(rows) == 1:
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells if cell.strip()]
    names = pl.DataFrame({"name": [row.cells[0] for row in rows]}, {"name": pl.String})
    return Listing(names, lambda index: f"{path}:{rows[index].line}: ")
