"""Lists of candidates with a few right ones among them, and the loss that rankers learn them by.

The loss has two terms. A softmax within each list sets the order. A logistic term over all lists, including those
with no right candidate, makes the scores of different lists comparable.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relatum.runtime.compiling import jit

_LOGISTIC_SHARE = 0.5
_STEEPEST = 20.0  # bounds the pull of a wrong row that stands for very many


class Sample(NamedTuple):
    """Some rows, list by list. Each stands for `counts` rows of its list, and `weights` of all lists."""

    rows: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def lists(self, first: int, stop: int) -> "Sample":
        some = slice(self.starts[first], self.starts[stop])
        return Sample(self.rows[some], self.starts[first : stop + 1] - some.start, *(a[some] for a in self[2:]))

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the loss's first and second derivatives in the rows' scores."""
        first, second = _slopes(scores.astype(np.float32), *self[1:])
        return first, second


@dataclass(frozen=True, eq=False)
class Lists:
    columns: np.ndarray  # float16 (rows, width)
    groups: np.ndarray  # a small whole number for each row
    labels: np.ndarray
    counts: np.ndarray  # how many of its list's candidates each row stands for
    starts: np.ndarray  # of each list, and the end
    weights: np.ndarray  # how many lists each stands for
    offsets: np.ndarray  # of each list: how much higher its log-odds are than those to be learned

    def sample(self, usable: np.ndarray, scores: np.ndarray, wrong: int, random: np.random.Generator) -> Sample:
        """Draw the usable right rows, and about `wrong` others for each list that has one, mostly high `scores`."""
        order, draws = random.permutation(len(self.weights)), random.random(len(scores), np.float32)
        rows, lists, counts = _draw(
            order, self.starts, self.labels, usable, scores, self.counts, self.weights, wrong, draws
        )
        starts = np.flatnonzero(np.diff(lists, prepend=-1, append=-1))
        return Sample(rows, starts, self.labels[rows], counts, counts * self.weights[lists], self.offsets[lists])


@jit(error_model="numpy")
def _draw(
    order: np.ndarray, starts: np.ndarray, labels: np.ndarray, usable: np.ndarray, scores: np.ndarray,
    counts: np.ndarray, weights: np.ndarray, wrong: int, draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    rows, lists, size = np.empty(len(labels), np.int32), np.empty(len(labels), np.int32), 0
    standing, odds = np.empty(len(labels), np.float32), np.empty((starts[1:] - starts[:-1]).max(), np.float32)
    for chosen in order:
        first, stop, rights, total = starts[chosen], starts[chosen + 1], 0, 1e-30
        for row in range(first, stop):
            odds[row - first] = counts[row] * np.exp(min(scores[row], np.float32(5)))
            rights += usable[row] and labels[row]
            total += odds[row - first] * (usable[row] and not labels[row])
        wanted = wrong * np.sqrt(rights) + 0.5
        for row in range(first, stop):
            for_order = wanted * (0.7 * odds[row - first] / total + 0.3 / (stop - first))
            chance = 1.0 if labels[row] else min(1.0, for_order + 4 * weights[chosen] * odds[row - first])
            if usable[row] and draws[row] < chance:
                rows[size], lists[size], standing[size] = row, chosen, counts[row] / chance
                size += 1
    return rows[:size].copy(), lists[:size].copy(), standing[:size].copy()


@jit(error_model="numpy")
def _slopes(
    scores: np.ndarray, starts: np.ndarray, labels: np.ndarray, counts: np.ndarray, weights: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Each right row competes with its list's wrong rows, and not with the other right ones."""
    first, second, odds = np.empty_like(scores), np.empty_like(scores), np.empty(len(scores))
    for chosen in range(len(starts) - 1):
        rows, wrong, pull, bend = range(starts[chosen], starts[chosen + 1]), 0.0, 0.0, 0.0
        for row in rows:
            odds[row] = np.exp(min(max(np.float64(scores[row] + offsets[row]), -60.0), 60.0))
            wrong += 0.0 if labels[row] else counts[row] * odds[row]
        for row in rows:
            if labels[row]:
                pull, bend = pull + 1 / (odds[row] + wrong), bend + 1 / (odds[row] + wrong) ** 2
        for row in rows:
            if labels[row]:
                share = odds[row] / (odds[row] + wrong)
                slope, curve = share - 1, share * (1 - share)
            else:
                mass = counts[row] * odds[row]
                slope, curve = mass * pull, mass * pull - mass * mass * bend
            chance, weight = odds[row] / (1 + odds[row]), _LOGISTIC_SHARE * weights[row]
            first[row] = slope + min(weight * (chance - labels[row]), _STEEPEST)
            second[row] = max(curve + min(weight * chance * (1 - chance), _STEEPEST), 1e-9)
    return first, second
