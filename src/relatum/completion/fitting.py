"""Training an embedding: learn while validating, then learn the held-out facts, with checkpoints on the way."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from relatum.completion.checkpoints import Checkpoints
from relatum.completion.material import Material
from relatum.completion.monitor import Monitor
from relatum.completion.types import VALUE
from relatum.data.graph import Graph
from relatum.embeddings.cluster import ALONE, Cluster
from relatum.embeddings.embedding import Embedding, TrainedEmbedding
from relatum.embeddings.hardware import CPU, training_precision
from relatum.embeddings.settings import Settings
from relatum.embeddings.snapshots import assembled, snapshot
from relatum.embeddings.stopping import Best, after_check
from relatum.embeddings.tiles import Tiles
from relatum.embeddings.trainer import Trainer
from relatum.ranking.scorer import NotANumberError
from relatum.runtime import interrupts
from relatum.runtime.progress import log, progress
from relatum.store.archive import checksum
from relatum.store.graphs import graph_arrays

_FINISHING_SHARE = 1 / 3  # of the epochs, run again on all the facts


class Trained(NamedTuple):
    validated: TrainedEmbedding  # has not seen the validation facts
    final: TrainedEmbedding  # has, if they were relatum's own hold-out
    interrupted: bool


class Run:
    """Epochs are numbered through both stages: the finishing stage's start at `settings.epochs`."""

    def __init__(
        self, material: Material, settings: Settings, *, seed: int, threads: int, device: torch.device,
        cluster: Cluster, checkpoint: Path | None, quiet: bool,
    ) -> None:  # fmt: skip
        self._material, self._settings, self._cluster = material, settings, cluster
        self._seed, self._threads, self._device, self._quiet = seed, threads, device, quiet
        self.ranking_device = device if cluster.size == 1 else CPU  # a sharded table may not fit on one GPU
        self._folder = checkpoint and checkpoint.parent
        self.checkpoints = None if checkpoint is None else Checkpoints(checkpoint, self._identity(), cluster)
        self._types = material.types.codes - VALUE if len(material.types.names) > 1 else None
        self._done, self._strength, self._best_epochs = 0, settings.strength, settings.epochs
        self._best: Best | None = None

    def fit(self, *, resume: bool) -> Trained:
        """Of several processes, only the first gets whole tables. One alone gets the best so far on Ctrl-C."""
        validated, final, interrupted = self._fit(resume)
        self._best, entities = None, len(self._material.train.entities)

        def whole(stage: TrainedEmbedding) -> TrainedEmbedding:
            return stage._replace(
                embedding=assembled(stage.embedding, entities, self._cluster, self._device, self._folder)
            )

        return Trained(first := whole(validated), first if final is validated else whole(final), interrupted)

    def again(self, graph: Graph, stream: int) -> Embedding:
        """After `fit`, train a like embedding afresh on some of the training facts, in this process alone."""
        trainer = self._trainer(graph, int(np.random.default_rng([self._seed, 5, stream]).integers(2**62)), ALONE)
        trainer.strength, sampler, epochs = (
            self._strength,
            trainer.sampler(graph, self._types),
            range(self._best_epochs),
        )
        with progress(f"Training for fold {stream}", len(epochs) * sampler.steps, quiet=self._quiet) as bar:
            for epoch in epochs:
                trainer.run_epoch(sampler, epoch, epochs, bar.advance)
        return snapshot(trainer.embedding, self._folder)

    def _fit(self, resume: bool) -> Trained:
        """The optimiser's state, which is as large as the tables, goes when this returns."""
        trainer = self._trainer(self._material.train, self._seed, self._cluster)
        if self.checkpoints and (resume or self._cluster.restarted):
            self._done, self._best = self.checkpoints.restore(trainer)
        elif self.checkpoints:
            self.checkpoints.start_again()
        try:
            with interrupts.deferred():
                self._learn(trainer)
                validated = self._validated(trainer)
                final = self._finish(trainer, validated) if self._best and self._material.own_hold_out else validated
                trained = Trained(validated, final, interrupted=False)
        except KeyboardInterrupt:
            if (self._best is None and self._done == 0) or self._cluster.size > 1:
                raise
            validated = self._validated(trainer)
            trained = Trained(validated, validated, interrupted=True)
        if not trained.interrupted or self._best is None:
            sums = torch.stack([weights.sum() for weights in trainer.embedding.weights.values()])
            if not self._cluster.summing(sums)().isfinite().all():
                raise NotANumberError
        self._strength, self._best_epochs = trainer.strength, validated.epochs
        return trained

    def _trainer(self, graph: Graph, seed: int, cluster: Cluster) -> Trainer:
        sizes = len(graph.entities), 2 * len(graph.relations)
        return Trainer(*sizes, self._settings, seed, self._threads, self._device, cluster)

    def _learn(self, trainer: Trainer) -> None:
        epochs, tiles = self._settings.epochs, Tiles(trainer.embedding, self._threads, self._cluster)
        monitor = Monitor(self._material.train, self._material.valid, self._settings, self._seed)

        def go_on(done: int) -> bool:
            if not monitor.due(done):
                return True
            keep = partial(snapshot, trainer.embedding, self._folder)
            self._best = after_check(self._best, keep, done, monitor.reciprocal_ranks(tiles))
            before = trainer.strength
            trainer.strength = monitor.next_strength(before, tiles, done)
            settled = math.isclose(before, trainer.strength, rel_tol=0.1)  # until then, a decline may yet be cured
            stalled = settled and done < epochs and done - self._best.epochs >= monitor.patience
            if stalled:
                log.info(f"Validation accuracy peaked at epoch {self._best.epochs}, so training stopped at {done}.")
            return not stalled

        self._run_epochs(trainer, "Training", self._material.train, range(epochs), go_on)

    def _validated(self, trainer: Trainer) -> TrainedEmbedding:
        if self._best is None:
            return TrainedEmbedding(snapshot(trainer.embedding, self._folder), self._settings, self._done)
        return TrainedEmbedding(self._best.embedding, self._settings, self._best.epochs)

    def _finish(self, trainer: Trainer, validated: TrainedEmbedding) -> TrainedEmbedding:
        """Go on from the best model with all the facts, which is about as accurate as starting again."""
        first, whole = self._settings.epochs, self._material.train.union(self._material.valid)
        epochs = range(first, first + math.ceil(validated.epochs * _FINISHING_SHARE))
        if self._done <= first and validated.epochs < first:
            trainer.adopt(validated.embedding)
        self._run_epochs(trainer, "Learning the held-out facts", whole, epochs, lambda done: True)
        return validated._replace(embedding=snapshot(trainer.embedding, self._folder))

    def _run_epochs(
        self, trainer: Trainer, title: str, graph: Graph, epochs: range, go_on: Callable[[int], bool]
    ) -> None:
        """Run those of `epochs` that are not done yet, for as long as `go_on(epochs done)` agrees."""
        remaining, sampler = range(max(self._done, epochs.start), epochs.stop), trainer.sampler(graph, self._types)
        start = (remaining.start - epochs.start) * sampler.steps
        with progress(title, len(epochs) * sampler.steps, start=start, quiet=self._quiet) as bar:
            for epoch in remaining:
                accuracy = f", validation MRR {self._best.mrr:.3f}" if self._best and epochs.start == 0 else ""
                bar.describe(f"epoch {epoch - epochs.start + 1} of {len(epochs)}{accuracy}")
                trainer.run_epoch(sampler, epoch, epochs, bar.advance)
                if not go_on(epoch + 1):
                    return
                self._done = epoch + 1
                if self.checkpoints and self._done < epochs.stop:
                    self.checkpoints.save_if_due(trainer, self._done, self._best)

    def _identity(self) -> dict[str, Any]:
        facts = graph_arrays(self._material.train, "train") | graph_arrays(self._material.valid, "valid")
        hardware = {"processes": self._cluster.size, "threads": self._threads, "device": self._device.type}
        precision = str(training_precision(self._device))
        return {
            "seed": self._seed,
            "facts": checksum(facts),
            **asdict(self._settings),
            **hardware,
            "precision": precision,
        }
