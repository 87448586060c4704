"""Checkpoints between epochs, from which a killed run goes on."""

import glob
import re
import time
from pathlib import Path
from typing import Any

from relatum.embeddings.cluster import Cluster
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.snapshots import snapshot
from relatum.embeddings.stopping import Best
from relatum.embeddings.trainer import Trainer
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log
from relatum.store import archive

_KIND = "checkpoint"
_TRAINING_PER_WRITING = 25  # so checkpoints take at most 4% of the time


class Checkpoints:
    """Each of several processes writes `PATH.RANK.EPOCHS`, and deletes its last only once all have written theirs.

    So there is always an epoch that every process has, even if they share no disk.
    """

    def __init__(self, path: Path, identity: dict[str, Any], cluster: Cluster) -> None:
        """`identity` names everything that the result depends on, apart from the state that is saved."""
        archive.check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)  # snapshots go there too, on every machine
        self.path, self._identity, self._cluster, self._due = path, identity, cluster, 0.0

    def start_again(self) -> None:
        """An earlier run's checkpoint may hold hours of work, so leave time to think again."""
        if self._own_files():
            log.warning(f"Starting again. To go on from {self.path}, press Ctrl-C within a minute and add --resume.")
            self._due = time.monotonic() + 60

    def save_if_due(self, trainer: Trainer, epochs: int, best: Best | None) -> None:
        began = time.monotonic()
        if not self._cluster.gathered(began >= self._due)[0]:
            return
        arrays = trainer.arrays()
        description = {"identity": self._identity, "epochs": epochs, "best": best and [best.epochs, best.mrr]}
        if best:
            arrays |= {"peak": best.peak} | (best.embedding.arrays("best") if best.epochs < epochs else {})
        path = self.path if self._cluster.size == 1 else Path(f"{self.path}.{self._cluster.rank}.{epochs}")
        archive.write(path, _KIND, archive.Archive(description, arrays))
        self._cluster.gathered(None)
        self.delete(but=path)
        self._due = began + _TRAINING_PER_WRITING * (time.monotonic() - began)

    def delete(self, but: Path | None = None) -> None:
        for path in self._own_files().values():
            if path != but and archive.is_marked(path):
                path.unlink()

    def restore(self, trainer: Trainer) -> tuple[int, Best | None]:
        """Load the trainer's state. Return the epochs done, and the best model so far."""
        files = self._own_files()
        held = self._cluster.gathered(set(files))
        if not (common := set.intersection(*held)):
            others = [path for path in (self.path, *self._files_of(0).values()) if path.exists()]
            if others and not any(held):
                with archive.opened(others[0], _KIND) as (description, _):  # of another number of processes
                    self._check(description)
            log.warning(f"There is no checkpoint {self.path}, so training starts from the beginning.")
            return 0, None
        with archive.opened(files[max(common)], _KIND) as (description, arrays):
            self._check(description)
            trainer.restore(arrays)
            log.info(f"Resuming after epoch {description['epochs']}.")
            if description["best"] is None:
                return description["epochs"], None
            (best_epochs, mrr), embedding = description["best"], trainer.embedding
            if best_epochs < description["epochs"]:
                embedding = Embedding.from_arrays(embedding.model, arrays, "best")
            return description["epochs"], Best(snapshot(embedding, self.path.parent), best_epochs, mrr, arrays["peak"])

    def _own_files(self) -> dict[int, Path]:
        if self._cluster.size == 1:
            return {0: self.path} if self.path.exists() else {}
        return self._files_of(self._cluster.rank)

    def _files_of(self, rank: int) -> dict[int, Path]:
        found = self.path.parent.glob(f"{glob.escape(self.path.name)}.{rank}.*")
        return {int(path.suffix[1:]): path for path in found if re.fullmatch(r"\.\d+", path.suffix)}

    def _check(self, description: dict[str, Any]) -> None:
        before = description["identity"]
        if changed := [name for name, value in self._identity.items() if before.get(name) != value]:
            # Another seed holds out other facts, and other facts bring other defaults: name the first cause only.
            name = changed[0]
            change = f"{name} was {before.get(name)} and is now {self._identity[name]}"
            raise InputError(
                f"Cannot resume from {self.path}: {'the facts differ' if name == 'facts' else change}. "
                "Repeat the first command, or leave out --resume to start again."
            )
