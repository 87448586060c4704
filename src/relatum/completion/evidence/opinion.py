"""The embedding's opinion of a fact from one end: its score, and how that compares with its rivals'.

Every shortlisted candidate is the anchor of a query of its own, and scoring all entities for each would take a
hundred times as long as the ranking. So the rivals are a fixed panel of the direction's usual answers.
"""

import numpy as np
import torch

from relatum.data.graph import run_starts
from relatum.embeddings.embedding import Embedding
from relatum.rules.links import Links, answers_of
from relatum.runtime.compiling import jit

COLUMNS = {"score": 10, "among rivals": 10, "among new rivals": 10, "with vacancy": 10}
_PANEL = 256
_ROWS = 128  # every product has one shape, so that a row's result does not depend on the others
_FLOOR = -20.0


class Opinion:
    def __init__(self, embedding: Embedding, learned: Links) -> None:
        self.embedding, self._learned = embedding, learned
        self._panels: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def columns(
        self, links: Links, entities: np.ndarray, directions: np.ndarray, others: np.ndarray, stored: np.ndarray,
        vacancies: np.ndarray,
    ) -> np.ndarray:  # fmt: skip
        """`others` are the answers of the queries (entities, directions). `stored` marks those that `links` has."""
        embedding = self.embedding
        keys, places = np.unique(directions * embedding.entities + entities, return_inverse=True)
        distinct_directions, anchors = np.divmod(keys, embedding.entities)
        queries = torch.empty(len(keys), embedding.query_width, dtype=torch.float32)
        totals = np.empty((2, len(keys)), np.float32)
        starts = run_starts(distinct_directions).tolist()
        for start, stop in zip(starts, [*starts[1:], len(keys)], strict=True):
            direction = int(distinct_directions[start])
            panel, offsets = self._panel(direction)
            rivals, repeated = embedding.entity_rows[panel], np.full(_ROWS, direction)
            for first in range(start, stop, _ROWS):
                some = slice(first, min(first + _ROWS, stop))
                padded = embedding.queries(np.resize(anchors[some], _ROWS), repeated)
                scores = embedding.model.kernel.scores(padded, rivals).add_(torch.from_numpy(offsets))
                queries[some], tops = padded[: some.stop - first], scores.amax(1, keepdim=True)
                shares = scores.sub_(tops).exp_().numpy()
                _totals(links, anchors[some], direction, panel, shares, tops.numpy()[:, 0], totals, first)
        own = embedding.model.kernel.paired(queries, places, embedding.entity_rows, others)
        everything, new = totals[:, places]
        for row in np.flatnonzero(stored).tolist():  # it is a new rival to itself, as if it were not stored
            panel, offsets = self._panel(int(directions[row]))
            new[row] = np.logaddexp(new[row], own[row] + offsets[panel == others[row]].max(initial=-np.inf))
        share = own - np.logaddexp(own, new)
        return np.stack([own, own - everything, own - new, share + np.log(vacancies)], axis=1)

    def _panel(self, direction: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw answers by their frequency, ascending. Each offset makes up for the chance of being left out."""
        if direction not in self._panels:
            groups = np.flatnonzero(self._learned.directions == direction ^ 1)
            sizes = self._learned.sizes[groups]
            priorities = sizes / np.random.default_rng(direction).random(len(groups))
            order = np.argsort(-priorities, kind="stable")
            drawn, bar = np.sort(order[:_PANEL]), priorities[order[_PANEL]] if len(order) > _PANEL else 0
            panel, offsets = np.full(_PANEL, self.embedding.entities - 1), np.full(_PANEL, -1e4, np.float32)
            panel[: len(drawn)] = self._learned.owners(groups[drawn])
            offsets[: len(drawn)] = np.log(np.maximum(bar / sizes[drawn], 1))
            self._panels[direction] = panel, offsets
        return self._panels[direction]


@jit()
def _totals(
    links: Links, anchors: np.ndarray, direction: int, panel: np.ndarray, shares: np.ndarray, tops: np.ndarray,
    totals: np.ndarray, first: int,
) -> None:  # fmt: skip
    """Write the log-sum of each anchor's rivals: of them all, and of those that are not its answers."""
    for row, anchor in enumerate(anchors):
        totals[0, first + row] = max(tops[row] + np.log(_sum(shares[row])), _FLOOR)
        for answer in answers_of(links, anchor, direction):
            place = np.searchsorted(panel, answer)
            if place < len(panel) and panel[place] == answer:
                shares[row, place] = 0
        totals[1, first + row] = max(tops[row] + np.log(_sum(shares[row]) + 1e-30), _FLOOR)


@jit(fastmath=True)
def _sum(values: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place]
    return total
