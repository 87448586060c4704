"""Hold facts out without a leak, and without leaving an entity or a relation with no fact to learn from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from relatum.data.graph import Graph, run_starts

_ROUNDS = 20  # each frees fewer facts than the last; only graphs that are nearly trees need more than one


def eligible_facts(graph: Graph, relations: Sequence[str]) -> np.ndarray:
    """Mark the facts of the named relations, or all facts if none is named."""
    if not len(relations):
        return np.ones(len(graph), bool)
    names = pl.Series([relations] if isinstance(relations, str) else relations, dtype=pl.String)
    return np.isin(graph.facts[:, 1], graph.relations.require(names, "relation"))


def hold_out(graph: Graph, sizes: Sequence[int], eligible: np.ndarray, seed: int) -> list[Graph]:
    """Return what remains, then a part for each size, counted in eligible facts.

    Where too few facts can be spared, the parts shrink in proportion.
    """
    groups = restating_groups(graph) if eligible.all() else _with_same_pairs(restating_groups(graph), graph, eligible)
    weights = np.bincount(groups[eligible], minlength=len(graph))  # a group's eligible facts
    wanted, random = sum(sizes), np.random.default_rng(seed)
    taken, spare = np.empty(0, np.int64), np.flatnonzero(weights)
    for _ in range(_ROUNDS):
        missing = wanted - weights[taken].sum()
        if missing <= 0:
            break
        order = random.permutation(spare)
        free = order[~_needed(graph, groups, order, taken)[order]]
        free = free[weights[free].cumsum() - weights[free] < missing]
        taken, spare = np.r_[taken, free], spare[~np.isin(spare, free, kind="table")]
    taken = random.permutation(taken)
    ends = np.cumsum(sizes) * weights[taken].sum() / max(wanted, 1)
    part = np.zeros(len(graph), np.uint8)
    part[taken] = 1 + ends.searchsorted(weights[taken].cumsum() - weights[taken] / 2)
    return [graph.where(part[groups] == index) for index in range(len(sizes) + 1)]


def _with_same_pairs(groups: np.ndarray, graph: Graph, chosen: np.ndarray) -> np.ndarray:
    """Relations that are chosen together may mean the same, so their facts about one pair share a group."""
    from scipy.sparse import coo_array, csgraph

    facts = np.flatnonzero(chosen)
    pairs = graph.facts[facts, 0].astype(np.int64) * len(graph.entities) + graph.facts[facts, 2]
    _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
    if len(firsts) == len(facts):
        return groups
    joins = coo_array(
        (np.ones(len(facts), bool), (groups[facts], groups[facts[firsts[places]]])), shape=(len(graph),) * 2
    )
    return np.asarray(csgraph.connected_components(joins, directed=False)[1][groups])


def _needed(graph: Graph, groups: np.ndarray, order: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Mark, for each entity and relation, its last group in `order`, unless a group that always stays covers it.

    All the unmarked groups can then be taken at once.
    """
    turn = np.full(len(graph), len(order))
    turn[order], turn[taken] = np.arange(len(order)), -1
    turns = turn[groups]
    last = np.full(len(graph.entities) + len(graph.relations), -1)
    for codes in (graph.facts[:, 0], graph.facts[:, 2], graph.facts[:, 1] + len(graph.entities)):
        np.maximum.at(last, codes, turns)
    needed = np.zeros(len(graph), bool)
    needed[order[last[(last >= 0) & (last < len(order))]]] = True
    return needed


def restating_groups(graph: Graph) -> np.ndarray:
    """Give each fact a group, named by one of its facts. Facts that only restate each other share a group.

    That is so where a relation is stored wholly both ways, under one name or two, or twice over under two names.
    Where even one reverse fact is absent, absent reverses are what the user wants found, and so are held out.
    """
    heads, kinds, tails = graph.facts.T
    forward, backward = (a.astype(np.int64) * len(graph.entities) + b for a, b in ((heads, tails), (tails, heads)))
    by_relation = np.argsort(kinds.astype(np.min_scalar_type(len(graph.relations))), kind="stable")
    groups, seen = np.arange(len(graph)), dict[bytes, np.ndarray]()
    for facts in np.split(by_relation, run_starts(kinds[by_relation])[1:]):
        mirrored = facts[np.argsort(backward[facts])]
        pairs, reversed_pairs = forward[facts].tobytes(), backward[mirrored].tobytes()
        if pairs in seen:
            groups[facts] = groups[seen[pairs]]
        elif reversed_pairs in seen:
            groups[mirrored] = groups[seen[reversed_pairs]]
        else:
            seen[pairs] = facts
            if pairs == reversed_pairs:
                groups[facts] = np.minimum(facts, mirrored)
    return groups
