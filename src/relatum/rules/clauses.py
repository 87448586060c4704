"""A rule as users read and write it: `speaks(X, Y) <= borders(X, A), speaks(A, Y)`."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from relatum.runtime.errors import InputError, quoted

Spellings = pl.Series | list[str]
Term = str | int  # a variable, or an entity's code
_BARE = r"""[^\s(),"]+"""
_NAME = rf'\s*("(?:[^"\\]|\\.)*"|{_BARE})\s*'
_ATOM = re.compile(rf"{_NAME}\({_NAME},{_NAME}\)\s*")
_VARIABLE = re.compile("[A-Z]")
_SAFE = re.compile(r"[\w/][\w/.:#-]*")  # written without quotes; a spreadsheet takes none of these for a formula
_INNER = "ABCDE"


class Atom(NamedTuple):
    relation: int
    head: Term
    tail: Term

    @classmethod
    def along(cls, direction: int, start: Term, end: Term) -> "Atom":
        return cls(direction // 2, *((end, start) if direction % 2 else (start, end)))

    def leaving(self, start: Term) -> tuple[int, Term]:
        """Give the direction and the far end, as seen from one of its terms."""
        return (2 * self.relation, self.tail) if self.head == start else (2 * self.relation + 1, self.head)


class Clause(NamedTuple):
    head: Atom
    body: tuple[Atom, ...]

    @classmethod
    def of_path(cls, relation: int, steps: Sequence[int]) -> "Clause":
        stops = ["X", *_INNER[: len(steps) - 1], "Y"]
        return cls(Atom(relation, "X", "Y"), tuple(map(Atom.along, steps, stops, stops[1:])))

    @classmethod
    def of_traits(cls, entity: int, direction: int, body_entity: int, body_direction: int) -> "Clause":
        """Whatever answers the body's query also answers the head's."""
        holder = "X" if direction % 2 else "Y"
        return cls(Atom.along(direction, entity, holder), (Atom.along(body_direction, body_entity, holder),))

    def path(self) -> list[int] | None:
        """Give the steps from the head's first variable to its second, if that is all that the body says."""
        at, left, steps, seen = self.head.head, list(self.body), [], {self.head.head}
        while len(touching := [atom for atom in left if at in atom[1:]]) == 1:
            direction, at = touching[0].leaving(at)
            left.remove(touching[0])
            steps.append(direction)
            seen.add(at)
        simple = len(seen) == len(steps) + 1 and all(isinstance(term, str) for term in seen)
        return steps if simple and not left and at == self.head.tail else None

    def traits(self) -> list[int] | None:
        """Give the arguments of `of_traits`, if it has that form."""
        atoms, found = [self.head, *self.body], []
        variables = [term for atom in atoms for term in atom[1:] if isinstance(term, str)]
        if len(atoms) != 2 or len(variables) != 2 or not all(variables[0] in atom[1:] for atom in atoms):
            return None
        for direction, entity in (atom.leaving(variables[0]) for atom in atoms):
            found += [int(entity), direction ^ 1]
        return found

    def text(self, entities: Spellings, relations: Spellings) -> str:
        def written(atom: Atom) -> str:
            terms = (term if isinstance(term, str) else _written(entities[term]) for term in atom[1:])
            return f"{_written(relations[atom.relation])}({', '.join(terms)})"

        return f"{written(self.head)} <= {', '.join(map(written, self.body))}"

    @classmethod
    def parse(cls, text: str, entity_code: Callable[[str], int], relation_code: Callable[[str], int]) -> "Clause":
        atoms, at, joint = [], 0, re.compile("<=|:-|<-")
        while atom := _ATOM.match(text, at):
            relation, *terms = atom.groups()
            coded = (term if _VARIABLE.fullmatch(term) else entity_code(_read(term)) for term in terms)
            atoms.append(Atom(relation_code(_read(relation)), *coded))
            if len(atoms) > 1 and text[atom.end() :].strip() in ("", "."):
                return cls(atoms[0], tuple(atoms[1:]))
            if not (following := joint.match(text, atom.end())):
                break
            at, joint = following.end(), re.compile(",")
        raise InputError(
            f"{quoted(text)} is not a rule. Write it as `relatum export MODEL rules` does: r(X, Y) <= s(X, A), t(A, Y)."
        )


@lru_cache(1 << 16)
def _written(name: str) -> str:
    return name if _SAFE.fullmatch(name) and not _VARIABLE.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _read(name: str) -> str:
    try:
        return str(json.loads(name)) if name.startswith('"') else name
    except json.JSONDecodeError:
        raise InputError(f"The name {quoted(name)} has a stray backslash or tab. Write them as \\\\ and \\t.") from None
