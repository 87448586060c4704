"""Neo4j's CSV: the files of its import tool, and the single file that APOC exports."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.columns import MOST_TITLE_ROWS
from relatum.formats.delimited import DelimitedFile, Row
from relatum.formats.graphs.nodes import node_statements
from relatum.formats.graphs.statements import Statements, categorical
from relatum.formats.options import ReadOptions
from relatum.formats.tables.cells import table_rows
from relatum.formats.tabular import opened
from relatum.runtime.errors import InputError, listed

SPACED = r"(?s)^ID\(([^)]*)\):(.*)$"  # ids repeat across id spaces, so an entity's name holds its space
_FIELD = re.compile(r"(.*?):([A-Za-z_0-9]+)(\[\])?(?:\(([^)]*)\))?(?:\{.*\})?")
_APOC = {"_id": ":ID", "_labels": ":LABEL", "_start": ":START_ID", "_end": ":END_ID", "_type": ":TYPE"}
_KINDS = {
    **dict.fromkeys(("int", "long", "float", "double", "short", "byte"), "number"), "boolean": "flag",
    **dict.fromkeys(("date", "datetime", "localdatetime"), "date"),
}  # fmt: skip
_STRUCTURE = "id", "start_id", "end_id", "type", "label", "ignore"
_TYPES = {*_KINDS, *_STRUCTURE, "string", "char", "point", "time", "localtime", "duration", "vector"}


class Field(NamedTuple):
    name: str
    kind: str  # in lower case
    many: bool
    space: str | None

    @classmethod
    def of(cls, heading: str) -> "Field":
        found = _FIELD.fullmatch(_APOC.get(heading.strip().lower(), heading.strip()))
        if not found or found[2].lower() not in _TYPES:  # as dc:title
            return cls(heading.strip(), "", False, None)
        return cls(found[1], found[2].lower(), bool(found[3]), found[4])


def is_header(cells: Sequence[str]) -> bool:
    fields = [Field.of(cell) for cell in cells if ":" in cell or "_labels" in map(str.lower, cells)]
    kinds = {field.kind for field in fields}
    return {"start_id", "end_id"} <= kinds or ("id" in kinds and any(":ID" in c or "label" in kinds for c in cells))


def read_neo4j(source: Path | DelimitedFile, options: ReadOptions, parts: Sequence[Path] = ()) -> Statements:
    """`parts` hold more rows, without a header."""
    options.refuse("Neo4j's files, whose header tells the columns", "columns")
    file = opened(source, 3, options.delimiter, options.encoding, spaces=False)
    header = next(row for row in file.sample[:MOST_TITLE_ROWS] if is_header(row.cells))
    delimiter, found = file.dialect.delimiter, [_of_rows(file, header, header.line + 1)]
    found += [
        _of_rows(DelimitedFile(part, len(header.cells), delimiter, options.encoding), header, 1) for part in parts
    ]
    return Statements.joined(found)


def with_parts(headed: Sequence[Path], others: Sequence[Path]) -> dict[Path, list[Path]]:
    """Give each file without a header to the header file whose name starts it, as `roles-header` does `roles-2`."""
    parts: dict[Path, list[Path]] = {path: [] for path in headed}
    for other in others:
        starts = [path for path in headed if re.match(rf"{re.escape(_stem(path))}(?![a-z])", other.name)]
        fitting = [path for path in starts if "header" in path.name.lower()]
        if fitting:
            parts[max(fitting, key=lambda path: len(_stem(path)))].append(other)
    return parts


def _stem(path: Path) -> str:
    return re.sub(r"(?i)[-_]?(header|part[-_]?\d+)[-_]?", "", path.name.partition(".")[0])


def _of_rows(file: DelimitedFile, header: Row, first_line: int) -> Statements:
    fields = [Field.of(cell) for cell in header.cells]
    places = {field.kind: place for place, field in reversed([*enumerate(fields)])}
    cells = file.frame(first_line, len(fields), list(range(len(fields)))).with_row_index()
    cells = table_rows(cells, file, header, header.cells)
    source = Source(file.name, f"{file.format}, for Neo4j", first_line > 1, {}, 0)

    def required(rows: pl.DataFrame, kind: str) -> pl.Series:
        column, space = rows[str(places[kind])], fields[places[kind]].space
        if column.null_count():
            row = file.row_at(first_line, rows.filter(column.is_null())["index"][0])
            raise file.error(row, f"its {header.cells[places[kind]]} is empty", "Complete or delete the line.")
        return f"ID({space}):" + column if space else column

    is_edge = pl.col(str(places["id"])).is_null() if "id" in places else pl.lit(True)
    is_edge, found = is_edge if {"start_id", "end_id"} <= places.keys() else pl.lit(False), []
    if len(edges := cells.filter(is_edge)):
        # The import command may give the type, in place of a column.
        kinds = required(edges, "type") if "type" in places else pl.repeat(_stem(file.path), len(edges), eager=True)
        triples = pl.DataFrame(
            {"head": required(edges, "start_id"), "relation": kinds, "tail": required(edges, "end_id")}
        )
        used = (header.cells[places[k]] if k in places else "the file's name" for k in ("start_id", "type", "end_id"))
        about = replace(source, columns=dict(zip(ROLES, used, strict=True)), rows=len(edges))
        found.append(Statements(categorical(triples), sources=(about,)))
    if len(nodes := cells.filter(~is_edge)):
        if sum(field.kind == "id" for field in fields) > 1:
            raise InputError(f"{file.name} has a key of several columns: {listed(header.cells)}. Join them into one.")
        about = replace(source, columns={"id": header.cells[places["id"]]}, rows=len(nodes))
        found.append(_of_nodes(required(nodes, "id"), nodes, fields, about))
    return Statements.joined(found)


def _of_nodes(ids: pl.Series, rows: pl.DataFrame, fields: list[Field], source: Source) -> Statements:
    key = next(place for place, field in enumerate(fields) if field.kind == "id")
    columns, kinds = {":LABEL": pl.repeat(fields[key].space, len(ids), dtype=pl.String, eager=True)}, dict[str, str]()
    if labelled := [str(place) for place, field in enumerate(fields) if field.kind == "label"]:
        labels = rows.select(pl.concat_str(labelled, separator=";", ignore_nulls=True)).to_series()
        columns[":LABEL"] = labels.str.extract_all("[^:;]+" if labels.str.starts_with(":").any() else "[^;]+")
    for field, cells in zip(fields, rows.drop("index", "filled"), strict=True):
        if field.kind not in _STRUCTURE and field.name and cells.count():
            columns[field.name] = cells.str.split(";") if field.many else _json_lists(cells)
            kinds |= {field.name: _KINDS[field.kind]} if field.kind in _KINDS else {}
    found = node_statements(ids, pl.DataFrame(columns), source, kinds, type_column=":LABEL")
    bare = pl.DataFrame({"id": ids, "label": rows[str(key)]}).filter(pl.col("id") != pl.col("label"))
    return Statements.joined([found, Statements(labels=bare)])


def _json_lists(cells: pl.Series) -> pl.Series:
    def members(cell: str | None) -> list[str]:
        with suppress(ValueError, RecursionError, TypeError):
            return [str(member) for member in json.loads(cell or "[]")]
        return [str(cell)]

    are_lists = cells.str.contains(r"(?s)^\[.*\]$").all()
    return pl.Series([members(cell) for cell in cells], dtype=pl.List(pl.String)) if are_lists else cells
