"""Clustering entities by a trained embedding, in place of their neighbourhoods."""

import numpy as np

from relatum.latent.clustering import Family, around_centres
from relatum.latent.fitting import Fitted, completed, filtered
from relatum.latent.groups import Group
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.settings import INTERPRETATIONS, Settings
from relatum.latent.similarity import Comparison, Items, scales_of
from relatum.latent.spectral import unit
from relatum.runtime.threads import mapped

FAMILY = "embedding"


def fit_vectors(graph: Hypergraph, group: Group, vectors: np.ndarray, settings: Settings, threads: int) -> Fitted:
    """`vectors` has a row for each item, NaN where the embedding has none. Such an item joins like a new one."""
    landmarks = np.flatnonzero(~np.isnan(vectors[:, 0]))
    items = Items(graph, group.items[landmarks], settings.hops, settings.aggregates)
    comparison = Comparison(items, items, settings.exact)
    counts = settings.counts(len(landmarks), len(landmarks))
    points = _directions(vectors[landmarks], 2 * max(counts, default=1))
    found = mapped(lambda k: around_centres(points, np.ones(len(points)), k, settings), counts, threads)
    clusterings = [c for clustering in found if (c := clustering.renumbered()[0]).count > 1]
    families = filtered([Family(FAMILY, np.array(INTERPRETATIONS["everything"]), clusterings)], settings.alpha)
    return completed(group, landmarks, scales_of(comparison, threads), families, comparison, settings, threads)


def _directions(vectors: np.ndarray, dimensions: int) -> np.ndarray:
    """Keep the main directions. A vector's length says mostly how many facts its entity has, so it is dropped."""
    centred = unit(vectors) - unit(vectors).mean(axis=0)
    return unit(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -dimensions:])
