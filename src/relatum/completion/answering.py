"""From queries and facts in the user's words to ranked answers in the user's words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import polars as pl

from relatum.completion.predictor import Predictor
from relatum.completion.reasoner import FLOOR
from relatum.data.graph import ROLES, Graph, facts_of
from relatum.formats.columns import MOST_TITLE_ROWS
from relatum.formats.queries import Listing
from relatum.learning.calibration import probability
from relatum.ranking.best import best_answers
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log, progress

_HEADINGS = ("id", "ids", "name", "names", "entity", "entities", "candidate", "candidates")


@dataclass(frozen=True)
class Admission:
    """Which of the usually barred answers are wanted."""

    include_known: bool = False
    include_self: bool = False
    any_type: bool = False

    def allowed(self, predictor: Predictor) -> Callable[[int], np.ndarray | None]:
        """Give the function from a direction to the entities that may answer in it. None means all."""
        return (lambda direction: predictor.types.things) if self.any_type else predictor.allowed

    def may_loop(self, graph: Graph) -> np.ndarray:
        """Mark the relations in which an entity may be its own answer: by default, those that have such a fact."""
        loops = np.bincount(graph.facts[graph.facts[:, 0] == graph.facts[:, 2], 1], minlength=len(graph.relations))
        return np.asarray((loops > 0) | self.include_self)


@dataclass(frozen=True)
class Answers:
    """Coded facts, best first within each query."""

    facts: np.ndarray
    scores: np.ndarray
    log_odds: np.ndarray  # NaN where the model has none
    queries: np.ndarray  # from 0
    ranks: np.ndarray  # from 1

    @classmethod
    def in_order(cls, facts: np.ndarray, log_odds: np.ndarray, queries: np.ndarray | None = None) -> "Answers":
        places = np.arange(len(facts))
        return cls(facts, log_odds, log_odds, 0 * places if queries is None else queries, places + 1)

    def where(self, keep: np.ndarray | slice) -> "Answers":
        return Answers(*(column[keep] for column in vars(self).values()))

    def frame(self, graph: Graph, *, with_known: bool) -> pl.DataFrame:
        frame = graph.named(self.facts).with_columns(
            score=pl.Series(self.scores, dtype=pl.Float32).fill_nan(None),
            probability=pl.Series(probability(self.log_odds)).fill_nan(None), query=self.queries + 1, rank=self.ranks,
        )  # fmt: skip
        if graph.entities.labelled or graph.relations.labelled:
            frame = frame.hstack(graph.named(self.facts, display=True).rename(lambda role: f"{role}_name"))
        return frame.with_columns(known=graph.contains(self.facts)) if with_known else frame


def answer(
    predictor: Predictor, queries: Listing, candidates: Listing | None, top: int, admission: Admission, threads: int,
    quiet: bool,
) -> Answers:  # fmt: skip
    known = predictor.known
    anchors, directions = _coded(queries, predictor.stated)
    starts, stops = known.answers.spans(anchors, directions)
    may_loop, chosen = admission.may_loop(known), None if candidates is None else _candidates(candidates, known)
    typed = admission.allowed(predictor)

    def barred(query: int) -> np.ndarray:
        anchor, direction = anchors[query], directions[query]
        entities = known.answers.entities[starts[query] : starts[query] if admission.include_known else stops[query]]
        if (fitting := typed(direction)) is not None:
            entities = np.r_[entities, np.flatnonzero(~(fitting & typed(direction ^ 1)[anchor]))]  # type: ignore[index]
        return entities if may_loop[direction // 2] else np.append(entities, anchor)

    def allowed(direction: int) -> np.ndarray | None:
        fitting = typed(direction)
        if chosen is None:
            return fitting
        marks = np.bincount(chosen, minlength=len(known.entities)) > 0
        return marks if fitting is None else marks & fitting

    if predictor.reranks or predictor.embedded is None:
        scorer = replace(predictor.reasoner, allowed=allowed, with_known=admission.include_known)
    else:
        scorer = predictor.embedded.embedding  # type: ignore[assignment]
    with progress("Answering", len(anchors), quiet=quiet or len(anchors) < 1000) as bar:
        best = best_answers(scorer, anchors, directions, top, barred, chosen, threads, bar.advance)
    facts = facts_of(anchors[best.queries], directions[best.queries], best.entities)
    odds = np.where(predictor.reranks & (best.scores >= FLOOR), best.scores, np.nan)
    if predictor.reranker and len(others := np.flatnonzero(np.isnan(odds))):
        odds[others] = predictor.reasoner.judge(facts[others], threads)
    return Answers(
        facts, best.scores, odds, best.queries, np.arange(len(facts)) - best.queries.searchsorted(best.queries) + 1
    )


def judged(predictor: Predictor, facts: np.ndarray, admission: Admission, threads: int, quiet: bool) -> np.ndarray:
    """Give each fact's log-odds. One that joins the wrong types gets the lowest."""
    reasoner = predictor.reasoner
    with progress("Judging", len(facts), quiet=quiet or len(facts) < 1000) as bar:
        odds = reasoner.judge(facts, threads, bar.advance)
    return odds if admission.any_type else np.where(predictor.fitting(facts), odds, FLOOR)


