"""From queries in the user's words to ranked answers in the user's words."""

from itertools import takewhile

import numpy as np
import polars as pl

from relatum.completion.predictor import Predictor
from relatum.data.graph import ROLES, Graph
from relatum.embeddings.hardware import serial_torch
from relatum.formats.columns import MOST_TITLE_ROWS
from relatum.formats.queries import Listing
from relatum.ranking.best import best_answers
from relatum.runtime.errors import InputError

_HEADINGS = ("id", "ids", "name", "names", "entity", "entities", "candidate", "candidates")


def answer(
    predictor: Predictor, queries: Listing, candidates: Listing | None, *, top: int, include_known: bool,
    include_self: bool, threads: int,
) -> pl.DataFrame:  # fmt: skip
    known = predictor.known
    anchors, directions = _coded(queries, known)
    starts, stops = known.answers.spans(anchors, directions)
    # An entity is its own answer only in a relation that has such a fact already.
    may_loop = include_self | np.isin(directions // 2, known.facts[known.facts[:, 0] == known.facts[:, 2], 1])

    def barred(query: int) -> np.ndarray:
        entities = known.answers.entities[starts[query] : starts[query] if include_known else stops[query]]
        return entities if may_loop[query] else np.append(entities, anchors[query])

    allowed = None if candidates is None else _candidates(candidates, known)
    with serial_torch():
        best = best_answers(predictor.embedding, anchors, directions, top, barred, allowed, threads)

    facts = np.stack([anchors[best.queries], directions[best.queries] // 2, best.entities], axis=1)
    for_heads = directions[best.queries] % 2 == 1
    facts[for_heads] = facts[for_heads, ::-1]
    frame = known.named(facts).with_columns(
        score=best.scores, probability=pl.lit(None, pl.Float64), query=best.queries + 1,
        rank=np.arange(len(facts)) - best.queries.searchsorted(best.queries) + 1,
    )  # fmt: skip
    if known.entities.labelled or known.relations.labelled:
        frame = frame.hstack(known.named(facts, display=True).rename(lambda role: f"{role}_name"))
    return frame.with_columns(known=known.contains(facts)) if include_known else frame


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
