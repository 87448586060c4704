"""The sheets of a workbook, as text that is read just as a CSV file's is."""

import datetime as dt
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from relatum.formats.delimited import SAMPLE_ROWS, DelimitedFile, Dialect, Digest, Row, check_width
from relatum.formats.text import check_expansion
from relatum.runtime import limits
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.progress import log

WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_EXACT = 10**15  # a spreadsheet keeps 15 digits
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')


class Sheet(DelimitedFile):
    """A line is a row of the sheet."""

    def __init__(self, path: Path, title: str, cells: list[list[str]]) -> None:
        self.path, self.name, self.title, self.format = path, f"{path}:{title}", title, "sheet"
        self.dialect, self.short_rows = Dialect(",", quoting=True), []
        self._rows = [Row(line, row) for line, row in enumerate(cells, 1)]
        self.sample = [row for row in self._rows[: 10 * SAMPLE_ROWS] if row.width][:SAMPLE_ROWS]
        check_width(self)

    def rows(self, first_line: int = 1) -> Iterator[Row]:
        return iter(self._rows[first_line - 1 :])

    def blocks(
        self, first_line: int, width: int, columns: list[int], digest: Callable[[pl.DataFrame], Digest]
    ) -> list[Digest]:
        return [digest(self._of_rows(self.rows(first_line), width, columns))]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS and path.is_file()


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Give the visible sheets that hold a table. A formula is read as its saved value."""
    import python_calamine as calamine

    sheets, merges = {}, path.suffix.lower() != ".ods"
    try:
        _check_size(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            for about in book.sheets_metadata:
                if about.typ == calamine.SheetTypeEnum.WorkSheet:
                    visible = about.visible == calamine.SheetVisibleEnum.Visible
                    sheet = (
                        _sheet(path, book.get_sheet_by_name(about.name, load_merged_cells=merges)) if visible else None
                    )
                    if sheet and not _is_notes(sheet):
                        sheets[about.name.strip()] = sheet
                    elif sheet is None or sheet.sample:
                        log.warning(
                            f"{path}: the sheet {quoted(about.name)} is hidden or holds no table, and is not read."
                        )
    except (calamine.CalamineError, zipfile.BadZipFile, OSError, EOFError) as error:
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx, without a password."
        ) from None
    if not sheets:
        raise InputError(f"{path} holds no table. Each sheet needs a header and at least one row.")
    return sheets


def _check_size(path: Path) -> None:
    """A sheet is unpacked into a full rectangle, so one cell in a far corner would exhaust the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_expansion(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as member:
                stated = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', member.read(4096))
            if stated and _area([stated.groups()]) <= limits.SHEET_CELLS:
                continue
            if _area(_FILLED_CELL.findall(archive.read(name))) > limits.SHEET_CELLS:
                raise InputError(
                    f"A sheet of {path} spans more than {limits.SHEET_CELLS:,} cells, which is the limit. "
                    "Press Ctrl+End in each sheet to find any stray cell, and delete it."
                )


def _area(cells: list[tuple[bytes, ...]]) -> int:
    letters = max((column.rjust(3, b"@") for column, _ in cells), default=b"@@@")
    columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
    return columns * max((int(row) for _, row in cells), default=0)


def _sheet(path: Path, sheet: Any) -> Sheet:
    values = sheet.to_python(skip_empty_area=False)
    first = sheet.start[1] if sheet.start else 0
    # A cell merged downwards belongs to each of its rows. One merged sideways is a title.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(values) and left < len(values[top]):
            for row in values[top + 1 : bottom + 1]:
                row[left] = values[top][left]
    for number, column in enumerate(zip(*values, strict=True)):
        if damage := _damage(column):
            heading = next((cell for cell in column if cell != ""), "")
            log.warning(f"{path}:{sheet.name}: column {number + 1} ({quoted(str(heading))}) {damage}")
    return Sheet(path, sheet.name, [[c if type(c) is str else _text(c) for c in row[first:]] for row in values])


def _text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    if isinstance(value, dt.timedelta):
        return _text(value.total_seconds())
    return str(value).lower() if isinstance(value, bool) else str(value)


def _damage(column: tuple[Any, ...]) -> str | None:
    """Name what a spreadsheet seems to have done to the column before it was saved."""
    kinds, cure = set(map(type, column)), "relatum cannot undo that: import the column again, as text."
    if float in kinds and any(type(c) is float and _EXACT <= c < 1e21 for c in column):
        return f"has numbers of over 15 digits, whose last digits a spreadsheet loses. If they are ids, {cure}"
    texts = [c for c in column if type(c) is str and c] if len(kinds) > 1 else []
    if not kinds.isdisjoint({dt.date, dt.datetime}) and 2 * len(texts) > sum(c != "" for c in column) + 2:
        if sum(bool(re.fullmatch(r"[A-Za-z][\w-]*", text)) for text in set(texts)) > 5:
            return f"has dates among its names, as when the gene SEPT2 becomes 2-Sep. {cure}"
    elif not kinds.isdisjoint({int, float}) and any(re.fullmatch(r"0\d+", text) for text in texts):
        return f"has numbers among codes with leading zeros, and those may have lost theirs. {cure}"
    return None


def _is_notes(sheet: Sheet) -> bool:
    prose = all(row.width == 1 for row in sheet.sample) and any(" " in row.cells[0].strip() for row in sheet.sample[:2])
    return not sheet.sample or prose or (len(sheet.sample) == 1 and sheet.sample[0].width < 2)
