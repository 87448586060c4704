"""Checkpoints between epochs, from which a killed run goes on."""

import time
from pathlib import Path
from typing import Any

from relatum.embeddings.embedding import Embedding
from relatum.embeddings.stopping import Best
from relatum.embeddings.trainer import Trainer
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log
from relatum.store import archive

_KIND = "checkpoint"
_TRAINING_PER_WRITING = 25  # so checkpoints take at most 4% of the time


class Checkpoints:
    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        """`identity` names everything that the result depends on, apart from the state that is saved."""
        archive.check_replaceable(path)
        self.path, self._identity, self._due = path, identity, 0.0

    def start_again(self) -> None:
        """An earlier run's checkpoint may hold hours of work, so leave time to think again."""
        if self.path.exists():
            log.warning(f"Starting again. To go on from {self.path}, press Ctrl-C within a minute and add --resume.")
            self._due = time.monotonic() + 60

    def save_if_due(self, trainer: Trainer, epochs: int, best: Best | None) -> None:
        began = time.monotonic()
        if began < self._due:
            return
        arrays = trainer.arrays()
        description = {"identity": self._identity, "epochs": epochs, "best": best and [best.epochs, best.mrr]}
        if best:
            arrays |= best.embedding.arrays("best") | {"peak": best.peak}
        archive.write(self.path, _KIND, archive.Archive(description, arrays))
        self._due = began + _TRAINING_PER_WRITING * (time.monotonic() - began)

    def restore(self, trainer: Trainer) -> tuple[int, Best | None]:
        """Load the trainer's state. Return the epochs done, and the best model so far."""
        if not self.path.exists():
            log.warning(f"There is no checkpoint {self.path}, so training starts from the beginning.")
            return 0, None
        description, arrays = archive.read(self.path, _KIND)
        before = description["identity"]
        changed = [name for name, value in self._identity.items() if before.get(name) != value]
        if changed:
            # Another seed holds out other facts, and other facts bring other defaults: name the first cause only.
            name = changed[0]
            change = (
                "the facts differ"
                if name == "facts"
                else f"{name} was {before.get(name)} and is now {self._identity[name]}"
            )
            raise InputError(
                f"Cannot resume from {self.path}: {change}. "
                "Repeat the first command, or leave out --resume to start again."
            )
        trainer.restore(arrays)
        log.info(f"Resuming after epoch {description['epochs']}.")
        if description["best"] is None:
            return description["epochs"], None
        embedding = Embedding.from_arrays(trainer.embedding.model, arrays, "best")
        best_epochs, mrr = description["best"]
        return description["epochs"], Best(embedding, best_epochs, mrr, arrays["peak"])
