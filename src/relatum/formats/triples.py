"""One file or frame of triples, as a frame of head, relation and tail names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.columns import MOST_TITLE_ROWS, Columns, heading_like, roles_in
from relatum.formats.delimited import DelimitedFile, Row
from relatum.formats.frames import checked_frame, text_column
from relatum.formats.spreadsheet import PREDICTION_HEADINGS, unguarded
from relatum.runtime.errors import InputError, listed

_NAMELESS = "", "Unnamed: 0"  # an index column, as pandas writes it and reads it back


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of the layout. None means: work it out."""

    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None


def read_file(path: Path, options: ReadOptions) -> tuple[pl.DataFrame, Source]:
    file = DelimitedFile(path, len(ROLES), options.delimiter, options.encoding)
    if not file.sample:
        file.frame(1, 1, [0])  # raises if the text is unreadable, as opposed to absent
        return pl.DataFrame(schema=dict.fromkeys(ROLES, pl.String)), Source(str(path), "empty", False, {}, 0)
    columns = None if options.columns is None else Columns(options.columns)
    header = _find_header(file, columns, options.header)
    first = header or _first_fact(file)
    body = [row for row in file.sample if row.line >= first.line]
    used = header.width if header else max(Counter(row.width for row in body).most_common(1)[0][0], len(ROLES))
    headings = (first.cells + [""] * used)[:used]
    if len(first.cells) < len(ROLES):
        raise file.misshapen(first, len(ROLES))
    roles = _choose_roles(headings, columns, bool(header), f"{path}:{first.line}")

    # A table may end in empty columns. Where --columns picks from an unheaded one, they may be filled further down.
    width = max(used, Counter(len(row.cells) for row in body).most_common(1)[0][0])
    cells = file.frame(first.line, width, list(roles.values())).rename({str(c): role for role, c in roles.items()})
    filled = cells.with_row_index().filter("filled")
    if header:
        is_header = pl.all_horizontal(pl.col(role).eq_missing(headings[c]) for role, c in roles.items())
        # Joined files repeat the header. But such a row is a fact if other facts have its relation.
        repeated = is_header & ~((pl.col("relation") == headings[roles["relation"]]) & ~is_header).any()
        filled = filled.filter(~repeated & (pl.col("index") > 0))
    incomplete = filled.filter(pl.any_horizontal(pl.col(ROLES).is_null()))
    if len(incomplete):
        raise _incomplete(file, file.row_at(first.line, incomplete["index"][0]), roles, used)
    triples = filled.select(ROLES)
    if file.dialect.delimiter == "," and header and tuple(headings[: len(PREDICTION_HEADINGS)]) == PREDICTION_HEADINGS:
        triples = unguarded(triples)
    names = headings if header else [f"column {place + 1}" for place in range(used)]
    return triples, _source(
        str(path), str(file.dialect), bool(header), names, roles, len(triples),
        empty_rows=len(cells) - int(cells["filled"].sum()), title_lines=first.line - 1,
    )  # fmt: skip


def read_frame(frame: Any, options: ReadOptions, name: str = "the frame") -> tuple[pl.DataFrame, Source]:
    """Read a polars or pandas frame."""
    if options != ReadOptions(options.columns):
        raise InputError("header, delimiter and encoding apply to files, not to frames. Leave them out.")
    frame = checked_frame(frame)
    headings = [str(heading) for heading in frame.columns]
    roles = _choose_roles(headings, None if options.columns is None else Columns(options.columns), True, name)
    triples = pl.DataFrame({role: text_column(frame, place, name) for role, place in roles.items()})
    blank = triples.select(~pl.all().str.contains(r"\S").fill_null(False))
    empty = blank.select(pl.all_horizontal(pl.all())).to_series()
    for role in ROLES:
        if len(gaps := (blank[role] & ~empty).arg_true()):
            raise InputError(
                f"Row {gaps[0]} of {name} (counted from 0) has no {role}. Drop or complete it. pandas reads names such "
                "as NA and null as missing, unless given dtype=str and keep_default_na=False."
            )
    triples = triples.filter(~empty)
    return triples, _source(name, "frame", True, headings, roles, len(triples), empty_rows=int(empty.sum()))


def _find_header(file: DelimitedFile, columns: Columns | None, declared: bool | None) -> Row | None:
    if declared is False:
        if columns and columns.by_heading:
            raise InputError("With --no-header, --columns takes column numbers, as in --columns 1,3,2.")
        return None
    top = file.sample[:MOST_TITLE_ROWS]
    full = [row for row in top if row.width >= len(ROLES) and not row.cells[0].startswith("#")] or top
    if columns and columns.by_heading:
        return next((row for row in top if columns.fits(row.cells)), full[0])
    for index, row in enumerate(top):
        if tuple(row.cells[: len(ROLES)]) == ROLES and index == 0:
            return row
        if row.width >= len(ROLES) and heading_like(row.cells):
            place = roles_in(row.cells).get("relation", 0)
            others = [other.cells[place] for other in file.sample if other.width > place and other.cells != row.cells]
            titles = [other.cells[place] for other in top[:index] if other.width > max(place, 2)]
            if row.cells[place] not in others and all(others.count(cell) == 1 for cell in titles):
                return row
    return full[0] if declared else None


def _first_fact(file: DelimitedFile) -> Row:
    """Pass over comments, and a title that an empty line sets apart. Another short row may be a broken fact."""
    short = list(takewhile(lambda row: row.width < len(ROLES), file.sample[:MOST_TITLE_ROWS]))
    if short and len(short) < len(file.sample):
        first = file.sample[len(short)]
        set_apart = first.line > short[-1].line + 1 and all(row.width == 1 for row in short)
        if set_apart or all(row.cells[0].startswith(("#", "sep=")) for row in short):
            return first
    return file.sample[0]


def _choose_roles(headings: list[str], columns: Columns | None, headed: bool, place: str) -> dict[str, int]:
    if columns:
        return columns.roles_in(headings, place)
    named = roles_in(headings) if headed else {}
    if len(named) == len(ROLES):
        return named
    free = [column for column, heading in enumerate(headings) if not (headed and heading.strip() in _NAMELESS)]
    if len(free) != len(ROLES):
        raise InputError(
            f"{place}: found {len(headings)} columns ({listed(headings, 30)}), and cannot tell which hold the "
            "head, the relation and the tail. Name them, by heading or by number, with --columns HEAD,RELATION,TAIL."
        )
    rest = iter(column for column in free if column not in named.values())
    return {role: named[role] if role in named else next(rest) for role in ROLES}


def _incomplete(file: DelimitedFile, row: Row, roles: dict[str, int], width: int) -> InputError:
    if len(row.cells) <= max(roles.values()):
        return file.misshapen(row, width)
    role = next(role for role, place in roles.items() if not row.cells[place].strip())
    return file.error(row, f"the {role} is empty", "Complete or delete the line.")


def _source(
    name: str, kind: str, header: bool, headings: list[str], roles: dict[str, int], rows: int, **skipped: int
) -> Source:
    unused = tuple(heading for place, heading in enumerate(headings) if place not in roles.values())
    used = {role: headings[place] for role, place in roles.items()}
    return Source(name, kind, header, used, rows, **skipped, unused_columns=unused)
