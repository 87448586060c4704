"""Which elements a cluster's members agree on (theta-confidence), and how far each sets them apart from the rest."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import erf

from relatum.latent.elements import Elements
from relatum.latent.overlaps import sparse_parts
from relatum.runtime.compiling import jit

_SLACK = 1e-12
_LEAST_GAP = 0.1  # between two frequencies, below which even a sure difference counts for less
_SLIGHT = 0.15  # a share of links to one entity that says less than the link itself does
_MOST, _COMMON = 0.5, 0.3  # an element is weighed if most members have it, or if the others may commonly have it


def is_confident(mean: np.ndarray, deviation: np.ndarray, share: np.ndarray, theta: float) -> np.ndarray:
    """A frequency is 0 for a member that lacks the element. A number is absent there, and must seldom be."""
    agreed = deviation**2 <= (theta**2 + _SLACK) * mean**2
    return np.asarray(agreed & (share > 0) & (share >= 1 / (1 + theta**2) - _SLACK))


def element_statistics(
    elements: Elements, places: np.ndarray, labellings: Sequence[np.ndarray], theta: float
) -> pl.DataFrame:
    """Give a row for each cluster and each element that may matter to it. Item i has row `places[i]` of the elements.

    `contrast` runs from 0 to 1: by how much the element picks out more of the members than of the others.
    """
    values, copies = elements.values, np.bincount(places, minlength=elements.values.shape[0])
    weights = np.repeat(copies, np.diff(values.indptr))
    totals = np.stack(
        [np.bincount(values.indices, weights * values.data**n, values.shape[1]) for n in range(3)], axis=1
    )
    order = np.argsort(-totals[:, 0], kind="stable")
    ranked = values[:, order].sorted_indices()
    least = min(_MOST, 1 / (1 + theta**2) - _SLACK)
    found = [
        _cluster_sums(*sparse_parts(ranked), places[labels.argsort(kind="stable")], np.bincount(labels),
                      -totals[order, 0], least)
        for labels in labellings
    ]  # fmt: skip
    rows = np.concatenate(found)
    codes, sizes = order[rows[:, 1].astype(int)], rows[:, 2]
    about: pl.DataFrame = elements.about[codes]
    numeric, origin = about["kind"].is_in(["number", "date"]).to_numpy(), about["origin"].to_numpy()
    unit = about["unit"].to_numpy()
    share, mean, deviation = _moments(rows[:, 3:], sizes, numeric)
    their_share, their_mean, their_deviation = _moments(totals[codes] - rows[:, 3:], len(places) - sizes, numeric)
    # A date has no natural zero, so its spread is set against the time since the earliest.
    confident = is_confident(mean + origin / unit * (about["kind"] != "date").to_numpy(), deviation, share, theta)
    gap = np.abs(mean - their_mean)
    apart = (
        erf(gap / np.maximum(deviation + their_deviation, 1e-9) / np.sqrt(2))
        * np.minimum(1, gap / np.where(numeric, 1e-7, _LEAST_GAP)) ** 2
        * share
    )
    apart = np.where(numeric, apart * their_share + (share - their_share).clip(0), apart)
    binary = ((about["level"] == 0).to_numpy() & ~numeric) | (
        (about["kind"] == "identity").to_numpy() & (mean < _SLIGHT)
    )
    present = np.where((share >= _MOST) | (share < their_share), np.abs(share - their_share), 0)
    return about.drop("origin", "unit").with_columns(
        clustering=np.repeat(np.arange(len(found)), list(map(len, found))), cluster=rows[:, 0].astype(int),
        share=share, mean=mean * unit + origin, deviation=deviation * unit, others_share=their_share,
        others_mean=np.where(numeric & (their_share == 0), np.nan, their_mean * unit + origin), confident=confident,
        by_presence=present, by_amount=np.where(binary | (share < _MOST), 0, apart.clip(max=1)),
    )  # fmt: skip


def _moments(sums: np.ndarray, sizes: np.ndarray, numeric: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the share that has the element, and its mean and population deviation."""
    over = np.maximum(np.where(numeric, sums[:, 0], sizes), 1)
    mean = sums[:, 1] / over
    return sums[:, 0] / np.maximum(sizes, 1), mean, np.sqrt((sums[:, 2] / over - mean**2).clip(0))


@jit()
def _cluster_sums(starts, elements, values, members, sizes, negated_holders, least):  # type: ignore[no-untyped-def]
    """Give rows of (cluster, element, size, holders, sum, sum of squares).

    `members` lists the items' rows, cluster by cluster. Elements are numbered by falling count and ascend in a row, so
    a row is left at the first that is too rare to be held by the share `least` of the cluster.
    """
    found, first = [np.empty(6)][:0], 0
    for cluster, size in enumerate(sizes):
        common = np.searchsorted(negated_holders, -_COMMON * (len(members) - size), side="right")
        limit = max(common, np.searchsorted(negated_holders, -least * size, side="right"))
        sums = np.zeros((limit, 3))
        for member in members[first : first + size]:
            for entry in range(starts[member], starts[member + 1]):
                element = elements[entry]
                if element >= limit:
                    break
                sums[element, 0] += 1
                sums[element, 1] += values[entry]
                sums[element, 2] += values[entry] ** 2
        first += size
        for element in range(limit if size else 0):
            if element < common or sums[element, 0] >= least * size:
                found.append(np.array([cluster, element, size, sums[element, 0], sums[element, 1], sums[element, 2]]))
    rows = np.empty((len(found), 6))
    for place, row in enumerate(found):
        for column in range(6):
            rows[place, column] = row[column]
    return rows
