"""The plots. Each function gives a matplotlib figure, and none draws a user's text."""

import io
import math
import re
from typing import Protocol

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, PercentFormatter

from relatum.runtime.errors import InputError

_BLUE, _GREY, _Z = "#1b6ca8", "#7b8794", 1.96
_COLOURS = {"original": "#d95f02", "latent": _BLUE}
_ENTROPY, _GROUNDINGS = "label entropy, bits", "true groundings"


class Diagnosed(Protocol):
    """Such as `relatum.Features`."""

    @property
    def predicates(self) -> pl.DataFrame: ...


def entropy_histogram(features: Diagnosed, axes: Axes | None = None) -> Figure:
    """Show how mixed the labels of each predicate's groundings are. The features must have been given a target."""
    predicates = _with_entropy(features)
    bins = np.linspace(0, max(predicates["label_entropy"].to_numpy().max(), 1), 11)
    return _histogram(predicates, "label_entropy", bins, _ENTROPY, axes)


def groundings_histogram(features: Diagnosed, axes: Axes | None = None) -> Figure:
    predicates = features.predicates.filter(pl.col("groundings") > 0)
    bins = np.geomspace(1, predicates["groundings"].to_numpy().max() + 1, 13)
    return _histogram(predicates, "groundings", bins, _GROUNDINGS, axes, xscale="log")


def entropy_scatter(features: Diagnosed, axes: Axes | None = None) -> Figure:
    """Show whether the pure predicates are only the small ones."""
    figure, axes = _canvas(axes)
    for origin, size, opacity in ("latent", 9, 0.35), ("original", 36, 0.9):
        points = _with_entropy(features).filter(origin=origin)
        axes.scatter(
            points["groundings"], points["label_entropy"], size, _COLOURS[origin], alpha=opacity, label=origin, lw=0
        )
    axes.set(xscale="log", xlabel=_GROUNDINGS, ylabel=_ENTROPY)
    _legend_above(axes)
    return figure


def reliability_curve(table: np.ndarray, *, open_world: bool) -> Figure:
    """Plot a `reliability` table, with Wilson's 95% intervals. In an open world, some true facts count as wrong."""
    (figure, axes), (stated, true, cases) = _canvas(None, height=3.9), table.T
    if open_world:
        line = np.linspace(0, 1, 41)
        axes.fill_between(line, line / (1 + line), line, color=_BLUE, alpha=0.1, lw=0, label="honest probabilities")
    axes.plot([0, 1], [0, 1], "--", color=_GREY, lw=1, label=None if open_world else "honest probabilities")
    slack = _Z**2 / cases
    centres, reach = true + slack / 2, np.sqrt(slack * true * (1 - true) + slack**2 / 4)
    axes.vlines(stated, (centres - reach) / (1 + slack), (centres + reach) / (1 + slack), _BLUE, lw=1, alpha=0.6)
    axes.plot(stated, true, "o", color=_BLUE, ms=6, clip_on=False, label="this model")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="probability given")
    axes.set_ylabel("share that were held-out facts" if open_world else "share that were right")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1, 0))
    _legend_above(axes)
    return figure


def errors_scatter(actual: np.ndarray, predicted: np.ndarray) -> Figure:
    """Numbers that span orders of magnitude get logarithmic axes, or a few large ones would hide the rest."""
    figure, axes = _canvas(None, height=3.9)
    if (typical := float(np.median(np.abs(actual)))) and np.abs(actual).max() > 50 * typical:
        power = math.floor(math.log10(typical))
        ticks = [0, *(sign * 10.0**at for sign in (-1, 1) for at in range(power, power + 12))]
        for set_scale, axis in (axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis):
            set_scale("symlog", linthresh=10.0**power)
            axis.set_major_locator(FixedLocator(ticks))
    ends = [actual.min(), actual.max()]
    axes.plot(ends, ends, "--", color=_GREY, lw=1)
    axes.plot(actual, predicted, "o", color=_BLUE, ms=4, alpha=0.45, mew=0)
    axes.set(xlabel="actual", ylabel="predicted")
    return figure


def inline_svg(figure: Figure) -> str:
    """Give the same text on every run, with nothing that would act on the rest of a page."""
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "relatum"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return re.sub(r'(?s)^.*?(?=<svg)|<style.*?</style>|(?<=<g) id="[^"]*"', "", text.getvalue())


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


def _with_entropy(features: Diagnosed) -> pl.DataFrame:
    if (predicates := features.predicates.drop_nulls("label_entropy")).is_empty():
        raise InputError('Label entropies need labels. Find the features with target="TABLE.COLUMN".')
    return predicates


def _legend_above(axes: Axes) -> None:
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0.1)


def _canvas(axes: Axes | None, height: float = 3.5) -> tuple[Figure, Axes]:
    axes = axes or Figure(figsize=(5, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure, axes
