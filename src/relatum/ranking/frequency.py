"""The baseline that any model should beat: answer with whatever the relation most often has."""

import numpy as np

from relatum.data.graph import Graph


class FrequencyScorer:
    def __init__(self, graph: Graph) -> None:
        self.entities, self.directions = len(graph.entities), 2 * len(graph.relations)
        relations, size = graph.facts[:, 1], np.min_scalar_type(len(graph.relations))
        order, cuts = (
            relations.astype(size).argsort(kind="stable"),
            np.bincount(relations, minlength=len(graph.relations)).cumsum(),
        )
        self._tallies = [
            np.unique_counts(graph.facts[facts, side]) for facts in np.split(order, cuts[:-1]) for side in (2, 0)
        ]

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(directions, return_inverse=True)
        rows = np.zeros((len(distinct), self.entities), np.float32)
        for row, direction in zip(rows, distinct.tolist(), strict=True):
            answers, counts = self._tallies[direction]
            row[answers] = counts
        return rows[places]
