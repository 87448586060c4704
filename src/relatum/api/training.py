"""Training a model."""

from collections.abc import Sequence
from pathlib import Path

from relatum.api.data import Data, read
from relatum.api.fact_model import FactModel
from relatum.api.loading import load_facts
from relatum.completion.fitting import Run
from relatum.completion.material import material_from
from relatum.embeddings.hardware import find_device
from relatum.embeddings.settings import Wishes
from relatum.runtime.errors import InputError, check_range, check_seed
from relatum.runtime.files import PathLike, as_path, has_content
from relatum.runtime.progress import log
from relatum.runtime.threads import thread_count
from relatum.store.archive import check_replaceable


def train(
    data: Data, output: PathLike | None = None, *, model: str = "auto", effort: str = "normal",
    dim: int | None = None, epochs: int | None = None, batch: int | None = None, negatives: int | None = None,
    learning_rate: float | None = None, n3: float | None = None, valid: float | None = None,
    relations: Sequence[str] = (), seed: int = 0, threads: int | None = None, device: str = "cpu",
    resume: bool = False, quiet: bool = False,
) -> FactModel:  # fmt: skip
    """Learn to predict missing facts. A setting left as None follows from the graph's shape.

    With a supplied split, the model learns from the training part alone. Otherwise it holds some facts out to
    measure itself, and then learns those too. Ctrl-C returns the best model so far, with `interrupted` set.

    Args:
        data: A `Database`, or anything that `read` takes.
        output: Where to save the model. While it trains, `output + ".checkpoint"` holds its progress.
        model: "auto", "ComplEx" or "DistMult".
        effort: "low", "normal" or "high". Each step doubles the dimension and the epochs.
        dim: Real numbers for each entity.
        epochs: The most passes over the facts.
        batch: Queries in a step. A fact gives two.
        negatives: Entities drawn in a step and shared by its queries, beside the batch's own answers.
        learning_rate: Adagrad's first rate.
        n3: The weight of the N3 penalty.
        valid: The share of facts to hold out where the data has no valid part. 0 skips validation.
        relations: Hold out facts of these relations only.
        seed: The same seed and threads give the same model.
        threads: By default, one for each core.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        resume: Go on from the checkpoint of a run that was killed.
        quiet: Show no progress.
    """
    wishes = Wishes(model, effort, dim, epochs, batch, negatives, learning_rate, n3)
    check_range("--valid", valid, 0, 0.5, whole=False, optional=True)
    check_seed(seed)
    threads, hardware = thread_count(threads), find_device(device)
    path = None if output is None else as_path(output)
    if path:
        check_replaceable(path)
    elif resume:
        raise InputError("resume needs the output of the run to continue, since the checkpoint lies beside it.")
    checkpoint = path and Path(f"{path}.checkpoint")

    material = material_from(read(data), valid, relations, seed)
    settings = wishes.settings_for(material.train)
    run = Run(material, settings, seed=int(seed), threads=threads, device=hardware, checkpoint=checkpoint, quiet=quiet)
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
        return not load_facts(path).interrupted
    except InputError:
        return has_content(path)  # perhaps from a newer relatum
