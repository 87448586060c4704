"""Coding tables, whose schema is settled, as a `Database`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from relatum.data.database import Attribute, Database, Relation
from relatum.data.names import Names
from relatum.data.schema import Link, Schema, Table
from relatum.formats.tables import values
from relatum.formats.tables.cells import ABSENT, Cells
from relatum.formats.tables.matching import dangling, distinct_keys, key_text, match
from relatum.formats.tables.wording import stem
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.progress import log


def assemble(
    tables: Mapping[str, Cells], schema: Schema, earlier: Database | None = None, target: str | None = None
) -> Database:
    """If the tables are only a part of a database that was `earlier`, its other entities are listed as borrowed."""
    return _Assembly(tables, schema, earlier, target).database()


class _Assembly:
    def __init__(
        self, tables: Mapping[str, Cells], schema: Schema, earlier: Database | None, target: str | None
    ) -> None:
        self._schema = schema
        self._cells = {name: self._once_each(name, cells) for name, cells in tables.items()}
        self._sources = {name: replace(cells.source, dangling={}) for name, cells in self._cells.items()}
        ids = {name: self._row_ids(name) for name, table in schema.items() if table.shape == "entities"}
        self._ids = dict(sorted((ids | self._tableless_ids()).items()))
        self._own = {name: len(ids) for name, ids in self._ids.items()}
        if earlier and (more := self._to_borrow(earlier, target)):
            self._ids = {name: pl.concat([ids, more.get(name, ids.clear())]) for name, ids in self._ids.items()}
        self._sorted = {name: ids.sort() for name, ids in self._ids.items()}
        self._starts = dict(zip(self._ids, np.cumsum([0, *map(len, self._ids.values())]).tolist(), strict=False))
        self._codes: dict[str, np.ndarray] = {}

    def database(self) -> Database:
        relations: dict[str, Relation] = {}
        attributes: list[Attribute] = []
        labels = pl.Series([None] * sum(map(len, self._ids.values())), dtype=pl.String)
        for name, table in self._schema.items():
            if table.shape == "links":
                relations[name] = self._link_table(name)
            if table.shape in ("links", "nothing"):
                continue
            codes = self._row_codes(name)[: len(self._cells[name].frame)]
            attributes += self._attributes(name, codes)
            for link in table.links:
                if link is not table.extends:
                    rows = np.stack([codes, self._follow(name, link)], axis=1)
                    rows = rows[(rows >= 0).all(axis=1)]
                    relations[f"{name}.{link.name}"] = _relation(rows[rows[:, 0].argsort()], [name, stem(link.name)])
            if parts := [column for column, kind in table.columns.items() if kind == "name"]:
                parts.sort(key=lambda column: column.casefold().startswith("last"))
                shown = self._cells[name].frame.select(pl.concat_str(parts, separator=" ", ignore_nulls=True))
                labels.scatter(codes[codes >= 0], shown.to_series().replace("", None).filter(codes >= 0))
        ids = pl.concat([pl.Series(dtype=pl.String), *self._sorted.values()])
        types = np.repeat(np.arange(len(self._ids), dtype=np.int32), [len(ids) for ids in self._ids.values()])
        borrowed = (self._row_codes(name)[own:] for name, own in self._own.items() if own < len(self._ids[name]))
        return Database(
            Names(ids, labels), _names(list(self._ids)), types, _names(list(relations)),
            tuple(relations[name] for name in sorted(relations)), tuple(attributes), schema=self._schema,
            sources=tuple(self._sources.values()),
            borrowed=np.concatenate([types[:0], *borrowed]),
        )  # fmt: skip

    def _to_borrow(self, earlier: Database, target: str | None) -> dict[str, pl.Series]:
        """List the earlier ids that are not here: if a table is absent, a link names one, or every target is new."""
        before = {
            name: earlier.entities.ids.gather(earlier.members(code)) for code, name in enumerate(earlier.types.ids)
        }
        more = {name: ids.filter(match(ids, self._ids[name]) < 0) for name, ids in before.items() if name in self._ids}
        target = link.to if target and (link := self._schema[target].extends) else target
        # If the rows that belong to new targets have old ids, this is another database that counts from 1 again.
        owned = [name for name, table in self._schema.items() if any(link.to == target for link in table.links)]
        if target in more and all(len(more[name]) == len(before[name]) for name in (target, *owned) if name in more):
            return more
        for name, table in self._schema.items():
            cells, known = self._cells[name], earlier.schema[name]
            if cells.source.format == ABSENT and (
                known.shape in ("entities", "links") or {*known.columns.values()} - {"ignore"}
            ):
                if known.extends and self._own[known.extends.to]:
                    raise InputError(
                        f"The data lacks the table {quoted(name)}, which has columns of {known.extends.to}. Add it."
                    )
                return more
            for link in (link for link in table.links if link.to in self._schema and link.to in more and not link.on):
                if (match(key_text(cells.frame, link.columns), more[link.to]) >= 0).any():
                    return more
        return {}

    def _once_each(self, name: str, cells: Cells) -> Cells:
        """Check a table's key, and count a row that is repeated whole once."""
        if not (key := self._schema[name].key):
            return cells
        ids, shown = key_text(cells.frame, key), quoted("+".join(key))
        remedy = f"If {shown} is not the key of this table, correct that in a --schema file."
        if ids.null_count():
            raise InputError(f"{cells.place(ids.is_null().arg_true()[0])}: the key {shown} is empty. Fill it. {remedy}")
        if ids.n_unique() == len(ids):
            return cells
        rows = cells.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().arg_true()
        if len(again := rows.filter(~ids.gather(rows).is_first_distinct())):
            first = (ids == ids[again[0]]).arg_true()[0]
            raise InputError(
                f"{cells.place(again[0])}: the key {quoted(ids[first])} is used by another row, {cells.place(first)}. "
                f"Give each row its own. {remedy}"
            )
        source = replace(cells.source, repeated_rows=len(ids) - len(rows))
        return replace(cells, frame=cells.frame[rows], source=source, place=lambda row: cells.place(rows[row]))

    def _row_ids(self, name: str) -> pl.Series:
        frame, key = self._cells[name].frame, self._schema[name].key
        return key_text(frame, key) if key else pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)

    def _tableless_ids(self) -> dict[str, pl.Series]:
        seen: dict[str, list[pl.Series]] = {}
        for name, table in self._schema.items():
            for link in table.links:
                if link.to not in self._schema:
                    seen.setdefault(link.to, []).append(key_text(self._cells[name].frame, link.columns))
        return {name: distinct_keys(parts) for name, parts in seen.items()}

    def _row_codes(self, name: str, through: tuple[str, ...] = ()) -> np.ndarray:
        """Give the entity that each row stands for."""
        if name not in self._codes:
            if name in self._ids:
                self._codes[name] = self._starts[name] + match(self._ids[name], self._sorted[name])
            elif (link := self._schema[name].extends) and name not in through:
                self._codes[name] = self._follow(name, link, (*through, name))
            else:
                raise InputError(f"A link leads to {quoted(name)}, which has no key. Give it one in --schema.")
        return self._codes[name]

    def _follow(self, name: str, link: Link, through: tuple[str, ...] = ()) -> np.ndarray:
        """Give the entity that each row's link names, or -1."""
        cells, codes = self._cells[name], self._row_codes(link.to, through)
        named, on = key_text(cells.frame, link.columns), link.on or self._schema.get(link.to, Table()).key or ()
        if on and len(on) != len(link.columns):
            raise InputError(f"{name}.{link.name} cannot link to {quoted(link.to)}, whose key is {listed(on)}.")
        if link.to in self._ids and not link.on:
            places = match(named, self._ids[link.to])
        else:
            places = match(named, key_text(self._cells[link.to].frame, on))
        if len(lost := dangling(named, places)):
            self._sources[name].dangling[link.name] = len(lost)
            fault = "names no single row of" if link.on else "is not in"
            first = (named.str.strip_chars() == lost[0]).arg_true()[0]
            log.warning(
                f"{cells.place(first)}: {link.name} {quoted(lost[0])} {fault} {link.to}. "
                f"Such links are left out: {len(lost):,} of {len(named):,}."
            )
        return np.append(codes, np.int32(-1)).take(places)

    def _link_table(self, name: str) -> Relation:
        links = self._schema[name].links
        rows = np.stack([self._follow(name, link) for link in links], axis=1)
        roles = [stem(link.name) for link in links]
        frame = self._cells[name].frame
        described = [frame[column] for column, kind in self._schema[name].columns.items() if kind != "ignore"]
        # Rows with values of their own are events, and two alike are two. Bare links form a set.
        ordered = pl.DataFrame({str(place): column for place, column in enumerate([*rows.T, *described])})
        usable = pl.Series((rows >= 0).sum(axis=1) >= (1 if described else min(2, len(links))))
        ordered = ordered.with_row_index().filter(usable).sort(ordered.columns)
        order = (ordered if described else ordered.filter(pl.struct(pl.exclude("index")).is_first_distinct()))["index"]
        self._sources[name] = replace(self._sources[name], repeated_rows=len(ordered) - len(order))
        numbers = np.full(len(rows), -1, np.int32)
        numbers[order.to_numpy()] = np.arange(len(order))
        return replace(_relation(rows[order.to_numpy()], roles), attributes=tuple(self._attributes(name, numbers)))

    def _attributes(self, name: str, holders: np.ndarray) -> Iterator[Attribute]:
        cells = self._cells[name]
        order = holders.argsort()[np.count_nonzero(holders < 0) :]
        for column, kind in self._schema[name].columns.items():
            if kind not in ("name", "ignore"):
                read, categories = _read(cells, column, kind)
                held = order[read.is_not_null().to_numpy()[order]] if read.null_count() else order
                yield Attribute(
                    name, column, kind.split()[0], holders[held], read.fill_null(0).to_numpy()[held], categories
                )


def _read(cells: Cells, column: str, kind: str) -> tuple[pl.Series, Names | None]:
    raw = cells.frame[column]
    read, names = values.coded(raw, kind, cells.decimal_commas)
    if kind == "category":
        return read, names
    texts = values.present(raw) if read.null_count() > raw.null_count() else read
    if read.null_count() > texts.null_count():
        faults = (read.is_null() & texts.is_not_null()).arg_true()
        fault = f"{cells.place(faults[0])}: {quoted(texts[faults[0]])} in {quoted(column)} is no {kind}"
        count = f"{len(faults):,} of {texts.count():,}"
        if len(faults) > values.MOST_UNREADABLE * texts.count():
            raise InputError(f"{fault} ({count} cells). Correct them, or the column's kind in --schema.")
        log.warning(f"{fault}. Such cells are read as empty: {count}.")
    return read, names


def _relation(rows: np.ndarray, roles: list[str]) -> Relation:
    distinct = [role if roles.count(role) == 1 else f"{role}{place}" for place, role in enumerate(roles, 1)]
    return Relation(rows.astype(np.int32), np.zeros(len(rows), np.uint8), tuple(distinct))


def _names(texts: list[str]) -> Names:
    return Names.of(pl.Series(texts, dtype=pl.String))
