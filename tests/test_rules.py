"""The compiled rule loops, against plain enumeration."""

from collections import defaultdict
from dataclasses import replace
from math import prod

import numpy as np
import polars as pl
import pytest
from helpers import AWKWARD, fact_sets, graph_of
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from relatum import InputError
from relatum.completion.rule_lists import forbidden_clauses, rule_table
from relatum.formats.queries import rules_from
from relatum.formats.results import write_table
from relatum.rules import tally
from relatum.rules.applying import highest
from relatum.rules.clauses import Clause
from relatum.rules.links import Links
from relatum.rules.mining import Budget, mine
from relatum.rules.rulebook import Rulebook, Seeds
from relatum.rules.walking import Reach

EVERYTHING = Budget(1e9, 1e12, 10**6)
COLUMNS = [*tally.OF_PAIR, *(f"{side} {name}" for side in ("anchor", "candidate") for name in tally.OF_SIDE)]
graphs = fact_sets(entities=7, relations=2, least=4, most=18).map(graph_of)
reaches = st.builds(Reach, st.integers(1, 4), st.sampled_from([0.0, 6.0, 1e4]), st.sampled_from([1e4])) | st.just(
    Reach(3, 3.0, 3.0)
)


def edges_of(graph):
    edges = defaultdict(list)
    for anchor, direction, answer in graph.queries().tolist():
        edges[anchor].append((direction, answer))
    return edges


def pairs_by_body(graph, reach):
    edges, pairs = edges_of(graph), defaultdict(set)

    def extend(stops, body):
        cost = prod(len(edges[stop]) - 1 for stop in stops[1:])
        if len(body) < reach.steps and (not body or cost <= (reach.hub if len(body) == 1 else reach.cost)):
            for direction, end in edges[stops[-1]]:
                if end not in stops:
                    pairs[*body, direction].add((stops[0], end))
                    extend([*stops, end], [*body, direction])

    for entity in list(edges):
        extend([entity], [])
    return pairs


def rulebook(graph, reach, forbidden=()):
    links = Links.of(graph)
    return Rulebook.of(links, mine(links, 2 * len(graph.relations), EVERYTHING, 0, 2, reach), forbidden)


def evidence(rules, anchor, direction, candidate):
    anchors, directions, candidates = np.array([[anchor], [direction], [candidate]])
    row = rules.shortlists(anchors, directions, Seeds.of(np.zeros(1, int), candidates, listed=True), np.zeros(1))
    return dict(zip(COLUMNS, row.evidence[0].tolist(), strict=True))


def all_facts(graph):
    entities = range(len(graph.entities))
    return [(h, r, t) for h in entities for r in range(len(graph.relations)) for t in entities if h != t]


@settings(max_examples=60)
@given(graphs, reaches)
def test_mining_finds_every_rule_with_its_true_counts(graph, reach):
    expected = {}
    for body, pairs in pairs_by_body(graph, reach).items():
        for relation in range(len(graph.relations)):
            right = len(pairs & {(h, t) for h, r, t in graph.facts.tolist() if r == relation})
            if right >= 2 and body != (2 * relation,):
                expected[Clause.of_path(relation, body)] = right, len(pairs)
    mined = [rule for rule in rulebook(graph, reach).listing() if rule.clause.path()]
    assert {rule.clause: (rule.right, rule.predictions) for rule in mined} == expected


@settings(max_examples=30)
@given(graphs, reaches)
def test_the_evidence_is_that_of_the_rules_that_fire(graph, reach):
    rules, pairs, stored = rulebook(graph, reach), pairs_by_body(graph, reach), set(map(tuple, graph.facts.tolist()))
    mined, edges = [rule for rule in rules.listing() if rule.clause.path()], edges_of(graph)

    def by_traits(holder, wanted):
        others = ({e for e in edges if trait in edges[e]} - {holder} for trait in edges[holder] if trait != wanted)
        return [right / (len(some) + 5) for some in others if (right := sum(wanted in edges[e] for e in some))]

    for head, relation, tail in all_facts(graph):
        itself = (head, relation, tail) in stored
        paths = [
            (rule.right - itself) / (rule.predictions + 5)
            for rule in mined
            if rule.clause.head.relation == relation
            and (head, tail) in pairs[tuple(rule.clause.path())]
            and rule.right - itself >= 2
        ]
        of_head, of_tail = by_traits(head, (2 * relation, tail)), by_traits(tail, (2 * relation + 1, head))
        row = evidence(rules, head, 2 * relation, tail)
        found = [row[name] for name in ("best path", "paths", "path rules", "anchor constants", "candidate constants")]
        assert found == pytest.approx([max(paths, default=0), sum(paths), len(paths), sum(of_head), sum(of_tail)], 1e-4)

        told_paths, told_constants = rules.fired(head, relation, tail, 10**6)
        assert len(told_paths) == len(paths)
        assert sum(rule.confidence for rule in told_constants) == pytest.approx(sum(of_head + of_tail))
        assert all(set(rule.facts) <= stored - {(head, relation, tail)} for rule in told_paths + told_constants)


