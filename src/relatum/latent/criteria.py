"""Choosing the number of clusters, by saturation or by silhouette."""

from collections.abc import Mapping

import numpy as np

from relatum.latent.similarity import MOST_EXACT, Comparison, Similarity

_PRICE = 0.1  # of one more cluster, in the saturation score


def best_count(criterion: str, similarity: Similarity, labellings: Mapping[int, np.ndarray], most: int) -> int:
    """Ties go to the smaller count. Saturation also needs the labelling at `most + 1`."""
    if criterion == "saturation":
        whole = np.zeros(len(similarity.comparison.rows), np.uint8)
        cohesions = {k: cohesion(similarity, labels) for k, labels in {1: whole, **labellings}.items()}
        scores = {k: saturation(cohesions, k) for k in labellings if k <= most}
    else:
        few = similarity.comparison.rows.sample(MOST_EXACT)
        largest = Similarity(Comparison(few, few, exact=True), similarity.weights, similarity.scales).matrix().max()
        scores = {k: silhouette(similarity, labels, largest) for k, labels in labellings.items()}
    return max(scores, key=lambda k: (round(scores[k], 9), -k), default=0)


def cluster_sums(similarity: Similarity, labels: np.ndarray) -> np.ndarray:
    """Give each row's total similarity to each cluster."""
    return np.asarray(similarity @ np.eye(int(labels.max()) + 1, dtype=np.float32)[labels], float)


def cohesion(similarity: Similarity, labels: np.ndarray) -> float:
    """Sum, over the clusters, the mean similarity of two different members."""
    sizes, inside = np.bincount(labels), cluster_sums(similarity, labels)[np.arange(len(labels)), labels]
    return float((np.bincount(labels, inside) / np.maximum(sizes * (sizes - 1), 1))[sizes > 1].sum())


def saturation(cohesions: Mapping[int, float], k: int) -> float:
    defined = k - 1 in cohesions and k + 1 in cohesions and abs(cohesions[k] - cohesions[k + 1]) >= 1e-12
    ratio = (cohesions[k - 1] - cohesions[k]) / (cohesions[k] - cohesions[k + 1]) if defined else 0
    return abs(ratio) - _PRICE * k


def silhouette(similarity: Similarity, labels: np.ndarray, largest: float) -> float:
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    sums = cluster_sums(similarity, labels) / largest
    within, between = 1 - sums[own] / np.maximum(sizes[labels] - 1, 1), 1 - sums / sizes
    between[own] = np.inf
    nearest = between.min(axis=1)
    scores = (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-6)
    return float((scores * (sizes[labels] > 1)).mean())
