"""Train each library until it reaches the goal, or falls too far behind. The clock stops while MRR is measured."""

import time
from contextlib import suppress
from functools import partial

from benchmarks.common import Split, heading, row
from benchmarks.peers import Geometric, PyKEEN, TorchKGE

# The best of 17 short trials on FB15k-237's validation facts, over dimension, negatives, rate and batch.
WAYS = {
    "PyKEEN, all entities, 128 reals": partial(PyKEEN, dim=128, rate=0.1, batch=256),
    "PyKEEN, 64 negatives, 64 reals": partial(PyKEEN, dim=64, negatives=64, rate=0.15, batch=512),
    "TorchKGE, 8 negatives, 128 reals": partial(TorchKGE, dim=128, negatives=8, rate=0.03, batch=2048),
    "PyTorch Geometric, 1 negative, 128 reals": partial(Geometric, dim=128, rate=0.03),
}


class Relatum:
    def __init__(self, split):
        self.split = split

    def train(self, tick):
        self.trainer = self.split.trainer()
        sampler, epochs = self.trainer.sampler(self.split.train), range(self.trainer.settings.epochs)
        for epoch in epochs:
            self.trainer.run_epoch(sampler, epoch, epochs, lambda batches: tick())

    def embedding(self):
        return self.trainer.embedding


class Finished(BaseException):
    """No library's handler may catch this."""


def race(split, runner, goal, limit):
    """Return the seconds of training and the best validation MRR, which is measured each time they grow by a tenth."""
    elapsed, best, due, resumed = 0.0, 0.0, min(limit / 10, 1), time.perf_counter()

    def tick():
        nonlocal elapsed, best, due, resumed
        now = elapsed + time.perf_counter() - resumed
        if now >= due:
            best = max(best, (1 / split.ranks(runner.embedding(), split.valid)).mean())
            elapsed, due, resumed = now, min(now * 1.1, limit), time.perf_counter()
            if best >= goal or now >= limit:
                raise Finished

    with suppress(Finished):
        runner.train(tick)
    return elapsed, best


def run(arguments):
    split = Split(arguments.data[0])
    race(split, Relatum(split), 0, 1)  # compiles the kernels, which is paid once for each installation
    ours, mrr = race(split, Relatum(split), arguments.goal, float("inf"))
    heading("Library", "Seconds", "Best validation MRR", "Times relatum's")
    row("relatum, default settings", f"{ours:.1f}", f"{mrr:.3f}", 1 if mrr >= arguments.goal else "missed the goal")
    for name, make in WAYS.items():
        elapsed, mrr = race(split, make(split), arguments.goal, arguments.behind * ours)
        row(name, f"{elapsed:.0f}", f"{mrr:.3f}", f"{'' if mrr >= arguments.goal else 'over '}{elapsed / ours:.0f}")
