"""Working out keys, links and column kinds from names and values. What is declared is never overruled."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from relatum.data.schema import Link, Schema, Table
from relatum.formats.tables.cells import Cells
from relatum.formats.tables.matching import by_value, key_text
from relatum.formats.tables.values import guess_kind, present
from relatum.formats.tables.wording import is_id, is_namesake, is_own_id, points_at, refers, stem, words
from relatum.runtime.errors import listed

_NEARLY_ALL = 0.9  # of a column's values must be keys, where its name says nothing


class Inference:
    """`schema` has a meaning for every column, and `doubts` lists each guess that the user should check."""

    def __init__(self, tables: Mapping[str, Cells], declared: Schema) -> None:
        self._cells, self._declared = tables, declared
        self._frames = {name: cells.frame for name, cells in tables.items()}
        self.doubts: list[str] = []
        self._seen: dict[tuple[str, str], pl.Series] = {}
        self._keys = {name: key for name in tables if (key := self._stated_key(name)) is not None}
        self._ids = {name: self._ids_of(name) for name, key in self._keys.items() if len(key) == 1}
        for name in sorted(tables.keys() - self._keys.keys(), key=lambda name: (-len(self._frames[name]), name)):
            self._keys[name] = self._likely_key(name)
            if self._keys[name]:
                self._ids[name] = self._ids_of(name)
        links = {name: tuple(self._links(name)) for name in tables}
        referenced = {link.to for found in links.values() for link in found}
        self.schema = {name: self._table(name, links[name], name in referenced) for name in tables}

    def _open(self, table: str) -> list[str]:
        mentioned = set(self._declared[table].mentioned())
        return [column for column in self._frames[table].columns if column not in mentioned]

    def _ids_of(self, table: str) -> pl.Series:
        return by_value(key_text(self._frames[table], self._keys[table])).drop_nulls().unique()

    def _is_unique(self, table: str, column: str) -> bool:
        values = self._frames[table][column]
        return not values.null_count() and values.n_unique() == self._frames[table].n_unique()

    def _stated_key(self, table: str) -> tuple[str, ...] | None:
        """Find a key that is declared, or named as one."""
        if self._declared[table].key is not None:
            return self._declared[table].key
        columns = self._open(table)
        named = [column for column in columns if column.casefold() in ("id", "_id", "uuid", "pk")]
        own = sorted((column for column in columns if is_own_id(column, table)), key=lambda column: not is_id(column))
        named += [column for column in own if self._is_unique(table, column) or self._is_meant_as_key(table, column)]
        return (named[0],) if named else None

    def _is_meant_as_key(self, table: str, column: str) -> bool:
        """Tell a key with a few faults, which must be reported, from a column that groups the rows."""
        return is_id(column) and self._frames[table][column].n_unique() > _NEARLY_ALL * len(self._frames[table])

    def _likely_key(self, table: str) -> tuple[str, ...]:
        """Take a first column of distinct values, unless it points elsewhere or looks like a measurement."""
        column = self._frames[table].columns[0]
        if column not in self._open(table) or not len(self._frames[table]) or not self._is_unique(table, column):
            return ()
        if self._by_name(table, column) or self._holding(table, column, numeric=False):
            return ()
        values = self._frames[table][column]
        shared = any(column in frame.columns for other, frame in self._frames.items() if other != table)
        textual = guess_kind(values, False).kind == "ignore" and not _are_numbers(values)
        counting = values.str.contains(r"^\d+$").all()
        only_links = len(self._frames[table].columns) > 1 and all(map(refers, self._frames[table].columns))
        return (column,) if not only_links and (is_id(column) or textual or (shared and counting)) else ()

    def _links(self, table: str) -> Iterator[Link]:
        yield from self._declared[table].links
        linked = {column for link in self._declared[table].links for column in link.columns}
        key = self._keys[table]
        for column in self._frames[table].columns:
            if column in linked or column in self._declared[table].columns:
                continue
            if key != (column,):
                link = self._by_name(table, column) or self._by_values(table, column)
            else:  # only a name can say that a key is another table's too
                link = None if is_own_id(column, table) else self._by_name(table, column)
                link = link if link and is_own_id(column, link.to) else None
            if link:
                yield link

    def _by_name(self, table: str, column: str) -> Link | None:
        namesakes = [parent for parent in self._ids if parent != table and is_namesake(column, self._keys[parent][0])]
        parents = [parent for parent in self._ids if points_at(column, parent) or parent in namesakes]
        for parent in sorted(parents, key=lambda name: (not is_own_id(column, name), -len(name))):
            if (parent, (column,)) == (table, self._keys.get(table)):
                continue
            values = self._distinct(table, column)
            if not is_id(column) and words(column) == words(parent) and column[-1:] in "sS" and _are_numbers(values):
                continue  # `orders` counts them
            if _share_in(values, self._ids[parent]) >= 0.5:
                return Link((column,), parent)
            if parent != table and len(values) and not _are_numbers(values):
                for other in self._frames[parent].columns:
                    unique = self._frames[parent][other]
                    if (
                        _share_in(values, self._distinct(parent, other)) >= _NEARLY_ALL
                        and not unique.drop_nulls().is_duplicated().any()
                    ):
                        return Link((column,), parent, (other,))
            if is_id(column) and parent != table:
                return Link((column,), parent)  # and its dangling keys are reported
        return None

    def _by_values(self, table: str, column: str) -> Link | None:
        values = self._distinct(table, column)
        numeric = _are_numbers(values)
        if not len(values) or (numeric and not refers(column)):
            self._doubt_numbers(table, column, values)
            return None
        fits = self._holding(table, column, numeric)
        if len(fits) == 1 and not numeric:
            return Link((column,), fits[0])
        if len(fits) == 1 and _spread_over(values, self._ids[fits[0]]) and is_id(column):
            self.doubts.append(f"{table}.{column} is read as a link to {fits[0]!r}, judging by its values alone.")
            return Link((column,), fits[0])
        alternative_key = bool(self._keys[table]) and not self._frames[table][column].drop_nulls().is_duplicated().any()
        own_type = is_id(column) and not alternative_key and column.casefold() != "id"
        if fits:
            outcome = "so it links to none of them" if len(fits) > 1 else "but that may be chance, so it is not linked"
            self.doubts.append(f"{table}.{column} fits the ids of {listed(fits)}, {outcome}.")
            if not own_type:
                self._declare(table, column, "ignore")
        return Link((column,), self._type_name(column)) if own_type else None

    def _doubt_numbers(self, table: str, column: str, values: pl.Series) -> None:
        """Whole numbers fit some ids by chance, but seldom nearly all of them."""
        covered = [name for name, ids in self._ids.items() if name != table and 10 <= len(ids) <= len(values) / 0.8]
        if fits := [name for name in covered if _share_in(values, self._ids[name]) == 1]:
            self.doubts.append(f"{table}.{column} fits the ids of {listed(fits)}, but is not named like a link.")

    def _type_name(self, column: str) -> str:
        """Name a type that has no table, alike for `user1_id`, `from_user_id` and `UserID`."""
        ends = ("from", "to", "source", "target", "src", "dst")
        parts = words(stem(column))
        name = "_".join([word for word in parts if word not in ends]) or "node"
        return f"{name}_id" if name in self._frames else name

    def _declare(self, table: str, column: str, kind: str) -> None:
        known = self._declared[table]
        self._declared = {**self._declared, table: replace(known, columns={**known.columns, column: kind})}

    def _distinct(self, table: str, column: str) -> pl.Series:
        if (table, column) not in self._seen:
            self._seen[table, column] = by_value(present(self._frames[table][column].unique()).drop_nulls()).unique()
        return self._seen[table, column]

    def _holding(self, table: str, column: str, numeric: bool) -> list[str]:
        """List the tables whose keys include the column's values."""
        values = self._distinct(table, column)
        if _are_numbers(values) != numeric:
            return []
        return [
            parent for parent, ids in self._ids.items()
            if not self._is_extension(parent) and _share_in(values, ids) >= _NEARLY_ALL
        ]  # fmt: skip

    def _is_extension(self, table: str) -> bool:
        column = self._keys[table][0]
        declared = any(link.columns == (column,) for link in self._declared[table].links)
        return declared or (not is_own_id(column, table) and any(is_own_id(column, other) for other in self._ids))

    def _table(self, name: str, links: tuple[Link, ...], referenced: bool) -> Table:
        frame, declared, key = self._frames[name], self._declared[name], self._keys[name]
        links = tuple(sorted(links, key=lambda link: frame.columns.index(link.columns[0])))
        linked = {column for link in links for column in link.columns}
        kinds = dict(declared.columns)
        if declared.key is None or declared.key == self._cells[name].declared.key:
            if len(key) > 1 and links and not referenced and all(link.columns != key for link in links):
                key = ()  # a link table's key is its links, and perhaps a date that is worth reading
            elif len(links) > 1 and not referenced and set(frame.columns) - linked == set(key):
                kinds, key = kinds | dict.fromkeys(key, "ignore"), ()  # a link table that numbers its rows
        if declared.key is None and not key and len(links) == 1 and len(frame.columns) > len(linked):
            once_each = not key_text(frame, links[0].columns).is_duplicated().any()
            key = links[0].columns if once_each and len(frame) > 1 and links[0].to in self._frames else ()
        for column in frame.columns:
            if column not in (*key, *linked, *kinds):
                kinds[column], doubt = guess_kind(frame[column], self._cells[name].decimal_commas)
                self.doubts += [f"{name}.{column} {doubt}"] if doubt else []
        if key and "name" not in kinds.values():
            free = [column for column in frame.columns if column in kinds and column not in declared.columns]
            kinds |= dict.fromkeys(_name_columns(frame.select(free), name), "name")
        return Table(key, links, {c: kinds[c] for c in frame.columns if c in kinds}, declared.guarded)


