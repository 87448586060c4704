"""One table of nodes: an id, and perhaps a name, types and attributes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from relatum.data.database import Source
from relatum.formats.columns import plain_heading, roles_in
from relatum.formats.graphs.statements import Statements, clashing_id
from relatum.formats.options import ReadOptions
from relatum.formats.tables.cells import read_cells
from relatum.formats.tables.values import categories, numbers, whole
from relatum.formats.tables.wording import is_id
from relatum.formats.tabular import Tabular
from relatum.runtime.errors import InputError, listed, quoted

_SURE_KEYS = "id", "index", "identifier", "key", "iri", "uri", "curie"
_KEYS = *_SURE_KEYS, "", "name"
_TYPES = "type", "types", "kind", "category", "categories", "labels", "class"
_NAMES = "name", "displayname", "title", "label"
DECLARED = re.compile(r"(.+):(number|date|flag|category)")  # a heading with its kind, as relatum writes it


def describes_nodes(rows: Sequence[Sequence[str]]) -> bool:
    """Tell by a table's top rows."""
    has_edges = any({"head", "tail"} <= roles_in(row).keys() for row in rows)
    return not has_edges and any(map(_heads_nodes, rows))


def _heads_nodes(row: Sequence[str]) -> bool:
    words = [*map(_word, row)]
    if len(row) == 3 and words[1] in _SURE_KEYS and not {words[0], words[2]} & {*_TYPES, *_NAMES}:
        return False  # a fact, whose relation is called `id` or `key`
    keys = [cell for cell in row if cell.isidentifier() and is_id(cell)]
    return bool({*words} & {*_SURE_KEYS}) or keys == list(row[:1]) or words[0] == "name"


def read_nodes(source: Tabular, linked: pl.Series, options: ReadOptions, name: str = "nodes") -> Statements:
    """The key is the column that has the most of the `linked` ids: PrimeKG has both an index and an id."""
    cells = read_cells(source, name, options.delimiter, options.encoding)
    frame = cells.frame
    keys = [c for word in _KEYS for c in frame.columns if _word(c) == word] + [*filter(is_id, frame.columns)]
    keys += frame.columns[:1]
    readings = [(key, ids) for key in keys for ids in (frame[key], whole(frame[key]))]
    kinds = _headed(frame.columns, _TYPES)
    if kinds:  # the edges' ends may be named TYPE:ID
        readings += [(key, frame[kinds] + ":" + ids) for key, ids in readings]
    key, ids = max(readings, key=lambda reading: linked.is_in(reading[1].implode()).sum())
    if len(linked) and len(frame) and not linked.is_in(ids.implode()).any():
        raise InputError(
            f"{cells.source.name} describes none of the graph's nodes: its {key!r} column has "
            f"{listed(ids.drop_nulls().head(3), 3)}, and the edges have {listed(linked.sort().head(3), 3)}. "
            "Correct the ids, or move the file away."
        )
    if ids.null_count():
        raise InputError(f"{cells.place(ids.is_null().arg_true()[0])}: the {key!r} of this node is empty. Fill it.")
    if kinds and ids.is_duplicated().any():
        _check_one_type_each(pl.DataFrame({"id": ids, "type": frame[kinds], "label": ""}), cells.source.name)
    rest = frame.drop(key).select(_with_points(column, cells.decimal_commas) for column in frame.drop(key))
    return node_statements(ids, rest, replace(cells.source, table=None, columns={"id": key}))


def node_statements(
    ids: pl.Series,
    columns: pl.DataFrame,
    source: Source,
    kinds: Mapping[str, str] | None = None,
    type_column: str | None = None,
) -> Statements:
    """Find the name and the type among the columns, which hold text or lists of it. `|` parts several values."""
    kinds = dict(kinds or {})
    name_column = _headed([c for c in columns.columns if c != type_column], _NAMES)
    type_column = type_column or _headed(columns.columns, _TYPES)
    if name_column and not type_column and _word(name_column) != "name" and _repeats(columns[name_column]):
        type_column, name_column = (name_column if _word(name_column) == "label" else None), None
    elif not type_column:
        type_column = next((c for c in columns.columns if c != name_column and _word(c) == "label"), None)

    def long(column: str | None, *, split: bool = True) -> pl.DataFrame:
        cells = columns[column] if column else ids.clear(len(ids))
        if split and cells.dtype == pl.String and cells.str.contains("|", literal=True).any():
            cells = cells.str.split("|")
        rows = pl.DataFrame({"id": ids, "value": cells})
        return rows.explode("value", empty_as_null=True) if cells.dtype == pl.List else rows

    values = [Statements().values]
    for column in (c for c in columns.columns if c not in (type_column, name_column)):
        if declared := DECLARED.fullmatch(column):
            kinds[declared[1]] = declared[2]
        rows = long(column, split=not declared).drop_nulls()
        values.append(rows.select("id", column=pl.lit(declared[1] if declared else column), value="value"))
    roles = {role: column for role, column in (("name", name_column), ("type", type_column)) if column}
    types = long(type_column)
    return Statements(
        labels=long(name_column, split=False).rename({"value": "label"}).drop_nulls().sort("label"),
        types=types.select("id", type=categories(types["value"]).replace("", None)),
        values=pl.concat(values), kinds=kinds, sources=(replace(source, columns=source.columns | roles),),
    )  # fmt: skip


def _check_one_type_each(nodes: pl.DataFrame, name: str) -> None:
    if (clash := clashing_id(nodes)) is not None:
        raise InputError(
            f"{name} gives the id {quoted(clash)} to nodes of several types, and the edges do not tell them apart. "
            "Give each node an id of its own or, if it is one node, list its types in one cell, as A|B."
        )


def _headed(headings: Sequence[str], words: Sequence[str]) -> str | None:
    return next((heading for word in words for heading in headings if _word(heading) == word), None)


def _word(heading: str) -> str:
    return re.sub("^(node|entity|vertex)", "", plain_heading(heading)) if plain_heading(heading) else heading


def _repeats(column: pl.Series) -> bool:
    return 4 * column.n_unique() <= column.count()


def _with_points(column: pl.Series, decimal_commas: bool) -> pl.Series:
    """Spell numbers one way, since the values of several files will be judged together."""
    if not (decimal_commas and column.str.contains(",", literal=True).any()):
        return column
    values = numbers(column, decimal_commas).cast(pl.String)
    return values.fill_null(column).alias(column.name) if 2 * values.count() > column.count() else column
