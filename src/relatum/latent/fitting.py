"""Clustering every group of a database under every interpretation, and placing other items in those clusters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relatum.latent.agreement import overlap_filter, rand_indices
from relatum.latent.clustering import Clustering, Family, cluster
from relatum.latent.groups import Group
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.profiles import COMPONENTS
from relatum.latent.settings import Settings
from relatum.latent.similarity import MOST_EXACT, Comparison, Items, Similarity, scales_of
from relatum.runtime.blas import serial_blas
from relatum.runtime.errors import InputError
from relatum.runtime.threads import mapped

MOST_FITTED = {1: 200_000, 2: 10_000}  # entities, or pairs; among more, this many are landmarks for the rest
MOST_FORCED_EXACT = 12_000
_BLOCK, _ALIKE = 1 << 18, 0.9


@dataclass(frozen=True, eq=False)
class Fitted:
    """A group's clusterings. Their labels are those of the landmarks; `memberships` has every item's."""

    group: Group
    landmarks: np.ndarray  # places in the group; all of them, unless it is very large
    scales: np.ndarray
    families: list[Family]
    memberships: np.ndarray  # (clusterings, items)
    exact: bool

    @classmethod
    def unclustered(cls, group: Group) -> "Fitted":
        size = len(group.items)
        return cls(group, np.arange(size), np.zeros(len(COMPONENTS)), [], np.empty((0, size), np.uint8), True)

    def clusterings(self) -> Iterator[tuple[Family, Clustering]]:
        return ((family, clustering) for family in self.families for clustering in family.clusterings)

    def names(self) -> list[str]:
        return [f"{family.name}_k{clustering.k}" for family, clustering in self.clusterings()]

    def only(self, kept: list[bool]) -> "Fitted":
        chosen = [clustering if keep else None for (_, clustering), keep in zip(self.clusterings(), kept, strict=True)]
        return replace(
            self, families=_regrouped(self.families, chosen), memberships=self.memberships[np.array(kept, bool)]
        )

    def assign(
        self, fitted: Items, graph: Hypergraph, rows: np.ndarray, settings: Settings, threads: int
    ) -> np.ndarray:
        """Give the clusters of other items, whose `rows` are vertices of `graph`."""
        blocks = [np.empty((len(self.memberships), 0), np.uint8)]
        for start in range(0, len(rows), _BLOCK):
            others = Items(graph, rows[start : start + _BLOCK], settings.hops, settings.aggregates)
            comparison = Comparison(others, fitted, settings.exact)

            def join(family: Family, comparison: Comparison = comparison) -> list[np.ndarray]:
                return family.assign(Similarity(comparison, family.weights, self.scales))

            with serial_blas():
                blocks.append(np.stack([labels for part in mapped(join, self.families, threads) for labels in part]))
        return np.hstack(blocks)


def fit(graph: Hypergraph, group: Group, settings: Settings, threads: int, advance: Callable[[], object]) -> Fitted:
    landmarks = _landmarks(group, settings)
    items = Items(graph, group.items[landmarks], settings.hops, settings.aggregates)
    comparison = Comparison(items, items, True if settings.hierarchical else settings.exact)
    scales = scales_of(comparison, threads)

    def family_of(name: str) -> Family:
        family = cluster(name, Similarity(comparison, np.array(settings.interpretations[name]), scales), settings)
        advance()
        return family

    families = mapped(family_of, _distinct_interpretations(settings, scales), threads)
    return completed(group, landmarks, scales, filtered(families, settings.alpha), comparison, settings, threads)


def completed(
    group: Group, landmarks: np.ndarray, scales: np.ndarray, families: list[Family], comparison: Comparison,
    settings: Settings, threads: int,
) -> Fitted:  # fmt: skip
    """Place the items that are not landmarks, and number the clusters by their full sizes."""
    labels = [clustering.labels for family in families for clustering in family.clusterings]
    memberships = np.zeros((len(labels), len(group.items)), np.uint8)
    fitted = Fitted(group, landmarks, scales, families, memberships, comparison.exact)
    if not labels:
        return fitted
    memberships[:, landmarks] = labels
    rest = np.delete(np.arange(len(group.items)), landmarks)
    if not len(rest):
        return fitted
    placed = fitted.assign(comparison.rows, comparison.rows.graph, group.items[rest], settings, threads)
    renumbered = []
    for row, new, (_, clustering) in zip(memberships, placed, fitted.clusterings(), strict=True):
        row[rest] = new
        clustering, numbers = clustering.renumbered(row)
        row[:] = numbers[row]
        renumbered.append(clustering)
    return replace(fitted, families=_regrouped(families, renumbered))


def filtered(families: list[Family], alpha: float) -> list[Family]:
    """A clustering that stands for one of another interpretation may be explained by what that one looked at too."""
    every = [clustering for family in families for clustering in family.clusterings]
    weights = np.array([family.weights for family in families for _ in family.clusterings])
    indices = rand_indices([clustering.labels for clustering in every])
    kept = overlap_filter(indices, alpha)
    alike = indices > max(alpha, _ALIKE)
    alike[:, kept] = False
    found = {place: replace(every[place], inherited=weights[alike[place]].any(axis=0)) for place in kept}
    return _regrouped(families, [found.get(place) for place in range(len(every))])


def _regrouped(families: list[Family], clusterings: Sequence[Clustering | None]) -> list[Family]:
    """Put each clustering in its place, and leave out the families that have none left."""
    pending = iter(clusterings)
    result = [replace(f, clusterings=[c for _ in f.clusterings if (c := next(pending))]) for f in families]
    return [family for family in result if family.clusterings]


def _landmarks(group: Group, settings: Settings) -> np.ndarray:
    size, most = len(group.items), MOST_EXACT if settings.hierarchical else MOST_FITTED[len(group.types)]
    if settings.exact and size > MOST_FORCED_EXACT:
        raise InputError(
            f"--exact takes at most {MOST_FORCED_EXACT:,} items of a kind, and {'-'.join(group.types)} has {size:,}. "
            "Leave it out, or narrow the run with --type or --no-pairs."
        )
    if settings.exact or size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(settings.seed).choice(size, most, replace=False))


def _distinct_interpretations(settings: Settings, scales: np.ndarray) -> list[str]:
    """Skip those that see nothing in this data and, under an overlap filter, those that see as an earlier one does."""
    seen: dict[str, np.ndarray] = {}
    for name, weights in settings.interpretations.items():
        if (acting := np.array(weights) * (scales > 0)).any():
            acting /= acting.sum()
            if settings.alpha == 1 or all(np.abs(acting - other).max() > 0.01 for other in seen.values()):
                seen[name] = acting
    return list(seen)
