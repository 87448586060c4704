"""What a graph's patterns amount to, and how a model fares with them."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from relatum.analysis.patterns import FORBIDDING, IMPLYING, KINDS, Bodies, Pattern, find_patterns
from relatum.data.graph import Graph
from relatum.ranking.metrics import Metrics
from relatum.rules.pairs import leakage

if TYPE_CHECKING:  # only a model needs torch
    from relatum.completion.predictor import Predictor

_TOP, _TOP_SHARE = 10, 0.05  # of the entities
_MOST_RANKED, _FEWEST_EACH, _MOST_EACH = 10_000, 5, 200  # conclusions


def survey(
    train: Graph, test: Graph, everything: Graph, predictor: Predictor | None, least_confidence: float, seed: int,
    threads: int, quiet: bool,
) -> dict[str, Any]:  # fmt: skip
    """The three graphs have the same codes. `test` may be empty."""
    bodies = Bodies(train)
    patterns = find_patterns(bodies, least_confidence, threads)
    conclusions = [bodies.conclusions(pattern) for pattern in patterns]
    of_kinds = {kind: [at for at, pattern in enumerate(patterns) if pattern.kind == kind] for kind in KINDS}
    implied = {kind: _graph_of(train, [conclusions[at] for at in of_kinds[kind]]) for kind in IMPLYING}
    ids, names = train.relations.ids.to_list(), train.relations.display().to_list()
    leaks = leakage(train, test) if len(test) else None
    found: dict[str, Any] = {
        "patterns": [
            {
                "pattern": kind, "relations": [ids[code] for code in codes], "support": support,
                "confidence": float(confidence), "names": [names[code] for code in codes],
            }
            for kind, codes, support, confidence in patterns
        ],
        "leakage": leaks and sum(leaks.values()),
        "leakage_by_kind": leaks,
        "facts": len(train),
        "kinds": {
            kind: {
                "patterns": len(of_kinds[kind]),
                **{
                    name: float(implied[kind].contains(part.facts).mean()) if kind in implied and len(part) else None
                    for name, part in (("implied", train), ("implied_in_test", test))
                },
            }
            for kind in KINDS
        },
    }  # fmt: skip
    if predictor is not None:
        trial = _Trial(predictor, everything, threads, quiet)
        for entry, share in zip(found["patterns"], trial.honoured(patterns, conclusions, train, seed), strict=True):
            entry["honoured"] = share
        found["by_pattern"] = trial.by_pattern(test, implied)
    return found


def _graph_of(like: Graph, facts: list[np.ndarray]) -> Graph:
    return Graph.of(like.entities, like.relations, np.concatenate([like.facts[:0], *facts]))


class _Trial:
    """Ranks facts that the model knows the names of, and has not learned."""

    def __init__(self, predictor: Predictor, everything: Graph, threads: int, quiet: bool) -> None:
        self._predictor, self._everything, self._threads, self._quiet = predictor, everything, threads, quiet
        learned = predictor.learned
        self._learned = learned.coded_as(everything.entities, everything.relations)
        self._entities = learned.entities.codes(everything.entities.ids) >= 0
        self._relations = learned.relations.codes(everything.relations.ids) >= 0

    def honoured(
        self, patterns: list[Pattern], conclusions: list[np.ndarray], train: Graph, seed: int
    ) -> list[float | None]:
        """Give the share of each pattern's new conclusions near the top or, if it forbids them, not."""
        random, known = np.random.default_rng(seed), _graph_of(train, [train.facts, self._learned.facts])
        each = np.clip(_MOST_RANKED // max(len(patterns), 1), _FEWEST_EACH, _MOST_EACH)
        every = np.concatenate([train.facts[:0], *conclusions])
        fresh = ~known.contains(every) & self._entities[every[:, ::2]].all(axis=1) & self._relations[every[:, 1]]
        marks = np.split(fresh, np.cumsum([len(facts) for facts in conclusions]))
        samples = [random.permutation(facts[new])[:each] for facts, new in zip(conclusions, marks, strict=False)]
        top = np.clip(int(_TOP_SHARE * len(train.entities)), 1, _TOP)
        shares: list[float | None] = [None] * len(patterns)
        for kinds in (IMPLYING, FORBIDDING):  # apart, since the facts that are ranked together filter each other
            chosen = [at for at, pattern in enumerate(patterns) if pattern.kind in kinds and len(samples[at])]
            if chosen:
                ranks = self._ranks(np.concatenate([samples[at] for at in chosen]))
                kept = ((ranks <= top) == (kinds == IMPLYING)).mean(axis=0)
                for at, its in zip(
                    chosen, np.split(kept, np.cumsum([len(samples[at]) for at in chosen])), strict=False
                ):
                    shares[at] = float(its.mean())
        return shares

    def by_pattern(self, test: Graph, implied: dict[str, Graph]) -> dict[str, dict[str, float]]:
        """A fact counts under every kind that implies it."""
        facts = test.facts[~self._learned.contains(test.facts)]
        if not len(facts):
            return {}
        ranks, marks = self._ranks(facts), {kind: graph.contains(facts) for kind, graph in implied.items()}
        marks["none"] = ~np.any(list(marks.values()), axis=0)
        return {
            kind: {"ranked": int(its.sum()), **asdict(Metrics.of(ranks[:, its]))}
            for kind, its in marks.items()
            if its.any()
        }

    def _ranks(self, facts: np.ndarray) -> np.ndarray:
        return self._predictor.ranks(facts, self._everything, self._threads, self._quiet)
