"""Finding the seven inference patterns in a graph. docs/patterns.md defines them, and what is left out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from relatum.data.graph import Graph
from relatum.rules.links import Links, answers_of, find, wide
from relatum.rules.mining import Budget, mine
from relatum.rules.pairs import Pairs
from relatum.rules.walking import Reach
from relatum.runtime.compiling import jit

IMPLYING = "symmetry", "inversion", "composition", "hierarchy", "intersection"
FORBIDDING = "anti-symmetry", "mutual-exclusion"
KINDS = "symmetry", "anti-symmetry", "inversion", "composition", "hierarchy", "intersection", "mutual-exclusion"
LEAST_SUPPORT = 3
FORBIDDING_CONFIDENCE = 0.99
FALSE_ALARMS = 0.05  # the chance of any, for each kind of pattern
_MINING = Budget(0, 1e8, 5_000)
_SAMPLING_SLACK = 0.6  # on the confidence that a sample must show for a full count


class Pattern(NamedTuple):
    kind: str
    relations: tuple[int, ...]  # the body, then the head
    support: int  # the pairs of entities that obey it
    confidence: float  # their share of those that satisfy the body


class Bodies:
    """The pairs of two entities that satisfy a pattern's body, turned as its head would join them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph.where(graph.facts[:, 0] != graph.facts[:, 2])
        self.links, facts = Links.of(self.graph), self.graph.facts
        self.sizes = np.bincount(facts[:, 1], minlength=len(graph.relations))
        self.of_relation = np.split(facts[np.argsort(facts[:, 1], kind="stable"), ::2], self.sizes.cumsum()[:-1])
        self._marks = np.full(len(graph.entities), -1, np.int64)

    def pairs(self, kind: str, body: tuple[int, ...]) -> np.ndarray:
        pairs = self.of_relation[body[0]]
        if kind == "composition":
            return np.asarray(_composed(self.links, pairs, body[1], self._marks))
        if kind == "intersection":
            return np.asarray(pairs[self.links.has(pairs[:, 0], np.full(len(pairs), 2 * body[1]), pairs[:, 1])])
        return pairs if kind in ("hierarchy", "mutual-exclusion") else np.ascontiguousarray(pairs[:, ::-1])

    def conclusions(self, pattern: Pattern) -> np.ndarray:
        """Give the facts that a pattern implies or forbids."""
        ways = [pattern.relations, pattern.relations[::-1]][: 1 + (pattern.kind == "inversion")]
        return np.concatenate([np.insert(self.pairs(pattern.kind, way[:-1] or way), 1, way[-1], 1) for way in ways])


def find_patterns(bodies: Bodies, least_confidence: float, threads: int) -> list[Pattern]:
    """Give the patterns that are confident, beyond chance and minimal, the best supported first."""
    search = _Search(bodies, least_confidence)
    found = [*search.of_one_fact(), *search.intersections(), *search.compositions(threads)]
    return sorted(_minimal(found), key=lambda pattern: (-pattern.support, KINDS.index(pattern.kind), pattern.relations))


