"""The one trainer: the tables, and an epoch of steps over them."""

from collections.abc import Callable

import numpy as np
import torch

from relatum.data.graph import Graph
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import serial_torch, training_precision
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.models import model_named
from relatum.embeddings.sampling import Sampler
from relatum.embeddings.settings import Settings
from relatum.embeddings.step import Step
from relatum.embeddings.table import Table
from relatum.runtime.compiling import announce_compiling
from relatum.runtime.threads import Team

_LEAST_SHARD_QUERIES = 64
_LEAST_SHARD_WORK = 15e6  # queries x candidates x dim; with less, waking a thread costs more than it saves
_ROW_WORK = 200  # fetching and updating a query's rows costs as much as this many candidates


class Trainer:
    """Its whole state is `arrays()`. An epoch's random numbers follow from the seed and the epoch's number alone,
    so a run that is restored between two epochs matches an unbroken one."""

    def __init__(
        self, entities: int, directions: int, settings: Settings, seed: int, threads: int, device: torch.device
    ) -> None:
        announce_compiling()
        self._model, self._seed, self._threads, self._device = model_named(settings.model), seed, threads, device
        self.settings, self.strength = settings, settings.strength
        self.precision = training_precision(device) if self._model.kernel is Kernel.DOT else torch.float32
        random, layout = np.random.default_rng(seed), self._model.tables(settings.dim)
        shared = {f"shared.{name}": (weights, None) for name, weights in layout.shared.items()}
        self._tables = {
            name: Table(weights.drawn(random, rows).to(device), weights.pace, settings.optimiser)
            for name, (weights, rows) in {
                "entities": (layout.entity, entities), "relations": (layout.relation, directions), **shared,
            }.items()
        }  # fmt: skip
        self.embedding.checked()

    @property
    def embedding(self) -> Embedding:
        """The live tables, not a copy."""
        return Embedding.of(self._model, {name: table.weights for name, table in self._tables.items()})

    def sampler(self, graph: Graph, types: np.ndarray | None = None) -> Sampler:
        return Sampler(graph, self.settings, self._model.longest_run, types)

    def run_epoch(
        self, sampler: Sampler, epoch: int, epochs: range, after_step: Callable[[], object] = lambda: None
    ) -> None:
        """Run one of `epochs`, over which the learning rate falls in a straight line to nothing."""
        queries, settings = sampler.most_queries, self.settings
        work = queries * (sampler.most_candidates + _ROW_WORK * sampler.apart) * settings.dim
        shards = min(self._threads, queries // max(_LEAST_SHARD_QUERIES, 2 * sampler.run), work // _LEAST_SHARD_WORK)
        batches = sampler.epoch(np.random.default_rng([self._seed, 1, epoch]), self._device)
        masks = np.random.default_rng([self._seed, 6, epoch])
        with (
            serial_torch(),
            torch.enable_grad(),
            Team(int(max(shards, 1)) if self._device.type == "cpu" else 1) as team,
        ):
            step = Step(self._model, self._tables, settings, sampler, self.precision, team, masks)
            for index, batch in enumerate(batches):
                left = (epochs.stop - epoch - index / sampler.steps) / len(epochs)
                step(batch, settings.learning_rate * left, self.strength, epoch * sampler.steps + index + 1)
                after_step()

    def arrays(self) -> dict[str, np.ndarray]:
        state = {name: tensor.cpu().numpy() for name, tensor in self._state().items()}
        return state | {"strength": np.array([self.strength])}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.strength = float(arrays["strength"][0])
        for name, tensor in self._state().items():
            tensor.copy_(torch.from_numpy(arrays[name]))

    def adopt(self, embedding: Embedding) -> None:
        """Go back to a snapshot's rows."""
        for name, weights in embedding.weights.items():
            self._tables[name].weights.copy_(weights)

    def _state(self) -> dict[str, torch.Tensor]:
        parts = "weights", "squares", *["means"] * (self.settings.optimiser == "adam")
        return {f"{part}.{name}": getattr(table, part) for part in parts for name, table in self._tables.items()}
