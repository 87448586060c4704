"""Asking a label model for all that its page shows."""

from typing import Any

import numpy as np
import polars as pl

from relatum.api.data import Data
from relatum.api.feature_set import Features
from relatum.api.label_model import LabelModel
from relatum.data.database import Attribute
from relatum.data.names import Names
from relatum.latent.diagnostics import classes_of
from relatum.report.labels import Findings, labels_page, sample
from relatum.report.latent import Latent
from relatum.report.output import checked_page, write_page
from relatum.runtime.files import PathLike
from relatum.runtime.progress import progress
from relatum.runtime.threads import thread_count

_MOST_LABELLED = 2_000  # rows, from which those to explain are chosen
_CARDS = 12


def report_labels(
    model: LabelModel, output: PathLike, held_out: Data, top: int, title: str | None, force: bool, threads: int | None,
    quiet: bool,
) -> None:  # fmt: skip
    path, threads = checked_page(output, held_out, top, force), thread_count(threads)
    tested, tree = None if held_out is None else model.evaluate(held_out), model._drawing()
    latent = None
    if features := _features_of(model, threads):
        tests = pl.DataFrame({"name": tree.latent}) if tree else None
        cards = (
            features.selection(_CARDS)
            if tests is None
            else tests.join(features.catalogue, on="name", maintain_order="left")
        )
        latent = Latent(cards, features.catalogue, features.predicates)
    findings = Findings(model.metrics, model.cross_validation, tested, _explained(model, top, quiet), tree, latent)
    write_page(labels_page(model._model, findings, title), path)


def _explained(model: LabelModel, top: int, quiet: bool) -> list[dict[str, Any]]:
    """Explain unlabelled rows if there are any: each class's surest in turn, or numbers from high to low."""
    task = model._task
    unlabelled = np.setdiff1d(task.members, task.entities)
    ids = task.database.entities.ids.gather(sample(unlabelled if len(unlabelled) else task.entities, _MOST_LABELLED))
    rows = model.predict(entities=ids.to_list())
    if model.classes:
        rows = rows.sort(pl.int_range(pl.len()).over("label"), maintain_order=True).head(top)
    else:
        rows = rows[np.linspace(0, len(rows) - 1, min(top, len(rows))).round().astype(int)]
    found = []
    with progress("Explaining", len(rows), quiet=quiet) as bar:
        for row in rows.iter_rows(named=True):
            found.append(model.explain(row["entity"]) | {"name": row.get("name")})
            bar.advance()
    return found


def _features_of(model: LabelModel, threads: int) -> Features | None:
    task, latent = model._task, model._model.latent
    if latent is None:
        return None
    classes = Names.of(pl.Series(task.classes)) if task.classes else None
    target = Attribute(*task.target, task.entities, task.labels, classes)
    return Features(latent, classes_of(target, len(task.database.entities)), threads)
