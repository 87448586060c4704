"""Logic facts as linked tables: one for each type with its members' properties, and one for each relation."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from relatum.data.schema import Link, Table
from relatum.formats.logic.facts import MODELS, Facts, Predicate, Row
from relatum.formats.logic.finding import LogicFiles
from relatum.formats.logic.sorts import Position, Sort, declared_types, find_sorts, name_sort
from relatum.formats.options import ReadOptions
from relatum.formats.tables.cells import Cells, frame_cells
from relatum.formats.tables.values import guess_kind
from relatum.formats.text import suffix_of
from relatum.runtime import limits
from relatum.runtime.errors import InputError

_MOST_CATEGORIES = 100
_VERDICTS = ("pos", 1), ("neg", 1)


def logic_tables(files: LogicFiles, options: ReadOptions) -> dict[str, Cells]:
    facts, name = Facts(), str(files.facts[0] if len(files.facts) == 1 else files.facts[0].parent)
    for path in files.facts:
        facts.read(path, options.encoding)
    if not any(facts.true.values()):
        raise InputError(f"{name} holds no ground facts, such as parent(abe, homer). Check that it is the right file.")
    if len(facts.true) > limits.COLUMNS:
        raise InputError(f"{name} has {len(facts.true):,} predicates, and the limit is {limits.COLUMNS:,}.")
    has_examples = bool(facts.models) or any(suffix_of(path) == ".kb" for path in files.facts)
    target = options.target if isinstance(options.target, str | None) else ".".join(options.target[:2])
    declared = declared_types(files.declarations, options.encoding)
    return _Tabulation(facts, declared, name, has_examples, target).tables()


class _Tabulation:
    def __init__(
        self, facts: Facts, declared: dict[Position, str], name: str, has_examples: bool, target: str | None
    ) -> None:
        self._facts, self._source, self._target = facts, name, (target or "").casefold()
        predicates = sorted({p for rows in (facts.true, facts.false, facts.unknown) for p in rows if rows[p]})
        self._rows = {p: facts.true[p] + facts.false[p] + facts.unknown[p] for p in predicates}
        self._arities = Counter(name for name, _ in predicates)
        self._sorts = find_sorts(self._rows, declared)
        distinct = list({id(sort): sort for sort in self._sorts.values()}.values())
        self._types = [sort for sort in distinct if not self._holds_values(sort, bool(target) or has_examples)]
        self._titles: dict[Sort, str] = {}
        if facts.models:
            self._sorts[MODELS, 0].name = self._sorts[MODELS, 0].name or MODELS[0]
        for sort in self._types:
            self._titles[sort] = _unused(name_sort(sort, facts.true), self._titles.values())
        self._owners = {sort: owner for sort in self._types if has_examples and (owner := self._owner(sort))}
        self._members: dict[Sort, set[str]] = defaultdict(set)
        self._columns: dict[Sort, dict[str, dict[str, str | None]]] = defaultdict(dict)
        self._flags: dict[Sort, set[str]] = defaultdict(set)
        self._made: dict[str, Cells] = {}

    def tables(self) -> dict[str, Cells]:
        for predicate in self._rows:
            self._place(predicate)
        for sort in self._types:
            ids, columns = sorted(self._members[sort]), self._columns[sort]
            absent = {name: "false" if name in self._flags[sort] else None for name in columns}
            cells = {"id": ids} | {name: [column.get(i, absent[name]) for i in ids] for name, column in columns.items()}
            links = (Link((self._titles[owner],), self._titles[owner]),) if (owner := self._owners.get(sort)) else ()
            self._add(self._titles[sort], cells, ("id",), links)
        return self._made

    def _holds_values(self, sort: Sort, symbols_too: bool) -> bool:
        """Numbers are values. So are a few symbols that one position uses again and again, unless facts are sought."""
        if any(place == 0 for _, place in sort.positions):
            return False
        (predicate, _), *others = sort.positions
        is_label = self._target.rpartition(".")[2] == predicate[0].casefold() and not self._facts.false[predicate]
        if is_label and predicate[1] == 2 and not others:
            return True
        few = len(sort.members) <= min(_MOST_CATEGORIES, max(2, len(self._rows[predicate]) / 2))
        return sort.numeric or (few and not others and (symbols_too or predicate[1] > 2))

    def _owner(self, sort: Sort) -> Sort | None:
        """Give the sort of the examples, if this sort's members exist only within one: their names may then repeat."""
        firsts = {self._sorts[predicate, 0] for predicate, _ in sort.positions}
        is_shared = self._facts.models and not sort.members.isdisjoint(self._facts.background)
        return firsts.pop() if len(firsts) == 1 and sort not in firsts and not is_shared else None

    def _place(self, predicate: Predicate) -> None:
        name = predicate[0] if self._arities[predicate[0]] == 1 else "{}_{}".format(*predicate)
        sorts = [self._sorts[predicate, place] for place in range(predicate[1])]
        true, false, unknown = (
            self._named(rows[predicate], sorts) for rows in (self._facts.true, self._facts.false, self._facts.unknown)
        )
        places = [place for place, sort in enumerate(sorts) if sort in self._titles]
        if any(sort in self._owners for sort in sorts):
            places.remove(0)
        values = {
            f"{name}_{place + 1}" if len(sorts) > 2 else name: place
            for place, sort in enumerate(sorts) if sort not in self._titles
        }  # fmt: skip
        if len(places) == 1 and not values:
            marked = ([row[places[0]] for row in rows] for rows in (true, false, unknown))
            self._mark(predicate, name, sorts[places[0]], *marked)
            return
        roles = {_role(self._titles[sorts[p]], p, [sorts[q] for q in places].count(sorts[p])): p for p in places}
        if false and self._target in (name.casefold(), f"{name.casefold()}.holds"):
            rows = [*true, *false, *unknown]
            holds = ["true"] * len(true) + ["false"] * len(false) + [None] * len(unknown)
            cells = {"id": [",".join(row) for row in rows], **_picked(rows, roles | values), "holds": holds}
            self._add(name, cells, ("id",), self._links(roles, sorts))
            return
        key = next((p for p in reversed(places) if len({row[p] for row in true}) == len(true)), None)
        if values and key is not None and (len(places) == 1 or len(true) == len(sorts[key].members)):
            for column, place in values.items():
                self._column(sorts[key], column).update((row[key], row[place]) for row in true)
            values = {}
        if true and (len(places) > 1 or values):
            self._add(name, _picked(true, roles | values), (), self._links(roles, sorts))

    def _named(self, rows: list[Row], sorts: list[Sort]) -> list[Row]:
        """Give the distinct rows, with each local name after its example's. Also note the members of each type."""
        local = [sort in self._owners for sort in sorts]
        if any(local):
            rows = [
                tuple(f"{row[0]}:{name}" if own else name for name, own in zip(row, local, strict=True)) for row in rows
            ]
        for place, sort in enumerate(sorts):
            if sort in self._titles:
                self._members[sort].update(row[place] for row in rows)
            if local[place]:
                self._columns[sort].setdefault(self._titles[self._owners[sort]], {}).update(
                    (row[place], row[0]) for row in rows
                )
        return sorted(set(rows))

    def _mark(
        self, predicate: Predicate, name: str, sort: Sort, true: list[str], false: list[str], unknown: list[str]
    ) -> None:
        """A unary predicate is false of all others, unless some are said to be false: the others are then unknown."""
        if predicate in _VERDICTS and all(self._sorts.get((verdict, 0)) is sort for verdict in _VERDICTS):
            self._columns[sort].setdefault("class", {}).update(dict.fromkeys(true, predicate[0]))
        elif name != self._titles[sort] and not (self._facts.models and predicate == MODELS):
            name = _unused(name, ["id", *self._columns[sort]])
            self._columns[sort][name] = (
                dict.fromkeys(unknown) | dict.fromkeys(false, "false") | dict.fromkeys(true, "true")
            )
            self._flags[sort] |= set() if false else {name}

    def _column(self, sort: Sort, name: str) -> dict[str, str | None]:
        return self._columns[sort].setdefault(_unused(name, ["id", *self._columns[sort]]), {})

    def _links(self, roles: dict[str, int], sorts: list[Sort]) -> tuple[Link, ...]:
        return tuple(Link((role,), self._titles[sorts[place]]) for role, place in roles.items())

    def _add(self, title: str, cells: dict[str, Any], key: tuple[str, ...], links: tuple[Link, ...]) -> None:
        if title not in self._titles.values() or key != ("id",) or "holds" in cells:
            title = _unused(title, [*self._titles.values(), *self._made])
        found = frame_cells(
            pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), title, f"{self._source}:{title}", "logic facts"
        )
        open_columns = found.frame.drop(Table(key, links).mentioned())
        kinds = {column.name: guess_kind(column, False).kind for column in open_columns}
        self._made[title] = replace(found, declared=Table(key, links, kinds))


def _role(title: str, place: int, alike: int) -> str:
    return title if alike == 1 else f"argument{place + 1}"


def _picked(rows: list[Row], columns: dict[str, int]) -> dict[str, list[str | None]]:
    return {name: [row[place] for row in rows] for name, place in columns.items()}


def _unused(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    while name in taken:
        name += "_"
    return name
