"""The one trainer: the tables, and an epoch of steps over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np
import torch

from relatum.data.graph import Graph
from relatum.embeddings.cluster import ALONE, Cluster
from relatum.embeddings.device_sampling import DeviceSampler
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import serial_torch, training_precision
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.models import model_named
from relatum.embeddings.sampling import Batch, Sampler
from relatum.embeddings.settings import Settings
from relatum.embeddings.sharding import ReplicatedTable, ShardedTable
from relatum.embeddings.step import Step
from relatum.embeddings.table import Table, Wanted
from relatum.runtime.threads import Team

_LEAST_SHARD_QUERIES = 64
_LEAST_SHARD_WORK = 15e6  # queries x candidates x dim; with less, waking a thread costs more than it saves
_ROW_WORK = 200  # fetching and updating a query's rows costs as much as this many candidates


class Trainer:
    """Its whole state is `arrays()`. An epoch's random numbers follow from the seed and the epoch's number alone,
    so a run that is restored between two epochs matches an unbroken one."""

    def __init__(
        self, entities: int, directions: int, settings: Settings, seed: int, threads: int, device: torch.device,
        cluster: Cluster = ALONE,
    ) -> None:  # fmt: skip
        self._model, self._seed, self._threads, self._device = model_named(settings.model), seed, threads, device
        self.settings, self.strength, self._cluster = settings, settings.strength, cluster
        self.precision = training_precision(device) if self._model.kernel is Kernel.DOT else torch.float32
        random, layout = np.random.default_rng(seed), self._model.tables(settings.dim)
        of_entities: Callable[..., Table] = Table
        of_others, own = of_entities, random
        if cluster.size > 1:
            of_entities = partial(ShardedTable, cluster=cluster, precision=self.precision)
            of_others, own = (
                partial(ReplicatedTable, cluster=cluster, precision=self.precision),
                np.random.default_rng([seed, 7, cluster.rank]),
            )
        self._tables = {
            name: kind(weights.drawn(source, rows).to(device), weights.pace, settings.optimiser)
            for name, (kind, weights, source, rows) in {
                "entities": (of_entities, layout.entity, own, cluster.held(entities)),
                "relations": (of_others, layout.relation, random, directions),
                **{f"shared.{name}": (of_others, weights, random, None) for name, weights in layout.shared.items()},
            }.items()
        }
        self.embedding.checked()

    @property
    def embedding(self) -> Embedding:
        """The live tables, not a copy. Of the entities, it has this process's shard."""
        return Embedding.of(self._model, {name: table.weights for name, table in self._tables.items()})

    def sampler(self, graph: Graph, types: np.ndarray | None = None) -> Sampler:
        if self._device.type != "cpu" and self._cluster.size == 1:
            return DeviceSampler(graph, self.settings, self._model.longest_run, types, self._device)
        return Sampler(graph, self.settings, self._model.longest_run, types, self._cluster.size)

    def run_epoch(
        self, sampler: Sampler, epoch: int, epochs: range, after_step: Callable[[int], object] = lambda batches: None
    ) -> None:
        """Run one of `epochs`, over which the learning rate falls in a straight line to nothing."""
        queries, settings = sampler.most_queries, self.settings
        work = queries * (sampler.most_candidates + _ROW_WORK * sampler.apart) * settings.dim
        shards = min(self._threads, queries // max(_LEAST_SHARD_QUERIES, 2 * sampler.run), work // _LEAST_SHARD_WORK)
        batches = sampler.epoch(np.random.default_rng([self._seed, 1, epoch]))
        masks, size = np.random.default_rng([self._seed, 6, epoch, self._cluster.rank]), self._cluster.size
        with (
            serial_torch(),
            torch.enable_grad(),
            Team(int(max(shards, 1)) if self._device.type == "cpu" else 1) as team,
        ):
            step = Step(self._model, self._tables, settings, sampler, self.precision, team, masks)
            for index, batch in enumerate(batches if size == 1 else self._own_batches(batches)):
                left = (epochs.stop - epoch - index * size / sampler.steps) / len(epochs)
                pace = settings.learning_rate * left, self.strength, epoch * sampler.steps // size + index + 1
                step(batch, *pace)
                after_step(size)
            step.update(None, *pace)

    def _own_batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Each is prepared a step before its turn."""
        prepared = map(self._prepared, zip(*[batches] * self._cluster.size, strict=True))
        return (batch for batch, _ in pairwise(chain(prepared, [None])) if batch)

    def _prepared(self, batches: Sequence[Batch]) -> Batch:
        """Tell the tables what every process's batch needs, and give this one's."""

        def once(rows: np.ndarray) -> Wanted:
            return rows, np.ones_like(rows)

        def of_entities(batch: Batch) -> Wanted:
            (own, ones), uses = once(batch.own.numpy()), batch.uses.numpy()
            return np.concatenate([batch.candidates.numpy()[: len(uses)], own]), np.concatenate([uses, ones])

        entities, relations, *shared = self._tables.values()
        places = torch.from_numpy(entities.prepare([of_entities(batch) for batch in batches]))
        relations.prepare([once(batch.relations.numpy()) for batch in batches])
        for table in shared:
            table.prepare([once(np.arange(len(table.rows)))])
        own = batches[self._cluster.rank]
        candidates = torch.cat([places[: len(own.uses)], own.candidates[len(own.uses) :]])  # padding is row 0
        return own._replace(own=places[len(own.uses) :], candidates=candidates).to(self._device)

    def arrays(self) -> dict[str, np.ndarray]:
        state = {name: tensor.cpu().numpy() for name, tensor in self._state().items()}
        return state | {"strength": np.array([self.strength])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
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
