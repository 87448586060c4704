"""Early stopping that does not mistake noise for decline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relatum.embeddings.embedding import Embedding


@dataclass(frozen=True)
class Best:
    """The model to keep: the latest whose validation MRR is within two standard errors of the highest seen.

    A small validation set peaks by chance, and as the learning rate falls, later models are truly better.
    """

    embedding: Embedding
    epochs: int  # that it had trained for
    mrr: float
    peak: np.ndarray  # each validation query's reciprocal rank, when their mean was highest


def after_check(
    best: Best | None, snapshot: Callable[[], Embedding], epochs: int, reciprocal_ranks: np.ndarray
) -> Best:
    peak = reciprocal_ranks
    if best is not None:
        gains = reciprocal_ranks - best.peak
        if gains.mean() < -2 * gains.std() / np.sqrt(gains.size):
            return best
        peak = reciprocal_ranks if gains.mean() >= 0 else best.peak
    return Best(snapshot(), epochs, float(reciprocal_ranks.mean()), peak)
