"""The five core similarities: against the original program's numbers, and against a plain walk of the trees."""

from collections import Counter, defaultdict
from statistics import mean

import numpy as np
import polars as pl
import pytest
from golden import database_of, read_golden
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum.latent import neighbourhoods
from relatum.latent.groups import groups_of
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.profiles import COMPONENTS
from relatum.latent.similarity import Comparison, Items, Similarity, core_similarities, scales_of

GOLDEN = [f"toy/person_{h}hop" for h in (1, 2, 3)]
GOLDEN += [f"{name}_{h}hop" for name in ("toy/person_project", "uwcse/person", "uwcse/person_person") for h in (1, 2)]


@pytest.mark.parametrize("name", GOLDEN)
def test_the_reference_programs_matrices_are_reproduced(shared, name):
    path = shared / f"golden/{name}.npz"
    expected, (*types, hops) = np.load(path), path.stem.split("_")
    found = relatum.similarities(read_golden(path.parent), *types, hops=int(hops[0]))
    order = [found.items.rows().index(tuple(np.atleast_1d(item))) for item in expected["items"]]
    assert len(order) == len(found.items)
    np.testing.assert_allclose(list(found.scales.values()), expected["scale"], rtol=0, atol=1e-9)
    for component, matrix in found.matrices.items():
        np.testing.assert_allclose(matrix[np.ix_(order, order)], expected[component], rtol=0, atol=1e-9)


A, B = ("a", "entity"), ("b", "entity")
SCHEMA = {
    "knows": [A, A], "likes": [A, A], "owns": [A, B], "meets": [A, A, B], "flag": [A],
    "colour": [A, ("colour", "category")], "shape": [B, ("shape", "category")],
    "age": [A, ("age", "number")], "size": [B, ("size", "number")],
}  # fmt: skip
VALUES = {"entity": ["0", "1", "2", "3", "4"], "category": ["x", "y", "z"], "number": ["-2", "0", "1", "7.5"]}
FACTS = st.sets(
    st.one_of(st.tuples(st.just(p), *(st.sampled_from(VALUES[r]) for _, r in shape)) for p, shape in SCHEMA.items()),
    min_size=4, max_size=30,
)  # fmt: skip
VERTICES = [("a", name) for name in VALUES["entity"]]
AGGREGATES = {"mean": mean, "min": min, "max": max, "sum": sum}


class Walker:
    """The method as it is stated, with every walk enumerated."""

    def __init__(self, facts, hops, aggregates):
        self.hops, self.aggregates = hops, aggregates
        self.links, self.tokens, values = defaultdict(set), defaultdict(set), defaultdict(list)
        for predicate, *arguments in facts:
            shape = SCHEMA[predicate]
            ends = [(kind, name) for (kind, _), name in zip(shape, arguments, strict=True)]
            if shape[-1][1] == "number":
                values[predicate].append((ends[0], float(arguments[1])))
            elif shape[-1][1] == "category" or len(ends) == 1:
                self.tokens[ends[0]].add((predicate, *arguments[1:]))
            else:
                for v in ends:
                    self.links[v] |= {(predicate, ends.index(v), u) for u in ends if u != v}
        self.ranges = {p: np.ptp([x for _, x in held]) for p, held in values.items()}
        self.numbers = {p: {v: mean(x for u, x in held if u == v) for v, _ in held} for p, held in values.items()}

    def levels(self, root):
        ends = [root]
        for _ in range(self.hops):
            above, ends = set(ends), [u for v in ends for _, _, u in self.links[v] if u != root]
            parented = [u for v in above for u in {u for _, _, u in self.links[v]} if u != root]
            yield ends, parented, [link[:2] for v in above for link in self.links[v]]

    def gap(self, p, x, y):
        return abs(x - y) / self.ranges[p] if self.ranges[p] else 0

    def raw(self, a, b):
        both = [1 - self.gap(p, held[a], held[b]) for p, held in self.numbers.items() if a in held and b in held]
        count = [sum(link[2] == u for link in self.links[v]) for v, u in ((a, b), (b, a))]
        scores = np.array([len(self.tokens[a] & self.tokens[b]) + sum(both), 0, mean(count), 0, 0], float)
        for sides in zip(self.levels(a), self.levels(b), strict=True):
            walks, parented, edges = zip(*sides, strict=True)
            scores[4] += chi(*edges)
            for kind in "ab":
                scores[3] += chi(*([u for u in ends if u[0] == kind] for ends in walks))
                scores[1] += chi(*([t for u in ends if u[0] == kind for t in self.tokens[u]] for ends in parented))
            for p, held in self.numbers.items():
                xs, ys = ([held[u] for u in ends if u in held] for ends in parented)
                for f in map(AGGREGATES.get, self.aggregates):
                    scores[1] += self.gap(p, f(xs), f(ys)) if xs and ys else bool(xs or ys)
        return scores


