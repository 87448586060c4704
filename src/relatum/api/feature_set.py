"""The latent features that users hold."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from relatum.api.data import Data
from relatum.api.displays import html
from relatum.data.database import Database
from relatum.data.schema import Link, Table, spelled
from relatum.formats.feature_folder import FORMATS, write_folder
from relatum.formats.options import ReadOptions
from relatum.formats.sources import read_database
from relatum.latent import diagnostics
from relatum.latent.catalogue import Catalogue, catalogue
from relatum.latent.model import LatentModel, Memberships, cluster_name
from relatum.latent.settings import MOST_CLUSTERS, Settings
from relatum.runtime.errors import InputError, check_range, choose, listed
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.threads import thread_count
from relatum.store import archive
from relatum.store.databases import database_from, plain_database
from relatum.store.nested import flattened, nested

JOB = "features"


class Features:
    """Latent features, and which entities and pairs have them. `relatum.features` and `relatum.load` make one."""

    def __init__(
        self,
        model: LatentModel,
        classes: np.ndarray,
        threads: int,
        applied: tuple[Database, list[Memberships]] | None = None,
    ) -> None:
        self._model, self._classes, self._threads = model, classes, threads
        self._database, self._tables = applied or (model.database, model.memberships())

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def catalogue(self) -> pl.DataFrame:
        """A row for every feature: name, types, size, meaning, typical members, and where its members are listed."""
        return self._catalogue.features.drop("merit")

    def selection(self, top: int = 20) -> pl.DataFrame:
        """Give the rows of the catalogue that tell the most and repeat each other the least, table by table."""
        check_range("--top", top, 1, 2**31)
        ranked = self._catalogue.features.sort("merit", descending=True, maintain_order=True).with_row_index()
        best = ranked.filter(pl.col("merit") > 0).head(top)
        best = best if len(best) else ranked.head(top)
        return best.sort(pl.col("index").min().over("table"), "index").drop("index", "merit")

    @property
    def meanings(self) -> pl.DataFrame:
        """A row for each theta-confident element of each feature, and for each other one that its sentence tells."""
        return self._catalogue.meanings

    @cached_property
    def predicates(self) -> pl.DataFrame:
        """The number of groundings of each original and latent predicate and, given a target, its label entropy."""
        return diagnostics.predicates(self._model.database, self._model.memberships(), self._classes)

    @cached_property
    def overlaps(self) -> pl.DataFrame:
        """The adjusted Rand index of every two clusterings of one table."""
        return diagnostics.overlaps(self._model.memberships())

    @property
    def tables(self) -> list[dict[str, Any]]:
        """Say for each table of memberships what it holds, and whether it was clustered exactly."""
        return [
            {
                "name": table.table, "types": list(table.group.types), "items": len(table.group.items),
                "clusterings": len(table.columns), "features": sum(c.count for _, c in fitted.clusterings()),
                "similarities": "exact" if fitted.exact else "factored",
                "landmarks": len(fitted.landmarks) if len(fitted.landmarks) < len(fitted.group.items) else None,
            }
            for table, fitted in zip(self._tables, self._model.tables.values(), strict=True)
        ]  # fmt: skip

    def memberships(self, *types: str) -> pl.DataFrame:
        """Give the ids of a type's entities, or of two types' pairs, and a column for each clustering."""
        wanted = tuple(
            spelled(name, self._model.database.types.ids) for name in types or self._model.database.types.ids
        )
        for table in self._tables:
            if table.group.types == wanted:
                return self._frame(table)
        known = listed((", ".join(table.group.types) for table in self._tables), 30)
        raise InputError(f"There are no features of {listed(types) or 'no type'}. There are of {known}.")

    def assign(
        self, data: Data, *, columns: str | Sequence[str | int] | None = None, header: bool | None = None,
        delimiter: str | None = None, encoding: str | None = None, threads: int | None = None,
    ) -> "Features":  # fmt: skip
        """Give new entities and pairs their clusters, with no refit.

        Only the memberships of the result differ: its catalogue and diagnostics describe the clusters as fitted.
        """
        options = ReadOptions(columns, header, delimiter, encoding)
        if self._model.database.schema and not isinstance(data, Database):
            options = replace(options, tables=True, earlier=self._model.database)
        database = read_database(data, options)
        applied = copy(self)
        applied._database, applied._threads = database, thread_count(threads)
        applied._tables = self._model.assign(database, applied._threads)
        return applied

    def write(self, folder: PathLike, *, format: str = "csv", force: bool = False) -> None:
        """Write the memberships as "csv" or "parquet" tables, with the catalogue, the diagnostics and the model."""
        suffix = choose("--format", format, FORMATS)
        kept = [table for table in self._tables if table.columns or len(table.group.types) == 1]
        files = {table.group.types: table.table for table in kept}
        schema = {}
        for table in kept:
            ids, kinds = _id_columns(table), dict.fromkeys(table.columns, "category")
            links = tuple(Link((c,), files.get((t,), t)) for c, t in zip(ids, table.group.types, strict=True))
            schema[table.table] = Table(("id",), (), kinds) if len(ids) == 1 else Table((), links, kinds)
        flat = (
            self.catalogue.with_columns(pl.col("types", "typical").list.join("; "))
            if suffix == "csv"
            else self.catalogue
        )
        about = {"features": flat, "meanings": self.meanings, "predicates": self.predicates, "overlaps": self.overlaps}
        frames = {table.table: self._frame(table, plain=False) for table in kept}
        write_folder(as_path(folder), frames, schema, about, self.save, self._database, suffix=suffix, force=force)

    def report(
        self, output: PathLike, *, top: int = 24, title: str | None = None, force: bool = False,
        threads: int | None = None,
    ) -> None:  # fmt: skip
        """Write one self-contained HTML page, with cards for the `top` of the `selection`, and the diagnostics."""
        from relatum.report.latent import Latent, features_page
        from relatum.report.output import checked_page, write_page

        self._threads = self._threads if threads is None else thread_count(threads)
        path = checked_page(output, None, top, force)
        latent = Latent(self.selection(top), self.catalogue, self.predicates)
        write_page(features_page(latent, self._model.database, self.tables, title), path)

    def save(self, path: PathLike) -> None:
        """Write the model file. It holds the clusters as fitted, and the data that new entities are compared with."""
        tree = {"database": plain_database(self._model.database), "latent": self._model.to_plain()}
        arrays = flattened(tree | {"classes": self._classes}, JOB)
        archive.write(as_path(path), "model", archive.Archive({"job": JOB}, arrays))

    @classmethod
    def from_archive(cls, stored: archive.Archive) -> "Features":
        tree = nested(stored.arrays, JOB)
        model = LatentModel.from_plain(tree["latent"], database_from(tree["database"]))
        return cls(model, tree["classes"], thread_count(None))

    @cached_property
    def _catalogue(self) -> Catalogue:
        return catalogue(self._model, self._threads)

    def _frame(self, table: Memberships, *, plain: bool = True) -> pl.DataFrame:
        """Unless `plain`, the clusters are an Enum, which takes a sixteenth of the memory."""
        names = pl.Series([cluster_name(cluster) for cluster in range(MOST_CLUSTERS + 1)])
        names = names if plain else names.cast(pl.Enum(names))
        ids = {
            c: self._database.entities.ids.gather(table.group.items[:, at]) for at, c in enumerate(_id_columns(table))
        }
        return pl.DataFrame(ids | {name: names.gather(labels) for name, labels in table.columns.items()})

    def _repr_html_(self) -> str:
        return html("latent_parts", "overview", self.tables, self.selection(6).to_dicts())

    def __repr__(self) -> str:
        counts = [f"{table['features']:,} of {table['name']}" for table in self.tables if table["features"]]
        return f"<Features: {', '.join(counts) or 'none'}>"


def _id_columns(table: Memberships) -> list[str]:
    types = [re.sub(r"^\W", "_", name) for name in table.group.types]  # a heading must not start a formula
    if len(types) == 1:
        return ["id"]
    return [f"{name}{place if types[0] == types[1] else ''}_id" for place, name in enumerate(types, 1)]
