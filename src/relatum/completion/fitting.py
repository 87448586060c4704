"""Training an embedding: learn while validating, then learn the held-out facts, with checkpoints on the way."""

import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from relatum.completion.checkpoints import Checkpoints
from relatum.completion.material import Material
from relatum.completion.monitor import Monitor
from relatum.completion.types import VALUE
from relatum.data.graph import Graph
from relatum.embeddings.embedding import Embedding, TrainedEmbedding
from relatum.embeddings.settings import Settings
from relatum.embeddings.stopping import Best, after_check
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
        checkpoint: Path | None, quiet: bool,
    ) -> None:  # fmt: skip
        self._material, self._settings = material, settings
        self._seed, self._threads, self._device, self._quiet = seed, threads, device, quiet
        train = material.train
        self._trainer = Trainer(len(train.entities), 2 * len(train.relations), settings, seed, threads, device)
        self._checkpoints = None if checkpoint is None else Checkpoints(checkpoint, self._identity(device))
        self._types = material.types.codes - VALUE if len(material.types.names) > 1 else None
        self._done = 0
        self._best: Best | None = None

    def fit(self, *, resume: bool) -> Trained:
        """On Ctrl-C, return the best model so far, provided that an epoch has ended."""
        if self._checkpoints and resume:
            self._done, self._best = self._checkpoints.restore(self._trainer)
        elif self._checkpoints:
            self._checkpoints.start_again()
        try:
            with interrupts.deferred():
                self._learn()
                validated = self._validated()
                final = self._finish(validated) if self._best and self._material.own_hold_out else validated
            trained = Trained(validated, final, interrupted=False)
        except KeyboardInterrupt:
            if self._best is None and self._done == 0:
                raise
            validated = self._validated()
            trained = Trained(validated, validated, interrupted=True)
        if not all(weights.sum().isfinite() for weights in trained.final.embedding.weights.values()):
            raise NotANumberError
        return trained

    def again(self, graph: Graph, stream: int) -> Embedding:
        """After `fit`, train a like embedding afresh on some of the training facts."""
        seed = int(np.random.default_rng([self._seed, 5, stream]).integers(2**62))
        trainer = Trainer(
            len(graph.entities), 2 * len(graph.relations), self._settings, seed, self._threads, self._device
        )
        trainer.strength, sampler = self._trainer.strength, trainer.sampler(graph, self._types)
        epochs = range(self._best.epochs if self._best else self._settings.epochs)
        with progress(f"Training for fold {stream}", len(epochs) * sampler.steps, quiet=self._quiet) as bar:
            for epoch in epochs:
                trainer.run_epoch(sampler, epoch, epochs, bar.advance)
        return trainer.embedding.copy()

    def _learn(self) -> None:
        trainer, epochs = self._trainer, self._settings.epochs
        monitor = Monitor(self._material.train, self._material.valid, self._settings, self._seed, self._threads)

        def go_on(done: int) -> bool:
            if not monitor.due(done):
                return True
            self._best = after_check(self._best, trainer.embedding, done, monitor.reciprocal_ranks(trainer.embedding))
            before = trainer.strength
            trainer.strength = monitor.next_strength(before, trainer.embedding, done)
            settled = math.isclose(before, trainer.strength, rel_tol=0.1)  # until then, a decline may yet be cured
            stalled = settled and done < epochs and done - self._best.epochs >= monitor.patience
            if stalled:
                log.info(f"Validation accuracy peaked at epoch {self._best.epochs}, so training stopped at {done}.")
            return not stalled

        self._run_epochs("Training", self._material.train, range(epochs), go_on)

    def _validated(self) -> TrainedEmbedding:
        if self._best is None:
            return TrainedEmbedding(self._trainer.embedding.copy(), self._settings, self._done)
        return TrainedEmbedding(self._best.embedding, self._settings, self._best.epochs)

    def _finish(self, validated: TrainedEmbedding) -> TrainedEmbedding:
        """Go on from the best model with all the facts, which is about as accurate as starting again."""
        first, whole = self._settings.epochs, self._material.train.union(self._material.valid)
        epochs = range(first, first + math.ceil(validated.epochs * _FINISHING_SHARE))
        if self._done <= first:
            self._trainer.adopt(validated.embedding)
        self._run_epochs("Learning the held-out facts", whole, epochs, lambda done: True)
        return validated._replace(embedding=self._trainer.embedding.copy())

    def _run_epochs(self, title: str, graph: Graph, epochs: range, go_on: Callable[[int], bool]) -> None:
        """Run those of `epochs` that are not done yet, for as long as `go_on(epochs done)` agrees."""
        remaining = range(max(self._done, epochs.start), epochs.stop)
        sampler = self._trainer.sampler(graph, self._types)
        start = (remaining.start - epochs.start) * sampler.steps
        with progress(title, len(epochs) * sampler.steps, start=start, quiet=self._quiet) as bar:
            for epoch in remaining:
                accuracy = f", validation MRR {self._best.mrr:.3f}" if self._best and epochs.start == 0 else ""
                bar.describe(f"epoch {epoch - epochs.start + 1} of {len(epochs)}{accuracy}")
                self._trainer.run_epoch(sampler, epoch, epochs, bar.advance)
                if not go_on(epoch + 1):
                    return
                self._done = epoch + 1
                if self._checkpoints and self._done < epochs.stop:
                    self._checkpoints.save_if_due(self._trainer, self._done, self._best)

    def _identity(self, device: torch.device) -> dict[str, Any]:
        facts = graph_arrays(self._material.train, "train") | graph_arrays(self._material.valid, "valid")
        hardware = {"threads": self._threads, "device": device.type, "precision": str(self._trainer.precision)}
        return {"seed": self._seed, "facts": checksum(facts), **asdict(self._settings), **hardware}
