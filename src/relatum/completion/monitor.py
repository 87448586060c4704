"""Validation during training: when to check, and what a check finds. Test facts play no part, not even as a filter."""

import math

import numpy as np

from relatum.data.graph import Graph
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.penalty import steered
from relatum.embeddings.settings import Settings
from relatum.ranking.ranks import filtered_ranks

_MOST_RANKED = 2_500  # facts
_LEAST_GUIDING, _MOST_GUIDING = 100, 1_500  # queries that steer the penalty
_CHECKING_SHARE = 0.03  # of training's multiplications


class Monitor:
    def __init__(self, train: Graph, valid: Graph, settings: Settings, seed: int, threads: int) -> None:
        self._settings, self._threads, self._known = settings, threads, train.union(valid)
        random = np.random.default_rng(seed)
        ranked = valid.coded_as(self._known.entities, self._known.relations)
        self._sample = ranked.where(random.permutation(len(ranked)) < _MOST_RANKED)
        seen = valid.coded_as(train.entities, train.relations)
        self._guide = random.permutation(seen.queries())[:_MOST_GUIDING]
        candidates = min(len(train.entities), settings.batch + settings.negatives)
        cost = len(self._sample) * len(train.entities) / (3 * len(train) * candidates)  # of a check, in epochs
        self._interval = max(1, min(math.ceil(cost / _CHECKING_SHARE), settings.epochs // 4))
        # Epochs to go on past the best. Accuracy often dips while the learning rate is high, so this is generous.
        self.patience = max(3 * self._interval, settings.epochs // 3)

    def due(self, done: int) -> bool:
        """The first epoch is checked, so that there is a model to keep, and so is the last."""
        return len(self._sample) > 0 and (done == 1 or (self._settings.epochs - done) % self._interval == 0)

    def reciprocal_ranks(self, embedding: Embedding) -> np.ndarray:
        with serial_torch():
            ranks = filtered_ranks(embedding, self._sample, self._known, self._threads)
        return np.asarray(1 / ranks)

    def next_strength(self, strength: float, embedding: Embedding, done: int) -> float:
        aim, epochs = self._settings.aim, self._settings.epochs
        # Early on, a model is timid only for want of training.
        if aim is None or len(self._guide) < _LEAST_GUIDING or not epochs / 5 < done < epochs:
            return strength
        with serial_torch():
            return steered(strength, aim, embedding, self._guide, self._threads)
