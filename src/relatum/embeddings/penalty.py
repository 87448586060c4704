"""Steer the regulariser by validation facts, within one run.

The best weight differs tenfold between graphs, and their shape foretells it only roughly. But it shows
in the scores: with too little penalty the model is overconfident about held-out facts, and with too much it is
timid. Its ranks are best about where it is neither, or a little overconfident.
"""

import numpy as np
import torch

from relatum.embeddings.embedding import Embedding
from relatum.ranking.scorer import queries_at_once
from relatum.runtime.threads import for_each

_GAIN = 2.0  # the best factor grows about as the cube root of the weight, so this corrects two thirds of the error
_MOST_CHANGE = 1.6
_LIMITS = 1e-4, 0.3


def steered(strength: float, aim: float, embedding: Embedding, queries: np.ndarray, threads: int) -> float:
    """Give the weight to go on with, judging by held-out (anchor, direction, answer) rows.

    `aim` is the factor on the scores that should fit them best: under 1, the model is left overconfident.
    """
    change = (aim / max(best_factor(aim, embedding, queries, threads), 1e-3)) ** _GAIN
    limits = np.multiply(_LIMITS, embedding.model.recipe.strength)
    return float(np.clip(strength * np.clip(change, 1 / _MOST_CHANGE, _MOST_CHANGE), *limits))


def best_factor(aim: float, embedding: Embedding, queries: np.ndarray, threads: int) -> float:
    """Estimate the factor on the scores that minimises the queries' cross-entropy, by one Newton step from the aim."""
    slopes, curvatures = np.empty((2, len(queries)))
    size = queries_at_once(embedding.entities, 128)

    def measure(first: int) -> None:
        anchors, directions, answers = queries[first : first + size].T
        scores = torch.from_numpy(embedding.scores(anchors, directions))
        scores -= scores[np.arange(len(answers)), answers.astype(np.int64)][:, None]
        weighted = (aim * scores).softmax(1).mul_(scores)
        means = weighted.sum(1)
        slopes[first : first + size] = means.numpy()
        curvatures[first : first + size] = (weighted.mul_(scores).sum(1) - means**2).numpy()

    for_each(measure, [(first,) for first in range(0, len(queries), size)], threads)
    return aim - float(slopes.sum() / max(curvatures.sum(), 1e-9))
