"""Filtered ranks: where each held-out answer stands among the entities that are not known to be true."""

from collections.abc import Callable

import numpy as np

from relatum.data.graph import Graph, run_starts
from relatum.ranking.scorer import NotANumberError, Scorer, queries_at_once
from relatum.runtime.compiling import jit
from relatum.runtime.threads import for_each


def filtered_ranks(
    scorer: Scorer, held_out: Graph, known: Graph, threads: int, advance: Callable[[int], None] = lambda count: None
) -> np.ndarray:
    """Return (2, facts) ranks: of each fact's tail, and of its head. 1 is best, and a tie costs half a place.

    `known` has the same codes as `held_out`, and holds all its facts. Entities that the scorer has not seen tie for
    last place; so does every entity, when the query's own anchor or relation is unseen. `advance` hears how many
    more ranks are done.
    """
    queries = held_out.queries()
    unseen = (queries[:, 0] >= scorer.entities) | (queries[:, 1] >= scorer.directions)
    order = np.lexsort((queries[:, 0], queries[:, 1], unseen))
    anchors, directions, targets = np.ascontiguousarray(queries[order].T)
    starts, stops = known.answers.spans(anchors, directions)
    # A query is scored once, however many held-out answers it has. Its span in the index identifies it.
    firsts = np.append(run_starts(starts), len(order))
    scored = int(firsts.searchsorted(len(order) - unseen.sum()))
    ranks = np.empty(len(order))

    def rank(first: int, last: int) -> None:
        chosen = firsts[first:last]
        if first < scored:
            scores = scorer.scores(anchors[chosen], directions[chosen])
        else:
            scores = np.empty((len(chosen), 0), np.float32)
        bounds, answers = firsts[first : last + 1], known.answers.entities
        if not _rank_block(scores, bounds, targets, starts, stops, answers, len(known.entities), ranks):
            raise NotANumberError
        advance(int(firsts[last] - firsts[first]))

    size = queries_at_once(scorer.entities, 512)
    blocks = [(first, min(first + size, scored)) for first in range(0, scored, size)]
    for_each(rank, [*blocks, (scored, len(firsts) - 1)], threads)
    return ranks[order.argsort()].reshape(2, -1)


@jit()
def _rank_block(
    scores: np.ndarray, bounds: np.ndarray, targets: np.ndarray, starts: np.ndarray, stops: np.ndarray,
    answers: np.ndarray, entities: int, ranks: np.ndarray,
) -> bool:  # fmt: skip
    """Write ranks[bounds[q]:bounds[q + 1]] from scores[q], for each q. Return False on meeting a NaN.

    answers[starts[i]:stops[i]] are the true answers of the query, targets[i] among them. Entities past the end of a
    row of scores count as -inf. Disjoint blocks may run at once.
    """
    width, lowest = scores.shape[1], np.float32(-np.inf)
    for q in range(len(scores)):
        row = scores[q]
        for i in range(bounds[q], bounds[q + 1]):
            bar = row[targets[i]] if targets[i] < width else lowest
            above = below = tied = np.int32(0)  # int32 doubles the lanes of a vector
            for j in range(width):
                above = np.int32(above + (row[j] > bar))
                below = np.int32(below + (row[j] < bar))
                tied = np.int32(tied + (row[j] == bar))
            if above + below + tied != width:
                return False
            ahead = above + 0.5 * (tied + (entities - width) * (bar == lowest))
            for answer in answers[starts[i] : stops[i]]:
                score = row[answer] if answer < width else lowest
                ahead -= (score > bar) + 0.5 * (score == bar)
            ranks[i] = 1 + ahead
    return True
