"""One table of edges: head, relation and tail, and perhaps each end's type and name."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.columns import Columns, choose_roles, side_columns
from relatum.formats.delimited import DelimitedFile, Row
from relatum.formats.frames import as_text, checked_frame, column_at, read_typed_file, text_column
from relatum.formats.graphs.layout import find_layout
from relatum.formats.graphs.statements import END_TYPES, Statements, categorical
from relatum.formats.options import ReadOptions
from relatum.formats.spreadsheet import PREDICTION_HEADINGS, unguarded
from relatum.formats.tables.values import TRUE_WORDS
from relatum.formats.tabular import Tabular, is_text, is_typed, opened
from relatum.runtime.errors import InputError

_REMEMBERED = 1 << 21


def read_edges(source: Tabular, options: ReadOptions, name: str = "the frame") -> Statements:
    if is_text(source):
        return _of_file(opened(source, len(ROLES), options.delimiter, options.encoding), options)
    if (options.header, options.delimiter, options.encoding) != (None, None, None):
        raise InputError("header, delimiter and encoding apply only to TSV and CSV files. Leave them out.")
    if is_typed(source):
        return _of_frame(read_typed_file(source), options, str(source), source.suffix[1:].lower())
    return _of_frame(checked_frame(source), options, name, "frame")


def _of_file(file: DelimitedFile, options: ReadOptions) -> Statements:
    if not file.sample:
        file.frame(1, 1, [0])  # raises if the text is unreadable, as opposed to absent
        return Statements(sources=(Source(file.name, "empty", False, {}, 0),))
    layout = find_layout(file, None if options.columns is None else Columns(options.columns), options.header)
    headings, roles, ends = layout.headings, layout.roles, _Ends()
    used = roles | (side_columns(headings, roles) if layout.header else {})
    is_guarded = file.format == "comma-separated" and tuple(headings[: len(PREDICTION_HEADINGS)]) == PREDICTION_HEADINGS

    def digest(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        cells = cells.rename({str(place): role for role, place in used.items()})
        return ends.digest(unguarded(cells) if is_guarded else cells)

    blocks, described = zip(*file.blocks(layout.first_line, layout.width, list(used.values()), digest), strict=True)
    cells = pl.concat(blocks, rechunk=True)
    kept = cells["filled"]
    if layout.header:
        is_header = pl.all_horizontal(pl.col(role).eq_missing(headings[place]) for role, place in roles.items())
        # Joined files repeat the header. But such a row is a fact if other facts have its relation.
        repeated = is_header & ~((pl.col("relation") == headings[roles["relation"]]) & ~is_header).any()
        kept = cells.select(pl.col("filled") & ~repeated).to_series().scatter(0, False)
    if len(gaps := (kept & cells.select(pl.any_horizontal(pl.col(ROLES).is_null())).to_series()).arg_true()):
        raise _incomplete(file, file.row_at(layout.first_line, gaps[0]), roles, len(headings))
    source = Source(
        file.name, file.format, layout.header, {}, 0, len(cells) - int(cells["filled"].sum()), layout.first_line - 1
    )
    rows = cells[1:] if layout.header and kept[1:].all() else cells.filter(kept)
    return _statements(rows, pl.concat(described), source, headings, used)


def _of_frame(frame: Any, options: ReadOptions, name: str, kind: str) -> Statements:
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
    beside = side_columns(headings, roles)
    cells = triples.with_columns(as_text(column_at(frame, place)).alias(role) for role, place in beside.items())
    source = Source(name, kind, True, {}, 0, int(empty.sum()))
    return _statements(*_Ends().digest(cells.filter(~empty)), source, headings, roles | beside)


class _Ends:
    """Millions of edges repeat what they say of a few nodes. A table of hashes passes over most of the repeats."""

    def __init__(self) -> None:
        self._seen = np.zeros(_REMEMBERED, np.uint64)

    def digest(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give the rows without their names, and what they newly say of their ends. Threads may do this at once."""
        found = [Statements().ends]
        for side in ("head", "tail"):
            columns = {"id": side, "type": f"{side}_type", "label": f"{side}_name"}
            ends = cells.select(**{name: column for name, column in columns.items() if column in cells.columns})
            if ends.width > 1:
                hashes = np.bitwise_xor.reduce([c.hash(seed).to_numpy() for seed, c in enumerate(ends)])
                slots = (hashes % _REMEMBERED).astype(np.int32)
                new = np.flatnonzero(self._seen[slots] != hashes)
                self._seen[slots[new]] = hashes[new]
                found.append(ends[new].select(pl.all() + ""))  # a copy, so that the block's text can go
        names = [column for column in cells.columns if column.endswith("_name")]
        return cells.drop(names).cast({pl.String: pl.Categorical}), pl.concat(found, how="diagonal")


def _statements(
    rows: pl.DataFrame, ends: pl.DataFrame, source: Source, headings: list[str], used: dict[str, int]
) -> Statements:
    others = {}
    if "negated" in rows.columns:
        stated = rows.filter(~pl.col("negated").cast(pl.String).str.to_lowercase().is_in(TRUE_WORDS).fill_null(False))
        rows, others = stated, {"negated, and left out": len(rows) - len(stated)}
    source = replace(
        source, rows=len(rows), others=others, guessed=True,
        columns={role: headings[place] for role, place in used.items()},
        unused_columns=tuple(heading for place, heading in enumerate(headings) if place not in used.values()),
    )  # fmt: skip
    triples = categorical(rows.select(column for column in (*ROLES, *END_TYPES) if column in rows.columns))
    return Statements(triples, ends.unique(), sources=(source,))


def _incomplete(file: DelimitedFile, row: Row, roles: dict[str, int], width: int) -> InputError:
    if len(row.cells) <= max(roles.values()):
        return file.misshapen(row, width)
    role = next(role for role, place in roles.items() if not row.cells[place].strip())
    return file.error(row, f"the {role} is empty", "Complete or delete the line.")
