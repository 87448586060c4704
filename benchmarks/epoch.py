"""Time epochs: alone, beside a prototype if one is given, and while another process keeps a core busy."""

import subprocess
import sys
import tempfile
import threading
import time
from importlib import import_module
from statistics import median
from unittest.mock import patch

import numba
import numpy as np

from benchmarks.common import Split, heading, row, seconds
from relatum.embeddings import kernels

ROUNDS = 3


def run(arguments):
    split = Split(arguments.data[0])
    prototype = arguments.prototype and load(arguments.prototype)
    heading("Dimension, batch, negatives", "Epoch, s", "In products", "Beside a busy core", "Prototype's epoch, s")
    for wishes in ({}, {"dim": 256, "batch": 1024, "negatives": 512}):
        trainer = split.trainer(**wishes)
        settings, sampler = trainer.settings, trainer.sampler(split.train)

        def epoch(trainer=trainer, sampler=sampler):
            trainer.run_epoch(sampler, 0, range(10))

        epoch()
        rounds = [
            (seconds(epoch), busy(epoch), prototype_epoch(prototype, split, settings) if prototype else 0)
            for _ in range(ROUNDS)
        ]
        alone, crowded, theirs = map(median, zip(*rounds, strict=True))
        row(
            f"{settings.dim}, {settings.batch}, {settings.negatives}",
            f"{alone:.2f}",
            f"{median(product_share(epoch) for _ in range(ROUNDS)):.0%}",
            f"{crowded / alone:.2f}x slower",
            f"{theirs:.2f} ({theirs / alone:.1f}x)" if prototype else "",
        )


def busy(work):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            return seconds(work)
        finally:
            spinner.kill()


def product_share(work):
    """Give the share of the wall time that the first thread spends in matrix products. The others do as much."""
    product, spent = kernels.product, []

    def timed(*operands, **options):
        began = time.perf_counter()
        result = product(*operands, **options)
        if threading.current_thread() is threading.main_thread():
            spent.append(time.perf_counter() - began)
        return result

    with patch.object(kernels, "product", timed):
        whole = seconds(work)
    return sum(spent) / whole


def load(path):
    sys.path.insert(0, str(path.parent))
    with patch.object(numba.config, "CACHE_DIR", tempfile.mkdtemp()), patch.object(sys, "dont_write_bytecode", True):
        return import_module(path.stem).train


def prototype_epoch(train, split, settings):
    """Time its second epoch, since the first pays for compilation."""
    ends = []
    train(
        split.train.queries().astype(np.int64),
        split.entities,
        2 * split.relations,
        settings.dim,
        2,
        settings.learning_rate,
        settings.strength,
        settings.negatives,
        settings.batch,
        after_epoch=lambda *_: ends.append(time.perf_counter()),
    )
    return ends[1] - ends[0]
