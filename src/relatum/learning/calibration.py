"""From a ranker's score to the log-odds that a fact is true.

Held-out facts are only some of the missing ones, so even a certain fact is held out only with some chance c, which
shows as a ceiling on the precision of the best scores (Elkan and Noto, 2008). With q the chance that a fact outside
the training part is true, it is held out with chance cq. A fact that is in neither part is then true with odds
q(1 - c) / (1 - q). The ceiling is poorly known where no fact is certain, so it is kept to a half or more, and c stands
for 1 - c in those odds: both say that the graph lacks as many facts again as were held out.
"""

from dataclasses import dataclass

import numpy as np

_KNOT_SHARES = 0.15, 0.5, 0.85  # of the right rows lie under each knot
_BINS = 512
_TRUST = 4  # in a slope of 1; it matters only with few examples


@dataclass(frozen=True, eq=False)
class Calibration:
    """An increasing function that is straight between its knots."""

    knots: np.ndarray
    slopes: np.ndarray  # one more than the knots
    intercept: float

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Calibration":
        from scipy.optimize import minimize

        if not labels.any():
            return cls(np.zeros(1), np.ones(2), 0.0)
        knots, low = np.quantile(scores[labels], _KNOT_SHARES), scores.min()
        bins = ((scores - low) / (scores.max() - low + 1e-6) * _BINS).astype(np.int64)
        totals, right, sums = (np.bincount(bins, weights * values) for values in (1, labels, scores))
        centres, right, totals = sums[totals > 0] / totals[totals > 0], right[totals > 0], totals[totals > 0]

        def loss(parameters: np.ndarray) -> float:
            ceiling, intercept, *logarithms = parameters
            chances = ceiling * probability(cls(knots, np.exp(logarithms), intercept)(centres)).clip(1e-30, 1 - 1e-9)
            doubt = _TRUST * np.square(logarithms).sum() + 0.1 * (intercept - knots[0]) ** 2
            return float(doubt - right @ np.log(chances) - (totals - right) @ np.log1p(-chances))

        bounds = [(0.5, 1), (None, None), *[(-2, 2)] * (len(knots) + 1)]
        ceiling, intercept, *logarithms = minimize(loss, [0.7, knots[0], *np.zeros(len(knots) + 1)], bounds=bounds).x
        return cls(knots, np.exp(logarithms), float(intercept + np.log(ceiling)))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        odds = self.intercept + self.slopes[0] * (scores - self.knots[0])
        for knot, change in zip(self.knots, np.diff(self.slopes), strict=True):
            odds += change * np.maximum(scores - knot, 0)
        return np.asarray(odds)


def probability(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds.astype(np.float64))))