def given_facts(
    predictor: Predictor, named: pl.DataFrame, admission: Admission, threads: int, quiet: bool
) -> tuple[Answers, pl.DataFrame]:
    """Judge facts in the user's words, and put the likeliest first. Also give the rows with an unknown name."""
    known = predictor.stated
    names = known.entities, known.relations, known.entities
    facts = np.stack([of.resolve(named[role]) for of, role in zip(names, ROLES, strict=True)], axis=1)
    rows, strange = np.flatnonzero((facts >= 0).all(axis=1)), pl.Series(facts.min(axis=1) < 0)
    if not len(named):
        raise InputError("There are no facts to judge. Each row needs a head, a relation and a tail.")
    if not len(rows):
        coded_fact(known, *named.row(0))
    if strange.any():
        unknown = dict.fromkeys(
            name for role, codes in zip(ROLES, facts.T, strict=True) for name in named[role].filter(codes < 0)
        )
        log.warning(
            f"{strange.sum():,} of the facts get no probability, for an unknown or ambiguous name: "
            f"{listed(unknown, 5)}. "
            "Give facts about new entities with --data."
        )
    odds = judged(predictor, facts[rows], admission, threads, quiet)
    if unjudgeable := np.count_nonzero(np.isnan(odds)):
        log.warning(f"{unjudgeable:,} of the facts get no probability: the embedding learned them, and has no rules.")
    order = np.argsort(-odds, kind="stable")
    unjudged = named.with_columns(query=pl.int_range(1, pl.len() + 1)).filter(strange)
    return Answers.in_order(facts[rows[order]], odds[order], rows[order]), unjudged


def coded_fact(graph: Graph, head: str, relation: str, tail: str) -> np.ndarray:
    first, second = graph.entities.require(pl.Series([head, tail]), "entity")
    return np.array([first, graph.relations.require(pl.Series([relation]), "relation")[0], second])


def _coded(queries: Listing, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Give each query's anchor and direction. The side to predict is empty, or `?` unless an entity is so named."""
    head, relation, tail = (pl.col(role) for role in ROLES)
    marks = [""] if "?" in graph.entities.ids else ["", "?"]
    no_head, no_tail = (side.str.strip_chars().is_in(marks).fill_null(True) for side in (head, tail))
    rows = queries.rows.select(
        relation, anchor=pl.when(no_head).then(tail).otherwise(head), for_head=no_head,
        wrong=(no_head == no_tail) | relation.is_null(),
    )  # fmt: skip
    if not len(rows):
        raise InputError("There are no queries to answer.")
    if len(wrong := rows["wrong"].arg_true()):
        raise InputError(
            f"{queries.place(wrong[0])}A query needs a relation, and either a head or a tail. "
            "Leave the side to predict empty, or write ? for it."
        )
    anchors = graph.entities.require(rows["anchor"], "entity", queries.place)
    return anchors, 2 * graph.relations.require(rows["relation"], "relation", queries.place) + rows[
        "for_head"
    ].to_numpy()


def _candidates(candidates: Listing, graph: Graph) -> np.ndarray:
    """Pass over a heading, and any title above it, provided that they name no entity."""
    names = candidates.rows["name"]
    strangers = takewhile(lambda code: code < 0, graph.entities.codes(names[:MOST_TITLE_ROWS]))
    first = max((i + 1 for i, _ in enumerate(strangers) if names[i].strip().lower() in _HEADINGS), default=0)
    if len(names) == first:
        raise InputError("The list of candidates is empty. Give one entity on each line.")
    return np.unique(graph.entities.require(names[first:], "entity", lambda i: candidates.place(first + i)))
