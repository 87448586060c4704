"""Anything that holds rows and columns: a delimited file, a sheet, a Parquet or JSON file, or a frame."""

import re
from pathlib import Path
from typing import Any

from relatum.formats.columns import MOST_TITLE_ROWS
from relatum.formats.delimited import DelimitedFile
from relatum.formats.frames import TYPED_FILES, checked_frame, typed_headings
from relatum.formats.options import ReadOptions
from relatum.formats.text import COMPRESSED
from relatum.formats.workbook import is_workbook, read_sheets
from relatum.runtime.errors import InputError, listed

Tabular = Any  # a Path, a DelimitedFile (such as a Sheet) or a frame
_TABLE_FILE = re.compile(
    rf"(?!~\$)([^.].*?)\.((csv|tsv){COMPRESSED}|parquet)", re.IGNORECASE
)  # no hidden or lock files


def table_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (found := _TABLE_FILE.fullmatch(path.name)) and path.is_file() and files.setdefault(found[1], path) != path:
            raise InputError(f"{folder} holds both {files[found[1]].name} and {path.name}. Move one of them away.")
    return files


def is_typed(source: Tabular) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in TYPED_FILES


def is_text(source: Tabular) -> bool:
    return isinstance(source, Path | DelimitedFile) and not is_typed(source)


def opened(
    source: Path | DelimitedFile, width: int, delimiter: str | None, encoding: str | None, *, spaces: bool = True
) -> DelimitedFile:
    """A workbook stands for its only sheet."""
    if isinstance(source, DelimitedFile):
        return source
    if not is_workbook(source):
        return DelimitedFile(source, width, delimiter, encoding, spaces=spaces)
    if len(sheets := read_sheets(source)) > 1:
        raise InputError(f"{source} has the sheets {listed(sheets)}, and one is wanted here. Save that one alone.")
    return next(iter(sheets.values()))


def top_rows(source: Tabular, options: ReadOptions) -> list[list[str]]:
    """Give the rows among which the header is. A file that cannot be read has none, and fails when it is read."""
    try:
        if is_text(source):
            file = opened(source, 3, options.delimiter, options.encoding)
            return [[cell.strip() for cell in row.cells] for row in file.sample[:MOST_TITLE_ROWS]]
        return [typed_headings(source) if is_typed(source) else [*map(str, checked_frame(source).columns)]]
    except InputError:
        return []
