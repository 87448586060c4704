"""Latent features as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from relatum.api.data import Data, read
from relatum.api.feature_set import Features
from relatum.api.latent import group_named
from relatum.data.database import Database
from relatum.data.names import Names
from relatum.labelling.leaks import LeakFinder, name_of
from relatum.labelling.task import MOST_CLASSES, Task
from relatum.latent.diagnostics import classes_of
from relatum.latent.groups import Group
from relatum.latent.hypergraph import Column
from relatum.latent.model import LatentModel, feature_name
from relatum.latent.settings import settings_from
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log
from relatum.runtime.threads import thread_count


class LatentFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a column of ids into a 0/1 column for each latent feature.

    `fit` clusters only the entities that it is given. Any other joins the clusters as a new entity does, so under
    cross-validation a test fold shapes no cluster. All entities still serve as each other's neighbours.

    Args:
        data: A `Database`, or anything that `read` takes.
        type: The type whose ids X holds. A graph has only one.
        drop: Columns to withhold. Name the label's here; a column that merely restates `y` is withheld anyway.
        preset, hops, interpretations, aggregates, method, k, k_max, alpha, exact, seed, threads: As for `features`.

    Attributes:
        features_: The fitted `Features`, with each column's meaning.
    """

    def __init__(
        self, data: Data, type: str | None = None, *, drop: str | Sequence[str] = (), preset: str = "default",
        hops: int | None = None, interpretations: Any = None, aggregates: Any = None, method: str | None = None,
        k: Any = None, k_max: int | None = None, alpha: float | None = None, exact: bool | None = None, seed: int = 0,
        threads: int | None = None,
    ) -> None:  # fmt: skip
        self.data, self.type, self.drop, self.preset, self.hops = data, type, drop, preset, hops
        self.interpretations, self.aggregates, self.method, self.k = interpretations, aggregates, method, k
        self.k_max, self.alpha, self.exact, self.seed, self.threads = k_max, alpha, exact, seed, threads

    def fit(self, X: Any, y: Any = None) -> Self:
        wishes = {k: v for k, v in self.get_params(deep=False).items() if k not in ("data", "type", "drop", "threads")}
        settings, threads = settings_from(**wishes, pairs=False), thread_count(self.threads)
        database = read(self.data, drop=self.drop)
        everyone = group_named(database, [self.type] if self.type else [])
        self._names = database.entities.take(everyone.items[:, 0])
        entities = everyone.items[_places(X, self._names), 0]
        if y is not None:
            database = _without_copies(database, entities, np.asarray(y))
        model = LatentModel.fit(database, [Group(everyone.types, np.unique(entities)[:, None])], settings, threads)
        (self._memberships,) = model.assign(database, threads)
        if not self._memberships.columns:
            raise InputError("No features were found: there are fewer than three ids, or nothing tells them apart.")
        self.features_ = Features(
            model, classes_of(None, len(database.entities)), threads, (database, [self._memberships])
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        places = _places(X, self._names)
        columns = self._memberships.columns.values()
        return np.hstack([labels[places, None] == np.arange(labels.max() + 1) for labels in columns], dtype=np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        table, columns = self._memberships.table, self._memberships.columns.items()
        return np.array([feature_name(table, c, n) for c, labels in columns for n in range(labels.max() + 1)], object)


def _places(X: Any, names: Names) -> np.ndarray:
    ids = np.asarray(X, dtype=object)
    if ids.ndim not in (1, 2) or ids.size != len(ids):
        raise InputError(f"X must be one column of ids; got the shape {ids.shape}. Choose it with a ColumnTransformer.")
    texts = [str(int(x)) if isinstance(x, float) and x.is_integer() else str(x) for x in ids.ravel().tolist()]
    return names.require(pl.Series(texts, dtype=pl.String), "id")


def _without_copies(database: Database, entities: np.ndarray, y: np.ndarray) -> Database:
    """Withhold the columns that restate the labels, and name whatever else predicts them perfectly."""
    if len(y) != len(entities):
        raise InputError(f"X has {len(entities):,} ids, and y has {len(y):,} labels.")
    distinct, firsts = np.unique(entities, return_index=True)
    for column in y.reshape(len(y), -1)[firsts].T:
        names, codes = np.unique(column.astype(str), return_inverse=True)
        numeric = column.dtype.kind in "fiu" and len(names) > MOST_CLASSES / 10
        if len(names) > 1 and (numeric or len(names) <= MOST_CLASSES):
            classes, labels = (None, column.astype(float)) if numeric else (names.tolist(), codes)
            finder = LeakFinder(Task(database, Column("", "label", ""), classes, distinct, labels))
            copies = finder.copies(np.arange(len(labels)))
            if copies:
                log.warning(f"Withholding {listed(sorted(map(name_of, copies)))}, which would give the labels away.")
            if suspects := [name_of(source) for source in finder.suspects() if source not in copies]:
                log.warning(f"{listed(suspects)} alone would predict the labels. If that is a leak, name it in `drop`.")
            database = database.withholding(copies)
    return database
