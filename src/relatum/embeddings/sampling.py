"""Batches of queries, and the candidates that a batch shares."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from relatum.data.graph import queries_of
from relatum.runtime.threads import share

ALIGNMENT = 32  # candidates are padded to a multiple of this, since each new shape of product is compiled afresh
_AHEAD = 32  # batches made in one go, since a step pushes the sampler out of the caches
_SPARSE = 5  # facts for each entity
_NEVER = -1e30  # the offset of padding


class Batch(NamedTuple):
    anchors: Tensor
    relations: Tensor
    targets: Tensor  # each query's answer, as a place among the candidates
    candidates: Tensor  # distinct entities, then padding
    offsets: Tensor  # added to each candidate's score where it is a negative
    uses: Tensor  # how many queries each candidate answers; has no padding


class Sampler:
    """Draws a sampled softmax's batches: the candidates are the batch's own answers and uniform draws.

    Subtracting the logarithm of a candidate's chance to be drawn makes the loss estimate the full softmax's.
    With `negatives=None`, every entity is a candidate.

    On a sparse graph, a fact's two queries go in one batch. Each anchor is then a candidate too, at no cost, and
    there it is the wrong answer that a model most likes to give. On a dense graph, this would cost accuracy.
    """

    def __init__(self, facts: np.ndarray, entities: int, batch: int, negatives: int | None) -> None:
        self._queries, self._entities, self._negatives = queries_of(facts), entities, negatives
        self._places = np.full(entities, -1, np.int64)
        self.steps = -(-len(self._queries) // batch)
        self.most_queries = -(-len(self._queries) // self.steps)
        if negatives is None:
            self._offsets = np.zeros(entities, np.float32)
        else:
            frequency = np.bincount(self._queries[:, 2], minlength=entities) / len(self._queries)
            missed = (1 - frequency) ** self.most_queries * (1 - 1 / entities) ** negatives
            self._offsets = -np.log(np.maximum(1 - missed, 1e-30)).astype(np.float32)
        distinct = entities if negatives is None else min(entities, self.most_queries + negatives)
        self.most_candidates = -(-distinct // ALIGNMENT) * ALIGNMENT

    def epoch(self, random: np.random.Generator, device: torch.device) -> Iterator[Batch]:
        facts = len(self._queries) // 2
        order: np.ndarray
        if facts < _SPARSE * self._entities:
            order = (random.permutation(facts)[:, None] + [0, facts]).ravel()
        else:
            order = random.permutation(2 * facts)
        for first in range(0, self.steps, _AHEAD):
            steps = range(first, min(first + _AHEAD, self.steps))
            yield from [self._batch(order[share(len(order), step, self.steps)], random, device) for step in steps]

    def _batch(self, chosen: np.ndarray, random: np.random.Generator, device: torch.device) -> Batch:
        if self._negatives is None:
            draws = np.arange(self._entities)
        else:
            draws = random.integers(self._entities, size=self._negatives)
        arrays = _assemble(self._queries, chosen, draws, self._offsets, self._places)
        return Batch(*(torch.from_numpy(array).to(device) for array in arrays))


@njit(nogil=True, cache=True)
def _assemble(
    queries: np.ndarray, chosen: np.ndarray, draws: np.ndarray, offsets: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Make the arrays of a `Batch`. `places` is scratch space with an entry per entity, all -1 before and after."""
    size = len(chosen)
    columns = np.empty((3, size), np.int64)
    for i in range(size):
        for column in range(3):
            columns[column, i] = queries[chosen[i], column]
    candidates = np.zeros(size + len(draws) + ALIGNMENT, np.int64)
    uses, count = np.zeros(len(candidates), np.int64), 0
    for i in range(size + len(draws)):
        entity = columns[2, i] if i < size else draws[i - size]
        if places[entity] < 0:
            places[entity], candidates[count] = count, entity
            count += 1
        if i < size:
            columns[2, i] = places[entity]
            uses[places[entity]] += 1
    padded = np.full(-(-count // ALIGNMENT) * ALIGNMENT, _NEVER, np.float32)
    for place in range(count):
        padded[place] = offsets[candidates[place]]
        places[candidates[place]] = -1
    return columns[0], columns[1], columns[2], candidates[: len(padded)], padded, uses[:count]
