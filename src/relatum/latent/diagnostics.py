"""How sparse each predicate is, how well it sorts the labels, and how far the clusterings overlap."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.special import entr

from relatum.data.database import Attribute, Database
from relatum.latent.agreement import rand_indices
from relatum.latent.model import Memberships, feature_name

_MOST_CLASSES = 20
_PREDICATES = {"name": pl.String, "origin": pl.String, "groundings": pl.Int64, "label_entropy": pl.Float64}
_OVERLAPS = {"table": pl.String, "first": pl.String, "second": pl.String, "adjusted_rand_index": pl.Float64}


def classes_of(target: Attribute | None, entities: int) -> np.ndarray:
    """Give each entity's class or -1, and a last -1 for an empty place. Many-valued numbers are cut into quartiles."""
    classes = np.full(entities + 1, -1)
    if target is not None:
        distinct, codes = np.unique(target.values, return_inverse=True)
        if target.categories is None and len(distinct) > _MOST_CLASSES:
            codes = np.quantile(target.values, [0.25, 0.5, 0.75]).searchsorted(target.values)
        classes[target.holders] = codes
    return classes


def predicates(database: Database, tables: Sequence[Memberships], classes: np.ndarray) -> pl.DataFrame:
    """The entropy, in bits, is of the labels of a predicate's arguments. It is null where they have none."""
    rows = [
        (name, "original", len(facts), *_entropies(np.zeros(len(facts), int), classes[facts], 1))
        for name, facts in _original(database)
    ]
    for table in tables:
        labels = classes[table.group.items]
        labels = labels if (labels >= 0).any() else labels[:, :0]
        for name, clusters in table.columns.items():
            sizes = np.bincount(clusters).tolist()
            for cluster, entropy in enumerate(_entropies(clusters, labels, len(sizes))):
                rows.append((feature_name(table.table, name, cluster), "latent", sizes[cluster], entropy))
    return pl.DataFrame(rows, _PREDICATES, orient="row").fill_nan(None)


def overlaps(tables: Sequence[Memberships]) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=_OVERLAPS)]
    for table in tables:
        if len(table.columns) > 1:
            names, (first, second) = pl.Series(list(table.columns)), np.triu_indices(len(table.columns), 1)
            indices = rand_indices(list(table.columns.values()))[first, second]
            values = table.table, names.gather(first), names.gather(second), indices
            parts.append(pl.DataFrame(dict(zip(_OVERLAPS, values, strict=True))))
    return pl.concat(parts)


def _original(database: Database) -> Iterator[tuple[str, np.ndarray]]:
    """Give each predicate's name, and the entities of each of its true groundings."""

    def holders(attribute: Attribute) -> np.ndarray:
        return attribute.holders[attribute.values == 1] if attribute.kind == "flag" else attribute.holders

    for attribute in database.attributes:
        yield attribute.name, holders(attribute)[:, None]
    for name, relation in database.named_relations():
        yield name, relation.rows if relation.attributes or not database.parts else np.unique(relation.rows, axis=0)
        for attribute in relation.attributes:
            yield attribute.name, relation.rows[holders(attribute)]


def _entropies(clusters: np.ndarray, labels: np.ndarray, count: int) -> list[float]:
    width = int(labels.max(initial=0)) + 1
    cells = (clusters[:, None].astype(int) * width + labels)[labels >= 0]
    table = np.bincount(cells, minlength=count * width).reshape(count, width)
    totals = table.sum(axis=1)
    bits = entr(table / np.maximum(totals, 1)[:, None]).sum(axis=1) / np.log(2)
    return list(np.where(totals > 0, bits, np.nan).tolist())
