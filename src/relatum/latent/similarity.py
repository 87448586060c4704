"""The five core similarities between items (entities, or ordered pairs of them), and their weighted sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from relatum.latent.hypergraph import Hypergraph
from relatum.latent.overlaps import FactoredOverlaps, exact_overlaps
from relatum.latent.profiles import COMPONENTS, CONNECTIVITY, DISTANCES, Trees, mixed
from relatum.runtime.threads import mapped

MOST_EXACT = 4000  # entities on a side of one dense matrix
_SAMPLE, _BLOCK = 1500, 1 << 17


class Items:
    """Rows of vertices, with the trees of the distinct vertices at each position."""

    def __init__(self, graph: Hypergraph, rows: np.ndarray, hops: int, aggregates: Sequence[str] = ("mean",)) -> None:
        self.graph, self.rows, self.hops, self.aggregates = graph, rows, hops, aggregates
        members, self.places = zip(*(np.unique(column, return_inverse=True) for column in rows.T), strict=True)
        self.trees = [Trees(graph, roots, hops, aggregates) for roots in members]

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, size: int) -> "Items":
        if len(self) <= size:
            return self
        chosen = np.sort(np.random.default_rng(0).choice(len(self), size, replace=False))
        return Items(self.graph, self.rows[chosen], self.hops, self.aggregates)

    @cached_property
    def self_overlaps(self) -> np.ndarray:
        """Give (component, item): the mean over the positions."""
        result = np.zeros((len(COMPONENTS), len(self)))
        for trees, places in zip(self.trees, self.places, strict=True):
            for component, profile in trees.profiles.items():
                result[component] += profile.self_overlap[places] / len(self.trees)
        return result

    @cached_property
    def gathering(self) -> list[csr_array | None]:
        """Give for each position the matrix that sums the items' rows by vertex, unless it would change nothing."""
        every = np.arange(len(self))
        return [
            None if np.array_equal(places, every) else csr_array((np.ones(len(self), np.float32), (places, every)))
            for places in self.places
        ]

    def twins(self, weights: np.ndarray) -> np.ndarray:
        """Give one number to the items that the weighted components cannot tell apart."""
        prints = np.zeros(len(self), np.uint64)
        for trees, places in zip(self.trees, self.places, strict=True):
            for component in np.flatnonzero(weights).tolist():
                prints = mixed(prints) + trees.fingerprints(component)[places]
        _, firsts, groups = np.unique(prints, return_index=True, return_inverse=True)
        return np.asarray(firsts.argsort().argsort()[groups])


class Comparison:
    """Raw scores of `rows` against `columns`. Matrices are exact where they are small, unless `exact` decides."""

    def __init__(self, rows: Items, columns: Items, exact: bool | None = None, dtype: type = np.float32) -> None:
        self.rows, self.columns, self._dtype = rows, columns, dtype
        self._dense = [
            len(ours.roots) * len(theirs.roots) <= MOST_EXACT**2 if exact is None else exact
            for ours, theirs in zip(rows.trees, columns.trees, strict=True)
        ]
        self.exact = all(self._dense)

    @cached_property
    def overlaps(self) -> list[dict[int, Any]]:
        """Give, by position and component, something that vectors can be multiplied by."""
        positions = []
        for ours, theirs, dense in zip(self.rows.trees, self.columns.trees, self._dense, strict=True):
            pairs = {c: (profile, theirs.profiles[c]) for c, profile in ours.profiles.items() if not profile.empty}
            found: dict[int, Any] = {
                component: exact_overlaps(*pair, self._dtype) if dense else FactoredOverlaps(*pair)
                for component, pair in pairs.items()
            }
            if (links := ours.links_to(theirs.roots)).nnz:
                found[CONNECTIVITY] = links.astype(self._dtype)
            positions.append(found)
        return positions

    def raw(self, component: int, rows: slice = slice(None)) -> np.ndarray:
        """Give rows of a set's scores against itself, with a zero diagonal. Needs exact overlaps."""
        numbers = np.arange(len(self.rows))[rows]
        scores: np.ndarray = np.zeros((len(numbers), len(self.rows)), self._dtype)
        for found, places, gathering in zip(self.overlaps, self.rows.places, self.rows.gathering, strict=True):
            if component in found:
                overlaps = found[component][places[rows]]
                overlaps = overlaps.toarray() if component == CONNECTIVITY else overlaps
                scores += overlaps if gathering is None else overlaps.take(places, axis=1)
        scores /= -len(self.overlaps) if DISTANCES[component] else len(self.overlaps)
        if DISTANCES[component]:
            own = (self.rows.self_overlaps[component] / 2).astype(self._dtype)
            scores += own[rows, None]
            scores += own
        scores[np.arange(len(numbers)), numbers] = 0
        return scores

    def largest(self, component: int) -> float:
        """Give the largest raw score between two items, or 0 if it is no more than rounding error."""
        if not any(component in found for found in self.overlaps):
            return 0.0
        step = _BLOCK // len(self.rows) + 1
        most = max(self.raw(component, slice(start, start + step)).max() for start in range(0, len(self.rows), step))
        noise = 8 * np.finfo(self._dtype).eps * max(1, self.rows.self_overlaps[component].max())
        return float(most) if most > noise else 0.0


