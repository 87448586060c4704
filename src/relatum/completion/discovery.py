"""Searching a whole graph, with no query given: for the best new facts, and for the stored facts that look wrong."""

import math
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from relatum.completion.answering import Admission, Answers, judged
from relatum.completion.evidence.counts import all_queries
from relatum.completion.predictor import Predictor
from relatum.completion.reasoner import Reasoner
from relatum.data.graph import facts_of
from relatum.ranking.scorer import queries_at_once
from relatum.runtime.progress import log, progress
from relatum.runtime.threads import for_each

SEARCHED = 30_000  # queries, by default


class Scope(NamedTuple):
    """The queries to consider: every one of the entities in every one of the directions."""

    entities: np.ndarray
    directions: np.ndarray


def scope_of(predictor: Predictor, relation: int | None, anchor: int | None, as_tail: bool) -> Scope:
    """Without an anchor, each fact is sought from the side of its relation that has fewer answers for each query."""
    known, flipped = predictor.stated, predictor.reasoner.reranker.profiles.flipped
    relations = np.arange(len(known.relations)) if relation is None else np.array([relation], np.int64)
    if anchor is None:
        return Scope(np.arange(len(known.entities)), 2 * relations + flipped[relations])
    return Scope(np.array([anchor], np.int64), 2 * relations + as_tail)


class _Leaders:
    """The `top` rows with the highest values so far. Ties go to the lower row, whichever came first."""

    def __init__(self, top: int, width: int) -> None:
        self._top, self._lock, self._size, self._bar = top, Lock(), 0, -np.inf
        self._blocks = [(np.empty((0, width), np.int64), np.empty(0, np.float32))]

    def add(self, rows: np.ndarray, values: np.ndarray) -> None:
        with self._lock:
            keep = values >= self._bar
            self._blocks.append((rows[keep], values[keep]))
            self._size += int(keep.sum())
            if self._size > 2 * self._top + 10_000:
                self._blocks, self._size = [self.best()], self._top
                self._bar = self._blocks[0][1][-1]

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        rows, values = map(np.concatenate, zip(*self._blocks, strict=True))
        order = np.lexsort((*rows.T[::-1], -values))[: self._top]
        return rows[order], values[order]


def best_new_facts(
    predictor: Predictor, scope: Scope, top: int, least: float, searched: int, admission: Admission, threads: int,
    quiet: bool,
) -> Answers:  # fmt: skip
    """Answer the `searched` most promising queries, and keep the `top` facts of probability `least` or more."""
    reasoner = replace(predictor.reasoner, allowed=admission.allowed(predictor))
    anchors, directions = _promising(reasoner, scope, searched, threads).T
    if len(anchors) < (count := len(scope.entities) * len(scope.directions)) and len(anchors) == searched:
        log.info(f"Searching the {searched:,} most promising of {count:,} queries. To search more, raise --search.")
    may_loop, leaders = admission.may_loop(predictor.known), _Leaders(top, 3)
    bar = -np.inf if least <= 0 else np.inf if least >= 1 else math.log(least / (1 - least))
    size = queries_at_once(reasoner.entities, 512)

    def search(first: int) -> None:
        some = anchors[first : first + size], directions[first : first + size]
        queries, answers, odds = reasoner.shortlists(*some)
        facts = facts_of(some[0][queries], some[1][queries], answers)
        keep = (odds >= bar) & ((facts[:, 0] != facts[:, 2]) | may_loop[facts[:, 1]])
        leaders.add(facts[keep], odds[keep])
        shown.advance(len(some[0]))

    with progress("Searching", len(anchors), quiet=quiet) as shown:
        for_each(search, [(first,) for first in range(0, len(anchors), size)], threads)
    return Answers.in_order(*leaders.best())


def _promising(reasoner: Reasoner, scope: Scope, most: int, threads: int) -> np.ndarray:
    """Give (anchor, direction) rows, by direction."""
    evidence, leaders = reasoner.evidence, _Leaders(most, 2)
    blocks = all_queries(*scope)

    def screen(block: int) -> None:
        anchors, directions = blocks[block]()
        keep = np.ones(len(anchors), bool)
        for place, direction in enumerate(scope.directions.tolist()):
            if (allowed := reasoner.allowed(direction ^ 1)) is not None:
                keep[place :: len(scope.directions)] = allowed[anchors[place :: len(scope.directions)]]
        leaders.add(np.c_[anchors, directions][keep], evidence.promise(anchors[keep], directions[keep]))

    for_each(screen, [(block,) for block in range(len(blocks))], threads)
    queries = leaders.best()[0]
    return np.asarray(queries[np.lexsort(queries.T)])


def doubtful_facts(predictor: Predictor, wanted: list[int | None], top: int, threads: int, quiet: bool) -> Answers:
    """Give the least likely of the known facts with the `wanted` head, relation and tail, where those are given."""
    predictor.require_rules("--doubtful")
    facts = predictor.stated.facts
    for role, code in enumerate(wanted):
        facts = facts if code is None else facts[facts[:, role] == code]
    odds = judged(predictor, facts, Admission(), threads, quiet)
    order = np.argsort(odds, kind="stable")[:top]
    return Answers.in_order(facts[order], odds[order])
