"""Which tests a tree may try: modes as the schema suggests them, or as the user writes them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from relatum.data.schema import spelled
from relatum.runtime.errors import InputError, listed, quoted
from relatum.trees.logic import Predicate, Predicates
from relatum.trees.tables import Table

OLD, NEW, UNUSED, CONSTANT = "+", "-", "_", "#"
_MOST_OLD = 2  # variables in one derived literal, beside a key that all of them carry
_LEAST_SHARED, _MOST_NAMED = 5, 3000
_ATOM = r"(.+?)\s*\(((?:[^()\[\]]|\[[^\]]*\])*)\)"


@dataclass(frozen=True, eq=False)
class Template:
    """A predicate with a slot for each argument. One slot may be a constant, or a number's threshold."""

    predicate: Predicate
    slots: tuple[str, ...]
    constants: np.ndarray | None = None  # those to try, if not all
    mode: int = 0  # its mode's place among the modes

    @property
    def inputs(self) -> list[int]:
        return [place for place, slot in enumerate(self.slots) if slot == OLD]

    @property
    def signature(self) -> tuple[str, ...]:
        return tuple(self.predicate.types[place] for place in self.inputs)


@dataclass(frozen=True, eq=False)
class Lookahead:
    """After `first`, each of `seconds` may follow, with its inputs taken from these `places` of the first."""

    first: Template
    places: tuple[int, ...]
    seconds: Sequence[Template]
    aggregates: bool = False  # count and sum them up, in place of asking for one


@dataclass(frozen=True)
class Bias:
    templates: list[Template]
    lookaheads: list[Lookahead]
    most_uses: Mapping[int, int] = field(default_factory=dict)  # in one query, by mode


def derived_bias(predicates: Predicates, key_type: str, *, keyed: bool, aggregates: bool, lookahead: bool) -> Bias:
    """If `keyed`, the first argument of each relation is the example's key."""
    templates = [t for mode, p in enumerate(predicates.values()) for t in _fillings(p, mode, key_type, keyed) if len(p)]
    near: dict[tuple[str, ...], list[Template]] = {}
    for template in templates:
        # A latent pair speaks of its far end already, so it neither leads a lookahead nor ends one.
        if template.predicate.kind != "latent" or len(template.predicate.types) == 2:
            near.setdefault(template.signature, []).append(template)
    lookaheads = []
    for first in templates:
        if first.predicate.kind == "relation" and len(first.inputs) == 1 + keyed and CONSTANT not in first.slots:
            for place in (place for place, slot in enumerate(first.slots) if slot == NEW):
                for places in [(place,), (0, place)][: 1 + keyed]:
                    seconds = near.get(tuple(first.predicate.types[at] for at in places), [])
                    slots = tuple(
                        UNUSED if slot == NEW and at != place else slot for at, slot in enumerate(first.slots)
                    )
                    lookaheads += [Lookahead(first, places, seconds)] * lookahead
                    lookaheads += [
                        Lookahead(replace(first, slots=slots), places, seconds, aggregates=True)
                    ] * aggregates
    return Bias(templates, lookaheads)


def _fillings(predicate: Predicate, mode: int, key_type: str, keyed: bool) -> Iterator[Template]:
    arity = len(predicate.types)
    if predicate.kind == "flag" or (predicate.kind == "relation" and arity == 1):
        yield Template(predicate, (OLD,), mode=mode)
    elif predicate.kind in ("category", "number"):
        yield from (Template(predicate, (*[OLD] * (arity - 1), slot), mode=mode) for slot in (UNUSED, CONSTANT))
    elif predicate.kind == "latent":
        for slots in product((OLD, NEW), repeat=arity - 1):
            yield from [Template(predicate, (*slots, CONSTANT), mode=mode)] * (OLD in slots)
    else:
        lead = (OLD,) * keyed
        for slots in product((OLD, NEW), repeat=arity - keyed):
            rows = [slot for slot, kind in zip(slots, predicate.types[keyed:], strict=True) if kind.endswith(" row")]
            if 0 < slots.count(OLD) <= _MOST_OLD and OLD not in rows:
                yield Template(predicate, (*lead, *slots), mode=mode)
        for named in (place for place in range(keyed, arity) if predicate.types[place] != key_type):
            codes, counts = np.unique(predicate.columns[named], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_NAMED]
            shared = np.sort(codes[commonest[(counts[commonest] >= _LEAST_SHARED) & (codes[commonest] >= 0)]])
            for old in (place for place in range(keyed, arity) if place != named and len(shared)):
                if not predicate.types[old].endswith(" row"):
                    slots = tuple(
                        OLD if at == old or at < keyed else CONSTANT if at == named else UNUSED for at in range(arity)
                    )
                    yield Template(predicate, slots, shared, mode)


