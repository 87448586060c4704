"""Laying out a tree as ladders: a "no" leads down to the next test, and a "yes" to the right.

Trees of first-order tests are mostly long runs of "no", which would be far too wide if every branch stepped aside.
"""

from collections.abc import Iterator
from typing import NamedTuple

from relatum.labelling.tilde import TreeModel
from relatum.labelling.tree_text import Outline, TreeText

_MOST_TESTS, _DEEPEST = 200, 12


class Rung(NamedTuple):
    node: Outline
    yes: list["Rung"]  # empty in a leaf, and where the rest is cut off
    hidden: int  # tests that were cut off here


class Drawing(NamedTuple):
    ladder: list[Rung]
    classes: list[str]  # that the nodes' counts are of
    tests: int
    latent: list[str]  # the features that it tests, from the root down


def drawing(model: TreeModel, text: TreeText) -> Drawing:
    root = text.outline()
    tests = list(_tests(root))
    sizes = sorted((node.counts.sum() for node in tests), reverse=True)
    fewest = sizes[_MOST_TESTS] + 1 if len(sizes) > _MOST_TESTS else 0
    classes = [(model.task.classes or [])[code] for code in model.seen.tolist()]
    latent = dict.fromkeys(name for node in tests for name in node.meanings)
    return Drawing(_ladder(root, fewest, _DEEPEST), classes, len(tests), list(latent))


def _ladder(node: Outline, fewest: int, room: int) -> list[Rung]:
    rungs = []
    while node.branches and node.counts.sum() >= fewest and room:
        rungs.append(Rung(node, _ladder(node.branches[0], fewest, room - 1), 0))
        node = node.branches[1]
    return [*rungs, Rung(node, [], len(list(_tests(node))))]


def _tests(node: Outline) -> Iterator[Outline]:
    if node.branches:
        yield node
        for branch in node.branches:
            yield from _tests(branch)
