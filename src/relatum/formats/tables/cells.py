"""A table's cells as text, out of a delimited file, a Parquet file or a frame."""

import re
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
from relatum.formats.frames import as_text, checked_frame, column_at, read_typed_file
from relatum.formats.tables.values import has_decimal_commas
from relatum.formats.tables.wording import is_id
from relatum.formats.tabular import Tabular, is_text, is_typed, opened
from relatum.runtime import limits
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.progress import log

_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0\.\d+")
ABSENT = "absent"  # the format of a table that later data leaves out
_MOST_JUDGED = 50


@dataclass(frozen=True)
class Cells:
    """Every source gives text, so that one set of rules reads them all alike."""

    frame: pl.DataFrame  # null where a cell is empty; no row is wholly so
    source: Source
    place: Callable[[int], str]  # of a row of `frame`, for messages
    declared: Table = field(default_factory=Table)  # what the source itself says of its schema
    decimal_commas: bool = False  # 1,234 is likelier a fraction than a thousand


def read_cells(source: Tabular, table: str, delimiter: str | None = None, encoding: str | None = None) -> Cells:
    if is_text(source):
        return _file_cells(source, table, delimiter, encoding)
    if is_typed(source):
        return frame_cells(read_typed_file(source), table, str(source), source.suffix[1:].lower())
    return frame_cells(source, table, f"the {table} frame")


def _file_cells(given: Path | DelimitedFile, table: str, delimiter: str | None, encoding: str | None) -> Cells:
    file = opened(given, 2, delimiter, encoding, spaces=False)
    path = file.name
    if delimiter is None and file.sample and _is_sole_id(file.sample[0]):  # any separators are within its ids
        file = opened(given, 1, usual_delimiter(file.path), encoding)
    if not file.sample:
        file.frame(1, 1, [0])  # raises if the text is unreadable, as opposed to absent
        raise InputError(f"{path} is empty. A table needs a header: add one, or move the file away.")
    header = _find_header(file)
    body = [row for row in file.sample if row.line > header.line]
    indexed = len(body) > 1 and all(len(row.cells) == len(header.cells) + 1 == row.width for row in body)  # as R writes
    headings = [""] * indexed + [cell.strip() for cell in header.cells]
    _check_headings(headings, f"{path}:{header.line}")
    cells = file.frame(header.line, len(headings), list(range(len(headings)))).with_row_index()[1:]
    kept = table_rows(cells, file, header, headings)
    empty = len(cells) - int(cells["filled"].sum())
    source = Source(path, file.format, True, {}, len(kept), empty, header.line - 1, table=table)
    columns = [kept[str(place)].alias(name) for place, name in enumerate(headings)]
    indices = kept["index"]
    commas = has_decimal_commas(
        [cell for row in body for cell in row.cells[:_MOST_JUDGED] if "," in cell or "." in cell]
    )
    return Cells(
        _named(columns), source, lambda row: f"{path}:{file.row_at(header.line, indices[row]).line}",
        decimal_commas=file.dialect.delimiter == ";" if commas is None else commas,
    )  # fmt: skip


def table_rows(cells: pl.DataFrame, file: DelimitedFile, header: Row, headings: list[str]) -> pl.DataFrame:
    """Leave out empty rows, repeats of the header, and last totals or a remark. Warn of other rows that are short."""
    is_header = pl.all_horizontal(pl.col(str(place)).eq_missing(name or None) for place, name in enumerate(headings))
    rows = cells.filter("filled", ~is_header)
    short = [row for row in file.short_rows if row.width]
    if len(rows) > 1 and len(header.cells) > 1:
        first = rows[-1, "0"] or ""
        is_total = (
            re.fullmatch(r"(?i)(grand )?(totals?|sum):?", first.strip()) and rows[:-1, "0"].str.contains(r"\d").all()
        )
        is_remark = len(short) == 1 and short[0].cells == [first] and not re.fullmatch(r"[\w-]+", first)
        if is_total or is_remark:
            log.warning(f"{file.name}: the last row, {quoted(first)}, is no row of the table and is left out.")
            rows, short = rows[:-1], short[is_remark:]
    if short:
        outcome = f"Its last are read as empty. Such rows: {len(short):,}."
        log.warning(str(file.error(short[0], "a row has too few cells", outcome)))
    return rows


