"""A reranker at work on a graph: it scores queries, and judges facts."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from relatum.completion.evidence.counts import Profiles
from relatum.completion.evidence.gathering import Evidence, Length, Rows
from relatum.completion.judge import Judge
from relatum.data.graph import run_starts
from relatum.learning.calibration import probability
from relatum.rules.paths import PathRules
from relatum.rules.rulebook import Seeds
from relatum.runtime.threads import for_each

FLOOR = -50.0  # a shortlist's scores are log-odds, from here up; all others lie below
_LIKELY, _RIVALS = -2.0, 16  # the log-odds from which rivals for a sole answer count, and how many are sought
_TAKEN = 20.0  # divides the probability of a second answer where there is hardly ever one
_FACTS_AT_ONCE = 4096
_JUDGES = "with_embedding", "without_embedding"


@dataclass(frozen=True, eq=False)
class Reranker:
    """What training found, beside the embedding."""

    paths: PathRules
    forbidden: np.ndarray
    profiles: Profiles
    length: Length
    with_embedding: Judge | None
    without_embedding: Judge | None  # for new entities, and for facts that the embedding has seen
    leads: bool  # if not, the embedding orders a query's answers, and this gives only their probabilities

    def plain(self) -> dict[str, Any]:
        judges = {name: (judge := getattr(self, name)) and judge.plain() for name in _JUDGES}
        return vars(self) | {"paths": self.paths.plain(), "profiles": vars(self.profiles)} | judges

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Reranker":
        full, plain = (fields[name] and Judge.from_plain(fields[name]) for name in _JUDGES)
        paths, profiles = PathRules.from_plain(fields["paths"]), Profiles(**fields["profiles"])
        return cls(paths, fields["forbidden"], profiles, Length(*fields["length"]), full, plain, fields["leads"])


@dataclass(frozen=True, eq=False)
class Reasoner:
    """A `ranking.Scorer`."""

    reranker: Reranker
    evidence: Evidence
    allowed: Callable[[int], np.ndarray | None]  # the entities that may answer in a direction; None for all
    with_known: bool = False  # whether known answers are judged too

    @property
    def entities(self) -> int:
        return self.evidence.entities

    @property
    def directions(self) -> int:
        return self.evidence.directions

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        order = self._first_order(anchors, directions)
        _, firsts, places = np.unique(
            directions.astype(np.int64) * self.entities + anchors, return_index=True, return_inverse=True
        )
        if repeats := len(firsts) < len(anchors):
            anchors, directions, order = anchors[firsts], directions[firsts], order[firsts]
        scores = lifted(order, *self._shortlists(anchors, directions, order))
        return scores[places] if repeats else scores

    def shortlists(self, anchors: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the query, the candidate and the log-odds of each entry."""
        return self._shortlists(anchors, directions, self._first_order(anchors, directions))

    def judge(self, facts: np.ndarray, threads: int, advance: Callable[[int], None] = lambda count: None) -> np.ndarray:
        """Give each fact's log-odds, judged without the fact itself; NaN if no judge can do that."""
        anchors, directions, answers = self.cheaper_queries(facts)
        keys = (directions * self.entities + anchors) * self.entities + answers
        keys, places = np.unique(keys, return_inverse=True)
        odds = np.empty(len(keys), np.float32)

        def judge_block(first: int) -> None:
            queries, answers = np.divmod(keys[first : first + _FACTS_AT_ONCE], self.entities)
            directions, anchors = np.divmod(queries, self.entities)
            odds[first : first + len(answers)] = self.judged_rows(anchors, directions, answers)[1]
            advance(len(answers))

        for_each(judge_block, [(first,) for first in range(0, len(keys), _FACTS_AT_ONCE)], threads)
        return odds[places]

    def cheaper_queries(self, facts: np.ndarray) -> np.ndarray:
        """Give (anchors, directions, answers) that ask for each fact from its end with fewer neighbours."""
        heads, relations, tails = facts.T.astype(np.int64)
        backwards = self.evidence.links.degrees[tails] < self.evidence.links.degrees[heads]
        return np.stack(
            [np.where(backwards, tails, heads), 2 * relations + backwards, np.where(backwards, heads, tails)]
        )

    def judged_rows(self, anchors: np.ndarray, directions: np.ndarray, answers: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Describe distinct facts in their order, and give their log-odds. Those of one query should be together."""
        firsts = run_starts(directions * self.entities + anchors)
        seeds = Seeds.of(firsts.searchsorted(np.arange(len(answers)), "right") - 1, answers, listed=True)
        rows = self.evidence.rows(anchors[firsts], directions[firsts], seeds, np.zeros(len(firsts)))
        return rows, self.log_odds(anchors[firsts], directions[firsts], rows)

    def log_odds(self, anchors: np.ndarray, directions: np.ndarray, rows: Rows) -> np.ndarray:
        """Judge the rows of the given queries. Likely rivals for a sole answer share a probability of 1 among them."""
        odds = self.without_rivals(rows)
        likely = np.flatnonzero(odds > _LIKELY)
        anchors, directions = anchors[rows.queries[likely]], directions[rows.queries[likely]]
        totals = np.ones(len(likely))
        for entities, side in ((anchors, directions), (rows.candidates[likely], directions ^ 1)):
            sole = self.reranker.profiles.sole(side)
            totals[sole & (self.evidence.links.counts(entities, side) > rows.stored[likely])] = _TAKEN
            if (sole := sole & (totals < _TAKEN) & ~rows.stored[likely]).any():
                totals[sole] = np.maximum(totals[sole], self._total_probabilities(entities[sole], side[sole]))
        likely, shares = likely[totals > 1], (probability(odds[likely]) / totals)[totals > 1]
        odds[likely] = np.maximum(np.log(shares / (1 - shares)), _LIKELY + 1e-3 * (odds[likely] - _LIKELY))
        return odds

    def _total_probabilities(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Sum over each query's likely new answers. A short list of the rules' favourites has them, if it matters."""
        keys, places = np.unique(directions.astype(np.int64) * self.entities + anchors, return_inverse=True)
        directions, anchors = np.divmod(keys, self.entities)
        rows = self.evidence.rows(
            anchors, directions, Seeds.of(keys[:0], keys[:0], listed=True), np.full(len(keys), _RIVALS)
        )
        odds = self.without_rivals(rows)
        return np.bincount(rows.queries, np.where(odds > _LIKELY, probability(odds), 0), len(keys))[places]

    def without_rivals(self, rows: Rows) -> np.ndarray:
        odds = np.full(len(rows.queries), np.nan, np.float32)
        full, plain = self.reranker.with_embedding, self.reranker.without_embedding
        for judge, own in ((full, rows.learned), (plain, ~rows.learned)):
            if judge and own.any():
                some = slice(None) if own.all() else own
                odds[some] = judge.log_odds(rows.columns[some], rows.groups[some], rows.trained_on[some])
        if full and plain:
            odds[~rows.learned] += log(full.share / plain.share)  # so that both assume as many missing facts
        return np.maximum(odds, FLOOR)

    def _first_order(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        order = self.evidence.first_order(anchors, directions)
        for direction in np.unique(directions).tolist():
            if (allowed := self.allowed(direction)) is not None:
                for row in np.flatnonzero(directions == direction):
                    np.copyto(order[row], -np.inf, where=~allowed)
        return order

    def _shortlists(
        self, anchors: np.ndarray, directions: np.ndarray, order: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        known = [Seeds.of(*self.evidence.links.answers(anchors, directions), listed=False)] if self.with_known else []
        rows = self.evidence.shortlists(anchors, directions, order, self.reranker.length, *known)
        keep = order[rows.queries, rows.candidates] > -np.inf
        return rows.queries[keep], rows.candidates[keep], self.log_odds(anchors, directions, rows)[keep]


def lifted(order: np.ndarray, queries: np.ndarray, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Put shortlists above all other entities, which keep their `order`. This changes `order`, and returns it."""
    order -= np.maximum(order.max(axis=1, keepdims=True), FLOOR) - np.float32(FLOOR - 1)
    order[queries, candidates] = np.maximum(scores, FLOOR)
    return order
