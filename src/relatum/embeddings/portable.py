"""The training step's operations in plain torch, for any device. `compiled.py` is their fast twin for the CPU."""

from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-20  # under Adagrad's square root


class Gradient(NamedTuple):
    """A step's gradient in one table. A row may stand in several places, and gets their sum."""

    own_rows: Tensor  # (batch,): each query's anchor, or its relation
    own: Tensor  # (batch, dim)
    shared_rows: Tensor  # (candidates,): the rows that every query was compared with
    shared: Tensor  # (shards, candidates or more, dim): one term for each shard of the batch
    uses: Tensor  # (candidates,): how many of the batch's queries each one answers


def gather(table: Tensor, rows: Tensor, out: Tensor) -> None:
    """Copy the rows into `out`, in its precision."""
    out.copy_(table[rows])


def softmax_slopes(scores: Tensor, targets: Tensor, offsets: Tensor) -> None:
    """Replace scores by the slopes of the cross-entropy. `offsets` are added to all but each query's target."""
    chosen = torch.arange(scores.shape[1], device=scores.device) == targets[:, None]
    logits = scores.float() + torch.where(chosen, 0, offsets)
    scores.copy_(logits.softmax(1) - chosen.float())


def adagrad(
    weights: Tensor, squares: Tensor, gradient: Gradient, rate: float, n3: float, width: int, part: int, parts: int
) -> None:
    """Take a step in the rows that the gradient touches and that `part` owns.

    The N3 penalty, the cubed moduli of coordinates `width` reals wide, applies once for each use of a row in a fact.
    """
    touched = torch.cat([gradient.shared_rows, gradient.own_rows])
    terms = torch.cat([gradient.shared[:, : len(gradient.shared_rows)].float().sum(0), gradient.own])
    uses = torch.cat([gradient.uses, torch.ones_like(gradient.own_rows)])
    owned = touched % parts == part
    rows, slots = touched[owned].unique(return_inverse=True)
    counts = torch.zeros_like(rows).index_add_(0, slots, uses[owned])
    coordinates = weights[rows].unflatten(1, (-1, width))
    penalty = (coordinates * coordinates.norm(dim=2, keepdim=True)).flatten(1)
    total = (3 * n3 * counts[:, None] * penalty).index_add_(0, slots, terms[owned])
    squares[rows] += total * total
    weights[rows] -= rate * total / (squares[rows] + EPSILON).sqrt()
