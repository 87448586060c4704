"""What the page of a label model says."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from relatum.labelling.auto import AutoModel
from relatum.labelling.reliance import reliance
from relatum.labelling.task import Task
from relatum.labelling.training import Model
from relatum.learning.reliability import reliability
from relatum.report import plots
from relatum.report.latent import Latent, latent_parts
from relatum.report.rendering import page
from relatum.report.schema import diagram
from relatum.report.tree import Drawing

_WEIGHED, _MOST_PLOTTED, _MOST_MISTAKES = 60, 2_000, 100  # rows
_MOST_CLASSES = 15  # in the confusion matrix


class Findings(NamedTuple):
    metrics: dict[str, Any]
    validation: pl.DataFrame  # as `LabelModel.cross_validation`
    tested: dict[str, Any] | None  # on later rows
    explained: list[dict[str, Any]]
    tree: Drawing | None
    latent: Latent | None


class Confusion(NamedTuple):
    classes: list[str]  # the commonest first
    counts: list[list[int]]  # a row for each actual class; a last row and column hold any other classes
    right: list[int]


def labels_page(model: Model, findings: Findings, title: str | None) -> str:
    task, validation = model.task, findings.validation
    weighed = sample(task.entities, _WEIGHED)
    found = findings._asdict() | {"latent": findings.latent and latent_parts(findings.latent)}
    return page(
        "labels", **found, title=title, task=task, schema=diagram(task.database, task.target[:2]), weighed=len(weighed),
        reliance=reliance(model, weighed) if isinstance(model, AutoModel) else None,
        sizes=_class_sizes(task), errors=_errors(task, validation) if len(validation) else None,
    )  # fmt: skip


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _class_sizes(task: Task) -> dict[str, int]:
    sizes = zip(task.classes, np.bincount(task.labels).tolist(), strict=False) if task.classes else ()
    return dict(sorted(sizes, key=lambda entry: -entry[1]))


def _errors(task: Task, validation: pl.DataFrame) -> dict[str, Any]:
    wrong = validation.filter(pl.col("label") != pl.col("actual"))
    if task.classes is None:
        some = validation[sample(np.arange(len(validation)), _MOST_PLOTTED)]
        figure, confusion = plots.errors_scatter(some["actual"].to_numpy(), some["label"].to_numpy()), None
        badness = (pl.col("label") - pl.col("actual")).abs()
    else:
        right = (validation["label"] == validation["actual"]).to_numpy()
        table = reliability(validation["probability"].to_numpy(), right, np.ones(len(right)))
        figure, confusion = plots.reliability_curve(table, open_world=False), _confusion(task, validation)
        badness = pl.col("probability")
    worst = wrong.sort(badness, descending=True, maintain_order=True).head(_MOST_MISTAKES)
    return {"plot": plots.inline_svg(figure), "confusion": confusion, "worst": worst.to_dicts(), "wrong": len(wrong)}


def _confusion(task: Task, validation: pl.DataFrame) -> Confusion:
    classes = list(_class_sizes(task))
    shown = classes[:_MOST_CLASSES]
    width = len(shown) + (len(classes) > len(shown))
    actual, given = (
        validation[side].replace_strict(shown, range(len(shown)), default=len(shown)).to_numpy()
        for side in ("actual", "label")
    )
    counts = np.bincount(actual * width + given, minlength=width**2).reshape(width, width)
    right = np.bincount(actual[(validation["label"] == validation["actual"]).to_numpy()], minlength=width)
    return Confusion(shown, counts.tolist(), right.tolist())
