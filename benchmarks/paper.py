"""The experiments of Dumančić and Blockeel, "Demystifying Relational Latent Representations" (2017)."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import relatum
from benchmarks.common import TARGETS, THREADS, heading, row
from relatum import plots
from relatum.labelling.folds import folds_of
from relatum.labelling.task import Task
from relatum.labelling.tilde import TreeSettings
from relatum.labelling.training import Recipe
from relatum.learning.metrics import likeliest
from relatum.trees.growing import Growth

SETS = TARGETS | {"hepatitis": "patient.type"}
PLOTTED = "imdb", "uwcse", "hepatitis", "terrorist_attack"
PENALTIES, HOPS, INNER_FOLDS = (2, 1, 0.5, 0), (1, 2), 3


def run(arguments):
    logging.disable(logging.WARNING)
    databases = {name: relatum.read(arguments.tables / name) for name in SETS}
    heading("Accuracy (tests)", "Original, plain TILDE", "Latent, plain TILDE", "Original, chosen", "Latent, chosen")
    for name, target in SETS.items():
        task = Task.of(databases[name], target, None, None)
        folds = folds_of(task, arguments.folds / f"{name}.csv", 0)
        original, latent = (learners(task, on) for on in ("original", "latent"))
        plain = [[learner for learner in each if not learner.settings.growth.penalty] for each in (original, latent)]
        row(name, *(nested(task, folds, each) for each in (*plain, original, latent)))

    for name, on in product(("imdb", "uwcse"), ("original", "latent")):
        model = relatum.train(
            databases[name], target=SETS[name], model="tree", on=on, aggregates=False, folds=0, quiet=True
        )
        print(f"\n{name}, on {on} predicates:\n\n```text\n{model.tree}\n```")

    print()
    heading(
        "Predicates, original / latent",
        "With entropy under half the labels'",
        "Their share",
        "Their median groundings",
        "Median groundings of all",
    )
    figure, sweeps = Figure(figsize=(15, 11), layout="constrained"), {}
    for name, column in zip(PLOTTED, figure.subplots(4, len(PLOTTED)).T, strict=True):
        found = relatum.features(databases[name], target=SETS[name], quiet=True)
        row(name, *summary(found, databases[name].attribute(SETS[name], "target").values))
        sweeps[name] = plots.alpha_sweep(databases[name], SETS[name], folds=arguments.folds / f"{name}.csv")
        for draw, axes in zip(
            (plots.entropy_histogram, plots.groundings_histogram, plots.entropy_scatter), column, strict=False
        ):
            draw(found, axes)
        plots.alpha_curves(sweeps[name], column[3])
        column[0].set_title(name)
    figure.savefig(arguments.figure, dpi=80)

    print()
    heading("Accuracy (features, facts) by alpha", *sweeps["imdb"]["alpha"])
    for name, sweep in sweeps.items():
        shares = sweep.select("accuracy", pl.col("^latent_.*$") / pl.col("^latent_.*$").first())
        row(
            name,
            *(f"{100 * accuracy:.1f} ({features:.0%}, {facts:.0%})" for accuracy, features, facts in shares.rows()),
        )


def learners(task, on):
    """List the settings to choose among, the simplest first. The paper's trees have no aggregates."""
    settings = TreeSettings(on, Growth(), 2, aggregates=False)
    prepared = [
        Recipe(hops, "normal", settings, 0, THREADS).learner(task) for hops in (HOPS if on == "latent" else HOPS[:1])
    ]
    return [learner.growing(replace(settings.growth, penalty=penalty)) for penalty in PENALTIES for learner in prepared]


def nested(task, folds, candidates):
    """Choose a learner by cross-validation inside each fold's training rows, and test it on the fold."""

    def fitted(learner, train, test):
        model, outputs = learner.fit(train, test)
        return np.mean(likeliest(outputs) == task.labels[test]), model.root.inner_nodes

    results = []
    for fold in folds:
        parts = np.array_split(np.random.default_rng(0).permutation(fold.train), INNER_FOLDS)
        inner = [
            np.mean([fitted(each, np.setdiff1d(fold.train, part), part)[0] for part in parts]) for each in candidates
        ]
        results.append(fitted(candidates[np.argmax(inner)], fold.train, fold.test))
    accuracies, sizes = np.transpose(results)
    return (
        f"{100 * accuracies.mean():.1f} ± {100 * accuracies.std(ddof=1) / len(folds) ** 0.5:.1f} ({sizes.mean():.1f})"
    )


def summary(found, labels):
    shares = np.bincount(labels) / len(labels)
    is_low = pl.col("label_entropy") < -(shares * np.log2(shares)).sum() / 2
    figures = found.predicates.group_by("origin").agg(
        low=is_low.sum(),
        share=is_low.mean(),
        size=pl.col("groundings").filter(is_low).median(),
        all=pl.col("groundings").median(),
    )
    columns = figures.sort("origin", descending=True).drop("origin").fill_null(0).get_columns()
    return (" / ".join(f"{x:.0%}" if column.name == "share" else f"{x:,.0f}" for x in column) for column in columns)
