import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score, silhouette_score

import relatum
from relatum.latent import criteria, fitting
from relatum.latent.agreement import overlap_filter, rand_indices
from relatum.latent.clustering import cluster
from relatum.latent.eigen import leading
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.kmeans import k_means, nearest
from relatum.latent.settings import settings_from
from relatum.latent.similarity import Comparison, Items, Similarity, scales_of

planted = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/planted.py"))["planted"]


@pytest.fixture(scope="module")
def similarity():
    database = relatum.read(planted(300, groups=4)[0])
    items = Items(Hypergraph(database), database.members(0)[:, None], 1)
    comparison = Comparison(items, items)
    return Similarity(comparison, np.full(5, 0.2), scales_of(comparison))


def labellings(similarity, **wishes):
    return {c.k: c.labels for c in cluster("x", similarity, settings_from(**wishes)).clusterings}


@pytest.mark.parametrize(("size", "rank"), [(40, 40), (400, 400), (400, 3)])
def test_the_leading_eigenvectors_are_lapacks_even_if_repeated(size, rank):
    random = np.random.default_rng(0)
    spectrum = np.r_[1, 1, 1, 0.9 ** np.arange(1, size - 2) * random.choice([-1, 1], size - 3)] * (
        np.arange(size) < rank
    )
    basis = np.linalg.qr(random.normal(size=(size, size)))[0]
    matrix = ((basis * spectrum) @ basis.T).astype(np.float32)
    values, vectors = leading(lambda block: matrix @ block, size, 8, 20, random)
    np.testing.assert_allclose(values, np.sort(spectrum)[::-1][:8], atol=1e-4)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=3e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(8), atol=1e-4)


def test_k_means_is_as_good_as_scikit_learns():
    random = np.random.default_rng(0)
    points = random.normal(size=(12, 5))[random.integers(12, size=700)] + random.normal(0, 0.4, (700, 5))
    weights = random.integers(1, 9, 700)
    centres = k_means(points, weights, 12, 10, random)
    labels, distances = nearest(points, centres)
    squares = ((points[:, None] - centres) ** 2).sum(axis=2)
    assert (labels == squares.argmin(axis=1)).all()
    assert distances @ weights < 1.02 * KMeans(12, n_init=10, random_state=0).fit(points, None, weights).inertia_
    assert len(k_means(np.repeat(np.eye(3), 4, axis=0), np.ones(12), 5, 2, random)) == 3


def test_plain_spectral_clustering_is_scikit_learns(similarity):
    theirs = SpectralClustering(4, affinity="precomputed", random_state=0).fit_predict(similarity.matrix())
    assert adjusted_rand_score(labellings(similarity, method="plain-spectral", k=4)[4], theirs) > 0.97


@pytest.mark.parametrize("linkage", ["average", "complete"])
def test_hierarchical_clustering_is_scikit_learns(similarity, linkage):
    distances = (1 - similarity.matrix() / similarity.matrix().max()) * (1 - np.eye(300))
    found = labellings(similarity, method=linkage, k="all", k_max=7)
    assert list(found) == [2, 3, 4, 5, 6, 7]
    for k, labels in found.items():
        theirs = AgglomerativeClustering(k, metric="precomputed", linkage=linkage).fit_predict(distances)
        assert adjusted_rand_score(labels, theirs) == 1
        order = [(-size, labels.tolist().index(c)) for c, size in enumerate(np.bincount(labels))]
        assert order == sorted(order)


def test_the_criteria_choose_as_their_formulas_do(similarity):
    matrix, found = similarity.matrix(), labellings(similarity, k="all", k_max=9)
    distances = (1 - matrix / matrix.max()) * (1 - np.eye(300))
    silhouettes = {k: silhouette_score(distances, found[k], metric="precomputed") for k in range(2, 9)}
    assert criteria.silhouette(similarity, found[5], matrix.max()) == pytest.approx(silhouettes[5], abs=1e-5)

    def cohesion(labels):
        blocks = [matrix[np.ix_(labels == c, labels == c)] for c in set(labels)]
        return sum(block.sum() / (block.size - len(block)) for block in blocks if len(block) > 1)

    c = {k: cohesion(labels) for k, labels in {1: np.zeros(300), **found}.items()}
    saturations = {k: abs((c[k - 1] - c[k]) / (c[k] - c[k + 1])) - 0.1 * k for k in range(2, 9)}
    for name, scores in ("silhouette", silhouettes), ("saturation", saturations):
        assert list(labellings(similarity, k=name, k_max=8)) == [max(scores, key=scores.get)]


@given(
    st.integers(2, 12).flatmap(
        lambda n: st.lists(st.lists(st.integers(0, 3), min_size=n, max_size=n), min_size=1, max_size=4)
    )
)
def test_the_rand_index_is_scikit_learns(rows):
    expected = [[adjusted_rand_score(a, b) for b in rows] for a in rows]
    np.testing.assert_allclose(rand_indices(list(map(np.array, rows))), expected, atol=1e-12)


def test_the_overlap_filter_compares_with_accepted_clusterings_only():
    first, near, far = (np.arange(100) < cut for cut in (50, 54, 58))
    assert overlap_filter(rand_indices([first, near, far]), 0.8) == [0, 2]
    assert overlap_filter(rand_indices([first, first]), 1) == [0, 1]


def test_factored_similarities_find_the_planted_groups_as_exact_ones_do():
    tables, groups = planted(1500)
    exact, factored = (
        relatum.features(tables, k=6, alpha=1, pairs=False, exact=exact, quiet=True) for exact in (True, False)
    )
    assert [found.tables[0]["similarities"] for found in (exact, factored)] == ["exact", "factored"]
    exact, factored = exact.memberships("thing"), factored.memberships("thing")
    assert min(adjusted_rand_score(exact[name], factored[name]) for name in exact.columns[1:]) >= 0.9
    assert adjusted_rand_score(groups, factored["links_k6"]) > 0.85


@pytest.mark.parametrize("method", ["spectral", "average"])
def test_items_beyond_the_landmarks_join_their_groups(monkeypatch, method):
    random = np.random.default_rng(0)
    groups = random.choice(3, 1200, p=[0.32, 0.33, 0.35])
    things = pl.DataFrame({"id": [f"{n:04}" for n in range(1200)], "x": random.normal(groups, 0.05)})
    monkeypatch.setitem(fitting.MOST_FITTED, 1, 100)
    monkeypatch.setattr(fitting, "MOST_EXACT", 100)
    found = relatum.features({"thing": things}, k=3, method=method, quiet=True)
    assert found.tables[0]["landmarks"] == 100
    assert adjusted_rand_score(groups, found.memberships("thing")["everything_k3"]) == 1
    assert found.catalogue["size"].to_list() == sorted(np.bincount(groups), reverse=True)
