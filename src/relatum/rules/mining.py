"""Mining path rules: find the bodies that join linked entities, then count how often each is right."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from relatum.data.graph import run_starts
from relatum.rules.links import Links, edges_of, find, wide
from relatum.rules.paths import (
    ANSWERED_FLOW,
    ANSWERED_PAIRS,
    LEAST_SUPPORT,
    PAIRS,
    RIGHT,
    RIGHT_FLOW,
    PathRules,
    reversed_bodies,
)
from relatum.rules.walking import LONGEST, Reach, Trie, Walk, walk
from relatum.runtime.compiling import jit
from relatum.runtime.threads import mapped

_PARTS = 8  # whatever the threads, so that the sums do not depend on them
_PROBES = 128
_HUB = 10_000.0
_LEAST_PRECISION = 0.002
_MOST_PROPOSED = 1_000_000  # in each part, and in all


class Budget(NamedTuple):
    arrivals: float  # by three steps or more, from a typical entity
    total: float  # arrivals in a pass over the graph; beyond that, the entities are sampled
    rules: int  # for each relation


def mine(
    links: Links, directions: int, budget: Budget, seed: int, threads: int, reach: Reach | None = None
) -> PathRules:
    """Without a `reach`, choose the longest that the budget allows."""
    everything = Trie.of(np.empty(0), np.empty((0, 1), np.int32), directions)[0]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(links.degrees))
    work = partial(_mean_work, links, everything, order[:_PROBES], Walk.of(links, directions))
    reach = reach or _reach_for(work, directions, budget.arrivals)
    anchors = np.sort(order[: math.ceil(budget.total / work(reach))])
    parts = [np.ascontiguousarray(anchors[part::_PARTS]) for part in range(_PARTS)]

    found = mapped(lambda part: _propose(links, everything, part, reach, Walk.of(links, directions)), parts, threads)
    keys, rights = (np.concatenate(column) for column in zip(*found, strict=True))
    relations, bodies = _supported(keys, rights, directions, reach.steps, 4 * budget.rules)
    rules = PathRules(relations, bodies, np.empty(0), reach, directions, sampled=len(anchors) < len(order))

    heads, bodies = rules.both_ways()
    trie, nodes = Trie.of(np.zeros(len(bodies)), bodies, directions)
    by_node = np.lexsort((heads, nodes))
    first_rules, sorted_heads = nodes[by_node].searchsorted(np.arange(len(trie.steps) + 1)), heads[by_node]
    counted = mapped(
        lambda part: _count(links, trie, first_rules, sorted_heads, part, reach, Walk.of(links, directions)),
        parts, threads,
    )  # fmt: skip
    counts = np.empty((len(heads), 5), np.float32)
    counts[by_node] = sum(counted)
    return _useful(replace(rules, counts=counts.reshape(-1, 2, 5)), budget.rules)


def _mean_work(links: Links, trie: Trie, probes: np.ndarray, space: Walk, reach: Reach) -> float:
    """Count arrivals. A further path to the same place costs about half as much."""
    work = 0.0
    for anchor in probes.tolist():
        if runs := walk(links, trie, -1, anchor, reach, space):
            work += float((1 + space.weights[: space.run_stops[runs - 1], 0]).sum()) / 2
    return 1 + work / max(len(probes), 1)


def _reach_for(work: Callable[[Reach], float], directions: int, arrivals: float) -> Reach:
    """Raise the limit on a path's cost for as long as the work allows. A body and its head must fit in 63 bits."""
    best = Reach(min(LONGEST, int(62 / math.log2(directions + 1)) - 1), 0.0, _HUB)
    short = work(best)
    for cost in 2 ** np.arange(3, 17, 0.5):
        if work(reach := best._replace(cost=float(round(cost)))) - short > arrivals:
            break
        best = reach
    return best


