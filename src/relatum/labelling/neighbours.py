"""The known labels of linked entities, as features."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from relatum.labelling.paths import Path, Walker
from relatum.latent.neighbourhoods import without

_INNER_FOLDS = 5


def labelled_reach(walker: Walker, path: Path, entities: np.ndarray, horizon: float | None) -> csr_array:
    """Count the walks to each of the entities whose label is known by the root's moment."""
    reach = walker.reach(path)[:, entities]
    if walker.clock:
        known = walker.clock.moments[entities[reach.indices]] + (horizon or 0)
        return without(reach, ~(known < walker.cutoffs(reach)))
    return reach


def label_shares(reaches: Sequence[csr_array], known: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """Give for each path the mean target of the `known` entities that a row reaches, shrunk towards 0.

    `reaches` have a column for each labelled entity, and `targets` are centred.
    """
    weights = np.zeros((reaches[0].shape[1] if reaches else 0, 1 + targets.shape[1]), np.float32)
    if reaches:
        weights[known] = np.hstack([np.ones((len(known), 1)), targets])
    return [(sums := reach @ weights)[:, 1:] / (1 + sums[:, :1]) for reach in reaches]


def masked_label_shares(
    reaches: Sequence[csr_array], train: np.ndarray, targets: np.ndarray, seed: int
) -> list[np.ndarray]:
    """Give the shares of every labelled row. A training row's rest on the other inner folds alone.

    Leaving out only its own label would not do: among rows that all reach each other, the share would then be
    lowest for exactly those that have the label.
    """
    shares = label_shares(reaches, train, targets)
    inner = (
        np.random.default_rng(seed).integers(_INNER_FOLDS, size=reaches[0].shape[0])[train] if reaches else train[:0]
    )
    for fold in np.unique(inner):
        rows = train[inner == fold]
        masked = label_shares(reaches, train[inner != fold], targets[inner != fold])
        for whole, part in zip(shares, masked, strict=True):
            whole[rows] = part[rows]
    return shares
