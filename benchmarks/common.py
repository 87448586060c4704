"""What the sections share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import torch

import relatum
from relatum.embeddings.cluster import ALONE
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.settings import Wishes
from relatum.embeddings.trainer import Trainer
from relatum.ranking.ranks import filtered_ranks
from relatum.runtime.threads import thread_count

THREADS = thread_count(None)
RELATUM = [sys.executable, "-m", "relatum"]
TARGETS = {
    "uwcse": "person.role", "imdb": "person.role", "mutagenesis230": "molecule.mutagenic",
    "mutagenesis188": "molecule.mutagenic", "hepatitis_merged": "patient.type", "webkb": "page.category",
    "terrorist_attack": "attack.type",
}  # fmt: skip


class Split:
    """The three parts in one numbering, which every library gets."""

    def __init__(self, source):
        database = relatum.read(source)
        self.train, self.valid, self.test = (database.graph(part) for part in ("train", "valid", "test"))
        self.everything = database.graph()
        self.entities, self.relations = len(self.everything.entities), len(self.everything.relations)

    def trainer(self, **wishes):
        return trainer_for(self.train, **wishes)

    def ranks(self, scorer, part):
        with serial_torch():
            return filtered_ranks(scorer, part, self.everything, THREADS)


def trainer_for(graph, threads=THREADS, cluster=ALONE, device="cpu", **wishes):
    settings = Wishes(**wishes).settings_for(graph)
    return Trainer(len(graph.entities), 2 * len(graph.relations), settings, 0, threads, torch.device(device), cluster)


def tensor(graph):
    return torch.tensor(graph.facts, dtype=torch.int64)


def seconds(work, repeats=1, clock=time.perf_counter):
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return median(times)


def process(*command):
    """Run a command. Return its seconds, its peak memory in MiB (Linux) and its output."""
    # A child's peak counts what it inherits, so a small process stands between this one and it.
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); subprocess.run(sys.argv[1:], check=True);"
        "print([time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])"
    )
    lines = subprocess.check_output([sys.executable, "-c", launcher, *map(str, command)], text=True).splitlines()
    return *json.loads(lines[-1]), os.linesep.join(lines[:-1])


def trained(source, arguments):
    """Give a model file, and its training's seconds and peak MiB. The sections of a run share it."""
    path = arguments.models / f"{Path(source).name}.{arguments.model}.{arguments.effort}"
    costs = Path(f"{path}.json")
    if not costs.exists():
        options = "--model", arguments.model, "--effort", arguments.effort, "--quiet"
        costs.write_text(json.dumps(process(*RELATUM, "train", source, "-o", path, *options)[:2]))
    return path, *json.loads(costs.read_text())


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))
