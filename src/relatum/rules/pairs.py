"""The relations that join each pair of entities, and the held-out facts that they give away."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from relatum.data.graph import Graph
from relatum.rules.tally import UNSEEN_WRONG

CONFIDENT = 0.7  # a relation stored wholly both ways shows about 0.8, once a fifth of its facts are held out
_FACTS_AT_ONCE = 1 << 19
GIVEAWAYS = "duplicate", "mirrored", "inverse"


class Pairs:
    """A row for each ordered pair of two entities that a fact joins, marking the directions that lead across it."""

    def __init__(self, graph: Graph) -> None:
        self._entities = len(graph.entities)
        anchors, directions, answers = graph.where(graph.facts[:, 0] != graph.facts[:, 2]).queries().T
        self._keys, rows = np.unique(self._keyed(anchors, answers), return_inverse=True)
        shape = len(self._keys) + 1, 2 * len(graph.relations)  # the last row stands for the pairs that nothing joins
        self._marks = csr_array((np.ones(len(rows), np.int32), (rows, directions)), shape)

    @cached_property
    def overlaps(self) -> csr_array:
        """For each two directions, the pairs that have both."""
        return (self._marks.T @ self._marks).tocsr()

    def joining(self, heads: np.ndarray, tails: np.ndarray) -> csr_array:
        """Give the rows of any pairs."""
        wanted = self._keyed(heads, tails)
        rows = self._keys.searchsorted(wanted)
        return self._marks[np.where(self._keys.searchsorted(wanted, "right") > rows, rows, len(self._keys))]

    def _keyed(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        return np.asarray(heads.astype(np.int64) * self._entities + tails)


def leakage(learned: Graph, held_out: Graph) -> dict[str, float]:
    """Give the shares of held-out facts that one learned fact on the same two entities gives away, by kind.

    It does if it is the same fact, or by a confident rule of one step. A fact counts once, under the first kind that
    applies. The graphs have the same codes.
    """
    heads, relations, tails = held_out.facts.T
    width = 2 * len(learned.relations)
    overlaps, joins = (csr_array((height, width), dtype=np.int32) for height in (width, len(held_out)))
    parts = -(-len(learned) // _FACTS_AT_ONCE) or 1
    own_parts = ((learned.facts[:, 0] ^ learned.facts[:, 2]) % parts).astype(np.min_scalar_type(parts))
    for part in range(parts):  # a pair's facts are all in one
        pairs = Pairs(learned.where(own_parts == part))
        overlaps, joins = overlaps + pairs.overlaps, joins + pairs.joining(heads, tails)
    facts, directions = joins.nonzero()
    kinds = np.where(learned.contains(held_out.facts), 0, len(GIVEAWAYS))
    if len(facts):
        right, predictions = overlaps[directions, 2 * relations[facts]], overlaps.diagonal()[directions]
        confident = right >= CONFIDENT * (predictions + UNSEEN_WRONG)
        kind = np.where(directions % 2 == 0, 0, np.where(directions // 2 == relations[facts], 1, 2))
        np.minimum.at(kinds, facts[confident], kind[confident])
    return {name: float(np.mean(kinds == kind)) for kind, name in enumerate(GIVEAWAYS)}
