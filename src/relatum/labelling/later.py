"""Later data, as a trained model needs it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from relatum.data.database import Database
from relatum.labelling.task import Scene, Task, labels_in
from relatum.latent.hypergraph import Hypergraph


@dataclass(frozen=True, eq=False)
class Later:
    scene: Scene
    members: np.ndarray  # the vertices of the target's type that the data itself lists
    labelled: np.ndarray  # those of them that have a label there
    labels: pl.Series
    learned: np.ndarray  # for each of those: whether the model learned from it

    @classmethod
    def of(cls, task: Task, database: Database | None) -> "Later":
        """Without a database, give the training data itself."""
        if database is None:
            labels = pl.Series(task.labels) if task.classes is None else pl.Series(task.classes).gather(task.labels)
            return cls(task.scene, task.members, task.entities, labels, np.ones(len(labels), bool))
        graph = task.scene.graph.of_later(database)
        kind = database.types.ids.index_of(task.type)
        members = graph.vertices[np.setdiff1d(database.members(-1 if kind is None else kind), database.borrowed)]
        target = next((a for a in database.attributes if (a.table, a.column) == task.target[:2]), None)
        holders, labels = (
            labels_in(target, task.classes is None) if target else (members[:0], pl.Series(dtype=pl.String))
        )
        labelled = graph.vertices[holders]
        if task.type in task.database.schema and not task.database.schema[task.type].key:  # its ids are row numbers
            known = set(_contents(task.scene.graph, task.entities))
            learned = np.array([row in known for row in _contents(graph, labelled)], bool)
        else:
            learned = np.isin(labelled, task.entities)
        return cls(Scene(graph, task.time), members, labelled, labels, learned)


def _contents(graph: Hypergraph, vertices: np.ndarray) -> Iterator[tuple[bytes, ...]]:
    matrices = [matrix[vertices].sorted_indices() for matrix in (graph.tokens, graph.numbers)]
    for row in range(len(vertices)):
        spans = [(matrix, slice(*matrix.indptr[row : row + 2])) for matrix in matrices]
        yield tuple(
            part[span].astype(float).tobytes() for matrix, span in spans for part in (matrix.indices, matrix.data)
        )