class _Search:
    def __init__(self, bodies: Bodies, least_confidence: float) -> None:
        self._bodies, self._least, self._count = bodies, least_confidence, len(bodies.sizes)
        self._overlaps = Pairs(bodies.graph).overlaps[::2, ::2].todok()

    def of_one_fact(self) -> Iterator[Pattern]:
        sizes, count, one_way = self._bodies.sizes, self._count, dict[tuple[int, int], int]()
        for relation in np.flatnonzero(sizes >= LEAST_SUPPORT).tolist():
            size = int(sizes[relation])
            _, right, chances = self._heads("hierarchy", (relation,))
            for head in self._implied(size, right, chances, count**2):
                if head != relation:
                    yield Pattern("hierarchy", (relation, head), int(right[head]), right[head] / size)
            for head in self._forbidden(size, right, chances, count**2):
                if (size, relation) < (sizes[head], head):
                    yield Pattern("mutual-exclusion", (relation, head), size - int(right[head]), 1 - right[head] / size)
            _, right, chances = self._heads("inversion", (relation,))
            if relation in self._implied(size, right, chances, count):
                yield Pattern("symmetry", (relation,), int(right[relation]), right[relation] / size)
            else:  # between symmetric relations, an inversion is only a hierarchy
                one_way |= {(relation, head): right[head] for head in self._implied(size, right, chances, count**2)}
            if relation in self._forbidden(size, right, chances, count):
                yield Pattern("anti-symmetry", (relation,), size - int(right[relation]), 1 - right[relation] / size)
        for (first, second), support in one_way.items():
            if first < second and (second, first) in one_way:
                yield Pattern("inversion", (first, second), int(support), support / max(sizes[first], sizes[second]))

    def intersections(self) -> Iterator[Pattern]:
        overlaps, sizes = self._overlaps, self._bodies.sizes
        for (first, second), both in overlaps.items():
            if first < second and both >= LEAST_SUPPORT:
                body = int(first), int(second)
                size, right, chances = self._heads("intersection", body)
                for head in self._implied(size, right, chances, self._count**3):
                    alone = max(overlaps[one, head] / sizes[one] for one in body)
                    if alone < self._least and _beyond_chance(size, right[head], alone, self._count**3):
                        yield Pattern("intersection", (*body, head), int(right[head]), right[head] / size)

    def compositions(self, threads: int) -> Iterator[Pattern]:
        """The rule miner's counts name the bodies that are worth a test."""
        if not len(self._bodies.graph):
            return
        rules = mine(self._bodies.links, 2 * self._count, _MINING, 0, threads, Reach(2, 0.0, np.inf))
        right, pairs = rules.track_records()
        confident = right >= self._least * (_SAMPLING_SLACK if rules.sampled else 1) * pairs
        forwards = (rules.bodies % 2 == 0).all(axis=1)
        for first, second in np.unique(rules.bodies[confident & forwards] // 2, axis=0).tolist():
            size, right, chances = self._heads("composition", (first, second))
            for head in self._implied(size, right, chances, self._count**3):
                yield Pattern("composition", (first, second, head), int(right[head]), right[head] / size)

    def _heads(self, kind: str, body: tuple[int, ...]) -> tuple[int, np.ndarray, np.ndarray]:
        """Count a body's pairs and, for each relation, those that it joins, and its mean chance to join one."""
        pairs = self._bodies.pairs(kind, body)
        right, expected = _joined(self._bodies.links, pairs, self._bodies.sizes)
        return len(pairs), right, np.minimum(expected / max(len(pairs), 1), 1)

    def _implied(self, size: int, right: np.ndarray, chances: np.ndarray, tests: int) -> list[int]:
        heads = np.flatnonzero(right >= max(self._least * size, LEAST_SUPPORT))
        return list(heads[_beyond_chance(size, right[heads], chances[heads], tests)].tolist())

    def _forbidden(self, size: int, right: np.ndarray, chances: np.ndarray, tests: int) -> list[int]:
        heads = np.flatnonzero((size - right >= max(FORBIDDING_CONFIDENCE, self._least) * size) & (chances > 0))
        return list(heads[bdtr(right[heads], size, chances[heads]) < FALSE_ALARMS / tests].tolist())


def _beyond_chance(size: int, right: np.ndarray, chances: np.ndarray | float, tests: int) -> np.ndarray:
    return np.asarray(bdtrc(right - 1, size, chances) < FALSE_ALARMS / tests)


def _minimal(patterns: list[Pattern]) -> Iterator[Pattern]:
    """Leave out a pattern that follows from one with a wider relation in its body, or a narrower one as its head."""

    def key(kind: str, relations: tuple[int, ...]) -> tuple[object, ...]:
        unordered = 2 * (kind in ("intersection", "mutual-exclusion"))
        return kind, *sorted(relations[:unordered]), *relations[unordered:]

    found = {key(pattern.kind, pattern.relations) for pattern in patterns}
    wider, narrower = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for part, whole in (pattern.relations for pattern in patterns if pattern.kind == "hierarchy"):
        if key("hierarchy", (whole, part)) not in found:
            wider[part].append(whole)
            narrower[whole].append(part)
    for pattern in patterns:
        kind, relations = pattern[:2]
        stronger = (
            key(kind, (*relations[:place], other, *relations[place + 1 :]))
            for place, relation in enumerate(relations)
            for other in (narrower if kind in IMPLYING and place == len(relations) - 1 else wider)[relation]
        )
        if kind in ("symmetry", "inversion") or found.isdisjoint(stronger):
            yield pattern


@jit()
def _composed(links: Links, pairs: np.ndarray, second: int, marks: np.ndarray) -> np.ndarray:
    """Go on from pairs that are sorted by head. `marks` is scratch space, all -1 before and after."""
    found, count = np.empty((1024, 2), np.int32), 0
    for place in range(len(pairs)):
        head, ends = pairs[place, 0], answers_of(links, wide(pairs[place, 1]), 2 * second)
        while count + len(ends) > len(found):
            found = np.concatenate((found, found))
        for end in ends:
            if end != head and marks[end] != head:
                marks[end], found[count, 0], found[count, 1] = head, head, end
                count += 1
    marks[found[:count, 1]] = -1
    return found[:count]


@jit()
def _joined(links: Links, pairs: np.ndarray, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each relation, count the pairs that it joins, and those that it would if its tails were shuffled."""
    first_groups, directions, first_edges, ends, _, sizes, _ = links
    right, expected = np.zeros(len(facts), np.int64), np.zeros(len(facts))
    for place in range(len(pairs)):
        head, tail = pairs[place, 0], pairs[place, 1]
        back = first_groups[tail]
        for group in range(first_groups[head], first_groups[head + 1]):
            direction = directions[group]
            while back < first_groups[tail + 1] and directions[back] <= direction:
                back += 1
            if direction % 2 == 0 and back < first_groups[tail + 1] and directions[back] == direction + 1:
                relation = direction // 2
                expected[relation] += min(sizes[group] / facts[relation] * sizes[back], 1.0)
                right[relation] += find(ends, first_edges[group], first_edges[group + 1], tail) >= 0
    return right, expected
