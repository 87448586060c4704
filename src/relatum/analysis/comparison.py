"""Several runs of several models, summed up in one table."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from relatum.completion.evaluation import Evaluation


class Outcome(NamedTuple):
    model: str
    valid: Evaluation | None
    test: Evaluation
    train_seconds: float
    rank_seconds: float


def summary(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    """Order the models by the validation facts, since an order by the test facts would invite choosing on them.

    Times are medians, which leaves out a first run's compiling.
    """
    metrics = "mrr", "hits_at_1", "hits_at_3", "hits_at_10", "mr"
    runs = pl.DataFrame([
        {
            "model": run.model, "valid": run.valid and run.valid.mrr,
            "train_seconds": run.train_seconds, "rank_seconds": run.rank_seconds,
            **{name: getattr(run.test, name) for name in metrics},
        }
        for run in outcomes
    ], schema_overrides={"valid": pl.Float64})  # fmt: skip
    spreads = (
        figure for name in metrics for figure in (pl.mean(name), pl.std(name).alias(f"{name}_spread"))
    )  # fmt: skip
    table = runs.group_by("model", maintain_order=True).agg(
        pl.len().alias("seeds"), pl.mean("valid").alias("valid_mrr"), *spreads,
        pl.col("train_seconds", "rank_seconds").median(),
    )  # fmt: skip
    return table.sort("valid_mrr", descending=True, nulls_last=True, maintain_order=True)
