from statistics import mean

import numpy as np
import pytest
from helpers import fact_sets, facts_of, frame, graph_of, lines
from hypothesis import given
from hypothesis import strategies as st

import relatum
from relatum import InputError, RelatumError
from relatum.ranking import scorer
from relatum.ranking.best import best_answers
from relatum.ranking.frequency import FrequencyScorer
from relatum.ranking.metrics import Metrics
from relatum.ranking.ranks import filtered_ranks


class Lookup:
    """Scores from a table, with few distinct values so that ties are common."""

    def __init__(self, entities, directions, seed=0, values=(-np.inf, -1, 0, 1)):
        self.entities, self.directions = entities, directions
        self.table = np.random.default_rng(seed).choice(np.float32(values), (entities, directions, entities))
        self.most_asked = 0

    def scores(self, anchors, directions):
        self.most_asked = max(self.most_asked, len(anchors))
        return self.table[anchors, directions]


def sorted_rank(lookup, known, anchor, direction, target):
    def score(entity):
        seen = max(anchor, entity) < lookup.entities and direction < lookup.directions
        return lookup.table[anchor, direction, entity] if seen else -np.inf

    def true(entity):
        head, tail = (entity, anchor) if direction % 2 else (anchor, entity)
        return [head, direction // 2, tail] in known.facts.tolist()

    ordered = sorted((score(e) for e in range(len(known.entities)) if e == target or not true(e)), reverse=True)
    return mean(place for place, value in enumerate(ordered, 1) if value == score(target))


@given(
    facts=fact_sets(),
    seed=st.integers(0, 99),
    unseen=st.tuples(st.integers(0, 2), st.integers(0, 1)),
    threads=st.integers(1, 3),
)
def test_a_rank_is_the_mean_place_among_ties(facts, seed, unseen, threads):
    known = graph_of(facts)
    held_out = known.where(np.arange(len(known)) % 3 != 1)
    lookup = Lookup(max(len(known.entities) - unseen[0], 1), 2 * (len(known.relations) - unseen[1]), seed)
    tails, heads = filtered_ranks(lookup, held_out, known, threads)
    assert tails.tolist() == [sorted_rank(lookup, known, h, 2 * r, t) for h, r, t in held_out.facts.tolist()]
    assert heads.tolist() == [sorted_rank(lookup, known, t, 2 * r + 1, h) for h, r, t in held_out.facts.tolist()]


def test_chunks_bound_memory_and_change_nothing(monkeypatch):
    graph = graph_of((f"e{i}", "r", f"e{(i * j) % 90}") for i in range(90) for j in (2, 7))
    whole, chunked = Lookup(90, 2), Lookup(90, 2)
    expected = filtered_ranks(whole, graph, graph, 1)
    monkeypatch.setattr(scorer, "_SCORES_AT_ONCE", 32 * 90)
    assert (filtered_ranks(chunked, graph, graph, 2) == expected).all()
    assert chunked.most_asked == 32 < whole.most_asked


@pytest.mark.parametrize("entity", range(3))
def test_nan_is_an_error_wherever_it_stands(entity):
    graph, lookup = graph_of([("a", "r", "b"), ("a", "r", "c")]), Lookup(3, 2)
    lookup.table[0, 0, entity] = np.nan
    with pytest.raises(RelatumError, match="NaN"):
        filtered_ranks(lookup, graph, graph, 2)
    with pytest.raises(RelatumError, match="NaN"):
        best_answers(lookup, np.array([0]), np.array([0]), 1, lambda query: np.array([entity]), None, 1)


@given(
    seed=st.integers(0, 99),
    top=st.integers(1, 14),
    barred=st.sets(st.integers(0, 11)),
    allowed=st.none() | st.sets(st.integers(0, 11), min_size=1),
)
def test_the_best_answers_are_a_prefix_of_the_full_order(seed, top, barred, allowed):
    lookup, anchors = Lookup(12, 1, seed, (-1, 0, 1)), np.arange(70) % 12
    candidates = None if allowed is None else np.array(sorted(allowed))
    best = best_answers(lookup, anchors, anchors * 0, top, lambda query: np.array([*barred], int), candidates, 2)
    for query, anchor in enumerate(anchors):
        order = sorted((allowed or {*range(12)}) - barred, key=lambda e: (-lookup.table[anchor, 0, e], e))
        assert best.entities[best.queries == query].tolist() == order[:top]


def test_the_baseline_counts_each_sides_answers():
    baseline = FrequencyScorer(graph_of([("a", "r", "c"), ("b", "r", "c"), ("a", "r", "b"), ("c", "s", "a")]))
    assert baseline.scores(np.zeros(3, int), np.array([1, 0, 2])).tolist() == [[2, 1, 0], [0, 1, 2], [1, 0, 0]]


def test_metrics():
    assert Metrics.of(np.array([1, 2.5, 10, 20])) == Metrics(8.375, pytest.approx(0.3875), 0.25, 0.5, 0.75)


def test_evaluation_agrees_with_the_predictions(model, world):
    """`predict` knows the training and validation facts, and the one fact here is the only other filter."""
    for head, relation, tail in sorted(facts_of(world, "test"))[::60]:
        tails = model.predict(head=head, relation=relation, top=10_000, include_self=True)["tail"].to_list()
        heads = model.predict(tail=tail, relation=relation, top=10_000, include_self=True)["head"].to_list()
        assert model.evaluate(frame([(head, relation, tail)])).mr == 1 + (tails.index(tail) + heads.index(head)) / 2


def test_a_test_file_alone_is_filtered_by_all_three_parts(model, world):
    whole = model.evaluate(world)
    assert model.evaluate(world.graph("test").to_frame()) == whole
    assert whole.mrr > 3 * whole.baseline.mrr
    assert sum(each.ranked * each.mrr for each in whole.by_relation.values()) == pytest.approx(whole.ranked * whole.mrr)
    assert whole.to_frame()["ranked"].sum() == whole.ranked == len(world.graph("test"))


def test_learned_facts_are_left_out_and_unseen_ones_are_counted(model, world, write):
    learned, new = sorted(facts_of(world, "train"))[:5], sorted(facts_of(world, "test"))[:20]
    strangers = [("Atlantis", "borders", "Norway"), ("Norway", "admires", "Sweden")]
    result = model.evaluate(write(lines(learned + new + strangers)))
    assert (result.ranked, result.left_out, result.unseen) == (22, 5, 2)
    assert result.by_relation["admires"].mr == (len(world.entities) + 2) / 2
    with pytest.raises(InputError, match="learned from all 5"):
        model.evaluate(frame(learned))


def test_a_missing_part_is_named(model, world):
    with pytest.raises(InputError, match="no test part"):
        model.evaluate(relatum.read({"train": world.graph("train").to_frame()}))
