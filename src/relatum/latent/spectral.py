"""Spectral coordinates: one eigendecomposition serves every number of clusters, and items that come later."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from relatum.latent.eigen import leading
from relatum.latent.similarity import Similarity

_NO_DEGREE = 1e-4  # less is rounding error
_ROUNDS = {True: 20, False: 3}  # the most restarts, by whether the similarities are exact


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The leading eigenvectors of the random walk over the similarities, without the constant one.

    The `plain` form is scikit-learn's. On a sparse graph it spends its clusters on stray fragments and leaves the
    rest in one. So the other lifts every similarity by the mean, and keeps only the direction of an item's coordinates.
    """

    vectors: np.ndarray  # (items, dimensions)
    values: np.ndarray
    lift: float
    plain: bool

    @classmethod
    def of(
        cls, similarity: Similarity, twins: np.ndarray, count: int, plain: bool, random: np.random.Generator
    ) -> "Spectrum":
        size = len(twins)
        degrees = (similarity @ np.ones((size, 1), np.float32))[:, 0].clip(0)
        if degrees.max() < _NO_DEGREE:
            return cls(np.empty((size, 0), np.float32), np.empty(0), 0.0, plain)
        lift = 0.0 if plain else float(degrees.mean()) / (size - 1)
        degrees += lift * (size - 1)
        isolated = degrees < _NO_DEGREE / 10
        scaling = (np.where(isolated, 1, degrees) ** -0.5).astype(np.float32)[:, None]
        constant = (np.sqrt(degrees / degrees.sum()) * ~isolated).astype(np.float32)[:, None]

        def multiply(vectors: np.ndarray) -> np.ndarray:
            """Raise each eigenvalue by 1/n, so that a constant similarity has only zeros, and drop the constant one."""
            scaled = scaling * vectors
            product = similarity @ scaled
            product += np.float32(lift) * (scaled.sum(axis=0) - scaled)
            product *= scaling
            product += vectors / np.float32(size - 1)
            return np.asarray(product - (1 + 1 / (size - 1)) * constant @ (constant.T @ vectors))

        values, vectors = leading(multiply, size, count, _ROUNDS[similarity.comparison.exact], random)
        by_twin = csr_array((np.ones(size, np.float32), (twins, np.arange(size))))
        shared = (by_twin @ (scaling * vectors) / by_twin.sum(axis=1)[:, None])[twins]
        # A vector that only tells twins apart, or that a constant similarity would have too, holds no structure.
        useful = np.linalg.norm(shared / scaling, axis=0) > 0.5
        useful &= (np.abs(values) if plain else values) > 1e-5
        return cls(
            shared.compress(useful, axis=1) * np.float32(np.sqrt(degrees.sum())),
            values[useful] - 1 / (size - 1),
            lift,
            plain,
        )

    def extended(self, similarity: Similarity) -> np.ndarray:
        """Place other items by their similarities to the fitted ones (Nyström's method)."""
        weights = np.hstack([np.ones((len(self.vectors), 1), np.float32), self.vectors])
        sums = similarity @ weights + np.float32(self.lift) * weights.sum(axis=0)
        # The fit left out each item's similarity to itself. Allowing for that puts a copy where its original is.
        own = similarity.to_self[:, None] + np.float32(self.lift)
        divisors = self.values.astype(np.float32) * (sums[:, :1] - own).clip(0) + own
        return np.asarray(sums[:, 1:] / np.where(np.abs(divisors) > 1e-9, divisors, np.inf), np.float32)

    def coordinates(self, vectors: np.ndarray, k: int) -> np.ndarray:
        return vectors[:, : k - 1] if self.plain else unit(vectors[:, :k])


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None])
