"""Validation during training: when to check, and what a check finds. Test facts play no part, not even as a filter."""

import math

import numpy as np

from relatum.data.graph import Graph
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.penalty import steered
from relatum.embeddings.settings import Settings
from relatum.embeddings.tiles import Tiles

_FEWEST_RANKED, _MOST_RANKED = 500, 2_500  # facts
_LEAST_GUIDING, _MOST_GUIDING = 100, 1_500  # queries that steer the penalty
_CHECKING_SHARE = 0.03  # of training's multiplications


class Monitor:
    """A check ranks a sample of the validation facts, among all the entities."""

    def __init__(self, train: Graph, valid: Graph, settings: Settings, seed: int) -> None:
        self._settings, random = settings, np.random.default_rng(seed)
        seen = valid.coded_as(train.entities, train.relations)
        candidates = min(len(train.entities), settings.batch + settings.negatives)
        cost = len(train.entities) / (3 * len(train) * candidates)  # of ranking a fact, in epochs
        longest = max(1, settings.epochs // 4)
        size = int(np.clip(longest * _CHECKING_SHARE / cost, _FEWEST_RANKED, _MOST_RANKED))
        sample = seen.where(random.permutation(len(seen)) < size)
        self._queries, self._known = sample.queries(), train.answering(sample).union(seen).answers
        self._guide = random.permutation(seen.queries())[: min(_MOST_GUIDING, size)]
        self._interval = max(1, min(math.ceil(len(sample) * cost / _CHECKING_SHARE), longest))
        # Epochs to go on past the best. Accuracy often dips while the learning rate is high, so this is generous.
        self.patience = max(3 * self._interval, settings.epochs // 3)

    def due(self, done: int) -> bool:
        """The first epoch is checked, so that there is a model to keep, and so is the last."""
        return len(self._queries) > 0 and (done == 1 or (self._settings.epochs - done) % self._interval == 0)

    def reciprocal_ranks(self, tiles: Tiles) -> np.ndarray:
        with serial_torch():
            return np.asarray(1 / tiles.ranks(self._queries, self._known))

    def next_strength(self, strength: float, tiles: Tiles, done: int) -> float:
        aim, epochs = self._settings.aim, self._settings.epochs
        # Early on, a model is timid only for want of training.
        if aim is None or len(self._guide) < _LEAST_GUIDING or not epochs / 5 < done < epochs:
            return strength
        with serial_torch():
            return steered(strength, aim, tiles, self._guide)
