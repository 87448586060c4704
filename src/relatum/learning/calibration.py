"""From a ranker's score to the log-odds that a fact is true.

Held-out facts show the chance p that a fact outside the training part was held out. If the graph lacks as many facts
again, then a fact in neither part is true with chance p / (1 - p). So a certain fact has p = 1/2: its like are as
often missing as held out. Where the best scores reach a higher p, say c, the graph lacks fewer such facts (Elkan and
Noto, 2008), and the chance is p / (1 - p (1 - c) / c). That is still p for unlikely facts, and 1 at p = c.
"""

from dataclasses import dataclass

import numpy as np

_KNOT_SHARES = 0.1, 0.3, 0.5, 0.7, 0.85, 0.95  # of the right rows lie under each knot
_BEST_SHARE = 0.97  # of them lie under the score whose p is the ceiling
_BINS, _POINTS = 512, 64
_TRUST = 4  # that the slope does not change; it matters only with few examples
_SUREST, _LEAST_SLOPE = 0.99, 0.02


@dataclass(frozen=True, eq=False)
class Calibration:
    """An increasing function that is straight between its points, and goes on straight past them."""

    scores: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Calibration":
        if not labels.any():
            return cls(np.arange(2.0), np.arange(2.0))
        held_out = _held_out(scores, labels, weights)
        ceiling = max(float(probability(held_out(np.quantile(scores[labels], [_BEST_SHARE])))[0]), 0.5)
        points = np.linspace(held_out.scores[0], held_out.scores[-1] + 4, _POINTS)
        chances = probability(held_out(points))
        chances = np.minimum(chances / np.maximum(1 - chances * (1 - ceiling) / ceiling, 1e-9), _SUREST)
        rises = np.maximum(np.diff(log_odds := np.log(chances / (1 - chances))), _LEAST_SLOPE * np.diff(points))
        return cls(points, log_odds[0] + np.r_[0, rises.cumsum()])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        first, last = (np.diff(self.log_odds) / np.diff(self.scores))[[0, -1]]
        beyond = first * np.minimum(scores - self.scores[0], 0) + last * np.maximum(scores - self.scores[-1], 0)
        return np.asarray(np.interp(scores, self.scores, self.log_odds) + beyond)


def probability(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -log_odds.astype(np.float64))))


def _held_out(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """Fit the log-odds of being held out, by maximum likelihood."""
    from scipy.optimize import minimize

    knots, low = np.unique(np.quantile(scores[labels], _KNOT_SHARES).round(2)), scores.min()
    knots = np.r_[knots[0] - 2, knots, knots[-1] + 2]
    bins = ((scores - low) / (scores.max() - low + 1e-6) * _BINS).astype(np.int64)
    totals, right, sums = (np.bincount(bins, weights * values) for values in (1, labels, scores))
    centres, right, totals = sums[totals > 0] / totals[totals > 0], right[totals > 0], totals[totals > 0]

    def curve(parameters: np.ndarray) -> Calibration:
        return Calibration(
            knots, knots[0] + parameters[0] + np.r_[0, (np.exp(parameters[1:]) * np.diff(knots)).cumsum()]
        )

    def loss(parameters: np.ndarray) -> float:
        odds, changes = curve(parameters)(centres), np.diff(parameters[1:], prepend=0)
        doubt = _TRUST * changes @ changes + parameters[0] ** 2 / 8
        return float((totals @ np.logaddexp(0, odds) - right @ odds + doubt) / right.sum())

    return curve(minimize(loss, np.zeros(len(knots)), bounds=[(None, None), *[(-3, 1.5)] * (len(knots) - 1)]).x)
