"""Path rules, such as grandparent(X, Y) <= parent(X, A), parent(A, Y), with their track records."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from relatum.rules.walking import Reach, Trie

# The columns of `PathRules.counts`. The last three count only from anchors that have some answer.
RIGHT, PAIRS, ANSWERED_PAIRS, RIGHT_FLOW, ANSWERED_FLOW = range(5)
LEAST_SUPPORT = 3  # right predictions, counted from both ends: so two facts at least


class Compiled(NamedTuple):
    """Every rule from both of its ends, as the compiled loops take them."""

    trie: Trie
    rules: np.ndarray  # of each node: 2 x its rule, plus 1 if it is followed backwards; or -1
    counts: np.ndarray  # (2 x rules, 5)
    shapes: np.ndarray  # (2 x rules, 3): the length, and whether the first and the last step are the head's own
    reach: Reach


@dataclass(frozen=True, eq=False)
class PathRules:
    """Rule i predicts relations[i](X, Y) wherever a path with the directions bodies[i] leads from X to Y."""

    relations: np.ndarray
    bodies: np.ndarray  # padded with -1
    counts: np.ndarray  # (rules, 2, 5): counted from X, and from Y
    reach: Reach
    directions: int
    sampled: bool  # whether the counts are from some of the entities only

    @classmethod
    def none(cls, directions: int) -> "PathRules":
        arrays = np.empty(0, np.int32), np.empty((0, 1), np.int32), np.empty((0, 2, 5), np.float32)
        return cls(*arrays, Reach(1, 0.0, 0.0), directions, sampled=False)

    def __len__(self) -> int:
        return len(self.relations)

    @property
    def sought(self) -> bool:
        """False for `none`, as opposed to a search that found none."""
        return self.reach.hub > 0

    def where(self, keep: np.ndarray) -> "PathRules":
        return replace(self, relations=self.relations[keep], bodies=self.bodies[keep], counts=self.counts[keep])

    def track_records(self) -> tuple[np.ndarray, np.ndarray]:
        """Give how often each rule is right, and how many pairs it predicts."""
        right, pairs = np.ceil(self.counts[:, :, [RIGHT, PAIRS]].mean(axis=1)).astype(np.int64).T
        return right, pairs

    def both_ways(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the direction and the body of each rule from X, and then from Y, in turn."""
        bodies = np.stack([self.bodies, reversed_bodies(self.bodies)], axis=1).reshape(-1, self.bodies.shape[1])
        return (2 * self.relations[:, None] + np.arange(2)).ravel(), bodies

    @cached_property
    def compiled(self) -> Compiled:
        directions, bodies = self.both_ways()
        trie, nodes = Trie.of(directions, bodies, self.directions)
        rules = np.full(len(trie.steps), -1, np.int32)
        rules[nodes] = np.arange(len(nodes))
        lengths = np.count_nonzero(bodies >= 0, axis=1)
        own = bodies[:, 0] == directions, bodies[np.arange(len(bodies)), lengths - 1] == directions
        shapes = np.stack([lengths, *own], axis=1, dtype=np.int8)
        return Compiled(trie, rules, self.counts.reshape(-1, 5), shapes, self.reach)

    def plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "PathRules":
        return replace(cls(**fields), reach=Reach(*fields["reach"]))


def reversed_bodies(bodies: np.ndarray) -> np.ndarray:
    places = np.count_nonzero(bodies >= 0, axis=1)[:, None] - 1 - np.arange(bodies.shape[1])
    return np.where(places >= 0, np.take_along_axis(bodies, np.maximum(places, 0), axis=1) ^ 1, -1)
