"""Laying out the stored facts behind one reason, beside the fact that they speak for.

The head is at the top left and the tail at the top right. A path between them hangs below as a U. Facts that all touch
one end fan out from it. Places are percentages across and rows down, so the text keeps its size at any width.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

Point = tuple[int, int]
Fact = Sequence[str]
_LEFT, _MIDDLE, _RIGHT = 16, 50, 84
_MOST_FACTS = 6


class Node(NamedTuple):
    name: str
    place: Point


class Edge(NamedTuple):
    name: str
    route: list[Point]  # from the fact's head to its tail, in straight stretches
    label: tuple[float, float]
    upright: bool  # whether the label lies across a vertical stretch

    @property
    def stretches(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.route))

    @property
    def arrival(self) -> str:
        (x, y), (end_x, end_y) = self.route[-2:]
        return "right" if end_x > x else "left" if end_x < x else "down" if end_y > y else "up"


class Sketch(NamedTuple):
    nodes: list[Node]  # the head and the tail come first
    edges: list[Edge]  # the fact in question comes first
    rows: int


def sketch(fact: Mapping[str, Any], reason: Mapping[str, Any]) -> Sketch | None:
    """Give None for facts of any other shape, which are better listed."""
    head, tail, facts = fact["head"], fact["tail"], reason["facts"]
    if head == tail or not 0 < len(facts) <= _MOST_FACTS:
        return None
    if (places := _path(head, tail, facts) or _fan(head, tail, facts)) is None:
        return None
    facts = [(head, fact["relation"], tail), *facts]
    spelled = [fact["names"], *(reason.get("fact_names") or reason["facts"])]
    names = {ids[end]: its[end] for ids, its in zip(facts, spelled, strict=True) for end in (0, 2)}
    edges = [_edge(its[1], places[ids[0]], places[ids[2]]) for ids, its in zip(facts, spelled, strict=True)]
    if len(places) == 2:  # a stored fact between the two ends passes under the one in question
        (first, _), (last, _) = edges[1].route
        edges[1] = Edge(edges[1].name, [(first, 0), (first, 1), (last, 1), (last, 0)], (_MIDDLE, 1), upright=False)
    rows = 1 + max(row for edge in edges for _, row in edge.route)
    return Sketch([Node(names[entity], place) for entity, place in places.items()], edges, rows)


def _path(head: str, tail: str, facts: Sequence[Fact]) -> dict[str, Point] | None:
    stops = [head]
    for first, _, second in facts:
        if stops[-1] not in (first, second):
            return None
        stops.append(second if first == stops[-1] else first)
    if stops[-1] != tail or len(set(stops)) < len(stops):
        return None
    places = {head: (_LEFT, 0), tail: (_RIGHT, 0)}
    for behind, stop in enumerate(stops[1:-1], 1):
        ahead = len(facts) - behind
        places[stop] = _LEFT if behind < ahead else _RIGHT if behind > ahead else _MIDDLE, min(behind, ahead)
    return places


def _fan(head: str, tail: str, facts: Sequence[Fact]) -> dict[str, Point] | None:
    for hub, column in (head, _RIGHT), (tail, _LEFT):
        others = [second if first == hub else first for first, _, second in facts if hub in (first, second)]
        if len(set(others) - {head, tail}) == len(facts):
            return {head: (_LEFT, 0), tail: (_RIGHT, 0)} | {other: (column, row) for row, other in enumerate(others, 1)}
    return None


def _edge(name: str, start: Point, end: Point) -> Edge:
    """Go down from the upper node, and then across to the lower one."""
    (upper_x, upper_y), (lower_x, lower_y) = sorted((start, end), key=lambda point: point[1])
    route = list(dict.fromkeys([start, (upper_x, lower_y), end]))
    if lower_x in (upper_x, _MIDDLE):
        return Edge(name, route, (upper_x, (upper_y + lower_y) / 2), upright=True)
    return Edge(name, route, (_MIDDLE, lower_y), upright=False)
