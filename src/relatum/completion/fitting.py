"""A training run: learn while validating, then learn the facts that were held out, with checkpoints on the way."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relatum.completion.checkpoints import Checkpoints
from relatum.completion.material import Material
from relatum.completion.monitor import Monitor
from relatum.completion.predictor import Predictor
from relatum.embeddings.settings import Settings
from relatum.embeddings.stopping import Best, after_check
from relatum.embeddings.trainer import Trainer
from relatum.ranking.scorer import NotANumberError
from relatum.runtime.progress import log, progress
from relatum.store.archive import checksum
from relatum.store.graphs import graph_arrays

_FINISHING_SHARE = 1 / 3  # of the epochs, run again on all the facts


class Run:
    """Epochs are numbered through both stages: the finishing stage's start at `settings.epochs`."""

    def __init__(
        self, material: Material, settings: Settings, *, seed: int, threads: int, device: torch.device,
        checkpoint: Path | None, quiet: bool,
    ) -> None:  # fmt: skip
        self._material, self._settings = material, settings
        self._seed, self._threads, self._quiet = seed, threads, quiet
        train = material.train
        self._trainer = Trainer(len(train.entities), 2 * len(train.relations), settings, seed, threads, device)
        self._checkpoints = None if checkpoint is None else Checkpoints(checkpoint, self._identity(device))
        self._done = 0
        self._best: Best | None = None

    def fit(self, *, resume: bool) -> Predictor:
        """On Ctrl-C, return the best model so far, provided that an epoch has ended."""
        if self._checkpoints and resume:
            self._done, self._best = self._checkpoints.restore(self._trainer)
        elif self._checkpoints:
            self._checkpoints.start_again()
        try:
            self._learn()
            predictor = self._validated()
            if self._best and self._material.own_hold_out:
                predictor = self._finish(predictor)
        except KeyboardInterrupt:
            if self._best is None and self._done == 0:
                raise
            predictor = replace(self._validated(), interrupted=True)
        if not (predictor.embedding.entity_rows.sum() + predictor.embedding.relation_rows.sum()).isfinite():
            raise NotANumberError
        return predictor

    def _learn(self) -> None:
        trainer, epochs = self._trainer, self._settings.epochs
        monitor = Monitor(self._material.train, self._material.valid, self._settings, self._seed, self._threads)

        def go_on(done: int) -> bool:
            if not monitor.due(done):
                return True
            self._best = after_check(self._best, trainer.embedding, done, monitor.reciprocal_ranks(trainer.embedding))
            before, trainer.n3 = trainer.n3, monitor.next_n3(trainer.n3, trainer.embedding, done)
            settled = math.isclose(before, trainer.n3, rel_tol=0.1)  # until then, a decline may yet be cured
            stalled = settled and done < epochs and done - self._best.epochs >= monitor.patience
            if stalled:
                log.info(f"Validation accuracy peaked at epoch {self._best.epochs}, so training stopped at {done}.")
            return not stalled

        self._run_epochs("Training", self._material.train.facts, range(epochs), go_on)

    def _validated(self) -> Predictor:
        train, valid, best = self._material.train, self._material.valid, self._best
        if best is None:
            return Predictor(self._trainer.embedding.copy(), train, valid, self._settings, self._seed, self._done)
        predictor = Predictor(best.embedding, train, valid, self._settings, self._seed, best.epochs)
        evaluation = predictor.evaluate(valid, self._material.everything, self._threads, self._quiet)
        return replace(predictor, valid=evaluation)

    def _finish(self, validated: Predictor) -> Predictor:
        """Go on from the best model with all the facts, which is about as accurate as starting again."""
        first, whole = self._settings.epochs, validated.known
        epochs = range(first, first + math.ceil(validated.epochs * _FINISHING_SHARE))
        if self._done <= first:
            self._trainer.adopt(validated.embedding)
        self._run_epochs("Learning the held-out facts", whole.facts, epochs, lambda done: True)
        nothing = whole.where(np.zeros(len(whole), bool))
        return replace(validated, embedding=self._trainer.embedding.copy(), learned=whole, withheld=nothing)

    def _run_epochs(self, title: str, facts: np.ndarray, epochs: range, go_on: Callable[[int], bool]) -> None:
        """Run those of `epochs` that are not done yet, for as long as `go_on(epochs done)` agrees."""
        remaining = range(max(self._done, epochs.start), epochs.stop)
        sampler = self._trainer.sampler(facts)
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
