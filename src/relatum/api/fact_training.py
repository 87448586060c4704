"""Training a model of missing facts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relatum.api.data import Data, read
from relatum.api.fact_model import FactModel
from relatum.api.loading import load_job
from relatum.completion.fitting import Run
from relatum.completion.material import material_from
from relatum.embeddings.hardware import find_device
from relatum.embeddings.settings import Wishes
from relatum.runtime.errors import InputError, check_range
from relatum.runtime.files import has_content
from relatum.runtime.progress import log


def train_fact_model(
    data: Data, path: Path | None, *, seed: int, threads: int, quiet: bool, valid: float | None = None,
    relations: Sequence[str] = (), device: str = "cpu", resume: bool = False, **settings: Any,
) -> FactModel:  # fmt: skip
    wishes, hardware = Wishes(**settings), find_device(device)
    check_range("--valid", valid, 0, 0.5, whole=False, optional=True)
    if resume and not path:
        raise InputError("resume needs the output of the run to continue, since the checkpoint lies beside it.")
    checkpoint = path and Path(f"{path}.checkpoint")

    material = material_from(read(data), valid, relations, seed)
    chosen = wishes.settings_for(material.train)
    run = Run(material, chosen, seed=int(seed), threads=threads, device=hardware, checkpoint=checkpoint, quiet=quiet)
    trained = FactModel(run.fit(resume=resume))
    if trained.interrupted:
        log.warning(f"Training was interrupted. The best model so far is from epoch {trained.epochs}.")
    if path:
        _save(trained, path)
    if checkpoint and not trained.interrupted:
        checkpoint.unlink(missing_ok=True)
    return trained


def _save(trained: FactModel, path: Path) -> None:
    if trained.interrupted and _holds_finished_model(path):
        log.warning(f"{path} holds a finished model, and keeps it. This one goes to {path}.interrupted")
        path = Path(f"{path}.interrupted")
    try:
        trained.save(path)
    except KeyboardInterrupt:  # it came too late to stop anything but the saving
        trained.save(path)
    log.info(f"Saved {path}")


def _holds_finished_model(path: Path) -> bool:
    try:
        return not load_job(path, "facts")[0].interrupted
    except InputError:
        return has_content(path)  # perhaps from a newer relatum
