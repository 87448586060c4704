"""What each cluster means: its confident elements as data, and the most telling of them as a sentence."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from relatum.latent.confidence import element_statistics
from relatum.latent.elements import ANY_COMPONENT, elements_of, relations_of
from relatum.latent.groups import Group
from relatum.latent.profiles import CONNECTIVITY, EDGES, IDENTITIES, NEIGHBOURS, ROOT
from relatum.latent.sentences import sentence
from relatum.latent.similarity import Items

MOST_LISTED = 30  # confident elements of one cluster; a hub alone in its cluster has thousands
UNTOLD = "no one element sets it apart"
_CLAUSES, _TELLING, _FEW = 3, 0.2, 0.25  # a lack is told only where few members have the element
# An entity's own columns and kinds of link say more about it than its neighbours do.
_WORTH = pl.col("component").replace_strict(
    {ANY_COMPONENT: 1.2, ROOT: 1.0, EDGES: 1.0, IDENTITIES: 0.7, CONNECTIVITY: 0.5, NEIGHBOURS: 0.4}
)
_LACKING = (pl.col("share") < pl.col("others_share")) & (pl.col("by_presence") >= pl.col("by_amount"))
_CLUSTER = ("clustering", "cluster")


def explain(
    group: Group, items: Items, labellings: Sequence[np.ndarray], weights: Sequence[np.ndarray], theta: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the clusters' sentences and their elements. Each labelling's weights say which elements are eligible."""
    is_pair = len(group.types) == 2
    found = [
        element_statistics(elements_of(trees, in_pairs=is_pair), places, labellings, theta).with_columns(
            position=is_pair * position
        )
        for position, (trees, places) in enumerate(zip(items.trees, items.places, strict=True), 1)
    ]
    if is_pair:
        relations = relations_of(items.graph.database, group)
        found.append(element_statistics(relations, np.arange(len(items)), labellings, theta).with_columns(position=0))
    else:
        links = items.trees[0].links_to(items.trees[0].roots).tocoo()
        linked = [at for at in range(len(labellings)) if weights[at][CONNECTIVITY] and links.nnz]
        found += [_community(links, labellings[at], at, group.types[0]) for at in linked]
    rows = pl.concat(found, how="diagonal_relaxed").with_columns(contrast=pl.max_horizontal("by_presence", "by_amount"))

    # A cluster that differs in attributes, links and neighbours alike is a kind of thing, and not one column restated.
    breadths = rows.group_by(*_CLUSTER, "position", "component").agg((pl.col("contrast") ** 2 * _WORTH).max())
    breadths = breadths.group_by(_CLUSTER).agg(breadth=pl.col("contrast").sort().sum())

    rows = _with_choice(_eligible(rows, np.array(weights) > 0))
    rows = rows.filter(
        pl.col("told") | (pl.col("confident") & (pl.col("confident").cum_sum().over(_CLUSTER) <= MOST_LISTED))
    )
    told = rows.filter("told").sort(*_CLUSTER, "position", "order")
    texts = [sentence(part) for _, part in groupby(told.iter_rows(named=True), itemgetter(*_CLUSTER))]
    sentences = told.group_by(_CLUSTER, maintain_order=True).agg(
        pl.col("contrast").max(), telling=(pl.col("contrast") * _WORTH * (1 - 0.6 * _LACKING)).sum()
    )
    sentences = sentences.with_columns(meaning=pl.Series(texts, dtype=pl.String)).join(breadths, on=_CLUSTER)
    return sentences.with_columns(interest=pl.col("telling") * pl.col("breadth").sqrt()), rows


def _eligible(rows: pl.DataFrame, looked_at: np.ndarray) -> pl.DataFrame:
    """Keep the elements of the components that each clustering looked at."""
    clusterings, components = rows["clustering"].to_numpy(), rows["component"].to_numpy()
    eligible = looked_at[clusterings, components] & (components != ANY_COMPONENT)
    # Connectivity has no elements of its own, but a community is known by whom it gathers around.
    also_told = (components == ANY_COMPONENT) | (looked_at[clusterings, CONNECTIVITY] & (components == IDENTITIES))
    confident = pl.col("confident") & pl.Series(eligible) & (pl.col("kind") != "filled")
    return rows.with_columns(confident).filter(eligible | also_told)


def _with_choice(rows: pl.DataFrame) -> pl.DataFrame:
    """Order each cluster's elements, the most telling first, and mark those that its sentence tells."""
    # What members have says more than what they lack, and what they agree on more than a tendency.
    merit = pl.col("contrast") * (1 - 0.15 * _LACKING) * (1 + 0.05 * pl.col("confident"))
    merit *= _WORTH**0.2 - 0.02 * pl.col("level")
    rows = rows.sort(*_CLUSTER, -merit.round(6), maintain_order=True).with_row_index("order")
    side = (*_CLUSTER, "position")
    is_identity = pl.col("kind") == "identity"
    candidate = pl.struct(*side, "level", "component", "type", "subject").is_first_distinct()
    candidate &= pl.col("contrast") >= (pl.col("contrast").max().over(_CLUSTER) / 2).clip(_TELLING)
    candidate &= ~_LACKING | ((pl.col("share") <= _FEW) & ~pl.col("kind").is_in(["relation", "entity"]))
    candidate &= ~(_LACKING & is_identity) | pl.struct(*side, "component").is_first_distinct()
    # If nearly every pair has one entity at a position, all else about that position only describes that entity.
    is_sole = (pl.col("kind") == "entity") & (pl.col("share") >= 0.9)
    candidate &= is_sole | ~is_sole.any().over(side)
    rows = rows.with_columns(told=candidate)
    rows = rows.with_columns(
        pl.col("told") & ~(is_identity & ((pl.col("told") & is_identity).cum_sum().over(side) > 2))
    )
    return rows.with_columns(pl.col("told") & (pl.col("told").cum_sum().over(_CLUSTER) <= _CLAUSES))


def _community(links: coo_array, labels: np.ndarray, clustering: int, type_name: str) -> pl.DataFrame:
    """Give the members' and the others' mean share of links into the cluster, and their share with any links."""
    sizes, degrees = np.bincount(labels), np.bincount(links.row, minlength=len(labels))
    cells = labels[links.row].astype(int) * len(sizes) + labels[links.col]
    between = np.bincount(cells, 1 / degrees[links.row], len(sizes) ** 2).reshape(len(sizes), -1)
    linked, rest = between.sum(axis=1), len(labels) - sizes
    inward = between.diagonal() / sizes, (between.sum(axis=0) - between.diagonal()) / rest
    peers = linked / sizes, (linked.sum() - linked) / rest
    about = {"clustering": clustering, "cluster": np.arange(len(sizes)), "position": 0, "level": 1, "type": type_name}
    frames = [
        pl.DataFrame(
            about | {"kind": kind, "share": ours, "others_share": theirs, "by_presence": sign * (ours - theirs)}
        )
        for kind, (ours, theirs), sign in (("community", inward, 1), ("peers", peers, -1))
    ]
    found = pl.concat(frames).filter(pl.col("by_presence") > 0)
    return found.with_columns(component=CONNECTIVITY, by_amount=0.0, confident=False)