def _supported(
    keys: np.ndarray, rights: np.ndarray, directions: int, steps: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pool the parts' proposals, and those of a rule's two ends. Give the best supported, from their X."""
    codes, heads = np.divmod(keys, directions)
    backwards = np.full((len(keys), steps), -1, np.int32)  # the lowest digit is the last step
    for place in range(steps):
        codes, digits = np.divmod(codes, directions + 1)
        backwards[:, place] = np.where(digits > 0, (digits - 1) ^ 1, -1)
    bodies = np.where(heads[:, None] % 2 == 1, backwards, reversed_bodies(backwards))
    keys = (bodies + 1) @ (directions + 1) ** np.arange(steps) * directions + heads // 2
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    support, relations, bodies = np.bincount(places, rights, len(firsts)), heads[firsts] // 2, bodies[firsts]
    merit = np.where(support >= LEAST_SUPPORT, support / 2.0 ** np.count_nonzero(bodies >= 0, axis=1), 0)
    keep = _best_of_each(relations, merit, most)
    return relations[keep].astype(np.int32), bodies[keep]


def _useful(rules: PathRules, most: int) -> PathRules:
    counts = rules.counts
    right = counts[:, :, RIGHT].mean(axis=1)
    by_pairs = counts[:, :, RIGHT] / (counts[:, :, ANSWERED_PAIRS] + 5)
    precision = np.maximum(by_pairs, counts[:, :, RIGHT_FLOW] / (counts[:, :, ANSWERED_FLOW] + 1)).max(axis=1)
    merit = np.where(precision >= _LEAST_PRECISION, right * precision, 0)
    return rules.where(_best_of_each(rules.relations, merit, most))


def _best_of_each(relations: np.ndarray, merit: np.ndarray, most: int) -> np.ndarray:
    order = np.flatnonzero(merit > 0)
    order = order[np.lexsort((-merit[order], relations[order]))]
    starts = run_starts(relations[order])
    standing = np.arange(len(order)) - np.repeat(starts, np.diff(np.r_[starts, len(order)]))
    if len(order) > _MOST_PROPOSED:
        most = min(most, max(1, np.partition(standing, _MOST_PROPOSED)[_MOST_PROPOSED]))
    return np.asarray(order[standing < most])


@jit()
def _chain(links: Links, anchor: int, first_links: np.ndarray, chain: np.ndarray) -> None:
    """List the directions that join the anchor to each neighbour: chain[i] is (direction, next i), until -1."""
    count = 0
    for group in range(links.first_groups[anchor], links.first_groups[anchor + 1]):
        for end in links.ends[links.first_edges[group] : links.first_edges[group + 1]]:
            chain[count, 0], chain[count, 1], first_links[end] = links.directions[group], first_links[end], count
            count += 1


@jit()
def _unchain(links: Links, anchor: int, first_links: np.ndarray) -> None:
    low, high = edges_of(links, anchor)
    for edge in range(low, high):
        first_links[links.ends[edge]] = -1


@jit()
def _propose(links: Links, trie: Trie, anchors: np.ndarray, reach: Reach, space: Walk) -> tuple[np.ndarray, np.ndarray]:
    """Give body x directions + direction for each rule that is ever right, and how often it is."""
    directions, found = space.by_direction.shape[1], {-1: 0}
    first_links, chain = np.full(len(links.degrees), -1, np.int32), np.empty((links.degrees.max(), 2), np.int32)
    run_nodes, run_stops, arrivals = space[:3]
    for anchor in anchors:
        _chain(links, anchor, first_links, chain)
        for run in range(walk(links, trie, wide(-1), wide(anchor), reach, space)):
            body = run_nodes[run]
            for arrival in range(run_stops[run - 1] if run else 0, run_stops[run]):
                link = first_links[arrivals[arrival]]
                while link >= 0:
                    key = body * directions + chain[link, 0]
                    if body != chain[link, 0] + 1 and (len(found) < _MOST_PROPOSED or key in found):
                        found[key] = found.get(key, 0) + 1
                    link = chain[link, 1]
        _unchain(links, anchor, first_links)
    del found[-1]
    keys, rights = np.empty(len(found), np.int64), np.empty(len(found), np.int64)
    for place, (key, right) in enumerate(found.items()):
        keys[place], rights[place] = key, right
    return keys, rights


@jit()
def _count(
    links: Links, trie: Trie, first_rules: np.ndarray, heads: np.ndarray, anchors: np.ndarray, reach: Reach, space: Walk
) -> np.ndarray:
    """The rules with the body of node n are first_rules[n] .. first_rules[n + 1] - 1, with ascending `heads`."""
    counts = np.zeros((len(heads), 5))
    first_links, chain = np.full(len(links.degrees), -1, np.int32), np.empty((links.degrees.max(), 2), np.int32)
    answered = np.full(space.by_direction.shape[1], -1)
    run_nodes, run_stops, arrivals, weights = space[:4]
    for anchor in anchors:
        _chain(links, anchor, first_links, chain)
        for group in range(links.first_groups[anchor], links.first_groups[anchor + 1]):
            answered[links.directions[group]] = anchor
        for run in range(walk(links, trie, wide(0), wide(anchor), reach, space)):
            low, high, flow = first_rules[run_nodes[run]], first_rules[run_nodes[run] + 1], 0.0
            first = run_stops[run - 1] if run else 0
            for arrival in range(first, run_stops[run]):
                flow += weights[arrival, 1]
                link = first_links[arrivals[arrival]]
                while link >= 0:
                    rule, link = find(heads, low, high, chain[link, 0]), chain[link, 1]
                    if rule >= 0:
                        counts[rule, RIGHT] += 1
                        counts[rule, RIGHT_FLOW] += weights[arrival, 1]
            for rule in range(low, high):
                counts[rule, PAIRS] += run_stops[run] - first
                if answered[heads[rule]] == anchor:
                    counts[rule, ANSWERED_PAIRS] += run_stops[run] - first
                    counts[rule, ANSWERED_FLOW] += flow
        _unchain(links, anchor, first_links)
    return counts
