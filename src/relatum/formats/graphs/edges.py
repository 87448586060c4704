"""One table of edges: head, relation and tail, and perhaps each end's type and name."""

from dataclasses import replace
from typing import Any

import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.columns import Columns, choose_roles, side_columns
from relatum.formats.delimited import DelimitedFile, Row, blanks_emptied
from relatum.formats.distinct import Distinct
from relatum.formats.frames import as_text, checked_frame, column_at, read_typed_file, text_column
from relatum.formats.graphs.layout import find_layout
from relatum.formats.graphs.statements import END_TYPES, Statements, categorical
from relatum.formats.options import ReadOptions
from relatum.formats.spreadsheet import PREDICTION_HEADINGS, unguarded
from relatum.formats.tables.values import TRUE_WORDS
from relatum.formats.tabular import Tabular, is_text, is_typed, opened
from relatum.runtime.errors import InputError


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
    headings, roles, coder = layout.headings, layout.roles, _Coder()
    used = roles | (side_columns(headings, roles) if layout.header else {})
    is_guarded = file.format == "comma-separated" and tuple(headings[: len(PREDICTION_HEADINGS)]) == PREDICTION_HEADINGS

    def digest(cells: pl.DataFrame) -> pl.DataFrame:
        cells.columns = [*used, "filled"]
        return coder.numbered(unguarded(cells) if is_guarded else cells).hstack([cells["filled"]])

    numbered = pl.concat(file.blocks(layout.first_line, layout.width, list(used.values()), digest))
    cells, ends = coder.spelled(numbered)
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
    return _statements(rows, ends, source, headings, used)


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
    coder = _Coder()
    return _statements(*coder.spelled(coder.numbered(cells.filter(~empty))), source, headings, roles | beside)


class _Coder:
    def __init__(self) -> None:
        self._ends, self._relations = Distinct(), Distinct()

    def numbered(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Give three numbers for each row: for its relation, and for each end with its type and name."""
        numbers = {"relation": self._relations.numbers(_picked(cells, relation="relation", negated="negated"))}
        for side in ("head", "tail"):
            numbers[side] = self._ends.numbers(_picked(cells, id=side, type=f"{side}_type", label=f"{side}_name"))
        return pl.DataFrame(numbers)

    def spelled(self, numbered: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give the rows without their ends' names, and what they say of those ends."""
        ends, relations = blanks_emptied(self._ends.rows()), categorical(blanks_emptied(self._relations.rows()))
        coded = categorical(ends.drop("label", strict=False))
        numbered = numbered.rechunk()
        columns = relations[numbered["relation"]].get_columns()
        for side in ("head", "tail"):
            columns += coded[numbered[side]].rename({"id": side, "type": f"{side}_type"}, strict=False).get_columns()
        described = pl.concat([Statements().ends, ends], how="diagonal") if ends.width > 1 else Statements().ends
        return numbered.with_columns(columns), described


def _picked(cells: pl.DataFrame, **wanted: str) -> pl.DataFrame:
    return pl.DataFrame({name: cells[column] for name, column in wanted.items() if column in cells.columns})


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
    return Statements(triples, ends, sources=(source,))


def _incomplete(file: DelimitedFile, row: Row, roles: dict[str, int], width: int) -> InputError:
    if len(row.cells) <= max(roles.values()):
        return file.misshapen(row, width)
    role = next(role for role, place in roles.items() if not row.cells[place].strip())
    return file.error(row, f"the {role} is empty", "Complete or delete the line.")
