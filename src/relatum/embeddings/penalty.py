"""Steer the regulariser by validation facts, within one run.

The best weight differs tenfold between graphs, and their shape foretells it only roughly. But it shows
in the scores: with too little penalty the model is overconfident about held-out facts, and with too much it is
timid. Its ranks are best about where it is neither, or a little overconfident.
"""

import numpy as np

from relatum.embeddings.tiles import Tiles

_GAIN = 2.0  # the best factor grows about as the cube root of the weight, so this corrects two thirds of the error
_MOST_CHANGE = 1.6
_LIMITS = 1e-4, 0.3


def steered(strength: float, aim: float, tiles: Tiles, queries: np.ndarray) -> float:
    """Give the weight to go on with, judging by held-out (anchor, direction, answer) rows.

    `aim` is the factor on the scores that should fit them best: under 1, the model is left overconfident.
    """
    change = (aim / max(best_factor(aim, tiles, queries), 1e-3)) ** _GAIN
    limits = np.multiply(_LIMITS, tiles.embedding.model.recipe.strength)
    return float(np.clip(strength * np.clip(change, 1 / _MOST_CHANGE, _MOST_CHANGE), *limits))


def best_factor(aim: float, tiles: Tiles, queries: np.ndarray) -> float:
    """Estimate the factor on the scores that minimises the queries' cross-entropy, by one Newton step from the aim."""
    slopes, curvatures = tiles.moments(queries, aim)
    return aim - float(slopes.sum() / max(curvatures.sum(), 1e-9))
