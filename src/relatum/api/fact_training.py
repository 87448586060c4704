"""Training a model of missing facts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from relatum.api.data import Data, read
from relatum.api.fact_model import FactModel
from relatum.api.loading import load_job
from relatum.completion.fitting import Run
from relatum.completion.material import material_from
from relatum.completion.plans import PROBABILITIES_ONLY, plan_for
from relatum.completion.reranking import Reranking
from relatum.completion.rule_lists import forbidden_clauses
from relatum.completion.training import train_predictor
from relatum.embeddings.hardware import find_device
from relatum.embeddings.models import model_name
from relatum.embeddings.settings import EFFORTS, Wishes
from relatum.formats.queries import rules_from
from relatum.runtime.errors import InputError, check_range, choose
from relatum.runtime.files import PathLike, has_content
from relatum.runtime.progress import log

WITH_RULES = "auto", "rules"
_MOST_HELD, _MOST_HELD_FOR_RERANKING = 5_000, 20_000


def train_fact_model(
    data: Data, path: Path | None, *, model: Any, effort: str, seed: int, threads: int, quiet: bool,
    valid: float | None = None, relations: Sequence[str] = (), forbid: PathLike | Iterable[str] | None = None,
    **of_embedding: Any,
) -> FactModel:  # fmt: skip
    kind, seed = model_name(model, WITH_RULES), int(seed)
    effort = choose("--effort", effort, EFFORTS)
    if kind == "rules" and of_embedding:
        raise InputError(f"--{min(of_embedding).replace('_', '-')} acts on an embedding, and --model rules has none.")
    if kind not in WITH_RULES and forbid is not None:
        raise InputError(f"--forbid acts on rules, and --model {kind} has none. Use --model auto or --model rules.")
    hardware, resume = find_device(of_embedding.pop("device", "cpu")), of_embedding.pop("resume", False)
    wishes = None if kind == "rules" else Wishes(kind, effort, **of_embedding)
    check_range("--valid", valid, 0, 0.5, whole=False, optional=True)
    if resume and not path:
        raise InputError("resume needs the output of the run to continue, since the checkpoint lies beside it.")
    checkpoint = Path(f"{path}.checkpoint") if path and wishes else None

    most = _MOST_HELD_FOR_RERANKING if kind in WITH_RULES else _MOST_HELD
    material = material_from(read(data), valid, most, relations, seed, with_attributes=kind in WITH_RULES)
    forbidden = [] if forbid is None else forbidden_clauses(rules_from(forbid), material.train)
    run = None if wishes is None else Run(
        material, wishes.settings_for(material.train), seed=seed, threads=threads,
        device=hardware, checkpoint=checkpoint, quiet=quiet,
    )  # fmt: skip
    plan = plan_for(effort, len(material.train)) if kind in WITH_RULES else PROBABILITIES_ONLY
    asked = len(material.train.relations) - len(material.types.attributes.codings)
    reranking = Reranking(plan, forbidden, asked, seed, threads, quiet)
    trained = FactModel(train_predictor(kind, material, run, reranking, resume=resume))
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
