"""Rank both sides of the test facts against all entities, at the default dimension."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator

from benchmarks.common import Split, heading, row, seconds, tensor
from benchmarks.peers import Geometric, PyKEEN, PyKEENLoop, TorchKGE

# Each way with the batch sizes to try, and the facts to time it on; None is all.
WAYS = {
    "PyKEEN, evaluation loop": (PyKEENLoop, (32, 64, 256), None),
    "PyKEEN, evaluator": (PyKEEN, (64, 256, 1024), None),
    "TorchKGE": (TorchKGE, (1, 2, 8), 400),
    "PyTorch Geometric (unfiltered)": (Geometric, (512, 2048, 16384), 100),
}


def run(arguments):
    split = Split(arguments.data[0])
    trainer, test = split.trainer(), tensor(split.test)
    trainer.run_epoch(trainer.sampler(split.train), 0, range(1))

    def rank():
        split.everything = replace(split.everything)  # forgets its index, so that building it is timed too
        split.ranks(trainer.embedding, split.test)

    rank()
    ours = seconds(rank, 5)
    heading(f"Library, {trainer.settings.dim} reals", "Best batch", "Seconds", "Times relatum's")
    row("relatum", "", f"{ours:.2f}", 1)
    for name, (make, batches, sample) in WAYS.items():
        peer, facts = make(split, trainer.settings.dim), test[torch.randperm(len(test))[:sample]] if sample else test
        batch = min(batches, key=lambda batch: seconds(partial(peer.rank, facts[: len(facts) // 8], batch)))
        theirs = seconds(partial(peer.rank, facts, batch)) * len(test) / len(facts)
        row(name + (f", from {sample} facts" if sample else ""), batch, f"{theirs:.1f}", f"{theirs / ours:.0f}")
    print()
    for decimals in (None, 0):
        equal, tied = agreement(split, trainer.embedding, decimals)
        scores = "scores as they are" if decimals is None else "scores rounded to whole numbers"
        print(f"Equal to PyKEEN's realistic ranks, {scores}: {equal:,} of {2 * len(test):,} ({tied:,} with ties)")


class Shared:
    """Gives both libraries the same scores, bit for bit: float64 products, rounded."""

    def __init__(self, embedding, decimals):
        self.embedding = replace(
            embedding, entity_rows=embedding.entity_rows.double(), relation_rows=embedding.relation_rows.double()
        )
        self.entities, self.directions, self.decimals = embedding.entities, embedding.directions, decimals

    def scores(self, anchors, directions):
        scores = self.embedding.scores(anchors, directions)
        return (scores if self.decimals is None else scores.round(self.decimals)).astype(np.float32)

    def predict(self, hrt_batch, target, **_):
        heads, relations, tails = hrt_batch.numpy().T
        query = (heads, 2 * relations) if target == "tail" else (tails, 2 * relations + 1)
        return torch.from_numpy(self.scores(*query))


def agreement(split, embedding, decimals):
    shared, peer, evaluator = Shared(embedding, decimals), PyKEEN(split, 2), RankBasedEvaluator(clear_on_finalize=False)
    peer.model.predict = shared.predict
    others = [tensor(split.train), tensor(split.valid)]
    evaluator.evaluate(peer.model, tensor(split.test), batch_size=64, additional_filter_triples=others, use_tqdm=False)
    realistic, optimistic = (
        np.stack([np.concatenate(evaluator.ranks[side, kind]) for side in ("tail", "head")])
        for kind in ("realistic", "optimistic")
    )
    return int((realistic == split.ranks(shared, split.test)).sum()), int((realistic != optimistic).sum())
