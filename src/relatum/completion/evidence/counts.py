"""Whether an entity is likely to lack an answer, judged by how many it has in each direction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from relatum.rules.links import Links
from relatum.runtime.compiling import jit

COLUMNS = {
    "answers": 1, "degree": 1, "answers back": 1, "expected to have": 0.1, "expected more": 0.5, "vacancy": 0.01,
}  # fmt: skip
_MOST_DIRECTIONS = 1024  # the commonest; the others take no part in the regressions
_RIDGE, _HARDLY_EVER = 10, 0.05
_ENTITIES_AT_ONCE, _QUERIES_AT_ONCE = 4096, 1 << 17


@dataclass(frozen=True, eq=False)
class Profiles:
    """Two regressions foretell each direction from an entity's others: whether it has any answer, and how many.

    A query's *vacancy* is how many answers it should lack, if the graph lacks as many facts as it has. It follows
    from leaving each fact out in turn: how often does that leave a query like this one?
    """

    places: np.ndarray  # of each direction in the regressions; the last place stands for all the rare ones
    weights: np.ndarray  # (to, from, regression)
    rates: np.ndarray  # of each direction: the vacancy for each unit of expectation, and for each answer
    flipped: np.ndarray  # of each relation: whether it has more distinct tails than heads

    @classmethod
    def fit(cls, links: Links, directions: int, like: "Profiles | None") -> "Profiles":
        """A judge knows a relation by its place and its side, so `like` lends those."""
        from scipy.sparse import csr_array

        groups = np.bincount(links.directions, minlength=directions)
        size = min(directions, _MOST_DIRECTIONS)
        places = like.places if like else np.minimum(np.argsort(np.argsort(-groups, kind="stable")), size)
        weights = np.zeros((size + 1, size + 1, 2), np.float32)
        for regression, values in enumerate((np.ones(len(links.sizes)), np.log1p(links.sizes))):
            table = csr_array((values, places[links.directions], links.first_groups), (len(links.degrees), size + 1))
            inverse = np.linalg.inv((table.T @ table).toarray()[:size, :size] + _RIDGE * np.eye(size))
            weights[:size, :size, regression] = np.eye(size) - inverse / inverse.diagonal()[:, None]

        # Where no other direction foretells this one, every entity is given a small expectation.
        lacking = np.zeros(size + 1)
        for first in range(0, len(links.degrees), _ENTITIES_AT_ONCE):
            has = table[first : first + _ENTITIES_AT_ONCE].sign()
            lacking += (_expectation(has @ weights[:, :, 0].T) * (has.toarray() == 0)).sum(axis=0)
        alone, facts = (np.bincount(links.directions, of, directions) for of in (links.sizes == 1, links.sizes))
        rates = np.c_[(alone + 0.5) / (lacking[places] + 1), (facts - alone + 0.5) / (facts + 1)]
        return cls(places, weights, rates.astype(np.float32), like.flipped if like else groups[1::2] > groups[::2])

    def columns(self, links: Links, entities: np.ndarray, directions: np.ndarray, stored: np.ndarray) -> np.ndarray:
        """Describe one side of some facts. `stored` marks those that the counts include, and must not."""
        columns = _columns(links, self.places, self.weights, entities.astype(np.int64), directions.astype(np.int64))
        columns[:, :2] -= stored[:, None]
        answers, (first, more) = columns[:, 0], self.rates[directions].T
        columns[:, 4] -= np.log1p(answers)
        columns[:, 5] = np.where(answers > 0, more * answers, first * _expectation(columns[:, 3]))
        return np.asarray(columns)

    def sole(self, directions: np.ndarray) -> np.ndarray:
        """Tell in which directions a query hardly ever has more than one answer."""
        return np.asarray(self.rates[directions, 1] < _HARDLY_EVER)

    def vacancies(self, links: Links, entities: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return self.columns(links, entities, directions, np.zeros(len(entities), bool))[:, 5]


def _expectation(fitted: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip(fitted, 0.003, 1) ** 1.5)


@jit()
def _columns(
    links: Links, places: np.ndarray, weights: np.ndarray, entities: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    first_groups, directions, sizes = links.first_groups, links.directions, links.sizes
    columns, logarithms = np.zeros((len(entities), 6), np.float32), np.log1p(np.arange(256, dtype=np.float32))
    for row, entity in enumerate(entities):
        to, has, many = places[wanted[row]], np.float32(0), np.float32(0)
        for group in range(first_groups[entity], first_groups[entity + 1]):
            direction, size = directions[group], sizes[group]
            if direction >> 1 == wanted[row] >> 1:
                columns[row, 0 if direction == wanted[row] else 2] = size
            has += weights[to, places[direction], 0]
            many += weights[to, places[direction], 1] * (logarithms[size] if size < 256 else np.log1p(np.float32(size)))
        columns[row, 1], columns[row, 3], columns[row, 4] = links.degrees[entity], has, many
    return columns


def all_queries(entities: np.ndarray, directions: np.ndarray) -> list[Callable[[], tuple[np.ndarray, np.ndarray]]]:
    """Pair every entity with every direction. Each function makes one block, of bounded size."""

    def block(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(some, len(directions)), np.tile(directions, len(some))

    step = max(1, _QUERIES_AT_ONCE // len(directions))
    return [partial(block, entities[first : first + step]) for first in range(0, len(entities), step)]
