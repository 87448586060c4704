"""Weighted k-means for a few thousand points in a few dimensions, as thousands of runs need it.

Points are stored a dimension to a row, so that the inner loops run along the points.
"""

import numpy as np

from relatum.runtime.compiling import jit

_MOST_POINTS, _MOST_ROUNDS, _BLOCK = 4096, 100, 256


def k_means(points: np.ndarray, weights: np.ndarray, k: int, starts: int, random: np.random.Generator) -> np.ndarray:
    """Give the best centres of several starts, or fewer than k if fewer points differ."""
    if len(points) > _MOST_POINTS:
        drawn = random.choice(len(points), _MOST_POINTS, p=weights / weights.sum())
        chosen, weights = np.unique(drawn, return_counts=True)
        points = points[chosen]
    by_dimension, weights = np.ascontiguousarray(points.T, np.float32), weights.astype(np.float32)
    runs = []
    for draws in random.random((starts, k, 2 + int(np.log(k)))):
        centres = _seeds(by_dimension, weights, draws)
        runs.append((_lloyd(by_dimension, weights, centres), centres))
    return np.asarray(min(runs, key=lambda run: run[0])[1])


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each point's nearest centre, the first if there is a tie, and the squared distance."""
    labels, distances = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    _nearest(np.ascontiguousarray(points.T, np.float32), np.ascontiguousarray(centres, np.float32), labels, distances)
    return labels, distances


@jit(fastmath=True)
def _nearest(points, centres, labels, distances):  # type: ignore[no-untyped-def]
    squares = np.empty(_BLOCK, np.float32)
    for start in range(0, points.shape[1], _BLOCK):
        best, closest = distances[start : start + _BLOCK], labels[start : start + _BLOCK]
        for centre in range(len(centres)):
            for i in range(len(best)):
                squares[i] = 0
            for dimension in range(len(points)):
                line, middle = points[dimension, start : start + _BLOCK], centres[centre, dimension]
                for i in range(len(best)):
                    squares[i] += (line[i] - middle) * (line[i] - middle)
            for i in range(len(best)):
                closer = (centre == 0) | (squares[i] < best[i])
                closest[i] = np.int32(centre) if closer else closest[i]
                best[i] = squares[i] if closer else best[i]


@jit(fastmath=True)
def _seeds(points, weights, draws):  # type: ignore[no-untyped-def]
    """Greedy k-means++. `draws` has a row of uniform numbers for each centre, one for each candidate."""
    dimensions, count = points.shape
    centres, candidate = np.empty((len(draws), dimensions), np.float32), np.empty((1, dimensions), np.float32)
    labels, trial, kept = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.float32)
    gaps, running = np.ones(count, np.float32), np.empty(count)
    first_total = 0.0
    for centre in range(len(draws)):
        total = 0.0
        for i in range(count):
            total += weights[i] * gaps[i]
            running[i] = total
        first_total = total if centre == 1 else first_total
        if total <= 1e-8 * first_total:  # all that is left is rounding
            return centres[:centre]
        least = np.float32(-1)
        for draw in draws[centre, : 1 if centre == 0 else draws.shape[1]]:
            chosen = min(np.searchsorted(running, draw * total), count - 1)
            for dimension in range(dimensions):
                candidate[0, dimension] = points[dimension, chosen]
            _nearest(points, candidate, labels, trial)
            cost = np.float32(0)
            for i in range(count):
                trial[i] = trial[i] if centre == 0 else min(trial[i], gaps[i])
                cost += weights[i] * trial[i]
            if least < 0 or cost < least:
                least, kept, trial = cost, trial, kept
                for dimension in range(dimensions):
                    centres[centre, dimension] = candidate[0, dimension]
        gaps, kept = kept, gaps
    return centres


@jit(fastmath=True)
def _lloyd(points, weights, centres):  # type: ignore[no-untyped-def]
    """Move the centres until the cost all but stops falling, and return it. Only points that move are summed again."""
    dimensions, count = points.shape
    labels, before, distances = np.empty(count, np.int32), np.full(count, -1, np.int32), np.empty(count, np.float32)
    sums, masses, last = np.zeros((len(centres), dimensions)), np.zeros(len(centres)), np.float32(-1)
    for _ in range(_MOST_ROUNDS):
        _nearest(points, centres, labels, distances)
        cost = np.float32(0)
        for i in range(count):
            cost += weights[i] * distances[i]
        if 0 <= last <= cost * (1 + 1e-4):
            break
        last = cost
        for i in range(count):
            if labels[i] != before[i]:
                for centre, weight in ((labels[i], weights[i]), (before[i], -weights[i])):
                    if centre >= 0:
                        masses[centre] += weight
                        for dimension in range(dimensions):
                            sums[centre, dimension] += np.float64(weight) * points[dimension, i]
                before[i] = labels[i]
        for centre in range(len(centres)):
            for dimension in range(dimensions if masses[centre] > 0.5 else 0):
                centres[centre, dimension] = sums[centre, dimension] / masses[centre]
    return cost
