"""A small network that scores rows: two hidden layers beside a linear part, both adjusted for the row's group."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, silu

from relatum.learning.lists import Lists

_HIDDEN = 128
_ROWS = 512  # every product in scoring has one shape, so that a row's score does not depend on the others
_RATE, _DECAY, _GROUP_SHARE = 8e-3, 0.3, 0.3
_WRONG = 24
_STEPS_WANTED, _STEP_ROWS = 150, (256, 3072)  # in an epoch


@dataclass(frozen=True, eq=False)
class Network:
    centre: np.ndarray
    spread: np.ndarray
    layers: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls, lists: Lists, usable: np.ndarray, prior: np.ndarray, groups: int, epochs: int, precision: torch.dtype,
        random: np.random.Generator, after_epoch: Callable[[], object],
    ) -> "Network":  # fmt: skip
        """Start from the linear score `prior`. The products of the hidden layers are taken in `precision`."""
        some = lists.columns[:: len(lists.columns) // 20_000 + 1].astype(np.float32)
        centre, spread = some.mean(axis=0), some.std(axis=0) + np.float32(0.1)
        flat, layers = _initial_layers(prior * spread, groups, random)
        network, optimiser = cls(centre, spread, layers), _AdamW(torch.from_numpy(flat))
        tensors = {name: torch.from_numpy(array).requires_grad_() for name, array in layers.items()}
        scores = np.full(len(usable), -6, np.float32)
        for epoch in range(epochs):
            if epoch in (1, max(3, epochs // 2)):
                scores = network.scores(lists.columns, lists.groups, precision)
            sample = lists.sample(usable, scores, _WRONG, random)
            size = int(np.clip(len(sample.rows) // _STEPS_WANTED, *_STEP_ROWS))
            cuts = np.unique(sample.starts.searchsorted([*range(0, len(sample.rows), size), len(sample.rows)])).tolist()
            for step in range(len(cuts) - 1):
                batch, done = sample.lists(cuts[step], cuts[step + 1]), (epoch + step / len(cuts)) / epochs
                padded = np.resize(batch.rows, -(-len(batch.rows) // 256) * 256)
                with torch.enable_grad():
                    output = network._forward(tensors, lists.columns[padded], lists.groups[padded], precision)
                    output = output[: len(batch.rows)]
                slopes = torch.from_numpy(batch.slopes(output.detach().numpy())[0])
                gradients = torch.autograd.grad(output, list(tensors.values()), slopes)
                optimiser.step(torch.cat([g.ravel() for g in gradients]), _RATE * min(20 * done + 0.05, 1 - done))
            after_epoch()
        return network

    def scores(self, columns: np.ndarray, groups: np.ndarray, precision: torch.dtype = torch.float32) -> np.ndarray:
        tensors = {name: torch.from_numpy(array) for name, array in self.layers.items()}
        scores = np.empty(len(columns), np.float32)
        for first in range(0, len(columns), _ROWS):
            stop = min(first + _ROWS, len(columns))
            some = slice(first, stop) if stop - first == _ROWS else np.resize(np.arange(first, stop), _ROWS)
            scores[first:stop] = self._forward(tensors, columns[some], groups[some], precision).numpy()[: stop - first]
        return scores

    def _forward(
        self, of: dict[str, Tensor], columns: np.ndarray, groups: np.ndarray, precision: torch.dtype
    ) -> Tensor:
        rows = torch.from_numpy(columns).float().sub_(torch.from_numpy(self.centre)).div_(torch.from_numpy(self.spread))
        rows, places = rows.clamp_(-8, 8), torch.from_numpy(groups).long()
        biases = embedding(places, of["group biases"] + of["first bias"]).to(precision)
        hidden = silu(torch.addmm(biases, rows.to(precision), of["first"].to(precision)))
        hidden = silu(torch.addmm(of["second bias"].to(precision), hidden, of["second"].to(precision)))
        linear = embedding(places, of["linear"] + _GROUP_SHARE * of["group linear"])
        return (hidden.float() * of["last"]).sum(1) + (rows * linear).sum(1) + of["last bias"] - 7


def _initial_layers(
    linear: np.ndarray, groups: int, random: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The layers are views of one flat array, which the optimiser updates in one go."""
    width = len(linear)
    drawn = {"first": (width, _HIDDEN), "second": (_HIDDEN, _HIDDEN // 2), "last": (_HIDDEN // 2,)}
    zeros = {
        "first bias": (_HIDDEN,), "second bias": (_HIDDEN // 2,), "last bias": (1,), "group biases": (groups, _HIDDEN),
        "group linear": (groups, width),
    }  # fmt: skip
    layers = {name: random.uniform(-1, 1, shape) / math.sqrt(shape[0]) for name, shape in drawn.items()}
    layers |= {name: np.zeros(shape) for name, shape in zeros.items()} | {"linear": linear}
    flat = np.concatenate([layer.ravel() for layer in layers.values()], dtype=np.float32)
    parts = np.split(flat, np.cumsum([layer.size for layer in layers.values()])[:-1])
    return flat, {name: part.reshape(layer.shape) for (name, layer), part in zip(layers.items(), parts, strict=True)}


class _AdamW:
    """Making any of torch's optimisers imports its compiler, which takes longer than most fits."""

    def __init__(self, weights: Tensor) -> None:
        self._weights, self._steps = weights, 0
        self._means, self._squares = torch.zeros_like(weights), torch.zeros_like(weights)

    def step(self, gradient: Tensor, rate: float) -> None:
        self._steps += 1
        self._means.lerp_(gradient, 0.1)
        self._squares.lerp_(gradient.square_(), 0.001)
        unbiased = math.sqrt(1 - 0.999**self._steps) / (1 - 0.9**self._steps)
        self._weights.mul_(1 - rate * _DECAY).addcdiv_(
            self._means, self._squares.sqrt().add_(1e-6), value=-rate * unbiased
        )
