"""Plots that set latent predicates beside the original ones. Each function gives a matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from relatum.api.data import Data, read
from relatum.api.feature_set import Features
from relatum.api.training import train
from relatum.runtime.errors import InputError

_COLOURS = {"original": "#d95f02", "latent": "#1b6ca8"}
_ENTROPY, _GROUNDINGS = "label entropy, bits", "true groundings"


def entropy_histogram(features: Features, axes: Axes | None = None) -> Figure:
    """Show how mixed the labels of each predicate's groundings are. The features must have been given a target."""
    predicates = _with_entropy(features)
    bins = np.linspace(0, max(predicates["label_entropy"].to_numpy().max(), 1), 11)
    return _histogram(predicates, "label_entropy", bins, _ENTROPY, axes)


def groundings_histogram(features: Features, axes: Axes | None = None) -> Figure:
    predicates = features.predicates.filter(pl.col("groundings") > 0)
    bins = np.geomspace(1, predicates["groundings"].to_numpy().max() + 1, 13)
    return _histogram(predicates, "groundings", bins, _GROUNDINGS, axes, xscale="log")


def entropy_scatter(features: Features, axes: Axes | None = None) -> Figure:
    """Show whether the pure predicates are only the small ones."""
    figure, axes = _canvas(axes)
    for origin, size, opacity in ("latent", 9, 0.35), ("original", 36, 0.9):
        points = _with_entropy(features).filter(origin=origin)
        axes.scatter(
            points["groundings"], points["label_entropy"], size, _COLOURS[origin], alpha=opacity, label=origin, lw=0
        )
    axes.set(xscale="log", xlabel=_GROUNDINGS, ylabel=_ENTROPY)
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 0.97), ncols=2)
    return figure


def alpha_sweep(
    data: Data, target: str, alphas: Sequence[float] = (1, 0.9, 0.8, 0.7, 0.6, 0.5), **options: Any
) -> pl.DataFrame:
    """Cross-validate a tree on the latent features that each alpha leaves. `options` go to `train`."""
    database, options = read(data, target=target), {"quiet": True} | options
    reports = [
        train(database, target=target, model="tree", on="latent", alpha=alpha, **options).report for alpha in alphas
    ]
    columns = ("accuracy", "inner_nodes", "latent_features", "latent_facts")
    return pl.DataFrame(
        {"alpha": list(map(float, alphas))} | {name: [report[name] for report in reports] for name in columns}
    )


def alpha_curves(sweep: pl.DataFrame, axes: Axes | None = None) -> Figure:
    """Plot an `alpha_sweep`: the accuracy, and the features and facts as shares of those at the highest alpha."""
    figure, axes = _canvas(axes)
    sweep = sweep.sort("alpha", descending=True)
    axes.plot(sweep["alpha"], sweep["accuracy"], "o-", color="#222222", label="accuracy")
    for name, style in ("features", "s--"), ("facts", "^:"):
        axes.plot(
            sweep["alpha"],
            sweep[f"latent_{name}"] / sweep[f"latent_{name}"][0],
            style,
            color=_COLOURS["latent"],
            label=name,
        )
    axes.set(xlabel="alpha", ylim=(0, 1.05))
    axes.xaxis.set_inverted(True)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(frameon=False)
    return figure


def _histogram(
    predicates: pl.DataFrame, column: str, bins: np.ndarray, label: str, axes: Axes | None, **more: str
) -> Figure:
    """The two kinds differ a hundredfold in number, so each is shown as shares."""
    figure, axes = _canvas(axes)
    for origin, colour in _COLOURS.items():
        if len(values := predicates.filter(origin=origin)[column].to_numpy()):
            shares = np.histogram(values, bins)[0] / len(values)
            axes.stairs(shares, bins, fill=True, color=colour, alpha=0.5, label=f"{origin} ({len(values):,})")
    axes.set(xlabel=label, ylabel="share of the predicates", **more)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(frameon=False)
    return figure


def _with_entropy(features: Features) -> pl.DataFrame:
    if (predicates := features.predicates.drop_nulls("label_entropy")).is_empty():
        raise InputError('Label entropies need labels. Find the features with target="TABLE.COLUMN".')
    return predicates


def _canvas(axes: Axes | None) -> tuple[Figure, Axes]:
    axes = axes or Figure(figsize=(5, 3.5), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure, axes
