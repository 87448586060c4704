"""Summaries scaled for kernels: a view each for the entity's own columns, the near, the far, and identities."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from relatum.labelling.summaries import SPARSE_KINDS, Block
from relatum.learning.kernels import View

Matrices = Sequence[np.ndarray | csr_array]
_MOST_DEVIATIONS = 4


@dataclass(frozen=True, eq=False)
class Scaling:
    """How to scale each block's columns. Within a view, each path weighs the same."""

    views: list[int]  # of each block; -1 for a narrowed one, since those are many and mostly noise
    centres: list[np.ndarray]
    spreads: list[np.ndarray]  # for a sparse block, the inverse of the columns' rarity
    weights: list[float]

    @classmethod
    def of(cls, blocks: Sequence[Block], matrices: Matrices) -> "Scaling":
        centres, spreads = [], []
        for values in matrices:
            if isinstance(values, csr_array):
                holders = np.bincount(values.indices, minlength=values.shape[1])
                centres.append(holders / values.shape[0])
                spreads.append(1 / (np.log((1 + values.shape[0]) / (1 + holders)) + 1))
            else:
                centres.append(np.nanmean(values, axis=0, dtype=float))
                spreads.append(np.sqrt(np.nansum((values - centres[-1]) ** 2, axis=0) / len(values)).clip(1e-30))
        depths = [3 if b.kind in SPARSE_KINDS else 4 if b.kind == "latent" else min(len(b.path), 2) for b in blocks]
        used = sorted({depth for depth, block in zip(depths, blocks, strict=True) if not block.narrowed})
        views = [-1 if block.narrowed else used.index(depth) for depth, block in zip(depths, blocks, strict=True)]
        plain = cls(views, centres, spreads, [1.0] * len(blocks))
        variances = np.array([_variance(plain.scaled(place, values)) for place, values in enumerate(matrices)])
        keys = [
            (view, block.path if depth != 3 else place)
            for place, (view, block, depth) in enumerate(zip(views, blocks, depths, strict=True))
        ]
        paths = np.array([keys.index(key) for key in keys], int)
        in_view = Counter(view for view, _ in set(keys))
        weights = [
            (2 * max(total, 1e-9) * in_view[view]) ** -0.5
            for total, view in zip(np.bincount(paths, variances)[paths].tolist(), views, strict=True)
        ]
        return cls(views, centres, spreads, weights)

    def scaled(self, place: int, values: np.ndarray | csr_array) -> View:
        """Give deviations from the mean, with a missing value at 0; or rarity-weighted presence, of length 1."""
        if isinstance(values, csr_array):
            weighted = values.sign() @ diags_array(1 / self.spreads[place])
            lengths = np.sqrt((weighted * weighted).sum(axis=1)).clip(1e-9)
            return csr_array(diags_array(self.weights[place] / lengths) @ weighted, dtype=np.float32)
        deviations = ((values - self.centres[place]) / self.spreads[place]).astype(np.float32)
        return np.nan_to_num(deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), copy=False) * np.float32(
            self.weights[place]
        )

    def apply(self, matrices: Matrices) -> list[View]:
        found = []
        for view in range(max(self.views, default=-1) + 1):
            parts = [self.scaled(place, matrices[place]) for place in self.blocks_of(view)]
            found.append(hstack(parts, "csr") if isinstance(parts[0], csr_array) else np.hstack(parts))
        return found

    def blocks_of(self, view: int) -> list[int]:
        return [place for place, its in enumerate(self.views) if its == view]


def _variance(view: View) -> float:
    return float((view * view).sum() / view.shape[0] - (view.mean(axis=0) ** 2).sum())
