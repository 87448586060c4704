"""Combining predictors by their held-out predictions."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.special import log_softmax

_SHARPEST = 12  # bounds the confidence drawn from a perfect fit to a few rows


def stacking_weights(predictions: Sequence[np.ndarray], targets: np.ndarray) -> np.ndarray:
    """Fit non-negative weights, by least squares. Both sides are centred."""
    if not predictions:
        return np.empty(0)
    columns = np.stack([prediction.ravel() for prediction in predictions], axis=1, dtype=float)
    gram = columns.T @ columns
    root = np.linalg.cholesky(gram + (1e-6 * gram.diagonal().max() + 1e-12) * np.eye(len(gram)))
    return np.asarray(nnls(root.T, np.linalg.solve(root, columns.T @ targets.ravel()))[0])


def sharpness(shares: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray]:
    """Turn centred estimates of class shares into log-odds: give their factor, and the classes' intercepts.

    The intercepts are the prior's log-odds where the estimates say nothing, and fade as the factor grows.
    """

    def intercepts(factor: float) -> np.ndarray:
        return np.asarray(factor * prior + (1 - factor / _SHARPEST) * np.log(prior))

    def loss(factor: float) -> float:
        return -float(log_softmax(factor * shares + intercepts(factor), axis=1)[np.arange(len(labels)), labels].mean())

    factor = float(minimize_scalar(loss, bounds=(0, _SHARPEST), method="bounded", options={"xatol": 0.05}).x)
    return factor, intercepts(factor)
