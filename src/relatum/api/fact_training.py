"""Training a model of missing facts."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from relatum.api.data import Data, read
from relatum.api.fact_model import FactModel
from relatum.api.loading import load_job
from relatum.completion.fitting import Run
from relatum.completion.material import material_from
from relatum.completion.plans import PROBABILITIES_ONLY, plan_for
from relatum.completion.reranking import Reranking
from relatum.completion.resources import check_room, need_of
from relatum.completion.rule_lists import forbidden_clauses
from relatum.completion.training import train_predictor
from relatum.embeddings.cluster import ALONE, joined
from relatum.embeddings.hardware import find_device
from relatum.embeddings.models import model_name
from relatum.embeddings.settings import EFFORTS, Wishes
from relatum.formats.queries import rules_from
from relatum.runtime.errors import InputError, check_range, choose
from relatum.runtime.files import PathLike, has_content
from relatum.runtime.progress import log
from relatum.runtime.threads import sharers

WITH_RULES = "auto", "rules"
_MOST_HELD, _MOST_HELD_FOR_RERANKING = 5_000, 20_000


def train_fact_model(
    data: Data, path: Path | None, *, model: Any, effort: str, seed: int, threads: int, quiet: bool,
    valid: float | None = None, relations: Sequence[str] = (), forbid: PathLike | Iterable[str] | None = None,
    **of_embedding: Any,
) -> FactModel | None:  # fmt: skip
    kind, seed = model_name(model, WITH_RULES), int(seed)
    effort = choose("--effort", effort, EFFORTS)
    if kind == "rules" and "distributed" in of_embedding:
        raise InputError(
            "Only an embedding's training is distributed, and --model rules has none. Run it in one process."
        )
    if kind == "rules" and of_embedding:
        raise InputError(f"--{min(of_embedding).replace('_', '-')} acts on an embedding, and --model rules has none.")
    if kind not in WITH_RULES and forbid is not None:
        raise InputError(f"--forbid acts on rules, and --model {kind} has none. Use --model auto or --model rules.")
    device, resume = find_device(of_embedding.pop("device", "cpu")), of_embedding.pop("resume", False)
    distributed = of_embedding.pop("distributed", False)
    wishes = None if kind == "rules" else Wishes(kind, effort, **of_embedding)
    check_range("--valid", valid, 0, 0.5, whole=False, optional=True)
    if resume and not path:
        raise InputError("resume needs the output of the run to continue, since the checkpoint lies beside it.")

    with joined(device) if distributed else nullcontext((ALONE, device)) as (cluster, device):
        most = _MOST_HELD_FOR_RERANKING if kind in WITH_RULES else _MOST_HELD
        material = material_from(read(data), valid, most, relations, seed, with_attributes=kind in WITH_RULES)
        forbidden = [] if forbid is None else forbidden_clauses(rules_from(forbid), material.train)
        settings = wishes.settings_for(material.train) if wishes else None
        plan = plan_for(effort, len(material.train)) if kind in WITH_RULES else PROBABILITIES_ONLY
        need = need_of(material.train, settings, plan, cluster, threads)
        check_room(need, settings, device, sharers() if distributed else 1, path and path.parent)
        run = None if settings is None else Run(
            material, settings, seed=seed, threads=threads, device=device, cluster=cluster,
            checkpoint=path and Path(f"{path}.checkpoint"), quiet=quiet or cluster.rank > 0,
        )  # fmt: skip
        embedded, trained = run.fit(resume=resume) if run else None, None
        if cluster.rank == 0:
            asked = material.types.asked(material.train)
            reranking = Reranking(plan, forbidden, asked, seed, threads * (sharers() if distributed else 1), quiet)
            trained = FactModel(train_predictor(kind, material, run, embedded, reranking))
            if trained.interrupted:
                log.warning(f"Training was interrupted. The best model so far is from epoch {trained.epochs}.")
            if path:
                _save(trained, path)
        if not (trained and trained.interrupted):
            cluster.finish()
            if run and run.checkpoints:
                run.checkpoints.delete()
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
