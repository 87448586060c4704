"""How often stated probabilities came true."""

import numpy as np

from relatum.learning.calibration import Calibration, probability

_EDGES = 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9


def reliability(chances: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give a row for each range of probabilities that occurs: their mean, the share right, and the cases.

    The cases are as many unweighted ones as would measure the share equally well (Kish's effective sample size).
    """
    bins = np.digitize(chances, _EDGES)
    sums = np.array([np.bincount(bins, weights * values) for values in (1, chances, right, weights)])
    totals, stated, true, squares = sums[:, sums[0] > 0]
    return np.stack([stated / totals, true / totals, totals**2 / squares], axis=1)


def cross_reliability(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Measure each part's scores through a calibration that was fitted on the other parts alone."""
    chances = np.empty(len(scores))
    for part in np.unique(parts):
        own = parts == part
        chances[own] = probability(Calibration.fit(scores[~own], labels[~own], weights[~own])(scores[own]))
    return reliability(chances, labels, weights)
