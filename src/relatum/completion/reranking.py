"""Fitting a reranker. Each example's evidence comes from rules and an embedding that never saw its fact."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relatum.completion.evaluation import Ranker, ranker_of
from relatum.completion.evidence.counts import Profiles
from relatum.completion.evidence.gathering import GRAPH_KINDS, KINDS, Evidence, Learned
from relatum.completion.examples import Examples, covered_relations, gather, parts_of
from relatum.completion.judge import Judge
from relatum.completion.plans import Plan
from relatum.completion.reasoner import Reranker, lifted
from relatum.data.graph import Graph
from relatum.data.splitting import restating_groups
from relatum.embeddings.embedding import Embedding
from relatum.rules.clauses import Clause
from relatum.rules.links import Links
from relatum.rules.mining import mine
from relatum.rules.paths import PathRules
from relatum.rules.rulebook import Rulebook
from relatum.runtime.progress import log, progress

_FOLDS = 10
_NEGLIGIBLE = 0.05  # share of the facts, in relations that the validation facts leave out
_MOST_COMPARED = 2_500  # facts, when the reranker is compared with the embedding alone


class Embedded(NamedTuple):
    embedding: Embedding  # of the training facts
    train: Callable[[Graph, int], Embedding]  # another like it, from some of those facts and a seed


class Fitted(NamedTuple):
    reranker: Reranker
    unranked: Graph  # validation facts beyond the plan's number
    ranker: Ranker | None  # for the other validation facts, each by a ranker that never saw it


@dataclass(frozen=True)
class Reranking:
    plan: Plan
    forbidden: Sequence[Clause]
    asked: int  # relations; any further ones hold attributes, and are only evidence
    seed: int
    threads: int
    quiet: bool

    def evidence(self, graph: Graph, like: tuple[PathRules, Profiles] | None = None) -> Evidence:
        """With `like`, a row's columns and group mean what they do there."""
        links, directions, budget = Links.of(graph), 2 * len(graph.relations), self.plan.mining
        paths = PathRules.none(directions)
        if budget:
            paths = mine(links, directions, budget, self.seed, self.threads, like[0].reach if like else None)
            paths = paths.where(paths.relations < self.asked)
        rules = Rulebook.of(links, paths, self.forbidden)
        if self.forbidden and not like:
            log.info(
                f"Forbidding {len(self.forbidden):,} rules, {len(paths) - len(rules.paths):,} of them mined path rules."
            )
        return Evidence(rules, Profiles.fit(links, directions, like[1] if like else None), None)

    def fit(self, train: Graph, valid: Graph, embedded: Embedded | None) -> Fitted | None:
        """`valid` has the codes of `train`. Give None if there is nothing to learn from."""
        if np.count_nonzero(train.facts[:, 1] < self.asked) < 2 or not (len(valid) or self.plan.mining):
            return None
        bare = self.evidence(train)
        evidence = bare if embedded is None else _with_embedding(bare, embedded.embedding)
        nothing = valid.none()
        validation = (
            self._gather("validation facts", evidence, valid, nothing, self.plan.facts, 0) if len(valid) else None
        )
        embedded_folds, plain_folds = self._folds(train, valid, bare, embedded)

        full = plain = None
        if embedded:
            kinds = KINDS if self.plan.mining else ("counts", "embedding")
            full, scores = self._judge(validation, embedded_folds, kinds, bare.profiles)
            plain = self._judge(None, plain_folds, GRAPH_KINDS, bare.profiles)[0] if plain_folds else None
        else:
            plain, scores = self._judge(validation, plain_folds, GRAPH_KINDS, bare.profiles)
        rules, leads = bare.rules, self.plan.mining is not None
        reranker = Reranker(rules.paths, rules.forbidden, bare.profiles, self.plan.length, full, plain, leads)
        if validation is None or not leads:
            return Fitted(reranker, nothing, None)
        ranker = _replaying(evidence, validation, scores, self.threads)
        if embedded and self._is_worse(ranker, embedded.embedding, validation.facts, train.union(valid)):
            log.info(
                "Reranking did not beat the embedding on the validation facts, so the embedding orders the answers."
            )
            return Fitted(replace(reranker, leads=False), nothing, None)
        return Fitted(reranker, valid.where(~validation.facts.contains(valid.facts)), ranker)

    def _folds(
        self, train: Graph, valid: Graph, whole: Evidence, embedded: Embedded | None
    ) -> tuple[list[Examples], list[Examples]]:
        """Cross-fit on the training facts. Give the examples with an embedding, and those without."""
        plan, (covered, sizes) = self.plan, covered_relations(whole, valid, self.asked)
        size = sizes.sum() / _FOLDS
        narrow = plan.mining is not None and sizes[~covered].sum() > _NEGLIGIBLE * sizes.sum()
        lacking = max(plan.facts - len(valid), narrow * plan.facts // 2)
        with_embedding = max(min(round(lacking / size), plan.embedded_folds), narrow) if embedded else 0
        plain_facts = plan.plain_facts if embedded else max(lacking, plan.plain_facts)
        without = min(math.ceil(plain_facts / size), plan.plain_folds)
        embedded_folds, plain_folds = [], []
        for fold, (rest, held) in zip(
            range(max(with_embedding, without)), _splits(train, self.asked, self.seed), strict=False
        ):
            evidence, name = self.evidence(rest, (whole.rules.paths, whole.profiles)), f"fold {fold + 1}"
            if fold < without:
                plain_folds.append(
                    self._gather(name, evidence, held, valid, math.ceil(plain_facts / without), fold + 1)
                )
            if embedded and fold < with_embedding:
                evidence, most = _with_embedding(evidence, embedded.train(rest, fold + 1)), 3 * lacking // 2
                embedded_folds.append(self._gather(name, evidence, held, valid, most // with_embedding, fold + 1))
        return embedded_folds, plain_folds

    def _gather(self, name: str, evidence: Evidence, held: Graph, true: Graph, most: int, stream: int) -> Examples:
        with progress(f"Gathering evidence for {name}", 1000, quiet=self.quiet) as bar:
            random = np.random.default_rng([self.seed, 2, stream])
            return gather(
                evidence,
                held,
                true,
                most,
                self.plan.length,
                random,
                self.threads,
                bar.advance,
                asked=self.asked,
                keep_whole=stream == 0,
            )

    def _judge(
        self, valid: Examples | None, folds: list[Examples], kinds: Sequence[str], profiles: Profiles
    ) -> tuple[Judge, np.ndarray]:
        training, groups = self.plan.training, len(profiles.weights)
        return Judge.fit(valid, folds, kinds, groups, training, self.seed, self.threads, self.quiet)

    def _is_worse(self, ranker: Ranker, embedding: Embedding, valid: Graph, known: Graph) -> bool:
        """Each ranker saw only some of the examples, and their mean does better. So doubt counts in their favour."""
        sample = valid.where(np.random.default_rng(self.seed).permutation(len(valid)) < _MOST_COMPARED)
        reranked, alone = (
            1 / rank(sample, known, lambda _: None) for rank in (ranker, ranker_of(embedding, self.threads))
        )
        gains = (reranked - alone).mean(axis=0)
        return bool(gains.mean() < -gains.std() / np.sqrt(len(gains)))


def _with_embedding(evidence: Evidence, embedding: Embedding) -> Evidence:
    return replace(evidence, learned=Learned.of(embedding, evidence.links))


def _splits(graph: Graph, asked: int, seed: int) -> Iterator[tuple[Graph, Graph]]:
    """Hold out each tenth in turn. Facts that restate each other go together half the time: both ways occur in use."""
    random, groups = np.random.default_rng([seed, 4]), restating_groups(graph)
    folds = random.permutation(len(graph)) % _FOLDS
    folds = np.where(random.random(len(graph))[groups] < 0.5, folds[groups], folds) if len(graph) > _FOLDS else folds
    folds[graph.facts[:, 1] >= asked] = -1
    for fold in np.unique(folds[folds >= 0]):
        yield graph.where(folds != fold), graph.where(folds == fold)


@dataclass(frozen=True)
class _Replay:
    """A `ranking.Scorer` for the queries of some examples, whose rows have been scored already."""

    evidence: Evidence
    examples: Examples
    row_scores: np.ndarray
    entities: int
    directions: int

    def scores(self, anchors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        examples = self.examples
        keys = examples.directions * self.entities + examples.anchors
        wanted = directions.astype(np.int64) * self.entities + anchors
        places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        lengths = examples.lengths[places] * (keys[places] == wanted)  # a query is absent if its answer is unseen
        queries = np.repeat(np.arange(len(places)), lengths)
        rows = np.arange(len(queries)) + (examples.lengths.cumsum()[places] - lengths.cumsum())[queries]
        queries, rows = queries[examples.listed[rows]], rows[examples.listed[rows]]
        order = self.evidence.first_order(anchors, directions)
        return lifted(order, queries, examples.candidates[rows], self.row_scores[rows])


def _replaying(evidence: Evidence, examples: Examples, scores: np.ndarray, threads: int) -> Ranker:
    def rank(held_out: Graph, true: Graph, advance: Callable[[int], None]) -> np.ndarray:
        parts, ranks = parts_of(held_out.facts, len(scores)), np.empty((2, len(held_out)))
        for part in np.unique(parts):
            scorer = _Replay(evidence, examples, scores[part], evidence.entities, evidence.directions)
            ranks[:, parts == part] = ranker_of(scorer, threads)(held_out.where(parts == part), true, advance)
        return ranks

    return rank
