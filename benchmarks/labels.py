"""Label accuracy on the fixed folds, and CPU time beside featuretools with LightGBM."""

import json
import logging
import os
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

import relatum
from benchmarks.common import TARGETS, heading, row, seconds

LEARNERS = {
    "default": {},
    "--effort low": {"effort": "low"},
    "--effort high": {"effort": "high"},
    **{f"--model tree --on {on}": {"model": "tree", "on": on} for on in ("both", "original", "latent")},
}
SEEDS = range(3)


def run(arguments):
    logging.disable(logging.WARNING)

    def train(name, **options):
        folds = arguments.folds / f"{name}.csv"
        return relatum.train(
            arguments.tables / name, target=TARGETS[name], folds=folds, threads=1, quiet=True, **options
        )

    heading("Accuracy (and tests in a tree)", *TARGETS, "Mean (and total)")
    for title, options in LEARNERS.items():
        reports = [[train(name, seed=seed, **options).metrics for seed in SEEDS] for name in TARGETS]
        accuracies, sizes = (
            np.array([[r.get(key, 0) for r in each] for each in reports]).mean(axis=1)
            for key in ("accuracy", "inner_nodes")
        )
        cells = zip([*accuracies, accuracies.mean()], [*sizes, sizes.sum()], strict=True)
        row(title, *(f"{100 * accuracy:.1f}" + (f" ({size:.1f})" if size else "") for accuracy, size in cells))

    print()
    heading("CPU seconds", *TARGETS, "Total", "Against the peer")
    peer = [peer_result(arguments, name) for name in TARGETS] if arguments.peer_python else []
    theirs = sum(result["seconds"] for result in peer)
    if peer:
        row("featuretools + LightGBM", *(f"{result['seconds']:.2f}" for result in peer), f"{theirs:.1f}", "")
    for title, options in list(LEARNERS.items())[:4]:
        ours = [seconds(partial(train, name, **options), 3, time.process_time) for name in TARGETS]
        row(title, *(f"{each:.2f}" for each in ours), f"{sum(ours):.1f}", f"{sum(ours) / theirs:.2f}x" if peer else "")
    if peer:
        print("\nThe peer's accuracy:", ", ".join(f"{100 * result['accuracy']:.1f}" for result in peer))


def peer_result(arguments, name):
    folder = arguments.tables / name
    command = [
        arguments.peer_python,
        Path(__file__).with_name("label_peer.py"),
        folder,
        arguments.folds / f"{name}.csv",
    ]
    command += [TARGETS[name], json.dumps(relatum.inspect(folder)["schema"])]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))
