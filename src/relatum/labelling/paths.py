"""Paths of links from the entities to be labelled, and what each one reaches."""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from relatum.labelling.clock import Clock
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.neighbourhoods import without

EITHER = -1
MOST_PATHS, _LONGEST = 200, 4
_MOST_ENDS, _MOST_ENTRIES = 200, 12_000_000  # of a path of several steps: for a root on average, and in all


class Step(NamedTuple):
    """From one position of a relation to another. A relation's own row follows its roles."""

    relation: str
    source: int  # EITHER for both of a relation's two roles; the target is then the other one, or the row
    target: int


Path = tuple[Step, ...]


def path_from(plain: list[Any]) -> Path:
    return tuple(Step(*step) for step in plain)


class Walker:
    """`reach(path)` counts the walks from each root to each vertex. No walk comes back to its root."""

    def __init__(self, graph: Hypergraph, roots: np.ndarray, clock: Clock | None = None) -> None:
        self.graph, self.roots, self.clock = graph, roots, clock
        self._relations = {name: code for code, name in enumerate(graph.database.relation_names.ids)}
        self._steps: dict[Step, tuple[csr_array, csr_array]] = {}
        own = csr_array((np.ones(len(roots), np.float32), roots, np.arange(len(roots) + 1)), (len(roots), graph.size))
        self._reached: dict[Path, csr_array] = {(): own}

    def reach(self, path: Path) -> csr_array:
        if path not in self._reached:
            ends = self.crossings(path) @ self._matrices(path[-1])[1]
            late = ends.indices == np.repeat(self.roots, np.diff(ends.indptr))
            if self.clock and self.hops(path):  # of the rows of its very moment, a root sees only its own parents
                late |= self.clock.vertices[ends.indices] >= self.cutoffs(ends)
            self._reached[path] = without(ends, late)
        return self._reached[path]

    def crossings(self, path: Path) -> csr_array:
        """Count the walks over each fact of the last step. In a step of EITHER way, the facts come twice."""
        crossed = self.reach(path[:-1]) @ self._matrices(path[-1])[0]
        if self.clock and crossed.nnz:
            times = self.clock.facts[self._relations[path[-1].relation]]
            crossed = without(crossed, ~(times[crossed.indices % len(times)] < self.cutoffs(crossed)))
        return crossed

    def paths(self, hops: int) -> list[Path]:
        """List the paths that reach something, the shortest first, as far as the limits allow."""
        steps, budget = list(self._all_steps()), 4 * _MOST_ENTRIES
        found: list[Path] = [()]
        for path in found:
            reached = np.bincount(self.reach(path).indices, minlength=self.graph.size)
            for step in steps if len(path) < (_LONGEST if hops else 0) else ():
                entries, longer = int(reached @ self._fan_out(step)), (*path, step)
                if not entries or self.hops(longer) > hops or (path and self._is_redundant(path[-1], step, steps)):
                    continue
                affordable = not path or entries <= min(_MOST_ENDS * len(self.roots), _MOST_ENTRIES, budget)
                if affordable and len(found) < MOST_PATHS and self.reach(longer).nnz:
                    found.append(longer)
                    budget -= entries
        return found

    def hops(self, path: Path) -> int:
        """A step from a row to the one row that it links to counts as no hop."""
        return sum(step.source != 0 or step.relation in self.graph.database.schema for step in path)

    def _fan_out(self, step: Step) -> np.ndarray:
        return np.asarray(np.diff(self._matrices(step)[0].indptr))

    def way_back(self, path: Path, end: int) -> tuple[int, int]:
        """Give a fact by which the first root's walk takes its last step to `end`, and the vertex that it leaves."""
        leaving, arriving = self._matrices(path[-1])
        crossed = self.crossings(path)[[0]].indices
        fact = int(crossed[arriving[crossed].indices == end].min())
        return fact % len(self.graph.database.relations[self.code_of(path[-1])].rows), int(
            leaving[:, [fact]].tocoo().row[0]
        )

    def code_of(self, step: Step) -> int:
        return self._relations[step.relation]

    def end_type(self, path: Path) -> int:
        return int(self.graph.vertex_types[self.reach(path).indices[0]])

    def cutoffs(self, matrix: csr_array) -> np.ndarray:
        """Give the moment of each entry's root."""
        assert self.clock
        return np.repeat(self.clock.moments[self.roots], np.diff(matrix.indptr))

    def _is_redundant(self, last: Step, step: Step, steps: list[Step]) -> bool:
        """Skip a step back into the one fact just crossed, and a direction that may be chance."""
        if step.source != EITHER and Step(step.relation, EITHER, EITHER) in steps:
            return True
        same = (
            last.relation == step.relation and EITHER not in (last.source, step.source) and last.target == step.source
        )
        return same and np.bincount(self._matrices(last)[1].indices).max() == 1

    def _all_steps(self) -> Iterator[Step]:
        for code, (name, relation) in enumerate(self.graph.database.named_relations()):
            places = range(len(ends := self.graph.ends_of(code)))
            if len(ends) == 2 and _is_symmetric(*ends):
                yield Step(name, 0, 1)
                continue
            yield from (Step(name, i, j) for i, j in permutations(places, 2) if i < len(relation.roles))
            if _is_undirected(relation.roles):
                yield from (Step(name, EITHER, j) for j in (EITHER, *places[2:]))

    def _matrices(self, step: Step) -> tuple[csr_array, csr_array]:
        """Give the matrices from vertices to facts, and from facts to vertices."""
        if step not in self._steps:
            ends = self.graph.ends_of(self._relations[step.relation])
            if step.source == EITHER:
                sources = np.concatenate(ends[:2])
                targets = np.concatenate(ends[1::-1] if step.target == EITHER else [ends[step.target]] * 2)
            else:
                sources, targets = ends[step.source], ends[step.target]
            whole = np.flatnonzero((sources >= 0) & (targets >= 0))
            ones, shape = np.ones(len(whole), np.float32), (len(sources), self.graph.size)
            leaving = csr_array((ones, (sources[whole], whole)), shape[::-1])
            self._steps[step] = leaving, csr_array((ones, (whole, targets[whole])), shape)
        return self._steps[step]


def _is_symmetric(first: np.ndarray, second: np.ndarray) -> bool:
    there, back = (np.sort(a.astype(np.int64) << 32 | b) for a, b in ((first, second), (second, first)))
    return bool(np.array_equal(there, back))


def _is_undirected(roles: tuple[str, ...]) -> bool:
    """Tell roles like atom1 and atom2, whose order may be chance, from roles like student and advisor."""
    return len(roles) == 2 and len({re.sub(r"\d+|[\W_][ab]$", "", role) for role in roles}) == 1