def chi(first, second):
    p, q = (Counter({x: n / len(bag) for x, n in Counter(bag).items()}) for bag in (first, second))
    return sum((p[x] - q[x]) ** 2 / (p[x] + q[x]) for x in p + q) / 2


def vertices_of(database, rows):
    return [
        [(database.types.ids[int(database.entity_types[v])], database.entities.ids[int(v)]) for v in r] for r in rows
    ]


@settings(max_examples=60)
@given(FACTS, st.integers(1, 3), st.lists(st.sampled_from(list(AGGREGATES)), min_size=1, max_size=2, unique=True))
def test_the_similarities_are_those_of_the_walked_trees(facts, hops, aggregates):
    database, walker = database_of(SCHEMA, facts, VERTICES), Walker(facts, hops, aggregates)
    for group in groups_of(database, pairs=True):
        items = vertices_of(database, group.items)
        raw = np.array([[np.mean(list(map(walker.raw, a, b)), axis=0) * (a != b) for b in items] for a in items])
        matrices, scales = core_similarities(Items(Hypergraph(database), group.items, hops, aggregates))
        np.testing.assert_allclose(scales, raw.max(axis=(0, 1)), atol=1e-9)
        for component, scale in enumerate(scales):
            scaled = raw[:, :, component] / (scale or 1)
            expected = scaled if component in (0, 2) else (1 - scaled) * bool(scale)
            np.testing.assert_allclose(matrices[component], expected, atol=1e-9)


@settings(max_examples=40)
@given(FACTS, st.integers(1, 2), st.booleans())
def test_products_equal_those_of_the_matrix(facts, hops, exact):
    database, weights = database_of(SCHEMA, facts, VERTICES), np.array([0.1, 0.3, 0.15, 0.25, 0.2])
    for group in groups_of(database, pairs=True):
        items = Items(Hypergraph(database), group.items, hops)
        matrices, scales = core_similarities(items)
        expected = np.tensordot(weights, matrices, 1) * (1 - np.eye(len(items)))
        comparison = Comparison(items, items, exact)
        np.testing.assert_allclose(scales_of(comparison), scales, atol=1e-5)
        found = Similarity(comparison, weights, scales) @ np.eye(len(items))
        np.testing.assert_allclose(found, expected, atol=(1e-5 if exact else 2e-3) / scales[scales > 0].min(initial=1))


@settings(max_examples=40)
@given(FACTS, FACTS, st.booleans())
def test_new_entities_are_scored_against_the_old_trees_ranges_and_scales(old, more, exact):
    """Where the new facts touch no old entity's tree, the scores are those of one database that holds both."""
    renamed = {
        (p, *(f"new{x}" if role == "entity" else x for x, (_, role) in zip(xs, SCHEMA[p], strict=True)))
        for p, *xs in more
    }
    newcomers = [("a", f"new{name}") for _, name in VERTICES]
    before, after = database_of(SCHEMA, old, VERTICES), database_of(SCHEMA, old | renamed, VERTICES + newcomers)
    walker = Walker(old | renamed, 2, ["mean"])
    walker.ranges = dict.fromkeys(walker.ranges, 0) | Walker(old, 2, ["mean"]).ranges
    graph = Hypergraph(before)
    later = Hypergraph(after, like=graph)
    fitted = Items(graph, before.members(0)[:, None], 2)
    new = Items(later, later.vertices[after.members(0)[len(VERTICES) :], None], 2)
    raw = np.array([[walker.raw(a, b) for b in VERTICES] for a in newcomers])
    expected = np.where([1, 0, 1, 0, 0], raw / 2, 1 - raw / 2).mean(axis=2)
    found = Similarity(Comparison(new, fitted, exact), np.full(5, 0.2), np.full(5, 2.0)) @ np.eye(len(VERTICES))
    np.testing.assert_allclose(found, expected, atol=1e-5 if exact else 5e-3)


def test_a_link_tables_own_columns_lie_one_hop_away():
    people = pl.DataFrame({"id": ["ann", "bob", "cy"]})
    rated = pl.DataFrame({"person_id": ["ann", "bob", "cy"], "film_id": "f", "stars": [1.5, 1.5, 5.5]})
    found = relatum.similarities({"person": people, "rated": rated}, "person")
    assert found.matrices["neighbour_attributes"].tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert list(found.matrices) == list(COMPONENTS)


def test_neighbourhoods_too_large_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr(neighbourhoods, "MOST_ENTRIES", 10_000)
    with pytest.raises(relatum.InputError, match=r"At 2 hops .* Lower --hops"):
        relatum.features("example:world", hops=2, quiet=True)
