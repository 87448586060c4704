"""Later data, as a trained model needs it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from relatum.data.database import Database
from relatum.data.names import Names
from relatum.formats.tables.values import truths
from relatum.labelling.task import Scene, Task, labels_in
from relatum.latent.hypergraph import Hypergraph


@dataclass(frozen=True, eq=False)
class Later:
    scene: Scene
    members: np.ndarray  # the vertices of the target's type
    labelled: np.ndarray  # those of them that have a label there
    labels: pl.Series
    learned: np.ndarray  # for each of those: whether the model learned from it
    borrowed: np.ndarray  # labelled vertices that only the model's own data has

    @classmethod
    def of(cls, task: Task, database: Database | None, *, with_labels: bool = True) -> "Later":
        """Without a database, give the training data itself. `with_labels` lets new labels serve as features."""
        if database is None:
            labels = pl.Series(task.labels) if task.classes is None else pl.Series(task.classes).gather(task.labels)
            return cls(task.scene, task.members, task.entities, labels, np.ones(len(labels), bool), task.entities[:0])
        graph = task.scene.graph.of_later(database)
        kind = database.types.ids.index_of(task.type)
        members = graph.vertices[database.members(-1 if kind is None else kind)]
        target = next((a for a in database.attributes if (a.table, a.column) == task.target[:2]), None)
        holders, labels = (
            labels_in(target, task.classes is None) if target else (members[:0], pl.Series(dtype=pl.String))
        )
        labelled, keyless = (
            graph.vertices[holders],
            task.type in task.database.schema and not task.database.schema[task.type].key,
        )
        learned = _repeats(task, graph, labelled) if keyless else np.isin(labelled, task.entities)
        borrowed = np.intersect1d(graph.vertices[database.borrowed], task.entities)
        labels = _respelled(labels, task) if task.classes else labels
        codes = labels.replace_strict(task.classes, range(len(task.classes)), default=-1) if task.classes else labels
        usable = (~learned & (codes.to_numpy() >= 0 if task.classes else True)) & (with_labels and not keyless)
        vertices = np.r_[task.entities, labelled[usable]]
        known = (
            np.sort(vertices),
            np.r_[task.labels, codes.to_numpy()[usable].astype(task.labels.dtype)][vertices.argsort()],
        )
        return cls(Scene(graph, task.time, known), members, labelled, labels, learned, borrowed)

    @property
    def settled(self) -> np.ndarray:
        """List the vertices that have a label which the model learned from."""
        return np.r_[self.labelled[self.learned], self.borrowed]  # type: ignore[no-any-return]


def _respelled(labels: pl.Series, task: Task) -> pl.Series:
    """Spell labels as the model's classes: whatever their letter case, and flags whatever the word for true."""
    classes = pl.Series(task.classes)
    if task.target.kind == "flag":
        return truths(labels)[0].replace_strict(truths(classes)[0], classes, return_dtype=pl.String)
    codes = Names(classes, classes.clear(len(classes))).resolve(labels)
    return classes.gather(codes).zip_with(pl.Series(codes >= 0), labels)


def _repeats(task: Task, graph: Hypergraph, labelled: np.ndarray) -> np.ndarray:
    """Tell which rows without ids were learned from. Where rows are often alike, a few matches are chance."""
    trained, rows = Counter(_contents(task.scene.graph, task.entities)), list(_contents(graph, labelled))
    telling = len(trained) > 0.9 * trained.total() or (trained & Counter(rows)).total() > 0.9 * trained.total()
    found = np.zeros(len(rows), bool)
    for place, row in enumerate(rows if telling else ()):
        found[place], trained[row] = trained[row] > 0, trained[row] - 1
    return found


def _contents(graph: Hypergraph, vertices: np.ndarray) -> Iterator[tuple[bytes, ...]]:
    matrices = [matrix[vertices].sorted_indices() for matrix in (graph.tokens, graph.numbers)]
    for row in range(len(vertices)):
        spans = [(matrix, slice(*matrix.indptr[row : row + 2])) for matrix in matrices]
        yield tuple(
            part[span].astype(float).tobytes() for matrix, span in spans for part in (matrix.indices, matrix.data)
        )
