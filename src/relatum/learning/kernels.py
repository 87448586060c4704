"""Kernel ridge regression on several views of the rows. One inverse for each view serves every fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.sparse import csr_array, sparray

View: TypeAlias = np.ndarray | csr_array  # a row for each item, scaled so that the mean squared distance is 1
MOST_ROWS = 3000
_RIDGE, _PATH_STEPS = 0.1, 16


def closeness(rows: View, anchors: View) -> np.ndarray:
    products = rows @ anchors.T
    products = 2 * np.asarray(products.toarray() if isinstance(products, sparray) else products, np.float32)
    products -= _squares(rows)[:, None]
    products -= _squares(anchors)
    return np.asarray(np.exp(products.clip(max=0, out=products), out=products))


class Ridges:
    """A ridge for each view's kernel, and one for their mean. Nothing here depends on the targets."""

    def __init__(self, views: Sequence[View]) -> None:
        kernels = [closeness(view, view) for view in views]
        self.mixes = np.vstack([np.eye(len(views)), np.full((int(len(views) > 1), len(views)), 1 / max(len(views), 1))])
        self._inverses = [
            _inverse(kernel)
            for kernel in kernels + [sum(kernels[1:], kernels[0]) / len(kernels) for _ in self.mixes[len(views) :]]
        ]

    def fit(self, train: np.ndarray, targets: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Give each ridge's coefficients, and its predictions: for the other rows, and leave-one-out for `train`."""
        coefficients, predictions = [], []
        for inverse in self._inverses:
            rest, given = (
                np.delete(np.arange(len(inverse)), train),
                np.zeros((len(inverse), targets.shape[1]), np.float32),
            )
            given[train] = targets
            # The inverse of the training rows' kernel is the whole inverse less a correction of the others' rank.
            crossing = inverse[rest]
            solved = (
                cho_solve(cho_factor(crossing[:, rest], check_finite=False), crossing, check_finite=False)
                if len(rest)
                else crossing
            )
            given[rest] = -solved @ given
            duals, diagonal = inverse @ given, inverse.diagonal() - np.einsum("ij,ij->j", crossing, solved)
            duals[rest], diagonal[rest] = 0, 1
            coefficients.append(duals)
            predictions.append(given - duals / diagonal[:, None])
        return coefficients, predictions


@dataclass(frozen=True, eq=False)
class KernelSum:
    """A weighted sum of fitted ridges: `sum over views of (1 + closeness to the anchors) @ duals`."""

    duals: np.ndarray  # (views, anchors, outputs)

    def scores(self, views: Sequence[View], anchors: Sequence[View]) -> np.ndarray | float:
        return sum((1 + closeness(v, a)) @ duals for v, a, duals in zip(views, anchors, self.duals, strict=True))

    def contributions(self, view: int, row: View, anchors: View, direction: np.ndarray) -> np.ndarray:
        """Share out among a view's columns how far one row's score lies from the mean row's (integrated gradients)."""
        start, weights = np.asarray(anchors.mean(axis=0)), self.duals[view] @ direction
        step = (row.toarray() if isinstance(row, csr_array) else row)[0] - start
        points = start + (np.arange(_PATH_STEPS)[:, None] + 0.5) / _PATH_STEPS * step
        pulls = closeness(points, anchors) * weights
        return np.asarray(step * 2 * (pulls @ anchors - pulls.sum(axis=1)[:, None] * points).mean(axis=0))


def _squares(view: View) -> np.ndarray:
    return np.asarray((view * view).sum(axis=1), np.float32)


def _inverse(kernel: np.ndarray) -> np.ndarray:
    """The added 1 stands for an intercept."""
    matrix = kernel + 1
    matrix[np.diag_indices_from(matrix)] += _RIDGE
    factor, _ = lapack.spotrf(matrix.T, overwrite_a=True)
    half = lapack.spotri(factor, overwrite_c=True)[0]
    whole = half + half.T
    np.fill_diagonal(whole, half.diagonal())
    return np.asarray(whole if whole.flags.c_contiguous else whole.T)
