"""The demonstration: hide some of the example's facts, and see whether they come back."""

from typing import NamedTuple

import numpy as np
import polars as pl

from relatum.api.data import split
from relatum.api.training import train
from relatum.completion.evaluation import Evaluation

_EXAMPLES_EACH, _GUESSES = 2, 2


class Demo(NamedTuple):
    learned: int
    test: Evaluation
    examples: pl.DataFrame  # head, relation, hidden, rank, guesses


def run_demo(seed: int, threads: int | None, quiet: bool) -> Demo:
    data = split("example:world", valid=0, test=0.1, seed=seed)
    model = train(data.graph("train"), valid=0, seed=seed, threads=threads, quiet=quiet)

    # The examples are chosen for being familiar, before it is known how well they go.
    hidden = data.graph("test")
    degrees = np.bincount(data.graph().facts[:, ::2].ravel())
    familiar = hidden.named(hidden.facts[np.argsort(-degrees[hidden.facts[:, ::2]].min(axis=1), kind="stable")])
    chosen = familiar.group_by("relation", maintain_order=True).head(_EXAMPLES_EACH).rename({"tail": "hidden"})
    answers = model.predict(queries=chosen.select("head", "relation"), top=len(hidden.entities), threads=threads)
    examples = (
        chosen.with_row_index("query", 1)
        .join(answers.select(pl.col("query").cast(pl.UInt32), "tail", "rank"), on="query", maintain_order="right")
        .group_by("head", "relation", "hidden", maintain_order=True)
        .agg(pl.col("rank").filter(pl.col("tail") == pl.col("hidden")).first(), guesses=pl.col("tail").head(_GUESSES))
    )
    return Demo(model.facts, model.evaluate(data, threads=threads, quiet=quiet), examples)
