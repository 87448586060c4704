"""Working out keys and links from names and values. What is declared is never overruled."""

from collections.abc import Iterator, Mapping
from functools import cache

import polars as pl

from relatum.data.schema import Link, Schema
from relatum.formats.tables.evidence import NEARLY_ALL, Evidence
from relatum.formats.tables.values import guess_kind
from relatum.formats.tables.wording import (
    holds_labels,
    is_id,
    is_namesake,
    is_numbering,
    is_own_id,
    points_at,
    refers,
    stem,
    words,
)  # fmt: skip
from relatum.runtime.errors import listed

_ENDS = ("from", "to", "source", "target", "src", "dst")


class Linking:
    """Finds `keys` and `links`. `doubts` has each guess that the user should check, and `unused` what is left out."""

    def __init__(self, frames: Mapping[str, pl.DataFrame], declared: Schema) -> None:
        self._frames, self._declared = frames, declared
        self._of = cache(lambda table, column: Evidence(frames[table].get_column(column)))
        self.doubts: list[str] = []
        self.unused: set[tuple[str, str]] = set()
        self.keys = {name: key for name in frames if (key := self._stated_key(name)) is not None}
        self._parents = {name: key[0] for name, key in self.keys.items() if len(key) == 1}
        self._rank = {name: (holds_labels(name), -len(f), -f.width, name) for name, f in frames.items()}
        for name in sorted(frames.keys() - self.keys.keys(), key=self._rank.__getitem__):
            self.keys[name] = self._likely_key(name)
            if self.keys[name]:
                self._parents[name] = self.keys[name][0]
        extensions = {name: link for name in self._parents if (link := self._extension(name))}
        for name, table in declared.items():
            if name in extensions or any(link.columns == self.keys[name] for link in table.links):
                self._parents.pop(name, None)
        self.links = {name: (*declared[name].links, *self._links(name, extensions.get(name))) for name in frames}

    def _open(self, table: str) -> list[str]:
        """List the columns that may yet be links."""
        settled = {*self._declared[table].columns, *(c for link in self._declared[table].links for c in link.columns)}
        return [column for column in self._frames[table].columns if column not in settled]

    def _ids(self, table: str) -> frozenset[str]:
        return self._of(table, self._parents[table]).values

    def _is_unique(self, table: str, column: str) -> bool:
        frame, count = self._frames[table], self._of(table, column).count
        return not frame.get_column(column).null_count() and (count == len(frame) or count == frame.n_unique())

    def _stated_key(self, table: str) -> tuple[str, ...] | None:
        """Find a key that is declared, or named as one. One with a few faults is still the key, and is refused."""
        if self._declared[table].key is not None:
            return self._declared[table].key
        columns, rows = self._open(table), len(self._frames[table])
        named = [column for column in columns if column.casefold() in ("id", "_id", "uuid", "pk")]
        for column in (column for column in columns if is_own_id(column, table)):
            seen, leads = self._of(table, column), column == self._frames[table].columns[0]
            if is_id(column):
                if self._is_unique(table, column) or seen.count > NEARLY_ALL * rows:
                    named.append(column)
                elif leads and not named:
                    self.doubts.append(f"{table}.{column} is named like the key, but repeats, so it groups the rows.")
            elif leads and (seen.whole or not seen.numeric) and self._is_unique(table, column):
                named.append(column)
        return (named[0],) if named else None

    def _likely_key(self, table: str) -> tuple[str, ...]:
        """Take a first column of distinct values, unless it points elsewhere or looks like a measurement."""
        frame = self._frames[table]
        column, seen = frame.columns[0], self._of(table, frame.columns[0])
        if column not in self._open(table) or not len(frame) or not self._is_unique(table, column):
            return ()
        if self._by_name(table, column) or (not seen.numeric and self._holding(seen)):
            return ()
        if frame.width > 1 and all(map(refers, frame.columns)) and not is_own_id("".join(words(column)[1:]), table):
            return ()
        shared = any(column in other.columns for name, other in self._frames.items() if name != table)
        textual = not seen.numeric and guess_kind(frame.to_series(), False) == ("ignore", "")
        return (column,) if is_id(column) or textual or (seen.whole and (shared or is_numbering(column))) else ()

    def _extension(self, table: str) -> Link | None:
        """Find the table whose key this one's is too. Numbers alone do not say so."""
        column, seen = self._parents[table], self._of(table, self._parents[table])
        if column not in self._open(table) or is_own_id(column, table) or not seen.count:
            return None
        if (named := self._by_name(table, column)) and is_own_id(column, named.to):
            return named
        larger = [other for other in self._holding(seen) if self._rank[other] < self._rank[table]]
        akin = [other for other in larger if is_own_id(" ".join(words(table)[:1]), other)]
        same = [other for other in larger if self._ids(other) == seen.values]
        found = (
            [name for name in akin if name in same]
            if seen.numeric and not holds_labels(table)
            else akin or same or larger
        )
        if len(found) == 1 and seen.count > 2 and not seen.mere_letters:
            self.doubts.append(
                f"{table}.{column} has the ids of {found[0]!r}, so the table is read as more of its columns."
            )
            return Link((column,), found[0])
        return None

    def _links(self, table: str, extension: Link | None) -> Iterator[Link]:
        columns = [column for column in self._open(table) if self.keys[table] != (column,)]
        columns = [column for column in columns if not self._of(table, column).dated]  # even beside a calendar table
        named = {column: self._by_name(table, column) for column in columns}
        taken = {link.to for link in named.values() if link}
        links = [extension, *(named[column] or self._by_values(table, column, taken) for column in columns)]
        return filter(None, links)

    def _by_name(self, table: str, column: str) -> Link | None:
        namesakes = [name for name, key in self._parents.items() if name != table and is_namesake(column, key)]
        parents = [name for name in self._parents if points_at(column, name) or name in namesakes]
        if not parents and is_id(column):  # as `user_id` for `auth_user`
            parents = [name for name in self._parents if points_at(column, " ".join(words(name)[-1:]))]
            parents = parents if len(parents) == 1 else []
        for parent in sorted(parents, key=lambda name: (not is_own_id(column, name), -len(name))):
            if (parent, (column,)) == (table, self.keys.get(table)):
                continue
            seen = self._of(table, column)
            fits = seen.share_in(self._ids(parent)) >= (
                0.5 if is_id(column) or points_at(column, parent) else NEARLY_ALL
            )
            if seen.numeric and not is_id(column) and parent not in namesakes:
                counts = column.casefold() == parent.casefold() and column[-1] in "sS"
                if fits and parent != table and not counts and seen.spread_over(self._ids(parent)):
                    self._doubt(table, column, f"is read as a link to {parent!r}, though it is not named as an id.")
                    return Link((column,), parent)
            elif fits:
                return Link((column,), parent)
            elif parent != table:
                for other in () if seen.numeric else self._frames[parent].columns:
                    if seen.share_in(self._of(parent, other).values) >= NEARLY_ALL and self._is_unique(parent, other):
                        return Link((column,), parent, (other,))
                if is_id(column):
                    return Link((column,), parent)  # and its dangling keys are reported
        return None

    def _by_values(self, table: str, column: str, taken: set[str]) -> Link | None:
        seen = self._of(table, column)
        if not seen.count or (seen.mere_letters and not refers(column)):
            return None
        if seen.numeric and not refers(column):
            # Whole numbers fit some ids by chance, but seldom nearly all of them.
            covered = (
                name for name in self._parents if name != table and 10 <= len(self._ids(name)) <= seen.count / 0.8
            )
            if fits := [name for name in covered if seen.share_in(self._ids(name)) == 1]:
                self._doubt(table, column, f"fits the ids of {listed(fits)}, but is not named like a link.")
            return None
        fits = self._holding(seen)
        if len(fits) == 1 and not seen.numeric:
            return Link((column,), fits[0])
        superior = fits == [table] and refers(stem(column))  # managers are often the first few rows
        if len(fits) == 1 and (
            superior or (is_id(column) and not taken & {*fits} and seen.spread_over(self._ids(fits[0])))
        ):
            self._doubt(table, column, f"is read as a link to {fits[0]!r}, judging by its values alone.")
            return Link((column,), fits[0])
        another_id = seen.count > NEARLY_ALL * self._frames[table].get_column(column).count()
        another_id &= bool(self.keys[table]) or (len(taken) == 1 and self._lists_other_ids(table))
        own_type = is_id(column) and column.casefold() != "id" and not another_id
        name = "_".join(word for word in words(stem(column)) if word not in _ENDS) or "node"
        name = f"{name}_id" if name in self._frames else name
        if fits:
            outcome = f"Its values are read as a type of their own, {name!r}." if own_type else "It is not used."
            self._doubt(table, column, f"fits the ids of {listed(fits)}, perhaps by chance. {outcome}")
            self.unused |= set() if own_type else {(table, column)}
        return Link((column,), name) if own_type else None

    def _lists_other_ids(self, table: str) -> bool:
        """Tell if a table only lists other systems' ids for the rows of the one that it links to."""
        frame = self._frames[table]
        return frame.width > 2 and all(self._of(table, c).count > NEARLY_ALL * len(frame) for c in frame.columns)

    def _holding(self, seen: Evidence) -> list[str]:
        """List the tables whose keys include a column's values."""
        return [name for name in self._parents if seen.share_in(self._ids(name)) >= NEARLY_ALL]

    def _doubt(self, table: str, column: str, text: str) -> None:
        if (doubt := f"{table}.{column} {text}") not in self.doubts:
            self.doubts.append(doubt)
