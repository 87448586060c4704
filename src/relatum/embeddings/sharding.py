"""Tables that several processes train. Each process takes a batch of its own, and knows those of all the others.

Rows and gradients travel while the next step is computed. So a gradient is applied one step late, and the rows that a
step borrows lack the two steps before it.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings.cluster import Arrival, Cluster
from relatum.embeddings.portable import Gradient
from relatum.embeddings.table import Table, Wanted

_FEW = 3  # processes; among so few, to send each the whole gradient is cheaper than a ring of sums
_STRIDE = 1 << 40  # parts the owners in a sorting key


class _Plan(NamedTuple):
    """One step's traffic in one table."""

    rows: Tensor  # held here, and to be updated: a run for each process that borrows them
    uses: Tensor
    lent: list[int]  # rows to each process
    borrowed: list[int]  # rows from each


class _Shared(Table):
    def __init__(self, weights: Tensor, pace: float, optimiser: str, cluster: Cluster, precision: torch.dtype) -> None:
        """Numbers travel in the `precision` of the products."""
        super().__init__(weights, pace, optimiser)
        self._precision, self._loans = precision, deque[Arrival]()
        self._cluster, self._plans, self._late = cluster, deque[_Plan](), deque[tuple[_Plan, Arrival]]()

    def collected(self, gradient: Gradient | None) -> Gradient | None:
        if gradient is not None:
            self._late.append((self._plans[0], self._sent(gradient, self._plans.popleft())))
        if len(self._late) <= (gradient is not None):
            return None
        plan, arrival = self._late.popleft()
        terms = arrival()
        if not len(terms):
            return None
        return Gradient(plan.rows[:0], self.rows[:0], plan.rows, terms.unflatten(0, (-1, len(plan.rows))), plan.uses)

    def _sent(self, gradient: Gradient, plan: _Plan) -> Arrival:
        raise NotImplementedError

    def _plan(self, rows: np.ndarray, uses: np.ndarray, lent: list[int], borrowed: list[int]) -> _Plan:
        both = torch.from_numpy(np.stack([rows, uses.astype(np.int64)])).to(self.rows.device)
        self._plans.append(_Plan(both[0], both[1], lent, borrowed))
        return self._plans[-1]


class ShardedTable(_Shared):
    """Holds one process's rows and their optimiser state. A step borrows rows, and sends their gradients back."""

    def prepare(self, wanted: Sequence[Wanted]) -> np.ndarray:
        rank, size = self._cluster.rank, self._cluster.size
        runs = []
        for other, (rows, uses) in enumerate(wanted):
            local, owners = np.divmod(rows, size)
            runs.append(_merged(local[owners == rank], uses[owners == rank]))
            if other == rank:
                keys, places = np.unique(owners * _STRIDE + local, return_inverse=True)
        borrowed = np.bincount(keys // _STRIDE, minlength=size).tolist()
        rows, uses = map(np.concatenate, zip(*runs, strict=True))
        plan = self._plan(rows, uses, [len(run) for run, _ in runs], borrowed)
        lent = super().fetch(plan.rows, self.rows.new_empty(len(rows), self.rows.shape[1], dtype=self._precision))
        self._loans.append(self._cluster.exchanging(lent, plan.lent, plan.borrowed))
        return np.asarray(places)

    def begin(self) -> None:
        self._borrowed = self._loans.popleft()()

    def fetch(self, rows: Tensor, out: Tensor) -> Tensor:
        self._operations.gather(self._borrowed, rows, out)
        return out

    def _sent(self, gradient: Gradient, plan: _Plan) -> Arrival:
        self._operations.add_up(gradient, self._borrowed)
        return self._cluster.exchanging(self._borrowed, plan.borrowed, plan.lent)


class ReplicatedTable(_Shared):
    """Every process holds it whole, and takes the same step with the sum of their gradients."""

    def prepare(self, wanted: Sequence[Wanted]) -> np.ndarray:
        self._plan(*_merged(*map(np.concatenate, zip(*wanted, strict=True))), [], [])
        return wanted[self._cluster.rank % len(wanted)][0]

    def _sent(self, gradient: Gradient, plan: _Plan) -> Arrival:
        own, shared = (torch.searchsorted(plan.rows, rows) for rows in (gradient.own_rows, gradient.shared_rows))
        size = self._cluster.size
        totals = self.rows.new_empty(
            len(plan.rows), self.rows.shape[1], dtype=self._precision if size <= _FEW else None
        )
        self._operations.add_up(gradient._replace(own_rows=own, shared_rows=shared), totals)
        if size > _FEW:
            return self._cluster.summing(totals)
        return self._cluster.exchanging(totals.repeat(size, 1), [len(totals)] * size, [len(totals)] * size)


def _merged(rows: np.ndarray, uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(rows, return_inverse=True)
    return distinct, np.bincount(places, uses)
