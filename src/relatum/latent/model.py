"""A database's latent features: fitting them, giving new entities their clusters, and saving them."""

import re
from collections.abc import Sequence, Set
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relatum.data.database import Database
from relatum.latent.clustering import Clustering, Family
from relatum.latent.fitting import Fitted, fit
from relatum.latent.groups import Group, Signature, groups_of
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.settings import Settings
from relatum.latent.similarity import Items
from relatum.latent.spectral import Spectrum
from relatum.latent.vectors import fit_vectors
from relatum.runtime.blas import serial_blas
from relatum.runtime.progress import progress

_FEWEST = 3  # items that can be put in two clusters


@dataclass(frozen=True, eq=False)
class Memberships:
    """The clusters of a group's items, in the model's own database or in another."""

    table: str
    group: Group
    columns: dict[str, np.ndarray]  # clustering: each item's cluster, from 0


@dataclass(frozen=True, eq=False)
class LatentModel:
    database: Database
    settings: Settings
    tables: dict[str, Fitted]  # under names that are safe for files and predicates

    @classmethod
    def fit(
        cls, database: Database, groups: Sequence[Group], settings: Settings, threads: int, *, quiet: bool = True,
        vectors: np.ndarray | None = None, graph: Hypergraph | None = None,
    ) -> "LatentModel":  # fmt: skip
        """With `vectors`, a row for each entity, those are clustered in place of the neighbourhoods."""
        graph, found = graph or Hypergraph(database), []
        with serial_blas(), progress("Clustering", len(groups) * len(settings.interpretations), quiet=quiet) as bar:
            for group in groups:
                bar.describe("-".join(group.types))
                ours = None if vectors is None else vectors[group.items[:, 0]]
                if (len(group.items) if ours is None else np.count_nonzero(~np.isnan(ours[:, 0]))) < _FEWEST:
                    found.append(Fitted.unclustered(group))
                elif ours is None:
                    found.append(fit(graph, group, settings, threads, bar.advance))
                else:
                    found.append(fit_vectors(graph, group, ours, settings, threads))
        model = cls(database, settings, dict(zip(_table_names([g.types for g in groups]), found, strict=True)))
        vars(model)["graph"] = graph
        return model

    @cached_property
    def graph(self) -> Hypergraph:
        return Hypergraph(self.database)

    def landmarks(self, table: str) -> Items:
        fitted = self.tables[table]
        return Items(self.graph, fitted.group.items[fitted.landmarks], self.settings.hops, self.settings.aggregates)

    def memberships(self) -> list[Memberships]:
        return [_named(table, fitted, fitted.group, fitted.memberships) for table, fitted in self.tables.items()]

    def assign(self, database: Database, threads: int) -> list[Memberships]:
        """Give the items of another database their clusters. One that was clustered keeps its own."""
        graph = self.graph if database is self.database else self.graph.of_later(database)
        groups = {group.types: group for group in groups_of(graph.database, pairs=self.settings.pairs)}
        found = []
        for table, fitted in self.tables.items():
            group = groups.get(fitted.group.types, Group(fitted.group.types, fitted.group.items[:0]))
            found.append(
                _named(table, fitted, group, self.clusters(table, graph, graph.vertices[group.items], threads))
            )
        return found

    def clusters(self, table: str, graph: Hypergraph, rows: np.ndarray, threads: int) -> np.ndarray:
        """Give (clusterings, items) for rows of vertices, in this model's graph or in a later one."""
        fitted = self.tables[table]
        places = fitted.group.places(rows)
        labels = fitted.memberships[:, places] if fitted.families else np.empty((0, len(rows)), np.uint8)
        if fitted.families and (places < 0).any():
            labels[:, places < 0] = fitted.assign(
                self.landmarks(table), graph, rows[places < 0], self.settings, threads
            )
        return labels

    def only(self, names: Set[str]) -> "LatentModel | None":
        """Keep the clusterings named as `table_clustering`, if there are any."""
        tables = {table: f.only([f"{table}_{name}" in names for name in f.names()]) for table, f in self.tables.items()}
        model = LatentModel(self.database, self.settings, {table: f for table, f in tables.items() if f.families})
        vars(model)["graph"] = self.graph
        return model if model.tables else None

    def to_plain(self) -> dict[str, Any]:
        """Give all but the database as plain values and arrays."""
        return {"settings": asdict(self.settings), "tables": {name: asdict(f) for name, f in self.tables.items()}}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], database: Database) -> "LatentModel":
        def family(entry: dict[str, Any]) -> Family:
            clusterings = [Clustering(**clustering) for clustering in entry["clusterings"]]
            return Family(
                entry["name"], entry["weights"], clusterings, entry["spectrum"] and Spectrum(**entry["spectrum"])
            )

        def fitted(entry: dict[str, Any]) -> Fitted:
            group = Group(tuple(entry["group"]["types"]), entry["group"]["items"])
            families = list(map(family, entry["families"]))
            return Fitted(group, entry["landmarks"], entry["scales"], families, entry["memberships"], entry["exact"])

        tables = {name: fitted(entry) for name, entry in plain["tables"].items()}
        return cls(database, Settings.from_dict(plain["settings"]), tables)


def feature_name(table: str, clustering: str, cluster: int) -> str:
    return f"{table}_{clustering}_{cluster_name(cluster)}"


def cluster_name(cluster: int) -> str:
    return f"c{cluster + 1}"


def _named(table: str, fitted: Fitted, group: Group, labels: np.ndarray) -> Memberships:
    return Memberships(table, group, dict(zip(fitted.names(), labels, strict=True)))


def _table_names(signatures: list[Signature]) -> list[str]:
    names: dict[str, str] = {}
    for signature in signatures:
        name = re.sub(r"[^\w -]", "_", "_".join(signature)).strip()[:60] or "_"
        while name.casefold() in names:  # some file systems ignore case
            name += "_"
        names[name.casefold()] = name
    return list(names.values())
