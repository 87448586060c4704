"""How far clusterings agree: the adjusted Rand index, and the overlap filter that rests on it."""

from collections.abc import Sequence

import numpy as np

from relatum.runtime.compiling import jit

_MOST_COMPARED = 20_000  # items; the index of a sample this large is within about 0.01


def rand_indices(labellings: Sequence[np.ndarray]) -> np.ndarray:
    """Give the adjusted Rand index of every two labellings."""
    if not labellings:
        return np.empty((0, 0))
    size = len(labellings[0])
    chosen = np.sort(np.random.default_rng(0).choice(size, min(size, _MOST_COMPARED), replace=False))
    together = _pairs_together(np.stack([labels[chosen] for labels in labellings]).astype(np.uint8))
    alone = together.diagonal()
    expected = np.outer(alone, alone) / max(len(chosen) * (len(chosen) - 1) / 2, 1)
    most = np.add.outer(alone, alone) / 2 - expected
    return np.asarray(np.divide(together - expected, most, out=np.ones_like(most), where=most != 0).clip(max=1))


def overlap_filter(indices: np.ndarray, alpha: float) -> list[int]:
    """Keep each labelling, in order, unless its index with one already kept exceeds alpha."""
    kept: list[int] = []
    for place in range(len(indices)):
        if not (indices[place, kept] > alpha).any():
            kept.append(place)
    return kept


@jit()
def _pairs_together(labels):  # type: ignore[no-untyped-def]
    """Count, for every two rows of labels, the pairs of items that both put in one cluster."""
    width = np.int64(labels.max()) + 1
    together, table = np.zeros((len(labels), len(labels))), np.empty(width * width, np.int32)
    for first in range(len(labels)):
        for second in range(first + 1):
            table[:] = 0
            for item in range(labels.shape[1]):
                table[np.uint64(labels[first, item] * width + labels[second, item])] += 1
            for count in table:
                together[first, second] += count * (count - 1.0) / 2
            together[second, first] = together[first, second]
    return together