def frame_cells(frame: Any, table: str, name: str, kind: str = "frame") -> Cells:
    frame = checked_frame(frame)
    if not isinstance(frame, pl.DataFrame) and not set(frame.index.names) <= set(frame.columns):
        frame = frame.reset_index(names=[level or "" for level in frame.index.names], allow_duplicates=True)
    _check_headings([str(heading).strip() for heading in frame.columns], name)
    typed = [column_at(frame, place) for place in range(len(frame.columns))]
    texts = _named([as_text(column).alias(column.name.strip()) for column in typed])
    texts = texts.select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))
    filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    source = Source(name, kind, True, {}, int(filled.sum()), len(filled) - int(filled.sum()), table=table)
    return Cells(texts.filter(filled), source, lambda row: f"Row {filled.arg_true()[row]} of {name} (counted from 0)")


def _check_headings(headings: list[str], place: str) -> None:
    if not 0 < len(headings) <= limits.COLUMNS:
        raise InputError(f"{place}: a table may have 1 to {limits.COLUMNS:,} columns, and this has {len(headings):,}.")
    for heading, count in Counter(filter(None, headings)).items():
        if heading.startswith("^") and heading.endswith("$"):  # polars would take it for a pattern
            raise InputError(
                f"{place}: the heading {quoted(heading)} may not both start with ^ and end with $. Rename it."
            )
        if count > 1:
            raise InputError(f"{place}: {count} columns are headed {quoted(heading)}. Rename all but one.")


def _named(columns: list[pl.Series]) -> pl.DataFrame:
    """Drop empty nameless columns and row numbers. Any other index that pandas or R saved holds the ids."""
    kept, has_id = [], any(is_id(column.name) and column.n_unique() == len(column) for column in columns)
    for place, column in enumerate(columns):
        if not _INDEX.fullmatch(column.name) and column.name not in NAMELESS:
            kept.append(column)
        elif column.null_count() < len(column):
            numbers = column.cast(pl.Int64, strict=False)
            counts = numbers[0] in (0, 1) and not numbers.null_count() and (numbers.diff() == 1).all()
            if len(columns) == 1 or (place > 0 and not _INDEX.fullmatch(column.name)):
                kept.append(column.alias(f"column {place + 1}"))
            elif not (counts or has_id) and column.n_unique() == len(column):
                is_moment = column.str.contains(r"^\d{4}-\d\d-\d\d").all()
                kept.append(column.alias("index date" if is_moment else "id"))
                has_id = True
    return pl.DataFrame(kept)


def _is_sole_id(row: Row) -> bool:
    return row.width == 1 and is_id(row.cells[0]) and row.cells[0].strip().isidentifier()


def _find_header(file: DelimitedFile) -> Row:
    """Pass over comments and titles: rows narrower than the table, or set apart from it by an empty line."""
    top = [row for row in file.sample[:MOST_TITLE_ROWS] if not row.cells[0].startswith(("# ", "sep="))] or file.sample
    usual = Counter(row.width for row in reversed(file.sample)).most_common(1)[0][0]
    wide = [row for row in top if row.width >= usual] or top
    header = wide[0]
    if len(wide) > 1 and not any(map(is_id, header.cells)):
        prose = not any(cell.strip().isidentifier() for cell in header.cells)
        set_apart = wide[1].line > header.line + 1 and any(map(is_id, wide[1].cells))
        header = wide[1] if set_apart or (prose and _is_sole_id(wide[1])) else header
    if header.cells[0].strip().isdecimal() or not any(letter.isalpha() for cell in header.cells for letter in cell):
        raise file.error(header, "this table has no header", "Add a first line that names its columns.")
    return header
