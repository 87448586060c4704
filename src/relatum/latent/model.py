"""A database's latent features: fitting them, giving new entities their clusters, and saving them."""

import re
from collections.abc import Sequence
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
from relatum.runtime.errors import InputError, listed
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
        vectors: np.ndarray | None = None,
    ) -> "LatentModel":  # fmt: skip
        """With `vectors`, a row for each entity, those are clustered in place of the neighbourhoods."""
        graph, found = Hypergraph(database), []
        with progress("Clustering", len(groups) * len(settings.interpretations), quiet=quiet) as bar:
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
        graph = self.graph if database is self.database else Hypergraph(self._comparable(database), like=self.graph)
        groups = {group.types: group for group in groups_of(graph.database, pairs=self.settings.pairs)}
        found = []
        for table, fitted in self.tables.items():
            group = groups.get(fitted.group.types, Group(fitted.group.types, fitted.group.items[:0]))
            rows = graph.vertices[group.items]
            places = fitted.group.places(rows)
            labels = fitted.memberships[:, places] if len(fitted.group.items) else np.empty((0, len(rows)), np.uint8)
            if fitted.families and (places < 0).any():
                labels[:, places < 0] = fitted.assign(
                    self.landmarks(table), graph, rows[places < 0], self.settings, threads
                )
            found.append(_named(table, fitted, group, labels))
        return found

    def _comparable(self, database: Database) -> Database:
        """Refuse data that lacks what the clusters rest on, and withhold whatever they never saw."""
        ours, theirs = ({(a.table, a.column, a.kind) for a in d.all_attributes()} for d in (self.database, database))
        known, given = (set(d.relation_names.ids) for d in (self.database, database))
        missing = sorted(f"{table}.{column} ({kind})" for table, column, kind in ours - theirs)
        if missing := missing + (sorted(known - given) if self.database.schema else []):
            raise InputError(
                f"The features were made with {listed(missing)}, which this data lacks. Add them, or fit anew."
            )
        if not set(database.types.ids) & set(self.database.types.ids):
            raise InputError(f"The features are of {listed(self.database.types.ids)}, and this data has none of them.")
        if known and not known & given:
            raise InputError(
                f"The features rest on the relations {listed(sorted(known))}, and this data has none of them."
            )
        unwanted = given - known if self.database.schema else self.database.withheld
        return database.withholding({key[:2] for key in theirs - ours} | {(name, None) for name in unwanted})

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
