"""How well a predictor ranks held-out facts."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
import torch

from relatum.data.graph import Graph, run_starts
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.hardware import CPU
from relatum.embeddings.tiles import Tiles
from relatum.ranking.frequency import FrequencyScorer
from relatum.ranking.metrics import Metrics
from relatum.ranking.ranks import filtered_ranks
from relatum.ranking.scorer import Scorer
from relatum.rules.pairs import leakage
from relatum.runtime.errors import InputError
from relatum.runtime.progress import progress

Ranker = Callable[[Graph, Graph, Callable[[int], None]], np.ndarray]  # `filtered_ranks`, for some scorer
_WIDEST_ROW = 100_000  # entities; with more, too few queries' scores fit in a block to repay reading the table


@dataclass(frozen=True)
class RelationMetrics(Metrics):
    ranked: int
    baseline_mrr: float
    name: str  # the relation's display name


@dataclass(frozen=True, repr=False)
class Evaluation(Metrics):
    """Filtered metrics over both sides of every ranked fact. A tie costs half a place."""

    ranked: int  # facts
    unseen: int  # of those, the facts with an entity or a relation that the model has not seen
    left_out: int  # facts not ranked, because the model learned from them
    leakage: float  # the share of the ranked facts that one learned fact gives away
    baseline: Metrics  # of answering with whatever the relation most often has
    by_relation: dict[str, RelationMetrics]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Evaluation":
        by_relation = {name: RelationMetrics(**metrics) for name, metrics in fields["by_relation"].items()}
        return cls(**{**fields, "baseline": Metrics(**fields["baseline"]), "by_relation": by_relation})

    def to_frame(self) -> pl.DataFrame:
        """Give a row for each relation, the commonest first."""
        return pl.DataFrame([{"relation": name, **asdict(metrics)} for name, metrics in self.by_relation.items()])

    def __repr__(self) -> str:
        return (
            f"<Evaluation of {self.ranked:,} facts: MRR {self.mrr:.3f} (baseline {self.baseline.mrr:.3f}), "
            f"Hits@1 {self.hits_at_1:.3f}, Hits@10 {self.hits_at_10:.3f}>"
        )


def ranker_of(scorer: Scorer, threads: int, device: torch.device = CPU) -> Ranker:
    """Only an embedding ranks on another device."""
    if isinstance(scorer, Embedding) and device != CPU:
        scorer = scorer.on(device)

    def rank(held_out: Graph, true: Graph, advance: Callable[[int], None]) -> np.ndarray:
        known = true.answering(held_out)
        if not isinstance(scorer, Embedding) or (scorer.entity_rows.is_cpu and scorer.entities <= _WIDEST_ROW):
            return filtered_ranks(scorer, held_out, known, threads, advance)
        seen = np.asarray((held_out.facts < [scorer.entities, scorer.directions // 2, scorer.entities]).all(axis=1))
        ranks = np.empty((2, len(held_out)))
        if seen.any():
            ranks[:, seen] = (
                Tiles(scorer, threads).ranks(held_out.where(seen).queries(), known.answers, advance).reshape(2, -1)
            )
        if not seen.all():
            ranks[:, ~seen] = filtered_ranks(scorer, held_out.where(~seen), known, threads, advance)
        return ranks

    return rank


def evaluate(rank: Ranker, learned: Graph, given: Graph, true: Graph, threads: int, quiet: bool) -> Evaluation:
    """Rank the `given` facts that are not `learned`. `true` extends the codes of `learned`, and holds all of both."""
    given = given.coded_as(true.entities, true.relations)
    extended = Graph(true.entities, true.relations, learned.facts)
    held_out = given.where(~extended.contains(given.facts))
    if not len(given):
        raise InputError("There are no facts to rank: that part of the data is empty.")
    if not len(held_out):
        raise InputError(
            f"The model learned from all {len(given):,} of these facts, so ranking them would prove nothing. "
            "Evaluate on facts that it has not seen: make a split with `relatum split`, and train on that folder."
        )
    with progress("Ranking", 2 * len(held_out), quiet=quiet) as bar:
        ranks = rank(held_out, true, bar.advance)
    baseline = ranker_of(FrequencyScorer(learned), threads)(held_out, true, lambda count: None)

    relations = held_out.facts[:, 1]
    order = np.argsort(relations, kind="stable")
    names, by_relation = true.relations.display(), {}
    for facts in sorted(np.split(order, run_starts(relations[order])[1:]), key=len, reverse=True):
        code = int(relations[facts[0]])
        by_relation[true.relations.ids[code]] = RelationMetrics(
            **vars(Metrics.of(ranks[:, facts])), ranked=len(facts), baseline_mrr=float((1 / baseline[:, facts]).mean()),
            name=names[code],
        )  # fmt: skip
    seen = [len(learned.entities), len(learned.relations), len(learned.entities)]
    return Evaluation(
        **vars(Metrics.of(ranks)), ranked=len(held_out), unseen=int((held_out.facts >= seen).any(axis=1).sum()),
        left_out=len(given) - len(held_out), leakage=sum(leakage(extended, held_out).values()),
        baseline=Metrics.of(baseline), by_relation=by_relation,
    )  # fmt: skip
