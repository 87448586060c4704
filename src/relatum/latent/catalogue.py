"""Every latent feature with its size, meaning and typical members."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from relatum.latent.groups import Group
from relatum.latent.meanings import UNTOLD, explain
from relatum.latent.model import LatentModel, cluster_name, feature_name
from relatum.latent.selection import merits
from relatum.latent.similarity import Comparison, Items, Similarity
from relatum.runtime.blas import serial_blas
from relatum.runtime.threads import mapped

_TYPICAL = 3
_FEATURES: dict[str, Any] = {
    "name": pl.String, "types": pl.List(pl.String), "size": pl.Int64, "meaning": pl.String,
    "typical": pl.List(pl.String), "contrast": pl.Float64, "table": pl.String, "clustering": pl.String,
    "cluster": pl.String, "merit": pl.Float64,
}  # fmt: skip
_MEANINGS: dict[str, Any] = {
    "name": pl.String, "position": pl.Int8, "level": pl.Int8, "kind": pl.String, "type": pl.String,
    "subject": pl.String, "value": pl.String, "confident": pl.Boolean, "told": pl.Boolean,
    **dict.fromkeys(("mean", "deviation", "share", "others_mean", "others_share", "contrast"), pl.Float64),
}  # fmt: skip


class Catalogue(NamedTuple):
    features: pl.DataFrame  # `merit` is 0 for one that is not worth selecting
    meanings: pl.DataFrame


def catalogue(model: LatentModel, threads: int) -> Catalogue:
    tables = [table for table, fitted in model.tables.items() if fitted.families]
    with serial_blas():
        parts = mapped(lambda table: _described(model, table), tables, threads)
    features = pl.concat([pl.DataFrame(schema=_FEATURES), *(part.features for part in parts)], how="vertical_relaxed")
    meanings = pl.concat([pl.DataFrame(schema=_MEANINGS), *(part.meanings for part in parts)], how="vertical_relaxed")
    return Catalogue(features, meanings.fill_nan(None))


def _described(model: LatentModel, table: str) -> Catalogue:
    fitted, items = model.tables[table], model.landmarks(table)
    labellings, weights = zip(
        *((c.labels, family.weights + c.inherited) for family, c in fitted.clusterings()), strict=True
    )
    group = Group(fitted.group.types, items.rows)
    sentences, elements = explain(group, items, labellings, weights, model.settings.theta)
    rows = [
        (place, cluster, feature_name(table, name, cluster), name, cluster_name(cluster), size)
        for place, (name, labels) in enumerate(zip(fitted.names(), fitted.memberships, strict=True))
        for cluster, size in enumerate(np.bincount(labels).tolist())
    ]
    keys = ["clustering", "cluster"]
    named = pl.DataFrame(rows, [*keys, "name", "column", "cell", "size"], orient="row")
    features = named.join(sentences, on=keys, how="left", maintain_order="left").with_columns(
        pl.col("meaning").fill_null(UNTOLD), pl.col("contrast", "interest").fill_null(0), table=pl.lit(table),
        types=pl.lit(list(group.types)), clustering="column", cluster="cell", typical=_typical(model, table, items),
    )  # fmt: skip
    features = features.with_columns(merit=merits(fitted, features["interest"].to_numpy()))
    meanings = elements.join(named.select(*keys, "name"), on=keys, maintain_order="left")
    meanings = meanings.sort(*keys, "position", "level", maintain_order=True)
    return Catalogue(features.select(*_FEATURES), meanings.select(*_MEANINGS))


def _typical(model: LatentModel, table: str, items: Items) -> pl.Series:
    """Name each cluster's most central members. Among those about as central, the best-linked are the best known."""
    fitted, chosen = model.tables[table], []
    comparison = Comparison(items, items, model.settings.exact)
    by_fame = np.argsort(-np.diff(items.graph.links.indptr)[items.rows].min(axis=1), kind="stable")
    for family in fitted.families:
        centralities = family.centralities(Similarity(comparison, family.weights, fitted.scales))
        for clustering, centrality in zip(family.clusterings, centralities, strict=True):
            members = by_fame[clustering.labels[by_fame].argsort(kind="stable")]
            for ours in np.split(members, np.bincount(clustering.labels).cumsum()[:-1]):
                scores = centrality[ours]
                place = len(ours) - min(max(_TYPICAL, len(ours) // 10), len(ours))
                chosen.append(ours[scores >= np.partition(scores, place)[place]][:_TYPICAL])
    rows, names = items.rows[np.concatenate(chosen)], model.database.entities.display()
    shown = pl.DataFrame({str(position): names.gather(column) for position, column in enumerate(rows.T)})
    shown = shown.select(
        pl.concat_str(pl.all(), separator=" -> "), feature=np.repeat(range(len(chosen)), list(map(len, chosen)))
    )
    return shown.group_by("feature", maintain_order=True).agg("0").to_series(1)