@settings(max_examples=30)
@given(graphs, reaches)
def test_the_evidence_is_the_same_from_either_end(graph, reach):
    rules = rulebook(graph, reach)
    for head, relation, tail in all_facts(graph):
        forward, backward = evidence(rules, head, 2 * relation, tail), evidence(rules, tail, 2 * relation + 1, head)
        other = {"anchor": "candidate", "candidate": "anchor"}
        turned = {" ".join(other.get(word, word) for word in name.split()): value for name, value in backward.items()}
        assert forward == pytest.approx(turned, rel=1e-4, abs=1e-6)


@settings(max_examples=30)
@given(graphs, reaches)
def test_a_stored_fact_gets_the_evidence_that_it_would_have_if_it_were_missing(graph, reach):
    graph = graph.where(graph.facts[:, 0] != graph.facts[:, 2])
    for place, (head, relation, tail) in enumerate(graph.facts.tolist() if len(graph) > 1 else []):
        without = rulebook(graph.where(np.arange(len(graph)) != place), reach)
        with_it = replace(without, links=Links.of(graph))
        expected = evidence(without, head, 2 * relation, tail)
        assert evidence(with_it, head, 2 * relation, tail) == pytest.approx(expected, rel=1e-4, abs=1e-6)


@settings(max_examples=20)
@given(graphs)
def test_forbidden_rules_give_no_evidence(graph):
    reach, (head, relation, _) = Reach(2, 0.0, 1e4), graph.facts[0].tolist()
    tail = (head + 1) % len(graph.entities)
    fired = [rule.clause for rules in rulebook(graph, reach).fired(head, relation, tail, 10**6) for rule in rules]
    rules = rulebook(graph, reach, fired)
    row = evidence(rules, head, 2 * relation, tail)
    assert (row["paths"], row["anchor constants"], row["candidate constants"]) == (0, 0, 0)
    assert rules.fired(head, relation, tail, 10**6) == ([], [])


@given(arrays(np.float32, st.integers(0, 400), elements=st.sampled_from([-np.inf, -1.0, 0, 1, 2])), st.integers(0, 40))
def test_the_highest_values_are_those_of_a_stable_sort(values, count):
    expected = [place for place in np.argsort(-values, kind="stable")[:count] if values[place] > -np.inf]
    assert highest(values, count).tolist() == sorted(expected)


def test_a_hub_is_walked_to_but_not_through():
    star = graph_of([(f"e{i}", relation, "hub") for i in range(20_000) for relation in ("in", "near")])
    links = Links.of(star)
    rules = mine(links, 4, Budget(6_000, 1e7, 100), 0, 2)
    assert rules.bodies[:, 0].tolist() == [2, 0]
    assert (rules.bodies[:, 1:] < 0).all()


@pytest.mark.parametrize("suffix", ["txt", "tsv", "csv", "json", "parquet"])
def test_exported_rules_read_back_whatever_the_names(tmp_path, suffix):
    names = [*AWKWARD, "X", "f(x), g", "a <= b", "=1+1", "tab\there", "back\\slash"]
    graph = graph_of([(f"e{i}", relation, name) for i in range(4) for name in names for relation in (name, "r")])
    graph = graph.where(graph.named(graph.facts)["relation"].to_numpy() != "tab\there").compact()
    rules = rulebook(graph, Reach(2, 0.0, 1e4))
    write_table(rule_table(rules, graph), path := tmp_path / f"rules.{suffix}", force=False)
    assert forbidden_clauses(rules_from(path), graph) == [rule.clause for rule in rules.listing()]


def test_a_rule_may_be_typed_in_other_ways(write):
    graph = graph_of([("a", "likes", "b"), ("b", "knows", "c")])
    text = "Silly rules\r\n\r\n# from Ann\r\nLIKES(P,Q) :- knows(Q, Z), knows(P,Z).;0,5\r\n;;\r\n"
    (clause,) = forbidden_clauses(rules_from(write(text.replace(".;", ";"), "rules.csv")), graph)
    assert (clause.head.relation, clause.path()) == (1, [0, 1])
    assert forbidden_clauses(rules_from(pl.DataFrame({"rule": ["likes(X,b) <- knows(c,X)."]})), graph)[0].traits()
    for wrong, message in (
        ("likes(X, Y) <= knows(X, Y)\nlikes X Y", r"rules.txt:2: 'likes X Y' is not a rule"),
        ("likes(X, Y) => knows(X, Y)\nlikes(X, Y) <= knows(X, Y)", "rules.txt:1: .* is not a rule"),
        ("1\tlikes(X, Y) <= knows(X, Y); likes(X, Y) <= no(Y, X)", "rules.txt:1: There is no relation 'no'"),
        ("likes(X, Y) <= nows(X, Y)", r"rules.txt:1: There is no relation 'nows'"),
        ("likes(X, Y) <= knows(X, A)", "mines no rule of the form"),
        ("rule\tconfidence\n", "holds no rule"),
    ):
        with pytest.raises(InputError, match=message):
            forbidden_clauses(rules_from(write(wrong, "rules.txt")), graph)