def _name_columns(frame: pl.DataFrame, table: str) -> list[str]:
    """Find the columns that tell people which row is which."""
    plain = {"".join(words(column)): column for column in frame.columns}
    choices = [["name"], ["fullname"], ["firstname", "lastname"], ["title"], ["label"]]
    choices += [[word] for word in plain if word.endswith("name") and is_own_id(word.removesuffix("name"), table)]
    for choice in choices:
        if set(choice) <= plain.keys():
            names = frame.select(plain[word] for word in choice)
            if names.n_unique() > 0.7 * len(frame) and not _are_numbers(names.to_series()):
                return names.columns
    return []


def _are_numbers(values: pl.Series) -> bool:
    return bool(values.str.contains(r"^\s*[+-]?[\d.,]+\s*$").all())


def _share_in(values: pl.Series, keys: pl.Series) -> float:
    """Both hold distinct values. Where the keys are too few to hold half of them, the share is not counted."""
    return float(keys.is_in(values.implode()).sum()) / len(values) if 0 < len(values) <= 2 * len(keys) else 0.0


def _spread_over(values: pl.Series, keys: pl.Series) -> bool:
    """Tell if numbers look drawn from the keys, and not like the first few numbers of another count."""
    ours, theirs = (texts.cast(pl.Float64, strict=False).drop_nulls().to_numpy() for texts in (values, keys))
    return bool(len(ours) and np.mean(theirs <= ours.max()) ** len(ours) > 0.01)
