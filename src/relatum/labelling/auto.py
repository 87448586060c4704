"""The default model: kernel ridges and neighbours' labels, stacked, with boosted trees on top.

Its score is a sum of those parts, so each feature's share in it can be told.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from scipy.special import softmax

from relatum.labelling.neighbours import label_shares, labelled_reach, masked_label_shares
from relatum.labelling.paths import Walker, path_from
from relatum.labelling.summaries import Block, Plan
from relatum.labelling.task import Scene, Task
from relatum.labelling.views import Matrices, Scaling
from relatum.latent.model import LatentModel
from relatum.learning.boosting import Boosted, Effort
from relatum.learning.kernels import MOST_ROWS, KernelSum, Ridges, View
from relatum.learning.stacking import sharpness, stacking_weights

EFFORTS = {"low": Effort(50, 10, 0.25), "normal": Effort(200, 60, 0.07), "high": Effort(400, 200, 0.03)}
_HEAD_START = 0.7  # the share of the stacked log-odds that the trees start from, which leaves them room
_MOST_LABELLED_PATHS, _BLOCK = 8, 5000


class Columns:
    """The blocks' columns side by side."""

    def __init__(self, matrices: Matrices, rows: int) -> None:
        is_sparse = np.repeat([isinstance(m, csr_array) for m in matrices], [m.shape[1] for m in matrices]).astype(bool)
        self.dense = np.hstack(
            [np.empty((rows, 0), np.float32), *(m for m in matrices if isinstance(m, np.ndarray))], dtype=np.float32
        )
        self.sparse = hstack(
            [csc_array((rows, 0)), *(m.tocsc() for m in matrices if isinstance(m, csr_array))], "csc", np.float32
        )
        self.order = np.r_[np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)]  # each one's place among the blocks'

    def take(self, chosen: np.ndarray) -> np.ndarray:
        """`chosen` ascend, and count the dense columns first."""
        cut = chosen.searchsorted(self.dense.shape[1])
        return np.hstack([self.dense[:, chosen[:cut]], self.sparse[:, chosen[cut:] - self.dense.shape[1]].toarray()])


class Parts(NamedTuple):
    """What is learned from the labels. The scores are for the classes `seen`, or for a number in its deviations."""

    seen: np.ndarray  # for a number: its mean and its deviation
    prior: np.ndarray
    intercepts: np.ndarray
    kernels: KernelSum
    path_weights: np.ndarray
    chosen: np.ndarray  # the columns that the trees see, before the label shares
    trees: Boosted | None

    def targets(self, labels: np.ndarray, task: Task) -> np.ndarray:
        if task.classes is None:
            return np.asarray((labels[:, None] - self.seen[0]) / self.seen[1])
        return np.asarray((labels[:, None] == self.seen) - self.prior)

    def outputs(self, start: np.ndarray, rows: np.ndarray, task: Task) -> np.ndarray:
        scores = start + (self.trees.scores(rows, len(self.prior)) if self.trees else 0)
        if task.classes is None:
            return np.asarray(self.seen[0] + self.seen[1] * scores)
        probabilities = np.zeros((len(scores), task.outputs))
        probabilities[:, self.seen] = softmax(scores, axis=1)
        return probabilities


