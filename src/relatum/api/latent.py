"""Finding latent features, and the similarities behind them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from relatum.api.data import Data, read
from relatum.api.feature_set import Features
from relatum.api.loading import load_job
from relatum.data.database import Database
from relatum.data.schema import spelled
from relatum.formats.feature_folder import FORMATS, check_folder
from relatum.latent.diagnostics import classes_of
from relatum.latent.fitting import MOST_FORCED_EXACT
from relatum.latent.groups import Group, groups_of
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.model import LatentModel
from relatum.latent.profiles import COMPONENTS
from relatum.latent.settings import settings_from
from relatum.latent.similarity import Items, core_similarities
from relatum.runtime.errors import InputError, choose, listed, quoted
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.progress import log
from relatum.runtime.threads import thread_count

if TYPE_CHECKING:
    from relatum.api.fact_model import FactModel


def features(
    data: Data, output: PathLike | None = None, *, target: str | None = None, drop: str | Sequence[str] = (),
    types: str | Sequence[str] = (), embedding: "FactModel | PathLike | None" = None, preset: str = "default",
    hops: int | None = None, interpretations: str | Sequence[str | float | Sequence[float]] | None = None,
    aggregates: str | Sequence[str] | None = None, method: str | None = None,
    k: str | int | Sequence[int] | None = None, k_max: int | None = None, alpha: float | None = None,
    theta: float | None = None, pairs: bool | None = None, exact: bool | None = None, format: str = "csv",
    force: bool = False, seed: int = 0, threads: int | None = None, quiet: bool = False,
) -> Features:  # fmt: skip
    """Cluster entities and their pairs, with no labels, and say what each cluster means.

    Args:
        data: A `Database`, or anything that `read` takes.
        output: A folder to write the features to.
        target: A label column, as "TABLE.COLUMN". It is withheld, and used only to report label entropies.
        drop: Other columns to withhold.
        types: Cluster only these types, and the pairs that have one of them.
        embedding: A trained fact model, or its file, whose vectors are clustered in place of the neighbourhoods.
        preset: "default", or "reference" for the settings of the method's original program.
        hops: How far a neighbourhood reaches.
        interpretations: Weightings of the five core similarities: names, or lists of five weights.
        aggregates: How the neighbours' numbers are summed up: any of "mean", "min", "max" and "sum".
        method: "spectral", "plain-spectral", or hierarchical with "average" or "complete" linkage.
        k: The numbers of clusters; or "ladder" (2, 3, 4, 6, 8, 12, ...), "all", "saturation" or "silhouette".
        k_max: The most clusters, where `k` is a word.
        alpha: Drop a clustering whose adjusted Rand index with an earlier one exceeds this.
        theta: An element is part of a meaning if its deviation is at most theta times its mean.
        pairs: Whether to cluster linked pairs too.
        exact: Force exact similarities, or factored ones. By default the number of entities decides.
        format: "csv" or "parquet".
        force: Replace files in `output` that are not from an earlier run.
        seed: The same seed gives the same features, whatever the threads and the order of the rows.
        threads: By default, one for each core.
        quiet: Show no progress.
    """
    if embedding is not None:
        if (
            interpretations
            or aggregates
            or method
            or pairs
            or preset != "default"
            or str(k) in ("saturation", "silhouette")
        ):
            raise InputError(
                "--from clusters the entities' vectors by k-means, so --preset, --interpretation, --aggregate, "
                "--method, --pairs and a criterion for --k cannot act. Leave them out."
            )
        pairs = False
    settings = settings_from(
        preset, hops=hops, interpretations=interpretations, aggregates=aggregates, method=method, k=k, k_max=k_max,
        alpha=alpha, theta=theta, pairs=pairs, exact=exact, seed=seed,
    )  # fmt: skip
    threads, format = thread_count(threads), choose("--format", format, FORMATS)
    database = read(data, drop=drop, target=target)
    if output is not None:
        check_folder(as_path(output), database, force=force)
    labels = None if target is None else database.attribute(target, "--target")
    database = database if labels is None else database.withholding({(labels.table, labels.column)})
    wanted = {type_named(database, name) for name in ([types] if isinstance(types, str) else types or ())}
    groups = [g for g in groups_of(database, pairs=settings.pairs) if not wanted or not wanted.isdisjoint(g.types)]
    vectors = None if embedding is None else _vectors(embedding, database)
    model = LatentModel.fit(database, groups, settings, threads, quiet=quiet, vectors=vectors)
    if not any(fitted.families for fitted in model.tables.values()):
        raise InputError(
            "No features were found: each type has fewer than three entities, or nothing tells its entities apart. "
            "See with `relatum inspect` which columns and links were read."
        )
    found = Features(model, classes_of(labels, len(database.entities)), threads)
    if output is not None:
        found.write(output, format=format, force=force)
    return found


class Similarities(NamedTuple):
    items: pl.DataFrame  # the ids behind the rows and columns, a column for each position
    matrices: dict[str, np.ndarray]  # normalised, by component
    scales: dict[str, float]  # the largest raw scores


def similarities(data: Data, *types: str, hops: int = 1, aggregates: str | Sequence[str] = "mean") -> Similarities:
    """Give the five core similarities between the entities of one type, or between the linked pairs of two."""
    settings, database = settings_from(hops=hops, aggregates=aggregates), read(data)
    group = group_named(database, types)
    if len(group.items) > MOST_FORCED_EXACT:
        raise InputError(f"Whole matrices take at most {MOST_FORCED_EXACT:,} items; these are {len(group.items):,}.")
    matrices, scales = core_similarities(Items(Hypergraph(database), group.items, settings.hops, settings.aggregates))
    ids = {
        name: database.entities.ids.gather(column)
        for name, column in zip(("id", "second_id"), group.items.T, strict=False)
    }
    return Similarities(
        pl.DataFrame(ids),
        dict(zip(COMPONENTS, matrices, strict=True)),
        dict(zip(COMPONENTS, scales.tolist(), strict=True)),
    )


def type_named(database: Database, name: str) -> str:
    if (found := spelled(name, database.types.ids)) is None:
        raise InputError(f"There is no type {quoted(name)}. The types are {listed(database.types.ids, 30)}.")
    return found


def group_named(database: Database, types: Sequence[str]) -> Group:
    """A graph has one type, which need not be named."""
    wanted = tuple(type_named(database, name) for name in types) or tuple(database.types.ids.head(3))
    groups = {group.types: group for group in groups_of(database, pairs=len(types) == 2)}
    if wanted not in groups:
        raise InputError(
            f"Name a type, or two that a relation links in that order: {listed(map(', '.join, groups), 30)}."
        )
    return groups[wanted]


def _vectors(embedding: "FactModel | PathLike", database: Database) -> np.ndarray:
    model = embedding if hasattr(embedding, "vectors") else load_job(embedding, "facts")[0]
    if learned := set(model.vectors("relations")["id"]) & set(database.withheld):
        raise InputError(
            f"The model learned from {listed(sorted(learned))}, so --drop here would hide nothing. Train without it."
        )
    table = model.vectors()
    codes, vectors = database.distinct_names().codes(table["id"]), table.drop("id", "name").to_numpy()
    if not (codes >= 0).any():
        raise InputError("The model knows none of this data's entities. Give the data that it was trained on.")
    result = np.full((len(database.entities), vectors.shape[1]), np.nan, np.float32)
    result[codes[codes >= 0]] = vectors[codes >= 0]
    if unknown := len(result) - np.count_nonzero(codes >= 0):
        log.info(f"The model has no vector for {unknown:,} entities. They join the clusters that they most resemble.")
    return result
