"""A whole schema: the keys and links found, the shape that they give each table, and the kind of every other column."""

from collections.abc import Mapping

import polars as pl

from relatum.data.schema import DATE_KINDS, Link, Schema, Table
from relatum.formats.tables.cells import Cells
from relatum.formats.tables.evidence import Evidence
from relatum.formats.tables.linking import Linking
from relatum.formats.tables.matching import key_text
from relatum.formats.tables.values import guess_kind
from relatum.formats.tables.wording import is_own_id, words


def infer(tables: Mapping[str, Cells], declared: Schema) -> tuple[Schema, list[str]]:
    """Also list each guess that the user should check."""
    found = Linking({name: cells.frame for name, cells in tables.items()}, declared)
    referenced, schema, doubts = {link.to for links in found.links.values() for link in links}, {}, found.doubts
    for name, cells in tables.items():
        frame, given, key = cells.frame, declared[name], found.keys[name]
        links = tuple(sorted(found.links[name], key=lambda link: frame.columns.index(link.columns[0])))
        kinds = dict(given.columns) | {column: "ignore" for table, column in found.unused if table == name}
        if given.key in (None, cells.declared.key) and name not in referenced and _only_links_rows(frame, key, links):
            kinds, key = kinds | (dict.fromkeys(key, "ignore") if len(key) == 1 else {}), ()
        settled = {*Table(key, links).mentioned(), *kinds}
        for column in frame.iter_columns():
            if column.name not in settled:
                kinds[column.name], doubt = guess_kind(column, cells.decimal_commas)
                doubts += [f"{name}.{column.name} {doubt}"] if doubt else []
        if given.key is None and not key and len(links) == 1 and links[0].to in tables:
            # Dated rows are events, even if no entity has had two yet; unless they hold the labels.
            described = len(frame) > 1 and kinds and (given.columns or set(kinds.values()).isdisjoint(DATE_KINDS))
            key = links[0].columns if described and not key_text(frame, links[0].columns).is_duplicated().any() else ()
        if key and "name" not in kinds.values():
            kinds |= dict.fromkeys(_name_columns(frame, [c for c in frame.columns if c not in settled], name), "name")
        schema[name] = Table(key, links, {c: kinds[c] for c in frame.columns if c in kinds}, given.guarded)
    if len(tables) > 1 and not referenced and not any(table.key is not None for table in declared.values()):
        doubts.append("No link between the tables was found.")
    return schema, doubts


def _only_links_rows(frame: pl.DataFrame, key: tuple[str, ...], links: tuple[Link, ...]) -> bool:
    """Tell a link table whose key is its links and perhaps a date, or that merely numbers its rows."""
    if len(key) != 1:
        return bool(links) and all(link.columns != key for link in links)
    rest = frame.drop(key[0])
    bare = len(links) > 1 and {column for link in links for column in link.columns} == set(rest.columns)
    return bare and Evidence(frame[key[0]]).whole and rest.drop_nulls().n_unique() == len(frame)


def _name_columns(frame: pl.DataFrame, columns: list[str], table: str) -> list[str]:
    """Find the columns that tell people which row is which."""
    plain = {"".join(words(column)): column for column in columns}
    choices = [["name"], ["fullname"], ["firstname", "lastname"], ["title"], ["label"]]
    choices += [[word] for word in plain if word.endswith("name") and is_own_id(word.removesuffix("name"), table)]
    for choice in choices:
        if set(choice) <= plain.keys():
            names = frame.select(plain[word] for word in choice)
            if names.n_unique() > 0.7 * len(frame) and not Evidence(names.to_series()).numeric:
                return names.columns
    return []
