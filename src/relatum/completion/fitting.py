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
from relatum.completion.predictor import Predictor
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.penalty import steered
from relatum.embeddings.settings import Settings
from relatum.embeddings.stopping import Best, after_check, patience
from relatum.embeddings.trainer import Trainer
from relatum.ranking.ranks import filtered_ranks
from relatum.ranking.scorer import NotANumberError
from relatum.runtime.progress import log, progress
from relatum.store.archive import checksum
from relatum.store.graphs import graph_arrays

_MOST_CHECKED = 2_500  # validation facts ranked during training
_LEAST_GUIDING, _MOST_GUIDING = 100, 1_500  # validation queries that steer the penalty
_CHECKING_SHARE = 0.03  # of training's multiplications
_FINISHING_SHARE = 1 / 3  # of the epochs, run again on all the facts


class Run:
    """Epochs are numbered through both stages: the finishing stage's start at `settings.epochs`."""

    def __init__(
        self, material: Material, settings: Settings, *, seed: int, threads: int, device: torch.device,
        checkpoint: Path | None, quiet: bool,
    ) -> None:  # fmt: skip
        self._material, self._settings, self._seed, self._threads, self._quiet = (
            material,
            settings,
            seed,
            threads,
            quiet,
        )
        train = material.train
        self._trainer = Trainer(len(train.entities), 2 * len(train.relations), settings, seed, threads, device)
        self._checkpoints = None if checkpoint is None else Checkpoints(checkpoint, self._identity(device))
        self._known = train.union(material.valid)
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
        train, epochs = self._material.train, self._settings.epochs
        valid = self._material.valid.coded_as(self._known.entities, self._known.relations)
        random = np.random.default_rng(self._seed)
        sample = valid.where(random.permutation(len(valid)) < _MOST_CHECKED)
        guide = random.permutation(self._material.valid.coded_as(train.entities, train.relations).queries())[
            :_MOST_GUIDING
        ]
        aim = self._settings.n3_aim if len(guide) >= _LEAST_GUIDING else None
        candidates = min(len(train.entities), self._settings.batch + self._settings.negatives)
        cost = len(sample) * len(train.entities) / (3 * len(train) * candidates)  # of a check, in epochs
        interval = max(1, min(math.ceil(cost / _CHECKING_SHARE), epochs // 4))

        def go_on(done: int) -> bool:
            if len(sample) and (done == 1 or (epochs - done) % interval == 0):
                with serial_torch():
                    ranks = filtered_ranks(self._trainer.embedding, sample, self._known, self._threads)
                    if aim and epochs / 5 < done < epochs:  # earlier, it is timid only for want of training
                        self._trainer.n3 = steered(self._trainer.n3, aim, self._trainer.embedding, guide, self._threads)
                self._best = after_check(self._best, self._trainer.embedding, done, 1 / ranks)
                if done < epochs and done - self._best.epochs >= patience(epochs, interval):
                    log.info(f"Validation accuracy peaked at epoch {self._best.epochs}, so training stopped at {done}.")
                    return False
            return True

        self._run_epochs("Training", train.facts, range(epochs), go_on)

    def _validated(self) -> Predictor:
        train, valid, best = self._material.train, self._material.valid, self._best
        embedding, epochs = (best.embedding, best.epochs) if best else (self._trainer.embedding.copy(), self._done)
        predictor = Predictor(embedding, train, valid, self._settings, self._seed, epochs)
        return (
            replace(predictor, valid=predictor.evaluate(valid, self._material.everything, self._threads, self._quiet))
            if best
            else predictor
        )

    def _finish(self, validated: Predictor) -> Predictor:
        """Go on from the best model with all the facts. That is as accurate as starting again, in a third of the time."""
        first, extra = self._settings.epochs, math.ceil(validated.epochs * _FINISHING_SHARE)
        if self._done <= first:
            self._trainer.adopt(validated.embedding)
        self._run_epochs(
            "Learning the held-out facts", self._known.facts, range(first, first + extra), lambda done: True
        )
        nothing = self._known.where(np.zeros(len(self._known), bool))
        return replace(validated, embedding=self._trainer.embedding.copy(), learned=self._known, withheld=nothing)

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
