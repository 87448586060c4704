"""What is to be predicted: the target column taken out of its database, and the time at which to predict it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from relatum.data.database import Attribute, Database
from relatum.data.names import Names
from relatum.formats.tables.values import MISSING
from relatum.labelling.clock import DAY, Clock, is_timing
from relatum.labelling.timing import time_column
from relatum.latent.hypergraph import Column, Hypergraph, column_of
from relatum.runtime.errors import InputError, choose, listed, quoted
from relatum.runtime.progress import log

MOST_CLASSES, FEWEST_LABELS = 100, 4
_FEW_VALUES = 10  # whole numbers, which are then taken for classes


@dataclass(frozen=True, eq=False)
class Scene:
    """A database as a model sees it: in the codes of the one that it was trained on."""

    graph: Hypergraph
    time: Column | None
    known: tuple[np.ndarray, np.ndarray]  # the vertices whose labels may be used, ascending, and those labels

    @cached_property
    def clock(self) -> Clock | None:
        return self.time and Clock.of(self.graph, self.time)


@dataclass(frozen=True, eq=False)
class Task:
    database: Database  # without the target
    target: Column
    classes: list[str] | None  # None for a number
    entities: np.ndarray  # those that have a label, ascending
    labels: np.ndarray  # places in `classes`, or numbers
    time: Column | None = None
    horizon: float | None = None  # how long after its moment a label is known, in the time column's own unit

    @classmethod
    def of(
        cls, database: Database, target: str, kind: str | None, time: str | bool | None, horizon: float | None = None
    ) -> "Task":
        attribute = _target_attribute(database, target)
        numeric = _is_numeric(attribute, kind)
        entities, values = labels_in(attribute, numeric)
        classes = None if numeric else _classes(attribute, values)
        labels = values.to_numpy() if classes is None else Names(*[pl.Series(classes)] * 2).codes(values)
        if len(labels) < FEWEST_LABELS or len(np.unique(labels)) < 2:
            raise InputError(
                f"{attribute.name} has {len(labels):,} labels, of {len(np.unique(labels))} different values. "
                f"Learning takes at least {FEWEST_LABELS}, of two values."
            )
        task = cls(
            database.withholding({(attribute.table, attribute.column)}), column_of(attribute), classes, entities, labels
        )
        column = time_column(task.database, task.target, task.members, time)
        return task._timed(column, horizon) if column else task

    @property
    def name(self) -> str:
        return f"{self.target.table}.{self.target.name}"

    @property
    def type(self) -> str:
        return str(self.database.types.ids[int(self.database.entity_types[self.entities[0]])])

    @property
    def members(self) -> np.ndarray:
        """List all the entities of the target's type."""
        return self.database.members(int(self.database.entity_types[self.entities[0]]))

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.classes else 1

    @cached_property
    def scene(self) -> Scene:
        return Scene(Hypergraph(self.database), self.time, (self.entities, self.labels))

    def without(self, gone: frozenset[tuple[str, str | None]]) -> "Task":
        """Under a clock the dates stay, since they are what hides the later rows."""
        gone -= {(a.table, a.column) for a in self.database.all_attributes() if self.time and is_timing(a, self.time)}
        return replace(self, database=self.database.withholding(gone)) if gone else self

    def _timed(self, time: Column, horizon: float | None) -> "Task":
        task = replace(
            self, time=time, horizon=None if horizon is None else horizon * (DAY if time.kind == "date" else 1)
        )
        assert task.scene.clock
        name = f"{time.table}.{time.name}"
        timed = ~np.isnan(task.scene.clock.moments[self.entities])
        if timed.sum() < FEWEST_LABELS:
            raise InputError(
                f"--time must give each {self.type} the moment at which to predict it, and {name} does not. "
                f"Name a column of {self.type}, or of a table that it links to once; add one if there is none."
            )
        if timed.all():
            return task
        log.warning(f"{np.count_nonzero(~timed):,} labelled rows have no {name}, and are not learned from.")
        return replace(task, entities=self.entities[timed], labels=self.labels[timed])


def labels_in(attribute: Attribute, numeric: bool) -> tuple[np.ndarray, pl.Series]:
    """Give the entities that have a label, and their labels as numbers or as text."""
    if numeric:
        return attribute.holders, pl.Series(attribute.values)
    if attribute.categories is None:
        return attribute.holders, pl.Series(attribute.values).cast(pl.String).str.strip_suffix(".0")
    texts = attribute.categories.ids.gather(attribute.values)
    known = (texts != "?").to_numpy()
    return attribute.holders[known], texts.filter(known)


def _target_attribute(database: Database, target: str) -> Attribute:
    if not database.schema:
        raise InputError(
            "--target names a column of a table, and this data holds triples. Give tables, or leave it out."
        )
    return database.attribute(target, "--target")


def _is_numeric(attribute: Attribute, kind: str | None) -> bool:
    if attribute.kind == "date":
        raise InputError(f"{attribute.name} holds dates. Predict a number instead, such as the days until that date.")
    if kind is not None and choose("--task", kind, ("classes", "number")) == "number":
        if attribute.kind != "number":
            raise InputError(f"--task number needs a column of numbers, and {attribute.name} is a {attribute.kind}.")
        return True
    values = np.unique(attribute.values)
    return kind is None and attribute.kind == "number" and (len(values) > _FEW_VALUES or bool((values % 1).any()))


def _classes(attribute: Attribute, values: pl.Series) -> list[str]:
    classes = sorted(values.unique().to_list(), key=float if attribute.categories is None else None)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{attribute.name} has {len(classes):,} different values, such as {listed(classes[:3])}, and the limit is "
            f"{MOST_CLASSES} classes. Group them or, if they are numbers, correct the cells that are not."
        )
    for mark in (name for name in classes if name.casefold() in MISSING and name.casefold() != "none"):
        log.warning(
            f"{quoted(mark)} counts as a class of {attribute.name}. If it marks a missing label, empty those cells."
        )
    return classes
