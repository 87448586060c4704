"""One file or frame of triples, as a frame of head, relation and tail names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from relatum.data.database import Database, Source
from relatum.data.graph import ROLES
from relatum.formats.columns import Columns, choose_roles
from relatum.formats.delimited import DelimitedFile, Row
from relatum.formats.frames import TYPED_FILES, checked_frame, read_typed_file, text_column
from relatum.formats.layout import find_layout
from relatum.formats.spreadsheet import PREDICTION_HEADINGS, unguarded
from relatum.runtime.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of the layout. None means: work it out."""

    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    schema: Any = None  # of tables: a TOML file, or what one holds
    drop: Sequence[str] = ()
    tables: bool = False  # the data is known to be tables, even if it is one file or frame
    target: str | tuple[str, str, str] | None = None  # a label column: as typed, or a model's table, column and kind
    earlier: Database | None = None  # a model's, whose schema applies, and whose rows may be linked to


def read_file(path: Path, options: ReadOptions) -> tuple[pl.DataFrame, Source]:
    if path.suffix.lower() in TYPED_FILES:
        return read_frame(read_typed_file(path), options, str(path), path.suffix[1:].lower())
    file = DelimitedFile(path, len(ROLES), options.delimiter, options.encoding)
    if not file.sample:
        file.frame(1, 1, [0])  # raises if the text is unreadable, as opposed to absent
        return pl.DataFrame(schema=dict.fromkeys(ROLES, pl.String)), Source(str(path), "empty", False, {}, 0)
    layout = find_layout(file, None if options.columns is None else Columns(options.columns), options.header)
    headings, roles = layout.headings, layout.roles
    cells = file.frame(layout.first_line, layout.width, list(roles.values()))
    filled = cells.rename({str(place): role for role, place in roles.items()}).with_row_index().filter("filled")
    if layout.header:
        is_header = pl.all_horizontal(pl.col(role).eq_missing(headings[place]) for role, place in roles.items())
        # Joined files repeat the header. But such a row is a fact if other facts have its relation.
        repeated = is_header & ~((pl.col("relation") == headings[roles["relation"]]) & ~is_header).any()
        filled = filled.filter(~repeated & (pl.col("index") > 0))
    if len(incomplete := filled.filter(pl.any_horizontal(pl.col(ROLES).is_null()))):
        raise _incomplete(file, file.row_at(layout.first_line, incomplete["index"][0]), roles, len(headings))
    triples = filled.select(ROLES)
    if file.dialect.delimiter == "," and tuple(headings[: len(PREDICTION_HEADINGS)]) == PREDICTION_HEADINGS:
        triples = unguarded(triples)
    return triples, _source(
        str(path), str(file.dialect), layout.header, headings, roles, len(triples),
        empty_rows=len(cells) - int(cells["filled"].sum()), title_lines=layout.first_line - 1,
    )  # fmt: skip


def read_frame(
    frame: Any, options: ReadOptions, name: str = "the frame", kind: str = "frame"
) -> tuple[pl.DataFrame, Source]:
    """Read a polars or pandas frame."""
    if (options.header, options.delimiter, options.encoding) != (None, None, None):
        raise InputError("header, delimiter and encoding apply only to TSV and CSV files. Leave them out.")
    frame = checked_frame(frame)
    headings = [str(heading) for heading in frame.columns]
    roles = choose_roles(headings, None if options.columns is None else Columns(options.columns, headings), name)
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
    return triples, _source(name, kind, True, headings, roles, len(triples), empty_rows=int(empty.sum()))


def _incomplete(file: DelimitedFile, row: Row, roles: dict[str, int], width: int) -> InputError:
    if len(row.cells) <= max(roles.values()):
        return file.misshapen(row, width)
    role = next(role for role, place in roles.items() if not row.cells[place].strip())
    return file.error(row, f"the {role} is empty", "Complete or delete the line.")


def _source(
    name: str, kind: str, header: bool, headings: list[str], roles: dict[str, int], rows: int, **skipped: Any
) -> Source:
    unused = tuple(heading for place, heading in enumerate(headings) if place not in roles.values())
    used = {role: headings[place] for role, place in roles.items()}
    return Source(name, kind, header, used, rows, **skipped, unused_columns=unused)
