"""Tables that several processes train. Each process takes a batch of its own, and knows those of all the others."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.cluster import Cluster
from relatum.embeddings.portable import Gradient
from relatum.embeddings.table import Table, Wanted


class ShardedTable(Table):
    """Holds one process's rows and their optimiser state. A step borrows rows, and sends their gradients back."""

    def __init__(self, weights: Tensor, pace: float, optimiser: str, cluster: Cluster, precision: torch.dtype) -> None:
        super().__init__(weights, pace, optimiser)
        self._cluster, self._precision, self._stride = cluster, precision, 1 << 40

    def prepare(self, wanted: Sequence[Wanted]) -> None:
        cluster, device = self._cluster, self.rows.device
        needs = [_merged(self._by_owner(rows), uses) for rows, uses in wanted]
        bounds = [keys.searchsorted(np.arange(cluster.size + 1) * self._stride) for keys, _ in needs]
        mine = [slice(*cuts[cluster.rank : cluster.rank + 2]) for cuts in bounds]
        keys, uses = (np.concatenate([need[i][part] for need, part in zip(needs, mine, strict=True)]) for i in (0, 1))
        self._lent, self._uses = torch.from_numpy(np.stack([keys % self._stride, uses])).to(device)
        self._sizes = [part.stop - part.start for part in mine], np.diff(bounds[cluster.rank]).tolist()
        self._keys = torch.from_numpy(needs[cluster.rank][0]).to(device)
        lent = super().fetch(self._lent, self.rows.new_empty(len(keys), self.rows.shape[1], dtype=self._precision))
        self._borrowed = cluster.exchanged(lent, *self._sizes)

    def fetch(self, rows: Tensor, out: Tensor) -> Tensor:
        self._operations.gather(self._borrowed, self._places(rows), out)
        return out

    def collected(self, gradient: Gradient) -> Gradient:
        places = gradient._replace(
            own_rows=self._places(gradient.own_rows), shared_rows=self._places(gradient.shared_rows)
        )
        self._operations.add_up(places, self._borrowed)
        terms = self._cluster.exchanged(self._borrowed, *self._sizes[::-1])
        return Gradient(self._lent[:0], gradient.own[:0], self._lent, terms[None], self._uses)

    def _by_owner(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows % self._cluster.size * self._stride + rows // self._cluster.size)

    def _places(self, rows: Tensor) -> Tensor:
        """A batch's padding was not borrowed, and gets any row."""
        keys = rows % self._cluster.size * self._stride + rows // self._cluster.size
        return torch.searchsorted(self._keys, keys).clamp_(max=len(self._keys) - 1)


class ReplicatedTable(Table):
    """Every process holds it whole, and takes the same step with the sum of their gradients."""

    def __init__(self, weights: Tensor, pace: float, optimiser: str, cluster: Cluster) -> None:
        super().__init__(weights, pace, optimiser)
        self._cluster = cluster

    def prepare(self, wanted: Sequence[Wanted]) -> None:
        rows, uses = _merged(*map(np.concatenate, zip(*wanted, strict=True)))
        self._touched, self._uses = torch.from_numpy(np.stack([rows, uses])).to(self.rows.device)

    def collected(self, gradient: Gradient) -> Gradient:
        own, shared = (torch.searchsorted(self._touched, rows) for rows in (gradient.own_rows, gradient.shared_rows))
        totals = self.rows.new_empty(len(self._touched), self.rows.shape[1])
        self._operations.add_up(gradient._replace(own_rows=own, shared_rows=shared), totals)
        return Gradient(own[:0], totals[:0], self._touched, self._cluster.summed(totals)[None], self._uses)


def _merged(rows: np.ndarray, uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(rows, return_inverse=True)
    return distinct, np.bincount(places, uses).astype(np.int64)
