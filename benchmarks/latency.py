"""One explained query on a loaded model, beside the time of importing torch."""

import sys
from pathlib import Path

import numpy as np

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds, trained

_QUERIES = 100


def run(arguments):
    torch = np.median([process(sys.executable, "-c", "import torch")[0] for _ in range(5)])
    print(f"`import torch` takes {1000 * torch:.0f} ms.\n")
    heading("Graph", "Call", "First, ms", "Median", "95th percentile", "As a command, s")
    for source in arguments.data:
        path = trained(source, arguments)[0]
        facts = relatum.read(source).graph("train").to_frame().sample(_QUERIES, seed=0).rows()
        measure(Path(source).name, path, facts)


def measure(name, path, facts):
    model, (head, relation, tail) = relatum.load(path), facts[0]
    for call, work, command in (
        (
            "ten explained tails", lambda fact: model.predict(head=fact[0], relation=fact[1], explain=True),
            ("predict", path, "--head", head, "--relation", relation, "--explain"),
        ),
        (
            "ten explained heads", lambda fact: model.predict(tail=fact[2], relation=fact[1], explain=True),
            ("predict", path, "--tail", tail, "--relation", relation, "--explain"),
        ),
        ("one fact explained", lambda fact: model.explain(*fact), ("explain", path, head, relation, tail)),
    ):  # fmt: skip
        times = [1000 * seconds(lambda fact=fact, work=work: work(fact)) for fact in facts]
        figures = times[0], *np.percentile(times, [50, 95])
        row(name, call, *(f"{figure:.0f}" for figure in figures), f"{process(*RELATUM, *command)[0]:.1f}")
