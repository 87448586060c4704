"""What a reranker learns from: the shortlists of queries, on a graph from which some facts were held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from relatum.completion.evidence.counts import all_queries
from relatum.completion.evidence.gathering import PRIOR, Evidence, Length, Rows
from relatum.data.graph import Graph
from relatum.ranking.scorer import queries_at_once
from relatum.rules.links import Links
from relatum.rules.rulebook import Seeds
from relatum.runtime.threads import mapped

_EMPTY_SHARE, _FEW_EMPTY = 0.4, 2_000  # queries with no held-out answer, for each that has one; more if they are few
_MOST_CONSIDERED = 4_000_000  # queries, from which those are drawn
_THINNED = 0.2  # of the rows are kept at random, and about as many by their look
_BY_CHANCE = 3  # where fewer held-out facts are expected, there may be none
_DRAWS = 5  # candidates off the shortlist: this many by frequency, and as many uniformly


@dataclass(frozen=True, eq=False)
class Examples:
    """A sample that stands for every query and every entity, each with its weight."""

    facts: Graph  # the held-out facts whose two queries are both here
    share: float  # all the held-out facts, for each fact of their relations in the graph
    anchors: np.ndarray  # of each query; sorted by direction, and then by anchor
    directions: np.ndarray
    weights: np.ndarray  # how many queries each stands for, beside a fact of `facts`
    lengths: np.ndarray
    candidates: np.ndarray  # of each row
    listed: np.ndarray
    counts: np.ndarray  # how many candidates it stands for; 0 if its truth is known from elsewhere
    labels: np.ndarray
    groups: np.ndarray
    columns: list[np.ndarray]  # in blocks, since they are most of the memory and will be copied once

    def parts(self, count: int) -> np.ndarray:
        """Deal the rows into parts, so that a fact's rows from its two ends are in the same one."""
        anchors, directions = (np.repeat(column, self.lengths) for column in (self.anchors, self.directions))
        return parts_of(np.stack([anchors, directions // 2, self.candidates], axis=1, dtype=np.int32), count)


def parts_of(facts: np.ndarray, count: int) -> np.ndarray:
    first, relations, second = facts.T
    low, high = np.minimum(first, second).astype(np.uint64), np.maximum(first, second).astype(np.uint64)
    mixed = (low * 0x9E3779B97F4A7C15 + high * 0xC2B2AE3D27D4EB4F + relations.astype(np.uint64)) * 0xD6E8FEB86659FD93
    return np.asarray((mixed >> 40) % count, np.uint8)


def gather(
    evidence: Evidence, held: Graph, true: Graph, most: int, length: Length, random: np.random.Generator, threads: int,
    advance: Callable[[int], None], *, asked: int, keep_whole: bool,
) -> Examples:  # fmt: skip
    """Describe the queries of at most `most` of the `held` facts. Facts in `true` are neither right nor wrong.

    Both graphs have the evidence's codes, and none of its facts. `advance` hears of thousandths of the work.
    With `keep_whole`, the held facts' shortlists keep all their rows, so that they can be ranked.
    """
    facts, held_links, true_links = held.where(random.permutation(len(held)) < most), Links.of(held), Links.of(true)
    rate, (anchors, directions, _) = len(facts) / len(held), facts.queries().T.astype(np.int64)
    directions, anchors = np.divmod(np.unique(directions * evidence.entities + anchors), evidence.entities)
    answered = anchors, directions, 1 / (1 - (1 - rate) ** held_links.counts(anchors, directions))
    covered, sizes = covered_relations(evidence, held, asked)
    count = max(round(_EMPTY_SHARE * len(anchors)), min(_FEW_EMPTY, 2 * len(anchors)))
    empty = _empty_queries(evidence, held_links, np.flatnonzero(covered.repeat(2)), count, random, threads)
    anchors, directions, weights = map(np.concatenate, zip(answered, empty, strict=True))
    order = np.lexsort((anchors, directions))
    anchors, directions, weights = anchors[order], directions[order], rate * weights[order]
    size, draws = queries_at_once(evidence.entities, 512), random.random((len(anchors), 2 * _DRAWS))
    stream = int(random.integers(2**62))

    def describe(first: int) -> Sequence[np.ndarray]:
        block = anchors[first : first + size], directions[first : first + size]
        drawn, chances = _drawn(evidence, block[1], draws[first : first + size])
        right = Seeds.of(*held_links.answers(*block), listed=False)
        rows = evidence.shortlists(*block, evidence.first_order(*block), length, right, drawn)
        triples = block[0][rows.queries], block[1][rows.queries], rows.candidates
        labels = held_links.has(*triples)
        counts = np.where(rows.listed | labels, 1, 1 / chances(*triples[1:])) * ~(
            rows.stored | true_links.has(*triples)
        )
        if not (whole := keep_whole & (held_links.groups(*block) >= 0)).all():
            counts = _thinned(rows, counts, labels | whole[rows.queries], np.random.default_rng([stream, first]))
        kept = np.flatnonzero((counts > 0) | whole[rows.queries])
        advance(1000 * (first + len(block[0])) // len(anchors) - 1000 * first // len(anchors))
        return (
            np.bincount(rows.queries[kept], minlength=len(block[0])), rows.candidates[kept].astype(np.int32),
            rows.listed[kept], counts[kept].astype(np.float32), labels[kept], rows.groups[kept].astype(np.int16),
            rows.columns[kept, : evidence.width],
        )  # fmt: skip

    *blocks, columns = zip(*mapped(describe, range(0, len(anchors), size), threads), strict=True)
    lengths, candidates, listed, counts, labels, groups = map(np.concatenate, blocks)
    share = len(held) / max(sizes[covered].sum(), 1)
    return Examples(
        facts, share, anchors, directions, weights, lengths, candidates, listed, counts, labels, groups, list(columns)
    )


def covered_relations(evidence: Evidence, held: Graph, asked: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the relations that facts were held out of, or might have been but for chance. Also give all their sizes.

    That another relation has no held-out fact says nothing of what it lacks. Only the first `asked` count.
    """
    sizes = np.bincount(evidence.links.directions, evidence.links.sizes, evidence.directions)[: 2 * asked : 2]
    present = np.bincount(held.facts[:, 1], minlength=len(sizes)) > 0
    return present | (sizes * len(held) < _BY_CHANCE * sizes[present].sum()), sizes


def _thinned(rows: Rows, counts: np.ndarray, whole: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Drop most of the rows that are plainly wrong, by a count of 0, and let the others stand for them."""
    odds = np.where(whole, 0, counts) * np.exp(np.minimum(rows.columns @ PRIOR, 50), dtype=np.float64)
    shares = odds / (np.bincount(rows.queries, odds)[rows.queries] + 1e-300)
    sizes = np.bincount(rows.queries)[rows.queries]
    chances = np.where(whole, 1, np.minimum(_THINNED * sizes * shares + _THINNED, 1))
    return np.asarray(counts / chances * (random.random(len(counts)) < chances))


def _empty_queries(
    evidence: Evidence, held: Links, directions: np.ndarray, count: int, random: np.random.Generator, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw about `count` queries with no held-out answer, mostly those that seem to lack one. Give their weights."""
    entities = np.sort(random.permutation(evidence.entities)[: max(1, _MOST_CONSIDERED // len(directions))])

    def appeal_of(block: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return np.asarray(evidence.promise(*block) ** 0.75 * (held.groups(*block) < 0))

    appeal = np.concatenate(mapped(lambda make: appeal_of(make()), all_queries(entities, directions), threads))
    chances = np.minimum(appeal * (count / max(appeal.sum(), 1e-9)), 1)
    drawn = np.flatnonzero(random.random(len(chances), np.float32) < chances)
    places, ways = np.divmod(drawn, len(directions))
    return entities[places], directions[ways], evidence.entities / len(entities) / chances[drawn]


def _drawn(
    evidence: Evidence, directions: np.ndarray, draws: np.ndarray
) -> tuple[Seeds, Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    """Draw candidates for each query. Also give the function from (direction, entity) to its chance to be drawn."""
    entities, totals = (draws * evidence.entities).astype(np.int64), np.ones(evidence.directions)
    for direction in np.unique(directions).tolist():
        answers, frequencies = evidence.usual_answers(direction)
        if len(answers):
            ends, own = frequencies.cumsum(dtype=np.float64), directions == direction
            entities[own, :_DRAWS], totals[direction] = (
                answers[ends.searchsorted(draws[own, :_DRAWS] * ends[-1])],
                ends[-1],
            )

    def chances(directions: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        shares = evidence.links.counts(candidates, directions ^ 1) / totals[directions]
        return np.asarray(1 - ((1 - shares) * (1 - 1 / evidence.entities)) ** _DRAWS)

    return Seeds.of(np.repeat(np.arange(len(directions)), draws.shape[1]), entities.ravel(), listed=False), chances
