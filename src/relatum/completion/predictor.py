"""A trained fact predictor, and its place in the model file."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from relatum.completion.additions import coded_additions
from relatum.completion.evaluation import Evaluation, Ranker, evaluate, ranker_of
from relatum.completion.evidence.gathering import Evidence, Learned
from relatum.completion.reasoner import Reasoner, Reranker
from relatum.completion.types import VALUE, Types
from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.embeddings.embedding import Embedding, TrainedEmbedding
from relatum.embeddings.hardware import CPU, serial_torch
from relatum.embeddings.model import DEFINED
from relatum.embeddings.models import model_named
from relatum.embeddings.settings import Settings
from relatum.ranking.scorer import Scorer
from relatum.rules.links import Links
from relatum.rules.rulebook import ANY, Rulebook
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.progress import log, progress
from relatum.store import archive
from relatum.store.graphs import graph_arrays, graph_from
from relatum.store.nested import flattened, nested

_KIND = "model"


@dataclass(frozen=True, eq=False)
class Predictor:
    kind: str  # auto, rules, or an embedding model's name
    learned: Graph  # its codes are the embedding's rows
    withheld: Graph  # validation facts: true, but not learned from
    types: Types
    seed: int
    embedded: TrainedEmbedding | None
    reranker: Reranker | None
    valid: Evaluation | None = None
    interrupted: bool = False
    added: Graph | None = None  # facts given after training; its codes extend those of `learned`

    @cached_property
    def known(self) -> Graph:
        """Every fact known to be true among the entities and relations that can be asked about."""
        given = self._given
        if not len(self.withheld):
            return given
        withheld = self.withheld.coded_as(given.entities, given.relations)
        return Graph.of(given.entities, given.relations, np.concatenate([given.facts, withheld.facts]))

    @cached_property
    def stated(self) -> Graph:
        """Those of the known facts that are no attribute's value."""
        return self.without_attributes(self.known)

    @cached_property
    def learned_facts(self) -> Graph:
        """Likewise, of those that it learned from."""
        return self.without_attributes(self.learned)

    def without_attributes(self, graph: Graph) -> Graph:
        asked = self.types.asked(graph)
        if asked == len(graph.relations):
            return graph
        return Graph(graph.entities, graph.relations.take(np.arange(asked)), graph.facts[graph.facts[:, 1] < asked])

    @cached_property
    def reasoner(self) -> Reasoner:
        """With all the known facts as evidence."""
        return self._reasoner_on(self.known)

    @property
    def reranks(self) -> bool:
        return self.reranker is not None and (self.reranker.leads or self.added is not None)

    def scorer(self, graph: Graph) -> Scorer:
        """`graph` has the evidence, in codes that extend the model's."""
        return self._reasoner_on(graph) if self.reranks or self.embedded is None else self.embedded.embedding

    def allowed(self, direction: int) -> np.ndarray | None:
        """Mark the entities whose type may answer in a direction. None means all."""
        return self._allowed[direction, self.types.codes] if len(self.types.names) > 1 else self.types.things

    def fitting(self, facts: np.ndarray) -> np.ndarray:
        """Tell which facts join the types that their relation joins."""
        heads, relations, tails = self.types.codes[facts[:, 0]], facts[:, 1], self.types.codes[facts[:, 2]]
        return np.asarray(self._allowed[2 * relations + 1, heads] & self._allowed[2 * relations, tails])

    def require_rules(self, purpose: str) -> None:
        if self.reranker is None or self.reranker.without_embedding is None:
            raise InputError(
                f"{purpose} needs a model with rules, and this one has only an embedding. "
                "Train with --model auto or --model rules, to the end."
            )

    def with_facts(self, database: Database, graph: Graph) -> "Predictor":
        """Add the facts of `graph`, which is all or part of `database`, as evidence."""
        added, types = coded_additions(self.learned, self.types, database, graph)
        return replace(self, added=added, types=types)

    def for_new_graph(self, held_out: Graph | None = None) -> "Predictor":
        """If the added facts, and any held-out ones, make a wholly new graph, forget the old one but for its rules."""
        added, old, reranker = self.added, self.learned.entities, self.reranker
        if added is None or reranker is None or self.without_attributes(added).facts[:, ::2].min() < len(old):
            return self
        if held_out is not None and (old.codes(held_out.entities.ids) >= 0).any():
            return self
        log.info("--data shares no entity with the model, so only its own entities are candidates.")
        kept = np.flatnonzero((self.types.codes == VALUE) | (np.arange(len(added.entities)) >= len(old)))
        names = added.entities.take(kept)
        nothing = Graph(names.take(np.arange(0)), added.relations, added.facts[:0])
        return replace(
            self, learned=nothing, withheld=nothing, added=added.coded_as(names, added.relations), embedded=None,
            types=replace(self.types, codes=self.types.codes[kept]),
            reranker=replace(reranker, forbidden=reranker.forbidden[reranker.forbidden[:, 0] == ANY]),
        )  # fmt: skip

    def evaluate(
        self, given: Graph, also_true: Graph, threads: int, quiet: bool, device: torch.device = CPU
    ) -> Evaluation:
        """`also_true` holds the given facts, and any others that must not count against an answer.

        Validation facts are no evidence here, so that the figures compare with published ones.
        """
        if self.reranks and len(self.withheld) and self.withheld.contains(self._as_withheld(given)).any():
            log.warning("The reranker was fitted on some of these facts, so it ranks them a little too well.")
        with serial_torch():
            rank, true = self._ranking(also_true, threads, device)
            return evaluate(rank, self._given, given, true, threads, quiet)

    def ranks(self, facts: np.ndarray, also_true: Graph, threads: int, quiet: bool) -> np.ndarray:
        """Give the (2, facts) ranks that `evaluate` would, for any rows in the codes of `also_true`."""
        with serial_torch():
            rank, true = self._ranking(also_true, threads)
            rows = also_true.recoded(facts, true.entities, true.relations)
            distinct, places = np.unique(rows, axis=0, return_inverse=True)
            asked = Graph(true.entities, true.relations, distinct)
            with progress("Ranking", 2 * len(asked), quiet=quiet) as bar:
                return rank(asked, true.union(asked), bar.advance)[:, places]

    def save(self, path: Path) -> None:
        embedded = self.embedded
        description = {
            "job": "facts", "model": self.kind, "seed": self.seed, "valid": self.valid and self.valid.to_dict(),
            "settings": embedded and asdict(embedded.settings), "epochs": embedded and embedded.epochs,
            "interrupted": self.interrupted,
        }  # fmt: skip
        arrays = graph_arrays(self.learned, "learned") | graph_arrays(self.withheld.compact(), "withheld")
        arrays |= flattened({"types": self.types.plain(), "reranker": self.reranker and self.reranker.plain()}, "facts")
        arrays |= embedded.embedding.arrays("embedding") if embedded else {}
        archive.write(path, _KIND, archive.Archive(description, arrays))

    @classmethod
    def from_archive(cls, stored: archive.Archive, path: Path) -> "Predictor":
        (description, arrays), embedded = stored, None
        if description["settings"]:
            settings = Settings(**description["settings"])
            if settings.model not in DEFINED:
                raise InputError(
                    f"{path} holds a {quoted(settings.model)} model, which this relatum lacks. If that is a class of "
                    "your own, import it before loading the file in Python. Otherwise, upgrade relatum."
                )
            embedding = Embedding.from_arrays(model_named(settings.model), arrays, "embedding")
            embedded = TrainedEmbedding(embedding, settings, description["epochs"])
        rest, valid = nested(arrays, "facts"), description["valid"]
        learned, withheld = graph_from(arrays, "learned"), graph_from(arrays, "withheld")
        return cls(
            description["model"], learned, withheld, Types.from_plain(rest["types"]), description["seed"], embedded,
            rest["reranker"] and Reranker.from_plain(rest["reranker"]), valid and Evaluation.from_dict(valid),
            description["interrupted"],
        )  # fmt: skip

    @cached_property
    def _given(self) -> Graph:
        if self.added is None:
            return self.learned
        return Graph.of(
            self.added.entities, self.added.relations, np.concatenate([self.learned.facts, self.added.facts])
        )

    @cached_property
    def _allowed(self) -> np.ndarray:
        return self.types.allowed(self.known)

    def _ranking(self, also_true: Graph, threads: int, device: torch.device = CPU) -> tuple[Ranker, Graph]:
        """Give the ranker, and all the true facts in the codes that it takes."""
        evidence = self._given
        true = evidence.union(self.withheld).union(also_true)
        return ranker_of(self.scorer(Graph(true.entities, evidence.relations, evidence.facts)), threads, device), true

    def _as_withheld(self, graph: Graph) -> np.ndarray:
        return graph.coded_as(self.withheld.entities, self.withheld.relations).facts

    def _reasoner_on(self, graph: Graph) -> Reasoner:
        reranker, embedded, learned = self.reranker, self.embedded, self.learned
        if reranker is None:
            raise InputError(
                "This model gives no probabilities: it has no validation facts to calibrate them on, or its training "
                "was interrupted. Train it again, without --valid 0."
            )
        links = Links.of(graph)
        same = (len(graph), len(graph.entities)) == (len(learned), len(learned.entities))
        seen = links if same else Links.of(learned)
        rules = Rulebook(links, reranker.paths, reranker.forbidden, seen)
        evidence = Evidence(rules, reranker.profiles, embedded and Learned.of(embedded.embedding, seen))

        def allowed(direction: int) -> np.ndarray | None:
            typed = self.allowed(direction)
            return None if typed is None else np.r_[typed, np.ones(len(graph.entities) - len(typed), bool)]

        return Reasoner(reranker, evidence, allowed)
