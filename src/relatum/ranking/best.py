"""The best answers to queries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from relatum.ranking.scorer import NotANumberError, Scorer, queries_at_once
from relatum.runtime.threads import for_each


class Best(NamedTuple):
    """One entry for each answer, by query and then best first."""

    queries: np.ndarray
    entities: np.ndarray
    scores: np.ndarray


def best_answers(
    scorer: Scorer, anchors: np.ndarray, directions: np.ndarray, top: int, barred: Callable[[int], np.ndarray],
    candidates: np.ndarray | None, threads: int, advance: Callable[[int], None] = lambda count: None,
) -> Best:  # fmt: skip
    """Find each query's `top` entities among `candidates` (ascending), leaving out `barred(query)`.

    Ties go to the lower code, and every block of queries has one size, since a product's rounding depends on its
    shape. So a short list is a prefix of a longer one, and a query's answers do not depend on the other queries.
    """
    size = queries_at_once(scorer.entities, 64)
    found: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def answer(first: int) -> None:
        block = np.arange(first, min(first + size, len(anchors)))
        padded = np.resize(block, size)
        scores = scorer.scores(anchors[padded], directions[padded])[: len(block)]
        if np.isnan(scores.max()):
            raise NotANumberError
        for query, row in zip(block.tolist(), scores, strict=True):
            row[barred(query)] = -np.inf
            places = _top_places(row if candidates is None else row[candidates], top)
            entities = places if candidates is None else candidates[places]
            found[query] = entities, row[entities]
        advance(len(block))

    for_each(answer, [(first,) for first in range(0, len(anchors), size)], threads)
    entities, scores = zip(*(found[query] for query in range(len(anchors))), strict=True)
    queries = np.repeat(np.arange(len(anchors)), [len(answers) for answers in entities])
    return Best(queries, np.concatenate(entities), np.concatenate(scores))


def _top_places(scores: np.ndarray, top: int) -> np.ndarray:
    bar = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    places = np.flatnonzero(scores >= bar if bar > -np.inf else scores > bar)
    return places[np.argsort(-scores[places], kind="stable")[:top]]
