"""Choosing the few features worth reading."""

import numpy as np
from scipy.special import entr

from relatum.latent.fitting import Fitted

_MOST_COMPARED, _BLOCK = 4000, 500
_MOST_SHARED = 0.5  # the Jaccard index past which a feature only repeats one already chosen


def merits(fitted: Fitted, interests: np.ndarray) -> np.ndarray:
    """Choose greedily, and give each feature its merit when chosen, or else 0.

    A good feature is of fair size, has much to be said about it, is found by several interpretations and already among
    few clusters, and overlaps little with those chosen before it.
    """
    items = fitted.memberships.shape[1]
    labels, counts = fitted.memberships[:, :: items // _MOST_COMPARED + 1], [c.count for _, c in fitted.clusterings()]
    members = np.vstack([row == np.arange(n)[:, None] for row, n in zip(labels, counts, strict=True)], dtype=np.float32)
    sizes, share = members.sum(axis=1), members.mean(axis=1)

    def jaccards(rows: slice) -> np.ndarray:
        shared = members[rows] @ members.T
        return np.asarray(shared / np.maximum(sizes[rows, None] + sizes - shared, 1))

    family_starts = np.cumsum([0, *(sum(c.count for c in family.clusterings) for family in fitted.families[:-1])])
    blocks = (jaccards(slice(start, start + _BLOCK)) for start in range(0, len(sizes), _BLOCK))
    consensus = np.concatenate([np.maximum.reduceat(block, family_starts, axis=1).mean(axis=1) for block in blocks])
    balance = (entr(share) + entr(1 - share)) * np.minimum(1, 2 * (1 - share)) ** 0.25
    scores, found = interests * np.sqrt(consensus) * balance * (sizes > 1), np.zeros(len(sizes))
    scores /= np.sqrt(np.repeat(counts, counts))
    scores /= max(scores.max(), 1e-9)
    # Types that are large and can be seen in many ways come first, and pairs last. Each further one counts less.
    weight = np.log1p(min(items, 300)) * np.sqrt(len(fitted.families)) * (1 if len(fitted.group.types) == 1 else 0.4)
    while scores[best := scores.argmax()] > 0.05:
        found[best], weight = weight * scores[best], 0.9 * weight
        shared, jaccard = members @ members[best], jaccards(slice(best, best + 1))[0]
        # One that is just the rest of the type says nothing new either.
        rest = (sizes - shared) / np.maximum(labels.shape[1] - sizes[best] + shared, 1)
        scores *= np.where(jaccard > _MOST_SHARED, 0, 1 - jaccard) * (1 - 0.6 * rest**4)
    return found
