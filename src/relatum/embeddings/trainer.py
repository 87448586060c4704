"""The one trainer: the tables, and an epoch of steps over them."""

from collections.abc import Callable

import numpy as np
import torch

from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import serial_torch, training_precision
from relatum.embeddings.models import MODELS
from relatum.embeddings.sampling import Sampler
from relatum.embeddings.settings import Settings
from relatum.embeddings.step import Step
from relatum.embeddings.table import Table
from relatum.runtime.threads import Team

_INITIAL_SCALE = 0.03
_LEAST_SHARD_QUERIES = 64
_LEAST_SHARD_WORK = 15e6  # queries x candidates x dim; with less, waking a thread costs more than it saves


class Trainer:
    """Its whole state is `arrays()`. An epoch's random numbers follow from the seed and the epoch's number alone,
    so a run that is restored between two epochs matches an unbroken one."""

    def __init__(
        self, entities: int, directions: int, settings: Settings, seed: int, threads: int, device: torch.device
    ) -> None:
        self.settings, self.precision = settings, training_precision(device)
        self._model, self._seed, self._threads, self._device = MODELS[settings.model], seed, threads, device
        self.n3 = settings.n3
        random = np.random.default_rng(seed)
        self._tables = {}
        for name, rows in (("entities", entities), ("relations", directions)):
            weights = random.standard_normal((rows, settings.dim), np.float32)
            weights *= _INITIAL_SCALE
            self._tables[name] = Table(torch.from_numpy(weights).to(device), self._model.reals_per_coordinate)

    @property
    def embedding(self) -> Embedding:
        """The live tables, not a copy."""
        return Embedding(self._model, self._tables["entities"].weights, self._tables["relations"].weights)

    def sampler(self, facts: np.ndarray) -> Sampler:
        entities, negatives = self.embedding.entities, self.settings.negatives
        return Sampler(facts, entities, self.settings.batch, negatives if negatives < entities else None)

    def run_epoch(
        self, sampler: Sampler, epoch: int, epochs: range, after_step: Callable[[], object] = lambda: None
    ) -> None:
        """Run one of `epochs`, over which the learning rate falls in a straight line to nothing."""
        work = sampler.most_queries * sampler.most_candidates * self.settings.dim
        shards = min(self._threads, sampler.most_queries // _LEAST_SHARD_QUERIES, int(work / _LEAST_SHARD_WORK))
        batches = sampler.epoch(np.random.default_rng([self._seed, 1, epoch]), self._device)
        with serial_torch(), torch.enable_grad(), Team(max(shards, 1) if self._device.type == "cpu" else 1) as team:
            step = Step(self._model, self._tables["entities"], self._tables["relations"], sampler, self.precision, team)
            for index, batch in enumerate(batches):
                left = (epochs.stop - epoch - index / sampler.steps) / len(epochs)
                step(batch, self.settings.learning_rate * left, self.n3)
                after_step()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self._state().items()} | {"n3": np.array([self.n3])}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.n3 = float(arrays["n3"][0])
        for name, tensor in self._state().items():
            tensor.copy_(torch.from_numpy(arrays[name]))

    def adopt(self, embedding: Embedding) -> None:
        """Go back to a snapshot's rows."""
        self._tables["entities"].weights.copy_(embedding.entity_rows)
        self._tables["relations"].weights.copy_(embedding.relation_rows)

    def _state(self) -> dict[str, torch.Tensor]:
        weights = {f"weights.{name}": table.weights for name, table in self._tables.items()}
        return weights | {f"squares.{name}": table.squares for name, table in self._tables.items()}
