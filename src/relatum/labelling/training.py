"""A training run: cross-validation beside the baselines, the search for leaks, and the model on all labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from relatum.labelling.auto import AutoLearner, AutoModel
from relatum.labelling.folds import Fold
from relatum.labelling.leaks import LeakFinder, Source, name_of
from relatum.labelling.task import Task
from relatum.labelling.tilde import TreeLearner, TreeModel, TreeSettings
from relatum.latent.groups import groups_of
from relatum.latent.model import LatentModel
from relatum.latent.settings import Settings
from relatum.learning.metrics import measures
from relatum.runtime.blas import serial_blas
from relatum.runtime.progress import Bar, log, progress
from relatum.runtime.threads import mapped

Learner = AutoLearner | TreeLearner
Model = AutoModel | TreeModel
HOPS = 2
_MOST_WALKS = 500  # of two steps from an entity, on average, for latent features to look that far
_COUNTS = (2, 3, 4, 5, 6, 7, 8, 12, 16, 24)  # every small number, since one right cluster is a whole tree
_MOST_RETRIED = 3  # suspects, each of which costs another cross-validation
_LATENT_FROM = 1500  # entities, above which the factored similarities are the faster


@dataclass(frozen=True)
class Recipe:
    hops: int | None
    effort: str
    tree: TreeSettings | None
    seed: int
    threads: int

    def learner(self, task: Task) -> Learner:
        if self.tree:
            return TreeLearner(task, self.tree, self.latent(task, pairs=True) if self.tree.on != "original" else None)
        latent = self.latent(task, pairs=False) if self.effort == "high" and not task.time else None
        return AutoLearner(task, HOPS if self.hops is None else self.hops, self.effort, self.seed, latent)

    def baseline(self, task: Task) -> Learner:
        return AutoLearner(task, 0, "least" if self.effort == "low" else "low", self.seed)

    def latent(self, task: Task, *, pairs: bool) -> LatentModel | None:
        """Cluster the target's type and, with `pairs`, its pairs and the types at their other ends."""
        groups = [group for group in groups_of(task.database, pairs=pairs) if task.type in group.types]
        near = {(name,) for group in groups for name in group.types} - {(task.type,)}
        groups += [group for group in groups_of(task.database, pairs=False) if group.types in near]
        largest = max(len(group.items) for group in groups if len(group.types) == 1)
        degrees = np.diff(task.scene.graph.links.indptr).astype(float)
        hops = self.hops or (HOPS if np.mean(degrees**2) <= _MOST_WALKS else 1)
        settings = Settings(
            hops,
            k=_COUNTS,
            alpha=self.tree.alpha if self.tree else Settings.alpha,
            exact=None if largest <= _LATENT_FROM else False,
            seed=self.seed,
        )
        model = LatentModel.fit(task.database, groups, settings, self.threads, graph=task.scene.graph)
        return model if any(fitted.families for fitted in model.tables.values()) else None


class Validation(NamedTuple):
    rows: np.ndarray  # the labelled entities that were tested, fold by fold
    folds: np.ndarray
    outputs: np.ndarray
    inner_nodes: float | None = None

    def measures(self, task: Task) -> dict[str, float | None]:
        return measures(task.labels[self.rows], self.outputs, self.folds, numeric=task.classes is None)


class Trial:
    """Fits one kind of learner fold by fold. Each fold drops what its own labels show to be copies of the target."""

    def __init__(self, task: Task, make: Callable[[Task], Learner], copies: Sequence[frozenset[Source]]) -> None:
        self._task, self._make, self._copies, self._lock = task, make, copies, Lock()
        self._learners: dict[frozenset[Source], Learner] = {}

    def run(self, folds: Sequence[Fold], threads: int, bar: Bar) -> tuple[Validation, Model]:
        """Give the outputs for the tested rows, and the last fold's model."""

        def fit(place: int) -> tuple[Model | None, np.ndarray, int]:
            model, outputs = self.learner(self._copies[place]).fit(folds[place].train, folds[place].test)
            bar.advance()
            return (
                model if place == len(folds) - 1 else None,
                outputs,
                model.root.inner_nodes if isinstance(model, TreeModel) else -1,
            )

        self.learner(self._copies[0])
        models, outputs, sizes = zip(*mapped(fit, range(len(folds)), threads), strict=True)
        tested = [size for size, fold in zip(sizes, folds, strict=True) if len(fold.test) and size >= 0]
        return _validation(folds, outputs)._replace(inner_nodes=float(np.mean(tested)) if tested else None), models[-1]

    def learner(self, copies: frozenset[Source]) -> Learner:
        with self._lock:
            if copies not in self._learners:
                self._learners[copies] = self._make(self._task.without(copies))
            return self._learners[copies]


