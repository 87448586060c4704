"""The type of each argument of each predicate: as declared, or as its constants suggest."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relatum.formats.logic.facts import Predicate, Row, plain_text
from relatum.formats.logic.finding import is_alchemy

Position = tuple[Predicate, int]
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_ALCHEMY = re.compile(r"(?m)^[ \t*]*(\w+)\(([\w \t,!]+)\)[ \t]*$")
_PROLOG = re.compile(
    r"\btype\(\s*(\w+)\s*,?\s*\(([\w\s,]+)\)\s*\)|\bmode(?::|[hb]\([\w\s*]+,)\s*(\w+)\(([-+#\w\s,]+)\)"
)
_SHARED, _SPANNED = 0.5, 0.3  # of a position's constants that another must have; and of that one's, for numbers
_COMPARED = 8  # positions for each constant


@dataclass(eq=False)
class Sort:
    positions: list[Position] = field(default_factory=list)
    members: set[str] = field(default_factory=set)
    name: str = ""

    @property
    def numeric(self) -> bool:
        return _are_numbers(self.members)


def declared_types(paths: Iterable[Path], encoding: str | None) -> dict[Position, str]:
    """Read `Friends(person, person)` of Alchemy, `type(in(pic, obj))` of ACE, and Popper's, srlearn's and Aleph's."""
    found: dict[Position, str] = {}
    for path in paths:
        for declaration in (_ALCHEMY if is_alchemy(path) else _PROLOG).findall(plain_text(path, encoding)):
            name, listing = filter(None, declaration)
            types = re.findall(r"\w+", listing)
            for place, kind in enumerate(types):
                found.setdefault(((name, len(types)), place), kind)
    return found


def find_sorts(rows: Mapping[Predicate, list[Row]], declared: Mapping[Position, str]) -> dict[Position, Sort]:
    """Positions that share their constants have one sort. Small numbers are shared by chance, and need more."""
    constants = {
        (p, place): set(column) for p in sorted(rows) for place, column in enumerate(zip(*rows[p], strict=True))
    }
    numeric = {position for position, names in constants.items() if _are_numbers(names)}
    sorts = {
        position: Sort([position], set(names), declared.get(position, "")) for position, names in constants.items()
    }

    def join(first: Position, second: Position) -> None:
        kept, gone = sorts[first], sorts[second]
        if kept is not gone and (kept.name == gone.name or not (kept.name and gone.name)):
            if len(kept.positions) < len(gone.positions):
                kept, gone = gone, kept
            kept.positions += gone.positions
            kept.name = kept.name or gone.name
            kept.members |= gone.members
            sorts.update(dict.fromkeys(gone.positions, kept))

    by_name: dict[str, Position] = {}
    for position in sorted(constants.keys() & declared.keys()):
        join(by_name.setdefault(declared[position], position), position)
    for (large, small), shared in sorted(_overlaps(constants).items()):
        if large in numeric and small in numeric and (large[1] or small[1]):
            spans = shared >= _SPANNED * len(constants[large]) and shared >= 0.9 * len(constants[small]) > 2
            if not (spans and 0 in (large[1], small[1])):
                continue
        if shared >= _SHARED * len(constants[small]) or not (
            {large, small} & numeric or len(constants[small]) > 4 * shared
        ):
            join(large, small)
    return sorts


def name_sort(sort: Sort, rows: Mapping[Predicate, list[Row]]) -> str:
    """Name it as declared, by a predicate that lists it, by its constants' stem, or by where it first occurs."""
    once_each = [
        p for p, place in sort.positions if len({row[place] for row in rows[p]}) == len(rows[p]) == len(sort.members)
    ]
    listing = (name for name, arity in sorted(once_each, key=lambda predicate: predicate[1]) if arity != 2)
    stems = {name.rstrip("0123456789_-") for name in sort.members}
    stem = min(stems).lower() if len(stems) == 1 < len(sort.members) and len(min(stems)) > 2 else ""
    (name, arity), place = min(sort.positions, key=lambda position: (position[0][1] == 1, position))
    return sort.name or next(listing, "") or stem or (f"{name}_{place + 1}" if arity > 1 else "entity")


def _overlaps(constants: Mapping[Position, set[str]]) -> Counter[tuple[Position, Position]]:
    holders = defaultdict(list)
    for position in sorted(constants, key=lambda position: -len(constants[position])):
        for name in constants[position]:
            holders[name].append(position)
    shared = Counter[tuple[Position, Position]]()
    for positions, count in Counter(map(tuple, holders.values())).items():
        for place, large in enumerate(positions[:_COMPARED]):
            for small in positions[place + 1 :]:
                shared[large, small] += count
    return shared


def _are_numbers(names: set[str]) -> bool:
    return all(map(_NUMBER.fullmatch, names))
