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
from relatum.data.database import Attribute, Database
from relatum.data.names import Names
from relatum.formats.frames import text_column
from relatum.latent.diagnostics import classes_of
from relatum.latent.groups import Group
from relatum.latent.model import LatentModel, feature_name
from relatum.latent.settings import settings_from
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log
from relatum.runtime.threads import thread_count

_FEWEST_TO_JUDGE = 10  # rows, to call a column a copy of the labels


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
        if y is not None and (copies := _copies(database, entities, np.asarray(y))):
            log.warning(f"Withholding {listed(copy.name for copy in copies)}, which would give the labels away.")
            database = database.withholding({(copy.table, copy.column) for copy in copies})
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
    return names.require(text_column(pl.DataFrame({"id": pl.Series(ids.ravel().tolist(), strict=False)}), 0, "X"), "id")


def _copies(database: Database, entities: np.ndarray, y: np.ndarray) -> list[Attribute]:
    """Find the columns whose values and the labels determine each other."""
    found = []
    for labels in y.reshape(len(entities), -1).T:
        given = pl.DataFrame({"entity": entities, "label": labels.astype(str)})
        for attribute in database.attributes:
            both = given.join(pl.DataFrame({"entity": attribute.holders, "value": attribute.values}), on="entity")
            count = both.select("label", "value").n_unique() if len(both) >= min(_FEWEST_TO_JUDGE, len(given)) else 0
            if count > 1 and count == both["label"].n_unique() == both["value"].n_unique():
                # Where every row has a label of its own, any column of distinct values would pass.
                ordered = both.sort("value")["label"].cast(pl.Float64, strict=False)
                if count <= len(both) / 2 or ordered.is_sorted() or ordered.is_sorted(descending=True):
                    found.append(attribute)
    return found
