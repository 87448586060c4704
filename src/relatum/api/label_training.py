"""Training a model of missing labels."""

from pathlib import Path
from typing import Any

from relatum.api.data import Data, read
from relatum.api.label_model import LabelModel
from relatum.formats.text import read_text
from relatum.labelling.folds import folds_of
from relatum.labelling.task import Task
from relatum.labelling.tilde import TreeSettings
from relatum.labelling.training import HOPS, Recipe, train_labels
from relatum.runtime.errors import InputError, check_range, choose
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.progress import log
from relatum.trees.growing import CRITERIA, Growth


def train_label_model(
    data: Data, path: Path | None, *, target: str, model: str, effort: str, seed: int, threads: int, quiet: bool,
    folds: Any = 10, time: str | bool | None = None, task: str | None = None, hops: int | None = None,
    horizon: float | None = None, **tree: Any,
) -> LabelModel:  # fmt: skip
    is_tree = choose("With --target, --model", model, ("auto", "tree")) == "tree"
    effort = choose("--effort", effort, ("low", "normal", "high"))
    check_range("--hops", hops, 0, 4, optional=True)
    if tree and not is_tree:
        raise InputError(f"--{min(tree).replace('_', '-')} is a setting of trees. Add --model tree, or leave it out.")
    if is_tree and effort != "normal":
        raise InputError("--effort cannot act on a tree. Leave it out.")
    if is_tree and (hops == 0 or (hops and not time and tree.get("on") == "original")):
        raise InputError("On a tree, --hops must be 1 or more, and acts only on latent features or with --time.")
    check_range("--horizon", horizon, 0, 10**9, whole=False, optional=True)
    if horizon is not None and not time:
        raise InputError("--horizon counts from the moment that --time gives. Give that too.")
    hops = None if hops is None else int(hops)
    settings = _tree_settings(hops or HOPS, bool(time), **tree) if is_tree else None
    job = Task.of(read(data, target=target), target, task, time, horizon)
    if is_tree and job.classes is None:
        raise InputError(f"A tree predicts classes, and {job.name} is a number. Use --model auto, or --task classes.")
    trained = LabelModel(
        *train_labels(job, Recipe(hops, effort, settings, int(seed), threads), folds_of(job, folds, seed), quiet)
    )
    if path:
        trained.save(path)
        log.info(f"Saved {path}")
    return trained


def _tree_settings(
    hops: int, timed: bool, on: str | None = None, modes: PathLike | None = None, criterion: str = CRITERIA[0],
    min_cases: int = 2, penalty: float = 1.0, aggregates: bool | None = None, lookahead: bool | None = None,
    prune: bool = True, alpha: float | None = None,
) -> TreeSettings:  # fmt: skip
    on = choose("--on", on or ("original" if timed or modes else "both"), ("original", "latent", "both"))
    if timed and (on != "original" or modes):
        raise InputError(
            "With --time, a tree takes --on original and no --modes: latent features would see later rows."
        )
    if modes and (aggregates is not None or lookahead is not None):
        raise InputError("--modes lists every test, so --aggregates and --lookahead cannot act. Leave them out.")
    if alpha is not None and on == "original":
        raise InputError("--alpha filters latent features, and --on original has none. Leave it out.")
    check_range("--alpha", alpha, 0, 1, whole=False, optional=True)
    check_range("--min-cases", min_cases, 1, 2**31)
    check_range("--penalty", penalty, 0, 100, whole=False)
    growth = Growth(choose("--criterion", criterion, CRITERIA), int(min_cases), float(penalty))
    given = None if modes is None else (read_text(as_path(modes)).decode(), str(modes))
    return TreeSettings(
        on,
        growth,
        hops,
        lookahead is not False,
        aggregates is not False,
        given,
        prune,
        TreeSettings.alpha if alpha is None else float(alpha),
    )
