"""A map of a sample of the entities, on which those with like vectors lie together."""

from typing import NamedTuple

import numpy as np

from relatum.completion.types import Types
from relatum.data.graph import Graph
from relatum.runtime.blas import serial_blas

_MOST, _HUBS, _FEWEST = 1_200, 150, 10  # entities
_COLOURS, _ROLES = 8, ("head of", "tail of")
_AXES = 50  # t-SNE starts from this many principal components
_MARGIN = 3  # percent
_ROOM = {"narrow": (30, 9), "wide": (13, 6)}  # that a name needs across and down, in percent


class Dot(NamedTuple):
    name: str
    x: float
    y: float
    colour: int  # a place in the legend, or -1
    named: str  # "narrow" if it is named at any width, "wide" if only on a wide page, or empty


class EntityMap(NamedTuple):
    dots: list[Dot]  # the best connected first
    legend: list[tuple[str, str]]  # ("", type); or else ("head of", relation) and ("tail of", relation)
    by_type: bool


def entity_map(graph: Graph, vectors: np.ndarray, types: Types, seed: int) -> EntityMap | None:
    """Give None if there are too few entities that differ."""
    degrees = graph.degrees()
    by_degree = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
    others = np.random.default_rng(seed).permutation(np.arange(_HUBS, len(by_degree)))[: _MOST - _HUBS]
    chosen = np.r_[by_degree[:_HUBS], by_degree[np.sort(others)]]
    if len(np.unique(rows := np.nan_to_num(vectors[chosen]), axis=0)) < _FEWEST:
        return None
    by_type = len(np.unique(types.codes[chosen])) > 1
    groups = types.codes[chosen] if by_type else _widest_roles(graph, chosen)
    codes, sizes = np.unique(groups[groups >= 0], return_counts=True)
    coloured = codes[np.argsort(-sizes, kind="stable")[:_COLOURS]].tolist()
    relations = graph.relations.display()
    legend = [("", types.names[c]) if by_type else (_ROLES[c % 2], relations[c // 2]) for c in coloured]
    colours = [coloured.index(group) if group in coloured else -1 for group in groups.tolist()]
    places = _places(rows)
    dots = map(Dot, graph.entities.display().gather(chosen), *places.T.tolist(), colours, _named(places))
    return EntityMap(list(dots), legend, by_type)


def _places(rows: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    with serial_blas():
        rows = PCA(min(_AXES, *rows.shape), random_state=0).fit_transform(rows)
        start = "pca" if rows.shape[1] > 1 else "random"
        layout = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, angle=0.7, init=start, random_state=0)
        places = layout.fit_transform(rows).astype(float)
    shares = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    return np.asarray((_MARGIN + (100 - 2 * _MARGIN) * shares).round(1))


def _widest_roles(graph: Graph, entities: np.ndarray) -> np.ndarray:
    """Of the directions in which each entity has answers, give the one that the most entities have."""
    answers, roles = graph.answers, np.full(len(graph.entities), -1)
    anchors, directions = np.divmod(answers.keys, answers.directions)
    order = np.argsort(np.bincount(directions)[directions], kind="stable")
    roles[anchors[order]] = directions[order]  # the last write wins
    return np.asarray(roles[entities])


def _named(places: np.ndarray) -> list[str]:
    """Name each entity in turn, unless that would crowd a name that is there already."""
    widths = [""] * len(places)
    for width, room in _ROOM.items():
        taken = [at for at, its in enumerate(widths) if its]
        for at, place in enumerate(places):
            if not (np.abs(places[taken] - place) < room).all(axis=1).any():
                widths[at] = width
                taken.append(at)
    return widths
