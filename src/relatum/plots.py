"""Plots that set latent predicates beside the original ones, as matplotlib figures."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from relatum.api.data import Data, read
from relatum.api.training import train
from relatum.report.plots import alpha_curves, entropy_histogram, entropy_scatter, groundings_histogram

__all__ = ["alpha_curves", "alpha_sweep", "entropy_histogram", "entropy_scatter", "groundings_histogram"]


def alpha_sweep(
    data: Data, target: str, alphas: Sequence[float] = (1, 0.9, 0.8, 0.7, 0.6, 0.5), **options: Any
) -> pl.DataFrame:
    """Cross-validate a tree on the latent features that each alpha leaves. `options` go to `train`."""
    database, options = read(data, target=target), {"quiet": True} | options
    reports = [
        train(database, target=target, model="tree", on="latent", alpha=alpha, **options).metrics for alpha in alphas
    ]
    columns = ("accuracy", "inner_nodes", "latent_features", "latent_facts")
    return pl.DataFrame(
        {"alpha": list(map(float, alphas))} | {name: [report[name] for report in reports] for name in columns}
    )
