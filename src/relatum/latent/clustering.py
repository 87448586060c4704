"""The clusterings of a set of items under one interpretation, and how other items join them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from relatum.latent import criteria
from relatum.latent.kmeans import k_means, nearest
from relatum.latent.settings import Settings
from relatum.latent.similarity import Similarity
from relatum.latent.spectral import Spectrum

_FEW, _BLOCK = 500, 1 << 14


@dataclass(frozen=True, eq=False)
class Clustering:
    k: int  # as asked for; fewer clusters may have been found
    labels: np.ndarray  # uint8; clusters are numbered from 0 by falling size, and then by first member
    centres: np.ndarray | None = None  # of a spectral clustering
    inherited: np.ndarray | bool = False  # the components of the like clusterings that the filter dropped for this one

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def renumbered(self, by: np.ndarray | None = None) -> tuple["Clustering", np.ndarray]:
        """Number the clusters by their sizes in `by`, or else here. Also give each old number's new one."""
        labels = self.labels if by is None else by
        sizes, firsts = np.bincount(labels), np.zeros(int(labels.max()) + 1, int)
        firsts[labels[::-1]] = np.arange(len(labels))[::-1]
        order = np.lexsort((firsts, -sizes))
        numbers = order.argsort().astype(np.uint8)
        centres = None if self.centres is None else self.centres[order[: np.count_nonzero(sizes)]]
        return replace(self, labels=numbers[self.labels], centres=centres), numbers


@dataclass(frozen=True, eq=False)
class Family:
    """One interpretation's clusterings."""

    name: str
    weights: np.ndarray
    clusterings: list[Clustering]
    spectrum: Spectrum | None = None

    def assign(self, similarity: Similarity) -> list[np.ndarray]:
        """Give the clusters of the similarity's rows. Its columns are the items that were clustered."""
        if self.spectrum is None or self.spectrum.plain:
            return [_mean_similarities(similarity, c).argmax(axis=1).astype(np.uint8) for c in self.clusterings]
        vectors = self.spectrum.extended(similarity)
        blocks = np.split(vectors, range(_BLOCK, len(vectors), _BLOCK))  # each stays in the cache
        found = [[self._nearest(block, c)[0].astype(np.uint8) for c in self.clusterings] for block in blocks]
        return [np.concatenate(labels) for labels in zip(*found, strict=True)]

    def centralities(self, similarity: Similarity) -> Iterator[np.ndarray]:
        """Tell for each clustering how well each of its items fits its own cluster."""
        for clustering in self.clusterings:
            if self.spectrum is None:
                means = _mean_similarities(similarity, clustering)
                yield means[np.arange(len(means)), clustering.labels]
            else:
                yield -self._nearest(self.spectrum.vectors, clustering)[1]

    def _nearest(self, vectors: np.ndarray, clustering: Clustering) -> tuple[np.ndarray, np.ndarray]:
        assert self.spectrum is not None
        assert clustering.centres is not None
        return nearest(self.spectrum.coordinates(vectors, clustering.k), clustering.centres)


def cluster(name: str, similarity: Similarity, settings: Settings) -> Family:
    twins = similarity.comparison.rows.twins(similarity.weights * (similarity.scales > 0))
    counts = settings.counts(len(twins), int(twins.max()) + 1)
    spectrum, clusterings = None, []
    if counts and not settings.hierarchical:
        random = np.random.default_rng(settings.seed)
        spectrum = Spectrum.of(similarity, twins, max(counts), settings.method == "plain-spectral", random)
        firsts, copies = np.unique(twins, return_index=True, return_counts=True)[1:]
        for k in counts if len(spectrum.values) else ():
            found = around_centres(spectrum.coordinates(spectrum.vectors[firsts], k), copies, k, settings)
            clusterings.append(replace(found, labels=found.labels[twins]))
    elif counts:
        clusterings = _hierarchical(similarity.matrix(), twins, counts, settings.method)
    clusterings = [clustering.renumbered()[0] for clustering in clusterings]
    clusterings = [clustering for clustering in clusterings if clustering.count > 1]
    if clusterings and settings.k in ("saturation", "silhouette"):
        labellings = {clustering.k: clustering.labels for clustering in clusterings}
        best = criteria.best_count(settings.k, similarity, labellings, settings.k_max)
        clusterings = [clustering for clustering in clusterings if clustering.k == best]
    return Family(name, similarity.weights, clusterings, spectrum)


def around_centres(points: np.ndarray, copies: np.ndarray, k: int, settings: Settings) -> Clustering:
    starts = 10 if settings.method == "plain-spectral" or len(points) <= _FEW else 3
    centres = k_means(points, copies, k, starts, np.random.default_rng([settings.seed, k]))
    return Clustering(k, nearest(points, centres)[0].astype(np.uint8), centres)


def _hierarchical(similarities: np.ndarray, twins: np.ndarray, counts: list[int], linkage: str) -> list[Clustering]:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    pairs = squareform(similarities, checks=False)
    if np.ptp(pairs) < 1e-6:
        return []
    alike = squareform(twins[:, None] == twins, checks=False)  # these merge first, so that no cut parts them
    merges = hierarchy.linkage(np.where(alike, 0, 1 + 1e-6 - pairs / pairs.max()), linkage)
    merges[:, 2] = np.arange(len(merges))  # so that a cut among equal heights still gives k clusters
    return [Clustering(k, (hierarchy.fcluster(merges, k, "maxclust") - 1).astype(np.uint8)) for k in counts]


def _mean_similarities(similarity: Similarity, clustering: Clustering) -> np.ndarray:
    sums = criteria.cluster_sums(similarity, clustering.labels)
    return np.asarray((sums / np.bincount(clustering.labels)).round(6))  # so that ties go to the lowest number
