"""What the core similarities compare.

Four of the five are one formula. With `overlap(a, b)` the sum of 2pq / (p + q) over the elements of two bags, and of
`ceiling - |x - y|` over the numbers that both have, the root attributes' score is the overlap itself, and each
distance is `own[a] + own[b] - overlap(a, b)`. The fifth, connectivity, is read off the links.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from relatum.latent.hypergraph import Hypergraph
from relatum.latent.neighbourhoods import Level, levels, own_numbers, shares

COMPONENTS = ("root_attributes", "neighbour_attributes", "connectivity", "neighbour_identities", "edge_types")
ROOT, NEIGHBOURS, CONNECTIVITY, IDENTITIES, EDGES = range(5)
DISTANCES = np.array([False, True, False, True, True])


@dataclass(frozen=True, eq=False)
class Profile:
    """One component's view of some vertices."""

    bags: csr_array  # relative frequencies, of all its bags side by side
    numbers: dict[tuple[int, ...], np.ndarray]  # in units of their range; NaN for none
    ceiling: float = 2.0

    def __len__(self) -> int:
        return int(self.bags.shape[0])

    @cached_property
    def self_overlap(self) -> np.ndarray:
        held = sum((~np.isnan(values) for values in self.numbers.values()), np.zeros(len(self)))
        return np.asarray(self.bags.sum(axis=1) + self.ceiling * held)

    @property
    def empty(self) -> bool:
        return not (self.bags.nnz or self.numbers)

    def take(self, rows: np.ndarray) -> "Profile":
        return Profile(self.bags[rows], {key: values[rows] for key, values in self.numbers.items()}, self.ceiling)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """Hash each row. Rounding to float32 hides the order in which a sum was taken."""
        bits = self.bags.data.astype(np.float32).view(np.uint32)
        totals = np.r_[np.uint64(0), mixed(self.bags.indices.astype(np.uint64) << np.uint64(32) | bits).cumsum()]
        prints: np.ndarray = np.diff(totals[self.bags.indptr])
        for values in self.numbers.values():
            lowest = np.fmin.reduce(values)
            prints = mixed(prints) + np.nan_to_num(np.round((values - lowest) * 2**24) + 1).astype(np.uint64)
        return prints


class Trees:
    """The neighbourhood trees of some vertices, as each component sees them."""

    def __init__(self, graph: Hypergraph, roots: np.ndarray, hops: int, aggregates: Sequence[str] = ("mean",)) -> None:
        self.graph, self.roots = graph, roots
        self.levels: list[Level] = levels(graph, roots, hops)
        numbers: dict[tuple[int, ...], np.ndarray] = {
            (hop, number, place): values / graph.ranges[number]
            for hop, level in enumerate(self.levels)
            for number, place, values in level.numbers(aggregates)
        }
        own: dict[tuple[int, ...], np.ndarray] = {(n,): x / graph.ranges[n] for n, x in own_numbers(graph, roots)}
        one_bag = np.zeros(len(graph.edge_names), int)
        self.profiles = {
            ROOT: Profile(graph.tokens[roots], own, ceiling=1.0),
            NEIGHBOURS: Profile(_joined([shares(x.tokens(), graph.token_names.types) for x in self.levels]), numbers),
            IDENTITIES: Profile(_joined([shares(x.walks, graph.vertex_types) for x in self.levels]), {}),
            EDGES: Profile(_joined([shares(x.edge_types, one_bag) for x in self.levels]), {}),
        }

    def links_to(self, vertices: np.ndarray) -> csr_array:
        """Count the links between each root and each of the vertices: the mean of the two directions."""
        return (self.levels[0].walks[:, vertices] + self.graph.links[vertices][:, self.roots].T).tocsr() / 2

    def fingerprints(self, component: int) -> np.ndarray:
        profile = Profile(self.links_to(self.roots), {}) if component == CONNECTIVITY else self.profiles[component]
        return profile.fingerprints


def mixed(values: np.ndarray) -> np.ndarray:
    """Scramble 64-bit words (the finaliser of SplitMix64)."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> np.uint64(31))


def _joined(bags: list[csr_array]) -> csr_array:
    """Interleave the levels' columns, so that an element keeps its column when the vocabulary grows."""
    shape = bags[0].shape[0], bags[0].shape[1] * len(bags)
    spread = [csr_array((b.data, b.indices * len(bags) + hop, b.indptr), shape) for hop, b in enumerate(bags)]
    return sum(spread[1:], spread[0])
