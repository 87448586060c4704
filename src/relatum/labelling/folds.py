"""Cross-validation folds: stratified, forward in time, or as a file gives them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from relatum.formats.tables.cells import read_cells
from relatum.formats.tables.matching import match
from relatum.formats.tables.wording import is_id
from relatum.labelling.task import Task
from relatum.runtime.errors import InputError, check_range, listed, quoted
from relatum.runtime.files import as_path

MOST_FOLDS = 1000


class Fold(NamedTuple):
    train: np.ndarray  # places among the labelled entities
    test: np.ndarray


def folds_of(task: Task, wish: Any, seed: int) -> list[Fold]:
    """`wish` is a number, or a file or frame of ids and folds. Under a clock, a fold trains on earlier rows alone."""
    moments = task.scene.clock.moments[task.entities] if task.scene.clock else None
    if isinstance(wish, str) and wish.strip().lstrip("-").isdecimal():
        wish = int(wish)
    if isinstance(wish, int | float | np.number):
        check_range("--folds", wish, 0, MOST_FOLDS)  # type: ignore[arg-type]
        if wish == 1:
            raise InputError("--folds must be at least 2, or 0 to skip the cross-validation.")
        if not wish:
            return []
        count = min(int(wish), len(task.labels))
        assigned = pl.Series(_stratified(task, count, seed) if moments is None else _by_time(moments, count))
    else:
        assigned = _given(task, wish)
    folds = []
    for name in assigned.unique().sort():
        tested = (assigned == name).to_numpy()
        train = np.flatnonzero(~tested if moments is None else moments + (task.horizon or 0) < moments[tested].min())
        if len(train) > 1:
            folds.append(Fold(train, np.flatnonzero(tested)))
    if not folds:
        cause = "too few different folds" if moments is None else "no fold with earlier rows to learn from"
        raise InputError(f"There is nothing to cross-validate on: {cause}. Give other --folds, or 0 to skip it.")
    return folds


def _stratified(task: Task, count: int, seed: int) -> np.ndarray:
    """Deal the rows out in the order of their labels. A class smaller than the folds is in only some of them."""
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(task.labels)), task.labels))
    dealt = np.arange(len(order)) % count
    if task.classes is None:  # or the first fold would always get the lowest of each round
        dealt = random.permuted(np.tile(np.arange(count), (len(order) // count + 1, 1)), axis=1).ravel()[: len(order)]
    return np.asarray(dealt[order.argsort()])


def _by_time(moments: np.ndarray, count: int) -> np.ndarray:
    """Cut into one more period than there are folds. Rows of one moment stay together."""
    return np.asarray(np.sort(moments).searchsorted(moments) * (count + 1) // len(moments))


def _given(task: Task, source: Any) -> pl.Series:
    if isinstance(source, str | Path):
        if not as_path(source).is_file():
            raise InputError(
                f"--folds takes a number, or a file with the columns id and fold; got {quoted(str(source))}."
            )
        cells = read_cells(as_path(source), "folds")
    else:
        cells = read_cells(source, "folds")
    columns = cells.frame.columns
    names = [name for name in columns if "fold" in name.casefold()] or columns[1:]
    others = [name for name in columns if name not in names]
    keys = [name for name in others if is_id(name) or len(others) == 1]
    if len(names) != 1 or len(keys) != 1:
        raise InputError(f"{cells.source.name} must have the columns id and fold; it has {listed(columns)}.")
    ids, folds = cells.frame[keys[0]], cells.frame[names[0]].str.strip_chars().str.strip_suffix(".0")
    numbered = folds.str.contains("^[0-9]+$")
    if len(folds) / 2 < numbered.sum() < folds.count():
        stray = (~numbered).arg_true()[0]
        raise InputError(
            f"{cells.place(stray)}: the fold {quoted(folds[stray])} is no number, unlike the others. Correct it."
        )
    if len(again := (~ids.is_first_distinct() & ids.is_not_null()).arg_true()):
        raise InputError(f"{cells.place(again[0])}: {quoted(str(ids[again[0]]))} has a fold already. Delete one line.")
    wanted = task.database.entities.ids.gather(task.entities)
    found = folds.extend_constant(None, 1).gather(match(wanted, ids))
    if found.null_count():
        lacking = wanted.filter(found.is_null())
        raise InputError(
            f"{cells.source.name} gives no fold for {quoted(lacking[0])}; {len(lacking):,} labelled rows have none. "
            "Add them."
        )
    if found.n_unique() > MOST_FOLDS:
        raise InputError(f"{cells.source.name} has {found.n_unique():,} folds, and the limit is {MOST_FOLDS:,}.")
    return found.cast(pl.Int64) if found.str.contains(r"^(0|[1-9]\d{0,9})$").all() else found
