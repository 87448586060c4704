"""The baseline that any model should beat: answer with whatever the relation most often has."""

import numpy as np

from relatum.data.graph import Graph


class FrequencyScorer:
    def __init__(self, graph: Graph) -> None:
        self.entities, self.directions = len(graph.entities), 2 * len(graph.relations)
        _, directions, answers = graph.queries().T
        keys, self._counts = np.unique(directions.astype(np.int64) * self.entities + answers, return_counts=True)
        self._starts = keys.searchsorted(np.arange(self.directions + 1) * self.entities)
        self._answers = keys % self.entities

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(directions, return_inverse=True)
        rows = np.zeros((len(distinct), self.entities), np.float32)
        for row, start, stop in zip(rows, self._starts[distinct], self._starts[distinct + 1], strict=True):
            row[self._answers[start:stop]] = self._counts[start:stop]
        return rows[places]
