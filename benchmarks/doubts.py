"""Whether `predict --doubtful` finds planted errors."""

from pathlib import Path

import numpy as np

import relatum
from benchmarks.common import heading, row, seconds
from relatum.data.graph import ROLES, Graph

_PLANTED, _LISTED = 0.01, 100


def run(arguments):
    heading("Graph", "Planted, of all facts", f"Planted, of the {_LISTED} most doubtful", "Seconds")
    for source in arguments.data:
        row(Path(source).name, *planted_errors(relatum.read(source).graph().compact()))


def planted_errors(graph):
    """Give some facts a wrong twin, whose tail is another of its relation's. Then train, and look for the twins."""
    random, found = np.random.default_rng(0), []
    wrong = graph.facts[random.random(len(graph)) < _PLANTED]
    for fact in wrong:
        fact[2] = random.choice(graph.facts[graph.facts[:, 1] == fact[1], 2])
    wrong = Graph.of(graph.entities, graph.relations, wrong[~graph.contains(wrong)])
    model = relatum.train(graph.union(wrong), model="rules", quiet=True)
    time = seconds(lambda: found.append(model.predict(doubtful=True, top=_LISTED, quiet=True)))
    return f"{len(wrong) / model.facts:.1%}", len(found[0].join(wrong.to_frame(), on=ROLES, how="semi")), f"{time:.1f}"