Coder = Callable[[Predicate, int, str], int | None]  # the code of a constant at a place


def parsed_bias(text: str, source: str, predicates: Predicates, code_of: Coder) -> Bias:
    """Read a mode or a lookahead rule from each line."""
    templates, most_uses, rules = [], dict[int, int](), []
    for number, line in enumerate(text.splitlines(), 1):
        line, place = line.strip().removesuffix("."), f"{source}:{number}"
        if rule := re.fullmatch(f"{_ATOM}\\s*=>\\s*{_ATOM}", line):
            rules.append((rule.groups(), place))
        elif mode := re.fullmatch(rf"(?:(\d+)\s*:\s*)?{_ATOM}", line) if not line.startswith("%") else None:
            predicate, words = _atom(mode[2], mode[3], predicates, place)
            templates += _templates(predicate, words, number, place, code_of)
            most_uses |= {number: int(mode[1])} if mode[1] else {}
        elif line and not line.startswith("%"):
            raise InputError(f"{place}: {quoted(line)} is no mode. Write one like `bond(+atom, +-atom, #)`.")
    if not templates:
        raise InputError(f"{source} holds no modes. Write one on each line, like `bond(+atom, +-atom, #)`.")
    joined = [found for rule, place in rules for found in _joined(rule, place, templates, predicates, code_of)]
    return Bias(templates + joined, [], most_uses)


def _atom(name: str, arguments: str, predicates: Predicates, place: str) -> tuple[Predicate, list[str]]:
    found = spelled(name.strip("'\""), predicates)
    if found is None:
        raise InputError(f"{place}: there is no predicate {quoted(name)}. There are {listed(predicates, 30)}.")
    words, types = [word.strip() for word in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", arguments)], predicates[found].types
    if len(words) != len(types):
        raise InputError(f"{place}: {quoted(found)} takes {len(types)} arguments, of the types {listed(types)}.")
    return predicates[found], words


def _templates(predicate: Predicate, words: list[str], mode: int, place: str, code_of: Coder) -> list[Template]:
    signs = [re.match(r"\+-|[-+#_]|", word)[0] for word in words]  # type: ignore[index]
    if "" in signs or signs.count(CONSTANT) > 1 or not {OLD, "+-"} & set(signs):
        raise InputError(f"{place}: start each argument with +, -, +-, # or _. One needs a +, and only one may be a #.")
    if predicate.kind == "number" and signs[-1] not in (CONSTANT, UNUSED):
        raise InputError(f"{place}: a number is only compared with thresholds. Write # for it.")
    constants = None
    if CONSTANT in signs and (listing := re.search(r"\[(.*)\]", words[at := signs.index(CONSTANT)])):
        texts = [text.strip().strip("'") for text in next(csv.reader([listing[1]], skipinitialspace=True))]
        constants = np.array([code for text in texts if (code := code_of(predicate, at, text)) is not None], int)
        if not len(constants) or predicate.kind == "number":
            raise InputError(
                f"{place}: none of {listed(texts)} is a constant of {quoted(predicate.name)}. Write a bare #."
            )
    return [Template(predicate, slots, constants, mode) for slots in product(*signs) if OLD in slots]


def _joined(
    rule: Sequence[str], place: str, templates: list[Template], predicates: Predicates, code_of: Coder
) -> Iterator[Template]:
    """Give a lookahead rule's conjunctions, as templates of the join of its two predicates."""
    (leader, names), (follower, words) = (_atom(name, text, predicates, place) for name, text in (rule[:2], rule[2:]))
    named = {at: names.index(word) for at, word in enumerate(words) if word in names and word[0].isalpha()}
    if not named or any(leader.types[source] != follower.types[at] for at, source in named.items()):
        raise InputError(f"{place}: the two literals must share a variable of one type, as in `bond(A, B) => ring(B)`.")
    own = [at for at in range(len(words)) if at not in named]
    places = tuple(named[at] if at in named else len(names) + own.index(at) for at in range(len(words)))
    table = Table(dict(enumerate(leader.columns))).joined(Table(dict(enumerate(follower.columns))).named(places))
    both = replace(
        follower, types=(*leader.types, *(follower.types[at] for at in own)), columns=tuple(table.columns.values()),
        parts=((leader.name, tuple(range(len(names)))), (follower.name, places)),
    )  # fmt: skip
    signs = [OLD if at in named else NEW if word[0].isalpha() else word for at, word in enumerate(words)]
    for first in (t for t in templates if t.predicate is leader and CONSTANT not in t.slots and len(both)):
        if all(first.slots[source] != UNUSED for source in named.values()):
            for second in _templates(follower, signs, first.mode, place, code_of):
                yield Template(both, (*first.slots, *(second.slots[at] for at in own)), second.constants, first.mode)
