"""A graph as the flat arrays that compiled loops walk."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from relatum.data.graph import Graph
from relatum.runtime.compiling import jit

wide = cast(Callable[[Any], int], np.int64)  # so that a compiled function is not compiled again for another width


class Links(NamedTuple):
    """Each fact is two edges, one in each direction. The edges of one entity in one direction are a *group*.

    A group read backwards is a *trait*: all the ends of the group (Norway, speaks) share "is spoken in Norway".
    """

    first_groups: np.ndarray  # entity e has the groups first_groups[e] .. first_groups[e + 1] - 1
    directions: np.ndarray  # of each group; ascending within an entity
    first_edges: np.ndarray  # likewise, the edges of each group
    ends: np.ndarray  # of each edge; ascending within a group
    traits: np.ndarray  # of each edge: the group that holds its reverse
    sizes: np.ndarray  # of each group
    degrees: np.ndarray  # of each entity

    @classmethod
    def of(cls, graph: Graph) -> "Links":
        index = graph.answers
        owners, directions = np.divmod(index.keys, index.directions)
        first_groups = owners.searchsorted(np.arange(len(graph.entities) + 1))
        links = cls(
            first_groups, directions.astype(np.int32), index.starts, index.entities, np.empty_like(index.entities),
            np.diff(index.starts).astype(np.int32), np.diff(index.starts[first_groups]).astype(np.int32),
        )  # fmt: skip
        _find_traits(links)
        return links

    def owners(self, groups: np.ndarray) -> np.ndarray:
        return self.first_groups.searchsorted(groups, "right") - 1

    def groups(self, entities: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Give each query's group, or -1 if it has no answer."""
        return np.asarray(_groups(self, entities.astype(np.int64), directions.astype(np.int64)))

    def counts(self, entities: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Give how many answers each query has."""
        groups = self.groups(entities, directions)
        return np.where(groups < 0, 0, self.first_edges[groups + 1] - self.first_edges[groups])

    def has(self, entities: np.ndarray, directions: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return np.asarray(_has(self, self.groups(entities, directions), answers.astype(np.int64)))

    def answers(self, entities: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the queries' answers, with the place of the query that each belongs to."""
        counts = self.counts(entities, directions)
        queries = np.repeat(np.arange(len(entities)), counts)
        shifts = self.first_edges[self.groups(entities, directions)] - (counts.cumsum() - counts)
        return queries, self.ends[np.arange(len(queries)) + shifts[queries]]


@jit(inline="always")
def find(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """Give the place of `wanted` in the ascending values[low:high], or -1."""
    stop = high
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and values[low] == wanted else -1


@jit()
def edges_of(links: Links, entity: int) -> tuple[int, int]:
    return links.first_edges[links.first_groups[entity]], links.first_edges[links.first_groups[entity + 1]]


@jit()
def answers_of(links: Links, entity: int, direction: int) -> np.ndarray:
    group = find(links.directions, links.first_groups[entity], links.first_groups[entity + 1], direction)
    return links.ends[:0] if group < 0 else links.ends[links.first_edges[group] : links.first_edges[group + 1]]


@jit()
def _groups(links: Links, entities: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    first_groups, directions, groups = links.first_groups, links.directions, np.empty(len(entities), np.int64)
    for place, entity in enumerate(entities):
        known = entity < len(links.degrees)
        groups[place] = find(directions, first_groups[entity], first_groups[entity + 1], wanted[place]) if known else -1
    return groups


@jit()
def _has(links: Links, groups: np.ndarray, answers: np.ndarray) -> np.ndarray:
    first_edges, ends, found = links.first_edges, links.ends, np.empty(len(groups), np.bool_)
    for place, group in enumerate(groups):
        found[place] = group >= 0 and find(ends, first_edges[group], first_edges[group + 1], answers[place]) >= 0
    return found


@jit()
def _find_traits(links: Links) -> None:
    first_groups, directions, first_edges, ends, traits = links[:5]
    for group in range(len(directions)):
        for edge in range(first_edges[group], first_edges[group + 1]):
            end = ends[edge]
            traits[edge] = find(directions, first_groups[end], first_groups[end + 1], directions[group] ^ 1)
