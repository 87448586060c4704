"""Boosted trees that correct a ranker's scores. LightGBM grows them; they are kept as arrays, and run without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from relatum.learning.lists import Lists
from relatum.runtime.compiling import jit

_DEPTH, _LEAVES, _WRONG = 6, 31, 10
_SETTINGS = {
    "learning_rate": 0.12, "num_leaves": _LEAVES, "max_depth": _DEPTH, "min_data_in_leaf": 50,
    "min_sum_hessian_in_leaf": 5, "lambda_l2": 30, "feature_fraction": 0.4, "max_bin": 63, "use_missing": False,
    "bin_construct_sample_cnt": 50_000, "feature_pre_filter": False, "force_col_wise": True, "num_threads": 1,
    "verbose": -1,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Forest:
    """Each tree is complete: node n has the children 2n + 1 and 2n + 2. The group is the column after the last."""

    columns: np.ndarray  # (trees, inner nodes)
    thresholds: np.ndarray  # a higher value goes to the second child
    values: np.ndarray  # (trees, leaves)

    @classmethod
    def fit(
        cls, lists: Lists, usable: np.ndarray, scores: np.ndarray, rounds: int, random: np.random.Generator
    ) -> "Forest":
        trees, sample = [], lists.sample(usable, scores, _WRONG, random)
        rows = _with_groups(lists.columns[sample.rows], lists.groups[sample.rows])
        if rounds and np.count_nonzero(sample.labels) >= _SETTINGS["min_data_in_leaf"]:
            import lightgbm

            start = scores[sample.rows]
            settings = _SETTINGS | {
                "objective": lambda added, _: sample.slopes(start + added), "seed": int(random.integers(2**31)),
            }  # fmt: skip
            trees = lightgbm.train(settings, lightgbm.Dataset(rows, sample.labels), rounds).dump_model()["tree_info"]
        inner = (len(trees), 2**_DEPTH - 1)
        forest = cls(
            np.zeros(inner, np.uint8), np.zeros(inner, np.float32), np.zeros((len(trees), 2**_DEPTH), np.float32)
        )
        for tree, grown in enumerate(trees):
            forest._copy(tree, 0, 0, grown["tree_structure"])
        return forest

    def scores(self, columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
        scores = np.empty(len(columns), np.float32)
        for first in range(0, len(columns), 4096):
            some = slice(first, first + 4096)
            scores[some] = _sums(_with_groups(columns[some], groups[some]), self.columns, self.thresholds, self.values)
        return scores

    def _copy(self, tree: int, place: int, depth: int, node: dict[str, Any]) -> None:
        if "leaf_value" in node:
            width = 2 ** (_DEPTH - depth)
            first = (place + 1) * width - 2**_DEPTH
            self.values[tree, first : first + width] = node["leaf_value"]
            return
        self.columns[tree, place], self.thresholds[tree, place] = node["split_feature"], node["threshold"]
        self._copy(tree, 2 * place + 1, depth + 1, node["left_child"])
        self._copy(tree, 2 * place + 2, depth + 1, node["right_child"])


def _with_groups(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return torch.cat([torch.from_numpy(columns).float(), torch.from_numpy(groups).float()[:, None]], 1).numpy()


@jit()
def _sums(rows: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """All the trees take each step together, so that no step waits for the one before."""
    sums, places, inner = np.zeros(len(rows), np.float32), np.empty(len(values), np.uint32), columns.shape[1]
    for row in range(len(rows)):
        places[:] = 0
        for _ in range(_DEPTH):
            for tree in range(len(places)):
                at = places[tree]
                places[tree] = 2 * at + 1 + (rows[row, columns[tree, at]] > thresholds[tree, at])
        for tree in range(len(places)):
            sums[row] += values[tree, np.uint32(places[tree] - inner)]
    return sums
