"""Which columns hold the head, the relation and the tail."""

import re
from collections.abc import Sequence

from relatum.data.graph import ROLES
from relatum.runtime.errors import InputError, listed, quoted

# Each role's usual headings, the surest first: KGX files mean `predicate` or `edge_label`, not `relation`.
_HEADINGS = {
    "head": "head subject source from src start sub subj h s x",
    "relation": "predicate edgelabel relation relationship metaedge interaction rel pred property edge type label r p",
    "tail": "tail object target to dst destination end obj t o y",
}
_VAGUE = {"property", "edge", "type", "label"}  # where two of these stand together, either may be the relation
NAMELESS = "", "Unnamed: 0"  # an index column, as pandas writes it and reads it back
_SUFFIXES = ("", "index", "id", "entity", "node", "type", "label", "name")
MOST_TITLE_ROWS = 20


def heading_like(cells: Sequence[str]) -> bool:
    """Tell if a row names two roles, or has a word that is hardly a relation's own name."""
    return len(roles_in(cells)) > 1 or any(cell.strip().casefold() in ("relation", "predicate") for cell in cells)


def roles_in(headings: Sequence[str]) -> dict[str, int]:
    """Find the roles that the headings name, whatever their letter case and punctuation."""
    plain = list(map(plain_heading, headings))
    found = {}
    for role, words in _HEADINGS.items():
        suffixes = [suffix for suffix in _SUFFIXES if role == "relation" or suffix != "type"]
        # PrimeKG has x_index and y_index. A bare x or y is too likely a name.
        matches = [
            word + suffix for word in words.split() for suffix in suffixes if word + suffix in {*plain} - {*"xy"}
        ]
        if matches and plain.count(matches[0]) == 1 and not (len(matches) > 1 and matches[0] in _VAGUE):
            found[role] = plain.index(matches[0])
    return found


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def side_columns(headings: Sequence[str], roles: dict[str, int]) -> dict[str, int]:
    """Find each end's type and name by its own heading, as `x_type` and `x_name` beside `x_index`; and `negated`."""
    free = {plain_heading(heading): place for place, heading in enumerate(headings) if place not in roles.values()}
    found = {"negated": free["negated"]} if "negated" in free else {}
    for side in ROLES[::2]:
        stem = re.sub(f"(?<=.)({'|'.join(_SUFFIXES[1:])})$", "", plain_heading(headings[roles[side]]))
        for role, words in (("type", ("type", "kind", "category")), ("name", ("name", "label"))):
            if places := [free.pop(stem + word) for word in words if stem and stem + word in free]:
                found[f"{side}_{role}"] = places[0]
    return found


class Columns:
    """The user's choice: three headings or column numbers, counted from 1."""

    def __init__(self, choice: str | Sequence[str | int], labels: Sequence[str] = ()) -> None:
        """Numbers that are all among a frame's `labels` mean those, as pandas users expect."""
        self._wanted = [str(item).strip() for item in (choice.split(",") if isinstance(choice, str) else choice)]
        if len(self._wanted) != len(ROLES) or len(set(self._wanted)) != len(ROLES):
            raise InputError(
                "--columns takes three different columns, by heading or by number, in the order HEAD,RELATION,TAIL; "
                f"got {listed(self._wanted)}."
            )
        self.by_heading = not all(map(str.isdecimal, self._wanted)) or set(self._wanted) <= set(labels)

    def fits(self, headings: Sequence[str]) -> bool:
        return all(self._places(item, headings) for item in self._wanted)

    def roles_in(self, headings: Sequence[str], place: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for role, item in zip(ROLES, self._wanted, strict=True):
            places = self._places(item, headings)
            if len(places) != 1 or places[0] in found.values():
                fault = "is not one column of its own" if places else "is not there"
                raise InputError(
                    f"{place}: --columns asks for {quoted(item)}, which {fault}. "
                    f"Choose by number, from 1 to {len(headings)}, or by heading: {listed(headings, 30)}."
                )
            found[role] = places[0]
        return found

    def _places(self, item: str, headings: Sequence[str]) -> list[int]:
        exact = [place for place, heading in enumerate(headings) if heading == item and self.by_heading]
        if item.isdecimal() and not exact:
            return [int(item) - 1] if 1 <= int(item) <= len(headings) else []
        return exact or [
            place for place, heading in enumerate(headings) if heading.strip().casefold() == item.casefold()
        ]


def choose_roles(headings: list[str], columns: Columns | None, place: str, *, headed: bool = True) -> dict[str, int]:
    """Take the user's choice, or else the named columns, or else the only three in their order."""
    if columns:
        return columns.roles_in(headings, place)
    roles = roles_in(headings) if headed else {}
    free = [column for column, heading in enumerate(headings) if not (headed and heading.strip() in NAMELESS)]
    if len(roles) == len(ROLES):
        # In `name, relation, target, source`, the source is where the fact came from.
        if len(free) == len(ROLES) or roles["head"] < roles["tail"] or "source" not in headings[roles["head"]].lower():
            return roles
    elif len(free) == len(ROLES) and ("relation" in roles or free[1] not in roles.values()):
        rest = iter(column for column in free if column not in roles.values())
        return {role: roles[role] if role in roles else next(rest) for role in ROLES}
    raise InputError(
        f"{place}: found {len(headings)} columns ({listed(headings, 30)}), and cannot tell which hold the head, "
        "the relation and the tail. Name them, by heading or by number, with --columns HEAD,RELATION,TAIL."
    )