def train_labels(
    task: Task, recipe: Recipe, folds: Sequence[Fold], quiet: bool
) -> tuple[Model, dict[str, Any], Validation]:
    """Give the model fitted on all labels, a report in plain values, and the cross-validated outputs."""
    everything = Fold(np.arange(len(task.labels)), np.empty(0, int))
    finder = LeakFinder(task)
    copies = [finder.copies(fold.train) for fold in (*folds, everything)]
    for source in sorted(copies[-1]):
        log.warning(f"{name_of(source)} is a copy of {task.name}, so it is not used.")
    suspects = [source for source in finder.suspects() if source not in copies[-1]]
    retried = suspects[:_MOST_RETRIED] if folds else []
    with serial_blas(), progress("Training", len(folds) * (2 + len(retried)) + 1, quiet=quiet) as bar:
        trial = Trial(task, recipe.learner, copies)
        validation, model = trial.run([*folds, everything], recipe.threads, bar)
        report: dict[str, Any] = {
            "labelled": len(task.labels),
            "folds": len(folds),
            "time": task.time and name_of(task.time[:2]),
            "copies": sorted(map(name_of, copies[-1])),
        }
        if isinstance(learner := trial.learner(copies[-1]), TreeLearner):
            report |= _sizes(learner.latent)
        del trial, learner  # their memory is needed for the next
        if folds:
            report |= validation.measures(task) | ({"inner_nodes": validation.inner_nodes} if recipe.tree else {})
            own = Trial(task, recipe.baseline, copies).run(folds, recipe.threads, bar)[0]
            report["baselines"] = {"majority": _majority(task, folds).measures(task), "own_columns": own.measures(task)}
        report["suspects"] = [{"name": name_of(source), "without": None} for source in suspects]
        for source, entry in zip(retried, report["suspects"], strict=False):
            loose = replace(recipe, tree=recipe.tree and replace(recipe.tree, modes=None))  # modes may name the suspect
            trial = Trial(task.without(frozenset([source])), loose.learner, copies)
            entry["without"] = trial.run(folds, recipe.threads, bar)[0].measures(task)
    for entry in report["suspects"]:
        log.warning(_warning(task, entry))
    return model, report, validation


def majority_outputs(task: Task, train: np.ndarray, rows: int) -> np.ndarray:
    labels = task.labels[train]
    return np.tile(
        labels.mean() if task.classes is None else np.bincount(labels, minlength=task.outputs) / len(labels), (rows, 1)
    )


def _sizes(latent: LatentModel | None) -> dict[str, int]:
    tables = latent.tables.values() if latent else ()
    features = sum(clustering.count for fitted in tables for _, clustering in fitted.clusterings())
    return {"latent_features": features, "latent_facts": sum(fitted.memberships.size for fitted in tables)}


def _majority(task: Task, folds: Sequence[Fold]) -> Validation:
    return _validation(folds, [majority_outputs(task, fold.train, len(fold.test)) for fold in folds])


def _validation(folds: Sequence[Fold], outputs: Sequence[np.ndarray]) -> Validation:
    numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    return Validation(np.concatenate([fold.test for fold in folds]), numbers, np.vstack(outputs))


def _warning(task: Task, suspect: dict[str, Any]) -> str:
    without, effect = suspect["without"], ""
    if without and task.classes:
        effect = f" Without it, the accuracy is {without['accuracy']:.1%}."
    elif without:
        effect = f" Without it, the RMSE is {without['rmse']:.4g}."
    return (
        f"{suspect['name']} alone predicts {task.name} almost perfectly.{effect} If it would not be known at the time "
        f"of a prediction, withhold it with --drop {suspect['name']}."
    )
