"""Where a delimited file's table of triples begins, and whether it has a header."""

from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from relatum.data.graph import ROLES
from relatum.formats.columns import MOST_TITLE_ROWS, Columns, choose_roles, heading_like, roles_in
from relatum.formats.delimited import DelimitedFile, Row
from relatum.runtime.errors import InputError


class Layout(NamedTuple):
    first_line: int  # of the header if there is one, and otherwise of the facts
    header: bool
    headings: list[str]  # "column 1" and so on, where there is no header
    roles: dict[str, int]
    width: int  # a row with content past this many cells is an error


def find_layout(file: DelimitedFile, columns: Columns | None, declared: bool | None) -> Layout:
    header = _find_header(file, columns, declared)
    first = header or _first_fact(file)
    if len(first.cells) < len(ROLES):
        raise file.misshapen(first, len(ROLES))
    body, place = [row for row in file.sample if row.line >= first.line], f"{file.name}:{first.line}"
    if header:
        # R writes no heading above its row names.
        indexed = len(body) > 1 and all(row.width == len(header.cells) + 1 for row in body[1:])
        headings = [""] * indexed + header.cells[: header.width]
        return Layout(first.line, True, headings, choose_roles(headings, columns, place), indexed + len(header.cells))
    filled = max(_commonest(row.width for row in body), len(ROLES))
    # Columns that --columns passes over may be empty at the top, and filled further down.
    width = max(filled, _commonest(len(row.cells) for row in body)) if columns else filled
    roles = choose_roles((first.cells + [""] * width)[:width], columns, place, headed=False)
    return Layout(first.line, False, [f"column {number + 1}" for number in range(width)], roles, width)


def _find_header(file: DelimitedFile, columns: Columns | None, declared: bool | None) -> Row | None:
    if declared is False:
        if columns and columns.by_heading:
            raise InputError("With --no-header, --columns takes column numbers, as in --columns 1,3,2.")
        return None
    top = file.sample[:MOST_TITLE_ROWS]
    full = [row for row in top if row.width >= len(ROLES) and not row.cells[0].startswith("#")] or top
    if columns and columns.by_heading:
        return next((row for row in top if columns.fits(row.cells)), full[0])
    if tuple(top[0].cells[: len(ROLES)]) == ROLES:
        return top[0]
    for index, row in enumerate(top):
        if row.width >= len(ROLES) and heading_like(row.cells):
            roles, above = roles_in(row.cells), [other for other in top[:index] if other.width >= len(ROLES)]
            if len(roles) < len(ROLES):
                if not above and _stands_alone(file, row, row.cells):
                    return row
            elif _stands_alone(file, row, [row.cells[roles["relation"]]]) and all(
                _stands_alone(file, title, title.cells) for title in above
            ):
                return row
    return full[0] if declared else None


def _stands_alone(file: DelimitedFile, row: Row, cells: list[str]) -> bool:
    """Tell if no other row has any of these cells. Facts share their words, and headers and titles do not."""
    return all(set(filter(None, cells)).isdisjoint(other.cells) for other in file.sample if other.cells != row.cells)


def _first_fact(file: DelimitedFile) -> Row:
    """Pass over comments, and a title that an empty line sets apart. Another short row may be a broken fact."""

    def is_comment(row: Row) -> bool:
        if file.dialect.delimiter == " ":
            return row.cells[0] == "#"
        return row.width < len(ROLES) and row.cells[0].startswith(("#", "sep="))

    above = list(takewhile(lambda row: row.width == 1 or is_comment(row), file.sample[:MOST_TITLE_ROWS]))
    if above and len(above) < len(file.sample):
        first = file.sample[len(above)]
        if first.line > above[-1].line + 1 or all(map(is_comment, above)):
            return first
    return file.sample[0]


def _commonest(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]
