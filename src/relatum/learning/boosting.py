"""Boosted trees that go on from another predictor's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import lightgbm
import numpy as np

_MANY, _PATIENCE = 3000, 15  # with more rows, a tenth of them decides when to stop


class Effort(NamedTuple):
    columns: int
    rounds: int
    rate: float


@dataclass(frozen=True, eq=False)
class Boosted:
    text: str  # LightGBM's own format

    @classmethod
    def fit(cls, rows: np.ndarray, labels: np.ndarray, start: np.ndarray, effort: Effort, seed: int) -> "Boosted":
        """`start` has a score for each class, or one for a number. The trees' scores add to it."""
        outputs, many = start.shape[1], len(rows) > _MANY
        settings: dict[str, Any] = {
            "objective": "l2" if outputs == 1 else "binary" if outputs == 2 else "multiclass",
            "num_class": outputs if outputs > 2 else 1, "learning_rate": effort.rate * (2 if many else 1),
            "num_leaves": 31 if many else 8, "min_data_in_leaf": 20 if many else min(5, len(rows) // 4 + 1),
            "max_bin": 255 if many else 63, "min_data_in_bin": 1, "extra_trees": not many, "feature_fraction": 0.6,
            "lambda_l2": 1, "feature_pre_filter": False, "force_col_wise": True, "num_threads": 1,
            "seed": seed % 2**31, "verbose": -1,
        }  # fmt: skip
        start = start[:, 0] if outputs == 1 else start[:, 1] - start[:, 0] if outputs == 2 else start
        held = (np.random.default_rng(seed).random(len(rows)) < 0.1) & many
        data = lightgbm.Dataset(rows[~held], labels[~held], init_score=start[~held], params=settings)
        if many:
            check = data.create_valid(rows[held], labels[held], init_score=start[held])
            booster = lightgbm.train(settings | {"early_stopping_round": _PATIENCE}, data, 4 * effort.rounds, [check])
        else:
            booster = lightgbm.train(settings, data, effort.rounds, keep_training_booster=True)
        fitted = cls(booster.model_to_string())
        vars(fitted)["_booster"] = booster.free_dataset()
        return fitted

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text)

    def scores(self, rows: np.ndarray, outputs: int) -> np.ndarray:
        return _by_output(np.asarray(self._booster.predict(rows, raw_score=True, num_threads=1)), len(rows), outputs)[
            :, :, 0
        ]

    def contributions(self, row: np.ndarray, outputs: int) -> np.ndarray:
        """Give one row's Shapley values, (outputs, columns)."""
        return _by_output(np.asarray(self._booster.predict(row, pred_contrib=True, num_threads=1)), 1, outputs)[
            0, :, :-1
        ]


def _by_output(values: np.ndarray, rows: int, outputs: int) -> np.ndarray:
    """Two classes share one score, which is the second's."""
    values = values.reshape(rows, 1 if outputs == 2 else outputs, -1)
    return np.hstack([np.zeros_like(values), values]) if outputs == 2 else values
