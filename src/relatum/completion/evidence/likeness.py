"""Votes of similar entities: do those that share the most traits with one end of a fact have its other end?"""

import numpy as np

from relatum.rules.applying import highest
from relatum.rules.links import Links, answers_of, edges_of, wide
from relatum.runtime.compiling import jit

COLUMNS = {"closest voter": 0.03, "votes": 0.003, "votes by rank": 0.03, "typical likeness": 0.1}
_PEERS, _TYPICAL = 64, 4
_HUB = 2_000  # holders; a commoner trait says little and costs much


class Likeness:
    """The cosine of two entities' traits, weighted by rarity. An entity's peers are found when first needed."""

    def __init__(self, links: Links) -> None:
        self._links, entities = links, len(links.degrees)
        self._weights = (np.log((entities + 1) / links.sizes) ** 2).astype(np.float32)
        owners = np.repeat(np.arange(entities), links.degrees)
        self._norms = np.sqrt(np.bincount(owners, self._weights[links.traits], entities) + 1e-9).astype(np.float32)
        self._peers, self._cosines = np.zeros((entities, _PEERS), np.int32), np.zeros((entities, _PEERS), np.float32)
        self._found = np.zeros(entities, bool)

    def peers(self, entity: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the most similar entities, the closest first, and their cosines."""
        self._find(np.array([entity]))
        real = self._cosines[entity] > 0
        return self._peers[entity, real], self._cosines[entity, real]

    def columns(self, links: Links, anchors: np.ndarray, directions: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Give (facts, side, column). `links` may have gained facts and entities. A query's rows should be together."""
        self._find(np.r_[anchors, candidates])
        return np.asarray(_votes(links, self._peers, self._cosines, anchors, directions, candidates))

    def _find(self, entities: np.ndarray) -> None:
        """Threads may do this at once: they write equal values, and mark them last."""
        if len(new := np.unique(entities[~self._found[entities]])):
            _find_peers(self._links, self._weights, self._norms, new, self._peers, self._cosines)
            self._found[new] = True


@jit()
def _find_peers(
    links: Links, weights: np.ndarray, norms: np.ndarray, entities: np.ndarray, peers: np.ndarray, cosines: np.ndarray
) -> None:
    _, _, first_edges, ends, traits, sizes, _ = links
    sums, touched = np.zeros(len(norms), np.float32), np.empty(len(norms) + 1, np.int32)
    for entity in entities:
        count, (low, high) = 0, edges_of(links, wide(entity))
        for trait in traits[low:high]:
            if sizes[trait] <= _HUB:
                for edge in range(first_edges[trait], first_edges[trait + 1]):
                    touched[count] = other = ends[edge]
                    count += sums[other] == 0
                    sums[other] += weights[trait]
        values = np.empty(count, np.float32)
        for place in range(count):
            other = touched[place]
            values[place] = -np.inf if other == entity else sums[other] / (norms[other] * norms[entity])
            sums[other] = 0
        best = highest(values, wide(_PEERS))
        for rank, place in enumerate(np.argsort(-values[best])):
            peers[entity, rank], cosines[entity, rank] = touched[best[place]], values[best[place]]


@jit(inline="always")
def _vote(columns: np.ndarray, row: int, side: int, cosine: float, rank: int) -> None:
    columns[row, side, 0] = max(columns[row, side, 0], cosine)
    columns[row, side, 1] += cosine * cosine
    columns[row, side, 2] += np.float32(1) / np.float32(rank + 3)


@jit()
def _votes(
    links: Links, peers: np.ndarray, cosines: np.ndarray, anchors: np.ndarray, directions: np.ndarray,
    candidates: np.ndarray,
) -> np.ndarray:  # fmt: skip
    columns, first = np.zeros((len(anchors), 2, 4), np.float32), 0
    rows, known = np.zeros(len(links.degrees), np.int32), np.zeros(len(links.degrees), np.bool_)
    while first < len(anchors):
        anchor, direction, stop = wide(anchors[first]), wide(directions[first]), first
        while stop < len(anchors) and (anchors[stop], directions[stop]) == (anchor, direction):
            if rows[candidates[stop]] > first:
                break
            rows[candidates[stop]] = stop + 1
            stop += 1
        for rank in range(_PEERS):
            if cosines[anchor, rank] > 0:
                for answer in answers_of(links, wide(peers[anchor, rank]), direction):
                    if rows[answer] > first:
                        _vote(columns, wide(rows[answer] - 1), 0, cosines[anchor, rank], rank)
        answers = answers_of(links, anchor, direction)
        for answer in answers:
            known[answer] = True
        for row in range(first, stop):
            candidate = candidates[row]
            for rank in range(_PEERS if len(answers) else 0):
                if known[peers[candidate, rank]] and cosines[candidate, rank] > 0:
                    _vote(columns, row, 1, cosines[candidate, rank], rank)
            columns[row, 0, 3], columns[row, 1, 3] = cosines[anchor, _TYPICAL], cosines[candidate, _TYPICAL]
        for answer in answers:
            known[answer] = False
        first = stop
    return columns
