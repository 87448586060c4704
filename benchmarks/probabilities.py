"""What the probabilities are worth: calibration, the best new facts and hard negatives."""

from pathlib import Path

import numpy as np
import polars as pl

import relatum
from benchmarks.common import heading, row, seconds, trained
from relatum.data.graph import ROLES

_QUERIES, _BEST = 20_000, 1_000
_EDGES = [0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]


def run(arguments):
    for source in arguments.data:
        data, model = relatum.read(source), relatum.load(trained(source, arguments)[0])
        print(f"### {Path(source).name}\n")
        calibration(model, data)
        best_new_facts(model, data)
        if (Path(source) / "test_negatives.tsv").exists():
            hard_negatives(model, Path(source))


def in_test(answers, data):
    test = data.graph("test").to_frame().with_columns(right=True)
    return answers.join(test, on=ROLES, how="left", maintain_order="left")["right"].fill_null(False).to_numpy()


def plausible_queries(data):
    """Ask relations of entities that have them, and as often of entities that share a relation with those."""
    graph, random = data.graph("train").compact(), np.random.default_rng(0)
    queries = graph.queries()
    asked = queries[random.integers(len(queries), size=_QUERIES), :2]
    by_anchor, by_direction = (queries[np.argsort(queries[:, side], kind="stable")] for side in (0, 1))

    def random_row(rows, side, values):
        low, high = (rows[:, side].searchsorted(values, end) for end in ("left", "right"))
        return rows[random.integers(low, high)]

    others = random_row(by_direction, 1, random_row(by_anchor, 0, asked[:, 0])[:, 1])[:, 0]
    anchors, directions = np.unique(
        np.c_[np.where(np.arange(_QUERIES) % 2, asked[:, 0], others), asked[:, 1]], axis=0
    ).T
    names, for_heads = graph.entities.ids.gather(anchors), pl.Series(directions % 2 == 1)
    return pl.select(
        head=pl.when(~for_heads).then(names), relation=graph.relations.ids.gather(directions // 2),
        tail=pl.when(for_heads).then(names),
    )  # fmt: skip


def calibration(model, data):
    queries, test = plausible_queries(data), data.graph("test").to_frame()
    answered = sum(len(queries.join(test, on=[side, "relation"], how="semi")) for side in ("head", "tail"))
    answers = model.predict(queries=queries, top=1, quiet=True)
    print(f"The top answers of {len(queries):,} queries, of which {answered:,} have a test answer:\n")
    reliability(answers["probability"].to_numpy(), in_test(answers, data))


def reliability(chances, right):
    bins = np.digitize(chances, _EDGES[1:-1])
    heading("Probability", "Answers", "Mean probability", "Share that are test facts")
    for place in np.unique(bins):
        own = bins == place
        row(
            f"{_EDGES[place]} to {_EDGES[place + 1]}",
            own.sum(),
            f"{chances[own].mean():.3f}",
            f"{right[own].mean():.3f}",
        )
    print(f"\nExpected calibration error: {np.abs(np.bincount(bins, chances - right)).sum() / len(bins):.4f}\n")


def best_new_facts(model, data):
    found = []
    time = seconds(lambda: found.append(model.predict(top=_BEST, quiet=True)))
    right, chances = in_test(found[0], data), found[0]["probability"].to_numpy()
    print(
        f"Of the {_BEST:,} best new facts, {right.mean():.1%} are test facts; {chances.mean():.1%} foretold; "
        f"{time:.1f} s.\n"
    )


def hard_negatives(model, folder):
    def judged(part):
        true, false = (model.predict(facts=folder / f"{part}{end}.tsv", quiet=True) for end in ("", "_negatives"))
        return pl.concat([true.with_columns(true=True), false.with_columns(true=False)]).sort("score")

    def threshold(rows):
        errors = (2 * rows["true"].cast(pl.Int64) - 1).cum_sum()
        return rows["score"][errors.arg_min()] if errors.min() < 0 else -np.inf

    valid, test = judged("valid"), judged("test")
    overall = threshold(valid)
    each = {relation: threshold(rows) for (relation,), rows in valid.group_by("relation")}
    for name, bars in (("one threshold", {}), ("a threshold for each relation, as published", each)):
        bar = test["relation"].replace_strict(bars, default=overall, return_dtype=pl.Float64)
        print(f"Hard negatives, {name}: accuracy {((test['score'] > bar) == test['true']).mean():.3f}\n")
