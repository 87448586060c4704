"""A TILDE tree as a label model: on the original predicates, the latent ones, or both."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from relatum.labelling.paths import Path, Walker, path_from
from relatum.labelling.predicates import latent_predicates, original_predicates
from relatum.labelling.task import Scene, Task
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.model import LatentModel
from relatum.latent.settings import Settings
from relatum.trees.bindings import Bindings
from relatum.trees.coverage import Coverages
from relatum.trees.growing import Grower, Growth
from relatum.trees.logic import Predicate, Predicates
from relatum.trees.modes import derived_bias, parsed_bias
from relatum.trees.tree import Node


@dataclass(frozen=True)
class TreeSettings:
    on: str
    growth: Growth
    hops: int  # how far a tree sees under a clock
    lookahead: bool = True
    aggregates: bool = True
    modes: tuple[str, str] | None = None  # their text, and where it is from
    prune: bool = True
    alpha: float = Settings.alpha  # of the latent features


class TreeLearner:
    """Works out which tests hold for which entities, once for all folds."""

    def __init__(self, task: Task, settings: TreeSettings, latent: LatentModel | None) -> None:
        self._task, self.settings, self.latent, graph = task, settings, latent, task.scene.graph
        self._paths = Walker(graph, task.entities, task.scene.clock).paths(settings.hops) if task.time else []
        self._predicates = (
            original_predicates(task.scene, task.entities, self._paths) if settings.on != "latent" else {}
        )
        self._predicates |= latent_predicates(latent, graph) if latent else {}
        if settings.modes:
            bias = parsed_bias(*settings.modes, self._predicates, lambda *constant: _code_of(graph, *constant))
        else:
            keyed = task.time is not None
            bias = derived_bias(
                self._predicates, task.type, keyed=keyed, aggregates=settings.aggregates, lookahead=settings.lookahead
            )
        self._coverages = Coverages(bias)

    def growing(self, growth: Growth) -> "TreeLearner":
        """Give a learner that shares this one's preparation, and grows its trees in another way."""
        other = copy(self)
        other.settings = replace(self.settings, growth=growth)
        return other

    def fit(self, train: np.ndarray, test: np.ndarray) -> tuple["TreeModel", np.ndarray]:
        task, settings = self._task, self.settings
        grower = Grower(self._coverages, self._predicates, task.type, settings.growth, keyed=task.time is not None)
        seen, labels = np.unique(task.labels[train], return_inverse=True)
        root = grower.grow(task.entities[train], labels, len(seen)).merged()
        root = (root.pruned() if settings.prune else root).tightened()
        model = TreeModel(task, root, seen, self._paths, self.latent and self.latent.only(root.tested_predicates))
        return model, model.outputs(self._predicates, task.entities[test])


@dataclass(frozen=True, eq=False)
class TreeModel:
    task: Task
    root: Node
    seen: np.ndarray  # the classes that its counts are of
    paths: list[Path]  # along which it sees, under a clock
    latent: LatentModel | None  # only the clusterings that it tests

    def predicates(self, scene: Scene, vertices: np.ndarray) -> dict[str, Predicate]:
        return original_predicates(scene, vertices, self.paths) | (
            latent_predicates(self.latent, scene.graph) if self.latent else {}
        )

    def predict(self, scene: Scene, vertices: np.ndarray) -> np.ndarray:
        return self.outputs(self.predicates(scene, vertices), vertices)

    def outputs(self, predicates: Predicates, vertices: np.ndarray) -> np.ndarray:
        """A leaf's probabilities are its counts, with one more example spread evenly over the classes."""
        found, order = np.zeros((len(vertices), self.task.outputs)), vertices.argsort()
        for leaf, keys in self.root.leaves(Bindings.of(vertices[order]), predicates):
            rows = order[vertices.searchsorted(keys, sorter=order)]
            found[np.ix_(rows, self.seen)] = (leaf.counts + 1 / len(self.seen)) / (leaf.counts.sum() + 1)
        return found

    def class_of(self, leaf: Node) -> str:
        return (self.task.classes or [])[int(self.seen[leaf.label])]

    def to_plain(self) -> dict[str, Any]:
        return {"root": self.root.to_plain(), "seen": self.seen, "paths": self.paths}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], task: Task, latent: LatentModel | None) -> "TreeModel":
        return cls(task, Node.from_plain(plain["root"]), plain["seen"], list(map(path_from, plain["paths"])), latent)


def _code_of(graph: Hypergraph, predicate: Predicate, place: int, text: str) -> int | None:
    codes = np.unique(predicate.columns[place][predicate.columns[place] >= 0]).astype(int)
    if predicate.kind == "number" or predicate.types[place].endswith(" row"):
        return None
    names = graph.database.entities.ids if predicate.kind == "relation" or place == 0 else pl.Series(predicate.values)
    found = names.gather(codes).index_of(text)
    return None if found is None else int(codes[found])
