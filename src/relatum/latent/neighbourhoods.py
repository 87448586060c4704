"""Neighbourhood trees, kept as sparse bags: a matrix for each level, with a row for each root."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from relatum.latent.hypergraph import Hypergraph
from relatum.runtime.errors import InputError

AGGREGATES = ("mean", "min", "max", "sum")
MOST_ENTRIES = 60_000_000  # of one level; each takes some 50 bytes by the time that it is compared
_BLOCK = 2000


@dataclass(frozen=True)
class Level:
    """What lies a given number of hops from each root. The root itself never does."""

    graph: Hypergraph
    walks: csr_array  # by vertex: the number of walks that end there
    parents: csr_array  # by vertex: its number of distinct parents on the level above
    edge_types: csr_array  # of the links that leave the level above

    def tokens(self) -> csr_array:
        return self.parents @ self.graph.tokens

    def numbers(self, aggregates: Sequence[str] = ("mean",)) -> Iterator[tuple[int, int, np.ndarray]]:
        """Give (number, place in `aggregates`, a value or NaN for each root), for each number that a root reaches."""
        by_number = self.graph.numbers.tocsc()
        reached = set(np.unique(self.graph.vertex_types[self.parents.indices]).tolist()) if by_number.nnz else set()
        parents = self.parents.tocsc() if reached else None
        for number, holder_type in enumerate(self.graph.number_names.types):
            if holder_type in reached and parents is not None:
                span = slice(*by_number.indptr[number : number + 2])
                holders, values = parents[:, by_number.indices[span]], by_number.data[span]
                for place, aggregate in enumerate(aggregates):
                    yield number, place, _aggregated(holders, values, aggregate)


def levels(graph: Hypergraph, roots: np.ndarray, hops: int) -> list[Level]:
    links = graph.links[roots]
    found = [Level(graph, links, links.sign(), graph.edge_types[roots])]
    for hop in range(2, hops + 1):
        above, steps = found[-1].walks, graph.links.sign()
        reached = above.sign()
        _check_size(reached, steps, hop)
        walks, parents = (_without_roots(step, roots) for step in (above @ graph.links, reached @ steps))
        found.append(Level(graph, walks, parents, reached @ graph.edge_types))
    return found


def own_numbers(graph: Hypergraph, roots: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Give (number, a value or NaN for each root), for the numbers that some root has."""
    held = graph.numbers[roots].tocsc()
    for number in np.flatnonzero(np.diff(held.indptr)).tolist():
        values, span = np.full(len(roots), np.nan), slice(*held.indptr[number : number + 2])
        values[held.indices[span]] = held.data[span]
        yield number, values


def shares(counts: csr_array, groups: np.ndarray | Sequence[int]) -> csr_array:
    """Turn counts into relative frequencies. Columns with one value of `groups` form one bag."""
    groups, entries = np.asarray(groups, np.int64), counts.tocoo()
    bags = entries.row * (groups.max(initial=0) + 1) + groups[entries.col]
    if counts.shape[0] * (groups.max(initial=0) + 1) > 8 * len(bags):
        bags = np.unique(bags, return_inverse=True)[1]
    return csr_array((counts.data / np.bincount(bags, counts.data)[bags], counts.indices, counts.indptr), counts.shape)


def without(matrix: csr_array, unwanted: np.ndarray) -> csr_array:
    """Remove some of the stored entries, in place."""
    if unwanted.any():
        matrix.data[unwanted] = 0
        matrix.eliminate_zeros()
    return matrix


def _aggregated(holders: csr_array, values: np.ndarray, aggregate: str) -> np.ndarray:
    counts = holders.sum(axis=1)
    if aggregate in ("mean", "sum"):
        result = holders @ values / (np.maximum(counts, 1) if aggregate == "mean" else 1)
    else:
        by_root, result = holders.tocsr(), np.zeros(len(counts))
        extreme = np.minimum if aggregate == "min" else np.maximum
        result[counts > 0] = extreme.reduceat(values[by_root.indices], by_root.indptr[:-1][counts > 0])
    return np.where(counts > 0, result, np.nan)


def _without_roots(level: csr_array, roots: np.ndarray) -> csr_array:
    return without(level, level.indices == np.repeat(roots, np.diff(level.indptr)))


def _check_size(above: csr_array, steps: csr_array, hop: int) -> None:
    """Refuse, from a sample of the roots, a level that would not fit in memory."""
    stride = above.shape[0] // _BLOCK + 1
    if np.minimum(above @ np.diff(steps.indptr), steps.shape[0]).sum() > MOST_ENTRIES:
        entries = stride * (above[::stride] @ steps).nnz
        if entries > MOST_ENTRIES:
            raise InputError(
                f"At {hop} hops the neighbourhoods hold about {entries:,} entities in all, and the limit is "
                f"{MOST_ENTRIES:,}. Lower --hops, or --drop the links to rows that very many others share."
            )
