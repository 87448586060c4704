"""Shortlisting a query's candidates, and describing each as a row of numbers.

A row describes the fact, not the query: it is the same from either end, and so is the probability drawn from it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from relatum.completion.evidence import counts, likeness, opinion
from relatum.completion.evidence.counts import Profiles
from relatum.completion.evidence.likeness import Likeness
from relatum.completion.evidence.opinion import Opinion
from relatum.embeddings.embedding import Embedding
from relatum.ranking.scorer import NotANumberError
from relatum.rules import tally
from relatum.rules.applying import highest
from relatum.rules.links import Links
from relatum.rules.rulebook import Rulebook, Seeds
from relatum.runtime.compiling import jit

KINDS = ("path rules", "rules with constants", "counts", "similar entities", "embedding")
GRAPH_KINDS = KINDS[:3]
_OF_GRAPH = [
    *(("path rules", scale) for scale in tally.OF_PAIR.values()),
    *2 * [
        *((KINDS[place >= tally.BEST_CONSTANT], scale) for place, scale in enumerate(tally.OF_SIDE.values())),
        *(("counts", scale) for scale in counts.COLUMNS.values()),
    ],
]  # fmt: skip
_LEARNED = 2 * [
    *(("similar entities", scale) for scale in likeness.COLUMNS.values()),
    *(("embedding", scale) for scale in opinion.COLUMNS.values()),
]
GRAPH_WIDTH, WIDTH = len(_OF_GRAPH), len(_OF_GRAPH) + len(_LEARNED)
COLUMN_KINDS = np.array([KINDS.index(kind) for kind, _ in _OF_GRAPH + _LEARNED])
_SCALES = np.array([scale for _, scale in _OF_GRAPH + _LEARNED], np.float32)
# What a ranker believes before it has seen an example: a confident rule, or a high score, speaks for a fact.
PRIOR = np.zeros(WIDTH, np.float32)
PRIOR[[tally.BEST, tally.ANCHOR + tally.BEST_CONSTANT]] = 0.6, 0.3
PRIOR[GRAPH_WIDTH + len(likeness.COLUMNS) :: len(_LEARNED) // 2] = 3
_MISSING_SHARE = 0.1  # turns a vacancy into something like a rule's confidence
_MOST_GROWTH = 8  # of a shortlist, for a query with many answers


class Length(NamedTuple):
    """Of a shortlist."""

    by_order: int  # the embedding's best or, without one, the relation's commonest answers
    by_rules: int


class Rows(NamedTuple):
    queries: np.ndarray  # ascending
    candidates: np.ndarray
    stored: np.ndarray
    trained_on: np.ndarray
    listed: np.ndarray
    groups: np.ndarray  # its relation, unless that is very rare
    columns: np.ndarray  # float16; zeros from GRAPH_WIDTH on, unless the row is `learned`
    learned: np.ndarray  # whether the embedding may speak: it knows both entities, and has not seen the fact


@dataclass(frozen=True, eq=False)
class Learned:
    """The evidence that was fixed in training."""

    opinion: Opinion
    likeness: Likeness

    @classmethod
    def of(cls, embedding: Embedding, links: Links) -> "Learned":
        return cls(Opinion(embedding, links), Likeness(links))


@dataclass(frozen=True, eq=False)
class Evidence:
    rules: Rulebook
    profiles: Profiles
    learned: Learned | None
    _usual: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)

    @property
    def links(self) -> Links:
        return self.rules.links

    @property
    def entities(self) -> int:
        return len(self.links.degrees)

    @property
    def directions(self) -> int:
        return self.rules.paths.directions

    @property
    def width(self) -> int:
        return WIDTH if self.learned else GRAPH_WIDTH

    def first_order(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Score every entity by the embedding, with new entities last; failing that, by how usual an answer it is."""
        embedding = self.learned and self.learned.opinion.embedding
        old = embedding.entities if embedding else 0
        if embedding:
            scores = embedding.scores(np.minimum(anchors, old - 1), directions)
            if np.isnan(scores[:, 0]).any():
                raise NotANumberError
            if old < self.entities:
                scores = np.hstack([scores, np.repeat(scores.min(axis=1, keepdims=True) - 1, self.entities - old, 1)])
        else:
            scores = np.empty((len(anchors), self.entities), np.float32)
        if len(new := np.flatnonzero(anchors >= old)):
            by_degree = (-1 / (1 + self.links.degrees)).astype(np.float32)
            for row in new.tolist():
                answers, frequencies = self.usual_answers(int(directions[row]))
                scores[row] = by_degree
                scores[row, answers] += frequencies
        return scores

    def shortlists(
        self, anchors: np.ndarray, directions: np.ndarray, order: np.ndarray, length: Length, *also: Seeds
    ) -> Rows:
        """List each query's best new answers by `order` and by the rules, and its anchor."""
        queries, answers = self.links.answers(anchors, directions)
        growth = np.minimum(1 + np.bincount(queries, minlength=len(anchors)) / 256, _MOST_GROWTH)
        scores, order[queries, answers] = order[queries, answers], -np.inf
        best = Seeds.of(*_best_of_each(order, (growth * length.by_order).astype(np.int64)), listed=True)
        order[queries, answers] = scores
        loopless = np.setdiff1d(np.arange(len(anchors)), queries[answers == anchors[queries]])
        seeds = Seeds.joined(best, Seeds.of(loopless, anchors[loopless], listed=True), *also)
        return self.rows(anchors, directions, seeds, growth * length.by_rules)

    def rows(self, anchors: np.ndarray, directions: np.ndarray, seeds: Seeds, extras: np.ndarray) -> Rows:
        """Describe the seeds, each once, and up to `extras` more that each query's rules favour."""
        queries, candidates, stored, listed, tallied = self.rules.shortlists(anchors, directions, seeds, extras)
        anchors, directions = anchors[queries].astype(np.int64), directions[queries].astype(np.int64)
        sides = (anchors, directions, candidates), (candidates, directions ^ 1, anchors)
        counted = [self.profiles.columns(self.links, side[0], side[1], stored) for side in sides]
        of_graph = [
            tallied[:, : tally.ANCHOR], tallied[:, tally.ANCHOR : tally.CANDIDATE], counted[0],
            tallied[:, tally.CANDIDATE :], counted[1],
        ]  # fmt: skip
        columns, trained_on = np.zeros((len(queries), WIDTH), np.float32), stored.copy()
        trained_on[stored] = self.rules.mined.has(*(column[stored] for column in sides[0]))
        learned = ~trained_on & (
            np.maximum(anchors, candidates) < (len(self.rules.mined.degrees) if self.learned else 0)
        )
        np.concatenate(of_graph, axis=1, out=columns[:, :GRAPH_WIDTH])
        if self.learned and learned.any():
            votes = np.zeros((np.count_nonzero(learned), 2, len(likeness.COLUMNS)), np.float32)
            if self.rules.paths.sought:  # an embedding alone is judged without them
                votes = self.learned.likeness.columns(self.links, *(column[learned] for column in sides[0]))
            opinions = [
                self.learned.opinion.columns(self.links, *(column[learned] for column in (*side, stored, own[:, -1])))
                for side, own in zip(sides, counted, strict=True)
            ]
            columns[learned, GRAPH_WIDTH:] = np.hstack([votes[:, 0], opinions[0], votes[:, 1], opinions[1]])
        # The first side is always the one with more entities, as a person is to a birthplace.
        swapped = (directions % 2 == 1) != self.profiles.flipped[directions // 2]
        _swap_and_scale(columns, swapped, _SCALES)
        rounded = torch.from_numpy(np.arcsinh(columns, out=columns)).half().numpy()
        return Rows(
            queries, candidates, stored, trained_on, listed, self.profiles.places[directions & ~1], rounded, learned
        )

    def promise(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Guess cheaply how likely each query is to have a good new answer: it lacks some, or a rule gives one."""
        vacancies = self.profiles.vacancies(self.links, anchors, directions)
        return np.asarray(np.maximum(_MISSING_SHARE * vacancies, self.rules.screen(anchors, directions)))

    def usual_answers(self, direction: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the entities that answer any query in this direction, and how many each answers."""
        if direction not in self._usual:
            groups = np.flatnonzero(self.links.directions == direction ^ 1)
            self._usual[direction] = self.links.owners(groups), self.links.sizes[groups].astype(np.float32)
        return self._usual[direction]


@jit()
def _best_of_each(scores: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    queries, entities, count = np.empty(lengths.sum(), np.int64), np.empty(lengths.sum(), np.int64), 0
    for query in range(len(scores)):
        for entity in highest(scores[query], lengths[query]):
            queries[count], entities[count] = query, entity
            count += 1
    return queries[:count], entities[:count]


@jit()
def _swap_and_scale(columns: np.ndarray, swapped: np.ndarray, scales: np.ndarray) -> None:
    for row in range(len(columns)):
        if swapped[row]:
            for first, stop in ((tally.ANCHOR, GRAPH_WIDTH), (GRAPH_WIDTH, WIDTH)):
                half = (stop - first) // 2
                for near in range(first, first + half):
                    columns[row, near], columns[row, near + half] = columns[row, near + half], columns[row, near]
        for column in range(WIDTH):
            columns[row, column] /= scales[column]
