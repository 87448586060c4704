"""The training step's operations in plain torch, for any device. `compiled.py` is their fast twin for the CPU."""

from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-20  # under the optimisers' square roots
MEAN_DECAY, SQUARE_DECAY = 0.9, 0.999  # Adam's
NEVER = -1e30  # the offset of a candidate that is no negative
SOFTMAX, MARGIN, BINARY = range(3)


class Loss(NamedTuple):
    """The pairwise losses weight a query's negatives by the softmax of temperature x score + offset."""

    kind: int
    margin: float = 0.0  # the lead that MARGIN asks for, or what BINARY adds to every score
    temperature: float = 0.0


class Gradient(NamedTuple):
    """A step's gradient in one table. A row may stand in several places, and gets their sum."""

    own_rows: Tensor  # (n,): rows that one query or one run fetched
    own: Tensor  # (n, dim)
    shared_rows: Tensor  # (candidates,): the rows that every query used
    shared: Tensor  # (shards, candidates or more, dim): one term for each shard of the batch
    uses: Tensor  # (candidates,): how many of the batch's queries each one answers


class Descent(NamedTuple):
    """How a step moves a table. The penalty, strength x the sum of modulus^power, counts once for each use of a row."""

    rate: float
    strength: float
    power: float
    width: int  # the reals in a coordinate, of which the modulus is taken: 1 or 2
    steps: int  # so far, with this one


def gather(table: Tensor, rows: Tensor, out: Tensor) -> None:
    """Copy the rows into `out`, in its precision."""
    out.copy_(table[rows])


def slopes(scores: Tensor, targets: Tensor, offsets: Tensor, barred: Tensor, run: int, loss: Loss) -> None:
    """Replace scores by the loss's slopes in them.

    The answers of a query's own run are candidates for certain, so they take no offset. `barred` marks the pairs that
    are no negatives; it may have no rows.
    """
    chosen = torch.arange(scores.shape[1], device=scores.device) == targets[:, None]
    certain = chosen.unflatten(0, (-1, run)).any(1).repeat_interleave(run, 0)
    shifts, values = torch.where(certain, 0, offsets), scores.float()
    if len(barred):
        shifts = shifts.masked_fill(barred & ~chosen, NEVER)
    if loss.kind == SOFTMAX:
        scores.copy_((values + shifts).softmax(1) - chosen.float())
        return
    shifts, own = shifts.masked_fill(chosen, NEVER), values.gather(1, targets[:, None])
    weights = (loss.temperature * values + shifts).softmax(1) * (shifts > NEVER / 2)
    if loss.kind == MARGIN:
        pushes = weights * (loss.margin - own + values > 0)
        pull = pushes.sum(1, keepdim=True)
    else:
        pushes, pull = weights * (values + loss.margin).sigmoid(), (-own - loss.margin).sigmoid()
    scores.copy_(pushes - pull * chosen)


def add_up(gradient: Gradient, totals: Tensor) -> None:
    """Write each row's sum into `totals`, in its precision."""
    rows, terms = _terms(gradient)
    totals.copy_(terms.new_zeros(totals.shape).index_add_(0, rows, terms))


def descend(
    weights: Tensor, squares: Tensor, means: Tensor, gradient: Gradient, descent: Descent, part: int, parts: int
) -> None:
    """Step in the rows that the gradient touches, by Adam or, without `means`, by Adagrad. Part 0 does it all.

    Every place of a repeated row computes the same step. To find the distinct rows would make the host wait.
    """
    if part:
        return
    rows, terms = _terms(gradient)
    slots = torch.searchsorted(rows.sort().values, rows)
    uses, before = torch.cat([gradient.uses, torch.ones_like(gradient.own_rows)]), weights[rows]
    if descent.strength:
        coordinates = before.unflatten(1, (-1, descent.width))
        moduli = (coordinates.square().sum(2, keepdim=True) + EPSILON).sqrt()
        pulls = (coordinates * moduli ** (descent.power - 2)).flatten(1)
        terms.addcmul_(pulls, uses[:, None].float(), value=descent.strength * descent.power)
    total = torch.zeros_like(terms).index_add_(0, slots, terms)[slots]
    if len(means):
        square, direction = squares[rows].lerp_(total**2, 1 - SQUARE_DECAY), means[rows].lerp_(total, 1 - MEAN_DECAY)
        means[rows], rate = direction, adam_rate(descent)
    else:
        square, direction, rate = squares[rows].addcmul_(total, total), total, descent.rate
    squares[rows] = square
    weights[rows] = before.addcdiv_(direction, (square + EPSILON).sqrt_(), value=-rate)


def _terms(gradient: Gradient) -> tuple[Tensor, Tensor]:
    shared = gradient.shared[:, : len(gradient.shared_rows)].sum(0, dtype=torch.float32)
    return torch.cat([gradient.shared_rows, gradient.own_rows]), torch.cat([shared, gradient.own])


def adam_rate(descent: Descent) -> float:
    return float(descent.rate * (1 - SQUARE_DECAY**descent.steps) ** 0.5 / (1 - MEAN_DECAY**descent.steps))
