"""Columns and links that give the label away: copies of it, and others that predict it without fail."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from relatum.data.database import Attribute
from relatum.labelling.paths import Walker
from relatum.labelling.task import Task
from relatum.latent.hypergraph import column_of

Source = tuple[str, str | None]  # a table's column, or a relation
_FEWEST = 10  # rows, to say that anything is more than chance
_MOST_WRONG = 0.01


class Reading(NamedTuple):
    """One value of a column for each labelled entity: its own, or the one that all its linked rows share."""

    attribute: Attribute
    values: np.ndarray  # NaN for none
    codes: np.ndarray  # the values numbered from 1 in order, and 0 for none
    own: bool


class LeakFinder:
    """Looks one hop away. What it prepares is free of labels, so that each fold can judge by its own."""

    def __init__(self, task: Task) -> None:
        self._task, graph = task, task.scene.graph
        walker = Walker(graph, task.entities, task.scene.clock)
        self._reaches = [(path, walker.reach(path)) for path in walker.paths(1)]
        self._readings = []
        for path, reach in self._reaches:
            for attribute, holders in graph.attributes:
                if len(holders) and graph.vertex_types[holders[0]] == walker.end_type(path):
                    self._readings += _reading(attribute, holders, reach, walker, own=not path)

    def copies(self, rows: np.ndarray) -> frozenset[Source]:
        """Find the columns that restate the labels of these rows. In a linked table, they must also look like them."""
        labels = self._task.labels[rows]
        ranks = np.unique(labels, return_inverse=True)[1] if self._task.classes is None else labels
        return frozenset(
            (reading.attribute.table, reading.attribute.column)
            for reading in self._readings
            if (reading.own or self._resembles(reading.attribute))
            and self._restates(reading.codes[rows], ranks, reading)
        )

    def suspects(self) -> list[Source]:
        """Find what alone predicts nearly every label, where the majority class does not."""
        if self._task.classes is None:
            found = (reading for reading in self._readings if _follows(reading.values, self._task.labels))
            return list(dict.fromkeys((reading.attribute.table, reading.attribute.column) for reading in found))
        return list(dict.fromkeys(self._perfect()))

    def _perfect(self) -> Iterator[Source]:
        labels = self._task.labels
        for attribute, values, codes, _ in self._readings:
            by_value = attribute.categories is not None
            if _sorts(codes if by_value else _stretches(values, labels), labels) or (
                not by_value and _sorts(codes, labels)
            ):
                yield attribute.table, attribute.column
        for path, reach in self._reaches[1:]:
            linked = np.diff(reach.indptr) > 0
            if _sorts(linked.astype(int), labels) or _votes(hstack([reach.sign(), ~linked[:, None]], "csr"), labels):
                yield path[-1].relation, None

    def _resembles(self, attribute: Attribute) -> bool:
        named = self._task.target.name.casefold() in attribute.column.casefold()
        return named or (attribute.kind == "category" and set(attribute.spellings) == set(self._task.classes or ()))

    def _restates(self, codes: np.ndarray, labels: np.ndarray, reading: Reading) -> bool:
        held = codes > 0
        if self._task.classes is None and reading.attribute.kind == "number":
            steps = np.sign(np.diff(np.unique(codes[held].astype(np.int64) << 32 | labels[held]) & 0xFFFFFFFF))
            same_order = len(steps) + 1 == len(np.unique(codes[held])) and abs(steps.sum()) == len(steps) >= _FEWEST
            return bool(same_order and 2 * held.sum() >= len(codes))
        partial = 2 * _FEWEST <= held.sum() < len(codes) and np.sort(np.bincount(labels[held]))[-2:].min() > 2
        return _one_to_one(codes, labels) or bool(partial and _one_to_one(codes[held], labels[held]))


def name_of(source: Source) -> str:
    return ".".join(filter(None, source))


def _reading(attribute: Attribute, holders: np.ndarray, reach: csr_array, walker: Walker, own: bool) -> list[Reading]:
    by_vertex = np.full(reach.shape[1], np.nan)
    by_vertex[holders] = attribute.values
    reached, linked, values = by_vertex[reach.indices], np.diff(reach.indptr) > 0, np.full(reach.shape[0], np.nan)
    if walker.clock and walker.clock.measures(column_of(attribute)):
        reached[reached >= walker.cutoffs(reach)] = np.nan
    low, high = (extreme.reduceat(reached, reach.indptr[:-1][linked]) for extreme in (np.fmin, np.fmax))
    if 10 * np.sum(low < high) > len(low):
        return []
    values[linked] = np.where(low < high, np.nan, low)
    codes = np.where(np.isnan(values), 0, np.unique(values, return_inverse=True)[1] + 1)
    return [Reading(attribute, values, codes, own)]


def _one_to_one(codes: np.ndarray, labels: np.ndarray) -> bool:
    if len(codes) < _FEWEST:
        return False
    label_of = np.zeros(codes.max() + 1, labels.dtype)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return False
    return bool(1 < len(np.unique(codes)) == len(np.unique(labels)) <= len(codes) / 2)


def _stretches(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cut numbers halfway between the extremes of the classes, taken in the order of their medians."""
    held = ~np.isnan(values)
    groups = sorted((values[held & (labels == label)] for label in np.unique(labels[held])), key=np.median)
    cuts = np.sort([(low.max() + high.min()) / 2 for low, high in pairwise(groups)])
    return np.where(held, cuts.searchsorted(values) + 1, 0)


def _sorts(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Tell if the other rows with a row's code give its label."""
    width = labels.max() + 1
    if codes.max() > len(codes) / 2:
        return False
    table = np.bincount(codes * width + labels, minlength=(codes.max() + 1) * width).reshape(-1, width)
    return _is_unfailing(table[codes] - np.eye(width, dtype=int)[labels], labels)


def _votes(items: csr_array, labels: np.ndarray) -> bool:
    """Tell if the other rows that link to what a row links to give its label."""
    own = np.eye(labels.max() + 1)[labels]
    return _is_unfailing(items @ (items.T @ own) - items.sum(axis=1)[:, None] * own, labels)


def _is_unfailing(votes: np.ndarray, labels: np.ndarray) -> bool:
    voted = votes.sum(axis=1) > 0
    if voted.sum() < max(_FEWEST, 0.9 * len(labels)):
        return False
    wrong, minority = (
        np.sum(votes.argmax(axis=1)[voted] != labels[voted]),
        voted.sum() - np.bincount(labels[voted]).max(),
    )
    return bool(minority > 2 and wrong <= min(_MOST_WRONG * voted.sum(), minority / 10))


def _follows(values: np.ndarray, labels: np.ndarray) -> bool:
    held = ~np.isnan(values)
    varies = held.sum() >= max(_FEWEST, 0.9 * len(labels)) and np.ptp(values[held]) > 0 and np.ptp(labels[held]) > 0
    ranks = np.stack([pl.Series(each[held]).rank().to_numpy() for each in (values, labels)])
    return bool(varies and abs(np.corrcoef(ranks)[0, 1]) >= 0.999)
