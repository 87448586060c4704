"""The demonstration: hide some of the examples' facts and labels, and see whether they come back."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from relatum.api.data import split
from relatum.api.training import train
from relatum.completion.evaluation import Evaluation
from relatum.formats.sources import EXAMPLES

_EXAMPLES_EACH, _GUESSES, _HIDDEN = 2, 2, "Paraguay"


class Demo(NamedTuple):
    learned: int
    test: Evaluation
    examples: pl.DataFrame  # head, relation, hidden, rank, guesses
    explained: dict[str, Any]  # the first example
    labels: dict[str, Any]  # a label model's report, and one `example` explained


def run_demo(seed: int, threads: int | None, quiet: bool) -> Demo:
    data = split("example:world", valid=0, test=0.1, seed=seed)
    model = train(data.graph("train"), effort="low", seed=seed, threads=threads, quiet=quiet)

    # The examples are chosen for being familiar, before it is known how well they go.
    hidden = data.graph("test")
    degrees = data.graph().degrees()
    familiar = hidden.named(hidden.facts[np.argsort(-degrees[hidden.facts[:, ::2]].min(axis=1), kind="stable")])
    chosen = familiar.group_by("relation", maintain_order=True).head(_EXAMPLES_EACH).rename({"tail": "hidden"})
    answers = model.predict(queries=chosen.select("head", "relation"), top=len(hidden.entities), threads=threads)
    examples = (
        chosen.with_row_index("query", 1)
        .join(answers.select(pl.col("query").cast(pl.UInt32), "tail", "rank"), on="query", maintain_order="right")
        .group_by("head", "relation", "hidden", maintain_order=True)
        .agg(pl.col("rank").filter(pl.col("tail") == pl.col("hidden")).first(), guesses=pl.col("tail").head(_GUESSES))
    )
    tested, explained = model.evaluate(data, threads=threads, quiet=quiet), model.explain(*examples.row(0)[:3], top=2)
    return Demo(model.facts, tested, examples, explained, _labels(seed, threads, quiet))


def _labels(seed: int, threads: int | None, quiet: bool) -> dict[str, Any]:
    tables = {path.stem: pl.read_csv(path) for path in (EXAMPLES / "countries").glob("*.csv")}
    tables["country"] = tables["country"].with_columns(pl.when(pl.col("id") != _HIDDEN).then("continent"))
    model = train(tables, target="country.continent", seed=seed, threads=threads, quiet=quiet)
    return {**model.metrics, "example": model.explain(_HIDDEN, top=2)}