class AutoLearner:
    """Prepares everything that needs no labels, once for all folds."""

    def __init__(self, task: Task, hops: int, effort: str, seed: int, latent: LatentModel | None = None) -> None:
        """With no hops, only own columns are used. The `least` effort has trees only for want of kernels."""
        self._task, self._effort, self._seed, self._latent = task, EFFORTS.get(effort, EFFORTS["low"]), seed, latent
        walker = Walker(task.scene.graph, task.entities, task.scene.clock)
        plan, summaries = Plan.of(walker, hops)
        # An earlier row's label may cover the very period to be predicted, unless the horizon rules that out.
        most = 0 if task.time and task.horizon is None else _MOST_LABELLED_PATHS
        self._plan = Plan(plan.blocks, plan.tokens, plan.levels, plan.labelled_paths[:most])
        self._reaches = [
            labelled_reach(walker, path, task.entities, task.horizon) for path in self._plan.labelled_paths
        ]
        blocks, matrices = with_latent(plan.blocks, summaries, latent, task.scene, task.entities)
        self._scaling, self._columns = Scaling.of(blocks, matrices), Columns(matrices, len(task.entities))
        small = len(task.entities) <= MOST_ROWS
        self._boosting = effort != "least" or not small
        self._ridges = Ridges(self._scaling.apply(matrices) if small else [])
        # A column further away must be more telling to be chosen, since there are so many more of them.
        self._nearness = np.repeat(
            [0.5 ** (len(b.path) + b.narrowed / 2) for b in blocks], [m.shape[1] for m in matrices]
        )[self._columns.order]
        dense = [
            self._scaling.scaled(at, m) / self._scaling.weights[at]
            for at, m in enumerate(matrices)
            if isinstance(m, np.ndarray)
        ]
        self._standard = np.hstack([self._columns.dense[:, :0], *dense], dtype=np.float32)

    def fit(self, train: np.ndarray, test: np.ndarray) -> tuple["AutoModel", np.ndarray]:
        """Learn from the labels of `train` alone. Also give the outputs for `test`."""
        task, labels = self._task, self._task.labels[train]
        if task.classes is None:
            seen, prior = np.array([labels.mean(), labels.std() or 1.0]), np.zeros(1)
        else:
            seen, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
            prior = counts / len(labels)
        parts = Parts(seen, prior, prior, KernelSum(np.empty(0)), np.empty(0), np.empty(0, int), None)
        targets = parts.targets(task.labels[train], task)
        shares = masked_label_shares(self._reaches, train, targets, self._seed)
        duals, estimates = self._ridges.fit(train, targets)
        weights = stacking_weights([estimate[train] for estimate in (*estimates, *shares)], targets)
        stacked = sum(
            (w * estimate for w, estimate in zip(weights, (*estimates, *shares), strict=True)),
            np.zeros((len(task.labels), len(prior))),
        )
        factor, intercepts = (1.0, prior) if task.classes is None else sharpness(stacked[train], labels, prior)
        head_start = _HEAD_START if self._boosting else 1
        factor, intercepts = head_start * factor, head_start * intercepts
        start, chosen = factor * stacked + intercepts, self._chosen(train, targets)
        rows = np.hstack([self._columns.take(chosen), *shares])
        trees = None
        if self._boosting and rows.shape[1] and np.ptp(labels):
            trees = Boosted.fit(
                rows[train], labels if task.classes else targets[:, 0], start[train], self._effort, self._seed
            )
        mixed = (
            np.einsum("r,rv,rao->vao", factor * weights[: len(duals)], self._ridges.mixes, duals)
            if duals
            else np.empty(0)
        )
        parts = Parts(seen, prior, intercepts, KernelSum(mixed), factor * weights[len(duals) :], chosen, trees)
        outputs = parts.outputs(start[test], rows[test], task) if len(test) else np.empty((0, task.outputs))
        return AutoModel(task, self._plan, self._scaling, parts, self._latent), outputs

    def _chosen(self, train: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Choose the columns that go most with the targets."""
        spread = np.zeros((len(self._standard), targets.shape[1]), np.float32)
        spread[train] = targets / targets.std(axis=0).clip(1e-9)
        held = self._columns.sparse.sign()
        share = held.mean(axis=0)
        of_sparse = (held.T @ spread) / np.sqrt((share * (1 - share)).clip(1e-9))[:, None] * (share < 1 - 1e-6)[:, None]
        scores = (np.vstack([self._standard.T @ spread, of_sparse]) ** 2).sum(axis=1)
        most = self._effort.columns * (1 if len(train) <= MOST_ROWS else 2)
        return np.sort(np.argsort(-(scores + len(train)) * self._nearness, kind="stable")[:most])


class Inputs(NamedTuple):
    """All that the model sees of some entities."""

    walker: Walker
    blocks: list[Block]
    matrices: Matrices
    shares: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class AutoModel:
    task: Task
    plan: Plan
    scaling: Scaling
    parts: Parts
    latent: LatentModel | None

    def predict(self, scene: Scene, vertices: np.ndarray) -> np.ndarray:
        found = [np.empty((0, self.task.outputs))]
        for block in np.array_split(
            vertices, len(vertices) // (_BLOCK if len(self.parts.kernels.duals) else 40 * _BLOCK) + 1
        ):
            inputs = self.inputs(scene, block)
            start = np.tile(self.parts.intercepts, (len(block), 1))
            start += sum(weight * share for weight, share in zip(self.parts.path_weights, inputs.shares, strict=True))
            if len(self.parts.kernels.duals):
                start += self.parts.kernels.scores(self.scaling.apply(inputs.matrices), self.anchors)
            found.append(self.parts.outputs(start, self.tree_rows(inputs), self.task))
        return np.vstack(found)

    def inputs(self, scene: Scene, vertices: np.ndarray) -> Inputs:
        walker, task = Walker(scene.graph, vertices, scene.clock), self.task
        known, labels = scene.known
        reaches = [labelled_reach(walker, path, known, task.horizon) for path in self.plan.labelled_paths]
        shares = label_shares(reaches, np.arange(len(known)), self.parts.targets(labels, task))
        return Inputs(
            walker, *with_latent(self.plan.blocks, self.plan.matrices(walker), self.latent, scene, vertices), shares
        )

    def tree_rows(self, inputs: Inputs) -> np.ndarray:
        return np.hstack([Columns(inputs.matrices, len(inputs.walker.roots)).take(self.parts.chosen), *inputs.shares])

    @cached_property
    def anchors(self) -> list[View]:
        return self.scaling.apply(self.inputs(self.task.scene, self.task.entities).matrices)

    def to_plain(self) -> dict[str, Any]:
        parts = self.parts._asdict() | {
            "kernels": self.parts.kernels.duals,
            "trees": self.parts.trees and self.parts.trees.text,
        }
        return {"plan": vars(self.plan), "scaling": vars(self.scaling), "parts": parts}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], task: Task, latent: LatentModel | None) -> "AutoModel":
        plan, parts = plain["plan"], plain["parts"]
        blocks = [Block(path_from(steps), *rest) for steps, *rest in plan["blocks"]]
        plan = Plan(blocks, plan["tokens"], plan["levels"], list(map(path_from, plan["labelled_paths"])))
        parts |= {"kernels": KernelSum(parts["kernels"]), "trees": parts["trees"] and Boosted(parts["trees"])}
        return cls(task, plan, Scaling(**plain["scaling"]), Parts(**parts), latent)


def with_latent(
    blocks: Sequence[Block], matrices: Matrices, latent: LatentModel | None, scene: Scene, vertices: np.ndarray
) -> tuple[list[Block], Matrices]:
    """Add a block with a 0/1 column for each latent feature of the entities, in the catalogue's order."""
    if latent is None:
        return list(blocks), matrices
    ((table, fitted),) = latent.tables.items()
    labels = latent.clusters(table, scene.graph, vertices[:, None], 1)
    columns = [row[:, None] == np.arange(c.count) for row, (_, c) in zip(labels, fitted.clusterings(), strict=True)]
    values = np.hstack(columns, dtype=np.float32)
    return [*blocks, Block((), "latent", np.arange(values.shape[1]))], [*matrices, values]