def core_similarities(items: Items) -> tuple[np.ndarray, np.ndarray]:
    """Give the five normalised matrices, (component, item, item), and their scales."""
    comparison = Comparison(items, items, exact=True, dtype=np.float64)
    scales = np.array([comparison.largest(component) for component in range(len(COMPONENTS))])
    matrices = np.zeros((len(COMPONENTS), len(items), len(items)))
    for component in np.flatnonzero(scales).tolist():
        scaled = comparison.raw(component) / scales[component]
        matrices[component] = 1 - scaled if DISTANCES[component] else scaled
    return matrices, scales


def scales_of(comparison: Comparison, threads: int = 1) -> np.ndarray:
    """Give each component's largest raw score between two items. Among many, a sample's stands in for it."""
    items = comparison.rows
    whole = comparison.exact and (len(items) <= MOST_EXACT or len(items.trees) == 1)
    few = items if whole else items.sample(_SAMPLE)
    sampled = comparison if whole else Comparison(few, few, exact=True)
    scales = np.array(mapped(sampled.largest, range(len(COMPONENTS)), threads))
    if few is not items:  # links are too sparse to meet in a sample
        most = [found[CONNECTIVITY].max() if CONNECTIVITY in found else 0 for found in comparison.overlaps]
        scales[CONNECTIVITY] = np.mean(most)
    return scales


@dataclass(frozen=True, eq=False)
class Similarity:
    """A weighted sum of the normalised components: `row_bias[a] + column_bias[b] + sum of factor * overlap(a, b)`.

    Where rows and columns are the same items, the diagonal counts as 0.
    """

    comparison: Comparison
    weights: np.ndarray
    scales: np.ndarray

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.asarray(self.weights / np.where(self.scales > 0, self.scales, np.inf))

    def _bias(self, items: Items) -> np.ndarray:
        constant = self.weights[DISTANCES & (self.scales > 0)].sum()
        return np.asarray((constant - (self._factors * DISTANCES) @ items.self_overlaps) / 2)

    @cached_property
    def _biases(self) -> tuple[np.ndarray, np.ndarray]:
        return self._bias(self.comparison.rows).astype(np.float32), self._bias(self.comparison.columns)

    @cached_property
    def to_self(self) -> np.ndarray:
        """Give each row's similarity to a copy of itself."""
        rows = self.comparison.rows
        return np.asarray(2 * self._bias(rows) + self._factors @ rows.self_overlaps, np.float32)

    @cached_property
    def _terms(self) -> list[list[tuple[np.float32, Any]]]:
        """Give each position's (factor, overlaps), with the dense matrices added up once."""
        positions = []
        for found in self.comparison.overlaps:
            terms = [(np.float32(self._factors[c] / len(self.comparison.overlaps)), found[c]) for c in found]
            dense: list[Any] = [term for term in terms if term[0] and isinstance(term[1], np.ndarray)]
            if len(dense) > 1:
                dense = [(np.float32(1), sum(factor * matrix for factor, matrix in dense))]
            positions.append(dense + [term for term in terms if term[0] and not isinstance(term[1], np.ndarray)])
        return positions

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        rows, columns = self.comparison.rows, self.comparison.columns
        vectors, (row_bias, column_bias) = np.ascontiguousarray(vectors, np.float32), self._biases
        totals = np.stack([np.ones(len(columns)), column_bias]).astype(np.float32) @ vectors
        result: np.ndarray = np.stack([row_bias, np.ones_like(row_bias)], axis=1) @ totals
        for terms, gathering, places in zip(self._terms, columns.gathering, rows.places, strict=True):
            by_vertex = vectors if gathering is None else gathering @ vectors
            if terms:
                products = [overlaps @ (factor * by_vertex) for factor, overlaps in terms]
                product = sum(products[1:], products[0])
                result += product if rows is columns and gathering is None else product[places]
        if rows is columns:
            result -= self.to_self[:, None] * vectors
        return result

    def matrix(self) -> np.ndarray:
        """Give the whole matrix of a set of items, with a zero diagonal. Needs an exact comparison."""
        result = np.zeros((len(self.comparison.rows),) * 2)
        for component in np.flatnonzero(self._factors).tolist():
            raw = self._factors[component] * self.comparison.raw(component)
            result += self.weights[component] - raw if DISTANCES[component] else raw
        np.fill_diagonal(result, 0)
        return result
