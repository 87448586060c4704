"""A table's cells as text, out of a delimited file, a Parquet file or a frame."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import Source
from relatum.data.schema import Table
from relatum.formats.columns import MOST_TITLE_ROWS, NAMELESS
from relatum.formats.delimited import DelimitedFile, Row, usual_delimiter
from relatum.formats.frames import checked_frame, column_at
from relatum.formats.tables.wording import is_id
from relatum.runtime.errors import InputError, quoted

MOST_COLUMNS = 20_000


@dataclass(frozen=True)
class Cells:
    """Every source gives text, so that one set of rules reads them all alike."""

    frame: pl.DataFrame  # null where a cell is empty; no row is wholly so
    source: Source
    place: Callable[[int], str]  # of a row of `frame`, for messages
    declared: Table = field(default_factory=Table)  # what the source itself says of its schema

    @property
    def decimal_commas(self) -> bool:
        """Tell if 1,234 is likelier a fraction than a thousand: spreadsheets that write so separate by semicolons."""
        return self.source.format.startswith("semicolon")


def file_cells(path: Path, table: str, delimiter: str | None, encoding: str | None) -> Cells:
    file = DelimitedFile(path, 2, delimiter, encoding, spaces=False)
    if delimiter is None and file.sample and _is_sole_id(file.sample[0]):  # any separators are within its ids
        file = DelimitedFile(path, 1, usual_delimiter(path), encoding)
    if not file.sample:
        file.frame(1, 1, [0])  # raises if the text is unreadable, as opposed to absent
        raise InputError(f"{path} is empty. A table needs a header: add one, or move the file away.")
    header = _find_header(file)
    body = [row for row in file.sample if row.line > header.line]
    indexed = len(body) > 1 and all(len(row.cells) == len(header.cells) + 1 == row.width for row in body)  # as R writes
    headings = [""] * indexed + [cell.strip() for cell in header.cells]
    _check_headings(headings, f"{path}:{header.line}")
    cells = file.frame(header.line, len(headings), list(range(len(headings)))).with_row_index()[1:]
    is_header = pl.all_horizontal(pl.col(str(place)).eq_missing(name or None) for place, name in enumerate(headings))
    kept = cells.filter("filled", ~is_header)  # joined files repeat the header
    empty = len(cells) - int(cells["filled"].sum())
    source = Source(str(path), str(file.dialect), True, {}, len(kept), empty, header.line - 1, table=table)
    columns = [kept[str(place)].alias(name) for place, name in enumerate(headings)]
    indices = kept["index"]
    return Cells(_named(columns), source, lambda row: f"{path}:{file.row_at(header.line, indices[row]).line}")


def frame_cells(frame: Any, table: str, name: str, kind: str = "frame") -> Cells:
    frame = checked_frame(frame)
    if not isinstance(frame, pl.DataFrame) and (any(frame.index.names) or frame.index.dtype.kind == "O"):
        frame = frame.reset_index(names=[level or "" for level in frame.index.names], allow_duplicates=True)
    _check_headings([str(heading).strip() for heading in frame.columns], name)
    typed = [column_at(frame, place) for place in range(len(frame.columns))]
    texts = _named([_as_text(column).alias(column.name.strip()) for column in typed])
    texts = texts.select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))
    filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    source = Source(name, kind, True, {}, int(filled.sum()), len(filled) - int(filled.sum()), table=table)
    return Cells(texts.filter(filled), source, lambda row: f"Row {filled.arg_true()[row]} of {name} (counted from 0)")


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds().cast(pl.String)
    if column.dtype == pl.Object:
        return pl.Series([None if value is None else str(value) for value in column], dtype=pl.String)
    return pl.Series([None] * len(column), dtype=pl.String) if column.dtype.is_nested() else column.cast(pl.String)


def _check_headings(headings: list[str], place: str) -> None:
    if not 0 < len(headings) <= MOST_COLUMNS:
        raise InputError(f"{place}: a table may have 1 to {MOST_COLUMNS:,} columns, and this has {len(headings):,}.")
    for heading, count in Counter(filter(None, headings)).items():
        if count > 1:
            raise InputError(f"{place}: {count} columns are headed {quoted(heading)}. Rename all but one.")


def _named(columns: list[pl.Series]) -> pl.DataFrame:
    """Drop empty nameless columns and row numbers. Any other index that pandas or R saved holds the ids."""
    kept = []
    for place, column in enumerate(columns):
        if column.name not in NAMELESS:
            kept.append(column)
        elif column.null_count() < len(column):
            is_index = place == 0 and len(columns) > 1
            if not is_index:
                kept.append(column.alias(f"column {place + 1}"))
            elif not (column.str.contains(r"^\d+$").all() or any(c.name.casefold() == "id" for c in columns)):
                kept.append(column.alias("id"))
    return pl.DataFrame(kept)


def _is_sole_id(row: Row) -> bool:
    return row.width == 1 and is_id(row.cells[0]) and row.cells[0].strip().isidentifier()


def _find_header(file: DelimitedFile) -> Row:
    """Pass over comments and titles: rows narrower than the table, or set apart from it by an empty line."""
    top = [row for row in file.sample[:MOST_TITLE_ROWS] if not row.cells[0].startswith(("# ", "sep="))] or file.sample
    usual = Counter(row.width for row in reversed(file.sample)).most_common(1)[0][0]
    wide = [row for row in top if row.width >= usual] or top
    header = wide[0]
    if len(wide) > 1 and not any(cell.strip().isidentifier() for cell in header.cells):
        set_apart = wide[1].line > header.line + 1 and any(map(is_id, wide[1].cells))
        header = wide[1] if set_apart or _is_sole_id(wide[1]) else header
    if not any(character.isalpha() for cell in header.cells for character in cell):
        raise file.error(header, "this table has no header", "Add a first line that names its columns.")
    return header
