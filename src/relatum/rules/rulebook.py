"""All the rules of a graph, of both kinds, and what can be asked of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relatum.rules import constants
from relatum.rules.applying import best_confidences, describe
from relatum.rules.clauses import Clause
from relatum.rules.links import Links
from relatum.rules.paths import LEAST_SUPPORT, RIGHT, PathRules
from relatum.rules.tally import LINKED, UNSEEN_WRONG, Tally
from relatum.rules.walking import Walk, walk

ANY = -1  # in a forbidden rule: any constant, the same in its head and its body
_SCREENING = 0.1  # confidence
_LISTED_RIGHT, _LISTED_EACH = 3, 10  # of the rules with constants; for each head


class Rule(NamedTuple):
    clause: Clause
    right: int
    predictions: int
    facts: tuple[tuple[int, int, int], ...] = ()  # that satisfy its body, where it has fired

    @property
    def confidence(self) -> float:
        return self.right / (self.predictions + float(UNSEEN_WRONG))


class Seeds(NamedTuple):
    """Candidates that must get a row."""

    queries: np.ndarray
    candidates: np.ndarray
    listed: np.ndarray

    @classmethod
    def of(cls, queries: np.ndarray, candidates: np.ndarray, *, listed: bool) -> "Seeds":
        return cls(queries, candidates, np.full(len(queries), listed))

    @classmethod
    def joined(cls, *parts: "Seeds") -> "Seeds":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Shortlists(NamedTuple):
    """A row for each candidate, by query."""

    queries: np.ndarray
    candidates: np.ndarray
    stored: np.ndarray
    listed: np.ndarray  # false where it has a row only because one was asked for
    evidence: np.ndarray


@dataclass(frozen=True, eq=False)
class Rulebook:
    links: Links  # those of `mined`, and any that came later
    paths: PathRules
    forbidden: np.ndarray  # rules with constants, as rows of the arguments of `Clause.of_traits`
    mined: Links  # the facts that the path rules' track records include
    _spaces: list[tuple[Walk, Tally]] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, links: Links, paths: PathRules, forbidden: Sequence[Clause]) -> "Rulebook":
        if banned := {(clause.head.relation, *steps) for clause in forbidden if (steps := clause.path())}:
            rows = np.c_[paths.relations, paths.bodies].tolist()
            paths = paths.where(
                np.array([tuple(code for code in row if code >= 0) not in banned for row in rows], bool)
            )
        traits = [found for clause in forbidden if (found := clause.traits())]
        # A one-step rule has a twin for each constant.
        for relation, step in sorted(rule for rule in banned if len(rule) == 2):
            traits += [[ANY, 2 * relation, ANY, step], [ANY, 2 * relation + 1, ANY, step ^ 1]]
        return cls(links, paths, np.array(traits, np.int64).reshape(-1, 4), links)

    def shortlists(self, anchors: np.ndarray, directions: np.ndarray, seeds: Seeds, extras: np.ndarray) -> Shortlists:
        """Give a row to each query's seeds, and to up to `extras` new answers that its rules favour."""
        runs = 2 * seeds.queries + ~seeds.listed
        order = np.argsort(runs, kind="stable")
        first_seeds = runs[order].searchsorted(np.arange(2 * len(anchors) + 1))
        anchors, directions, candidates, extras = (
            array.astype(np.int64) for array in (anchors, directions, seeds.candidates[order], extras)
        )
        with self._space() as (space, tally):
            found = Shortlists(*describe(
                self.links, self.mined, self.paths.compiled, self._keys, anchors, directions, first_seeds, candidates,
                extras, space, tally,
            ))  # fmt: skip
        for direction, step in self.forbidden[self.forbidden[:, 0] == ANY, 1::2].tolist():
            rows = np.flatnonzero((directions[found.queries] == direction) & (found.evidence[:, LINKED] > 0))
            steps = np.full(len(rows), step)
            found.evidence[rows, LINKED] -= self.links.has(anchors[found.queries[rows]], steps, found.candidates[rows])
        return found

    def screen(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Give the confidence of each query's best path rule with a new answer, or 0 if that is low."""
        with self._space() as (space, _):
            return np.asarray(best_confidences(self.links, self._confident.compiled, anchors, directions, space))

    def fired(self, head: int, relation: int, tail: int, most: int) -> tuple[list[Rule], list[Rule]]:
        """Give the `most` confident path rules that predict a fact, and those with constants. It is not counted."""
        query = np.array([[head], [2 * relation], [tail]])
        stored, mined = (bool(links.has(*query)[0]) for links in (self.links, self.mined))
        with self._space() as (space, tally):
            by_paths = self._fired_paths(head, relation, tail, mined, most, space)
            by_traits = [
                *self._fired_traits(tail, 2 * relation + 1, head, stored, most, tally),
                *self._fired_traits(head, 2 * relation, tail, stored, most, tally),
            ]
        return by_paths, sorted(by_traits, key=lambda rule: -rule.confidence)[:most]

    def listing(self) -> list[Rule]:
        """Give every path rule and the strongest of those with constants, the most confident first."""
        links, paths = self.links, self.paths
        rules = list(map(Rule, map(self._clause, range(len(paths))), *(c.tolist() for c in paths.track_records())))
        with self._space() as (_, tally):
            heads, bodies, rights = constants.strongest(links, self._keys, tally, _LISTED_RIGHT, _LISTED_EACH).T
        columns = links.owners(heads), links.directions[heads], links.owners(bodies), links.directions[bodies]
        clauses = map(Clause.of_traits, *(column.tolist() for column in columns))
        rules += map(Rule, clauses, rights.tolist(), links.sizes[bodies].tolist())
        return sorted(rules, key=lambda rule: -rule.confidence)

    def _clause(self, rule: int) -> Clause:
        return Clause.of_path(int(self.paths.relations[rule]), [s for s in self.paths.bodies[rule].tolist() if s >= 0])

    def _fired_paths(self, head: int, relation: int, tail: int, mined: bool, most: int, space: Walk) -> list[Rule]:
        compiled = self.paths.compiled
        runs = walk(self.links, compiled.trie, 2 * relation, head, compiled.reach, space)
        arrivals = np.flatnonzero(space.ends[: space.run_stops[runs - 1] if runs else 0] == tail)
        rules = compiled.rules[space.run_nodes[space.run_stops[:runs].searchsorted(arrivals, "right")]] // 2
        arrivals, rules = arrivals[rules >= 0], rules[rules >= 0]
        chosen = self.paths.where(rules)
        right, pairs = (column - mined for column in chosen.track_records())
        counting = np.flatnonzero(chosen.counts[:, :, RIGHT].sum(axis=1) - 2 * mined >= LEAST_SUPPORT)
        found = []
        for place in counting[np.argsort(-(right / (pairs + UNSEEN_WRONG))[counting], kind="stable")[:most]]:
            stops, stop = [tail], space.last_stops[arrivals[place]]
            while stop >= 0:
                stops.insert(0, int(space.stops[stop, 0]))
                stop = space.stops[stop, 1]
            facts = tuple(map(_fact, stops, chosen.bodies[place].tolist(), stops[1:]))
            found.append(Rule(self._clause(rules[place]), int(right[place]), int(pairs[place]), facts))
        return found

    def _fired_traits(
        self, anchor: int, direction: int, holder: int, stored: bool, most: int, tally: Tally
    ) -> list[Rule]:
        links = self.links
        touched = constants.count_traits(links, self._keys, anchor, direction, tally.by_trait, tally.touched)
        traits = links.traits[slice(*links.first_edges[links.first_groups[holder : holder + 2]])]
        right, others = tally.by_trait[traits] - stored, links.sizes[traits] - 1
        tally.by_trait[touched] = 0
        itself = links.groups(np.array([anchor, holder]), np.array([direction, direction ^ 1]))
        right[np.isin(traits, itself[: 1 + (anchor == holder)])] = 0
        best = [
            place for place in np.argsort(-right / (others + UNSEEN_WRONG), kind="stable")[:most] if right[place] > 0
        ]
        bodies = zip(best, links.owners(traits[best]).tolist(), links.directions[traits[best]].tolist(), strict=True)
        return [
            Rule(
                Clause.of_traits(anchor, direction, owner, step), int(right[at]), int(others[at]),
                (_fact(owner, step, holder),),
            )
            for at, owner, step in bodies
        ]  # fmt: skip

    @cached_property
    def _confident(self) -> PathRules:
        right, pairs = self.paths.track_records()
        return self.paths.where(right / (pairs + UNSEEN_WRONG) >= _SCREENING)

    @cached_property
    def _keys(self) -> np.ndarray:
        general, entities = self.forbidden[:, 0] == ANY, np.arange(len(self.links.degrees))[:, None]
        twins = [np.where(rule == ANY, entities, rule) for rule in self.forbidden[general]]
        return constants.trait_keys(self.links, np.concatenate([self.forbidden[~general], *twins]))

    @contextmanager
    def _space(self) -> Iterator[tuple[Walk, Tally]]:
        """Lend a thread some working space. After an error it may be untidy, and is not lent again."""
        try:
            space = self._spaces.pop()
        except IndexError:
            space = Walk.of(self.links, self.paths.directions), Tally.of(len(self.links.degrees), len(self.links.sizes))
        yield space
        self._spaces.append(space)


def _fact(start: int, direction: int, end: int) -> tuple[int, int, int]:
    return (end, direction // 2, start) if direction % 2 else (start, direction // 2, end)
