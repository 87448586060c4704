"""A trained fact predictor, and its place in the model file."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from relatum.completion.evaluation import Evaluation, evaluate
from relatum.data.graph import Graph
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.models import MODELS
from relatum.embeddings.settings import Settings
from relatum.runtime.errors import InputError, quoted
from relatum.store import archive
from relatum.store.graphs import graph_arrays, graph_from

_KIND = "model"


@dataclass(frozen=True, eq=False)
class Predictor:
    embedding: Embedding
    learned: Graph  # its codes are the embedding's rows
    withheld: Graph  # validation facts: true, but not learned from
    settings: Settings
    seed: int
    epochs: int  # that the kept model had trained for
    valid: Evaluation | None = None
    interrupted: bool = False

    @cached_property
    def known(self) -> Graph:
        """Every fact known to be true among the entities and relations that the model has rows for."""
        names = self.learned.entities, self.learned.relations
        if not len(self.withheld):
            return self.learned
        return Graph.of(*names, np.concatenate([self.learned.facts, self.withheld.coded_as(*names).facts]))

    def evaluate(self, given: Graph, also_true: Graph, threads: int, quiet: bool) -> Evaluation:
        """`also_true` holds the given facts, and any others that must not count against an answer."""
        true = self.learned.union(self.withheld).union(also_true)
        with serial_torch():
            return evaluate(self.embedding, self.learned, given, true, threads, quiet)

    def save(self, path: Path) -> None:
        description = {
            "job": "facts", "settings": asdict(self.settings), "seed": self.seed, "epochs": self.epochs,
            "valid": self.valid and self.valid.to_dict(), "interrupted": self.interrupted,
        }  # fmt: skip
        graphs = graph_arrays(self.learned, "learned") | graph_arrays(self.withheld.compact(), "withheld")
        archive.write(path, _KIND, archive.Archive(description, self.embedding.arrays("embedding") | graphs))

    @classmethod
    def from_archive(cls, stored: archive.Archive, path: Path) -> "Predictor":
        description, arrays = stored
        settings, valid = Settings(**description["settings"]), description["valid"]
        if settings.model not in MODELS:
            raise InputError(
                f"{path} holds a {quoted(settings.model)} model, which this relatum lacks. Upgrade relatum."
            )
        return cls(
            Embedding.from_arrays(MODELS[settings.model], arrays, "embedding"), graph_from(arrays, "learned"),
            graph_from(arrays, "withheld"), settings, description["seed"], description["epochs"],
            valid and Evaluation.from_dict(valid), description["interrupted"],
        )  # fmt: skip
