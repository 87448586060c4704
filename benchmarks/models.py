"""Each model's training and ranking, beside PyKEEN's and TorchKGE's, at one size and with 64 negatives a fact."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pykeen.models
import torch
import torchkge
from pykeen.evaluation import LCWAEvaluationLoop

from benchmarks.common import Split, heading, row, seconds, tensor
from benchmarks.peers import PyKEEN, TorchKGE
from benchmarks.race import Finished
from relatum.embeddings.models import MODELS

DIM, NEGATIVES = 256, 64
_TRAINING_SECONDS, _RANKING_SECONDS = 1.5, 1.0  # for each trial of a peer
_IN_PYKEEN = {
    "TransE": {"embedding_dim": DIM, "scoring_fct_norm": 2},
    "TransE-L1": {"embedding_dim": DIM, "scoring_fct_norm": 1},
    "RotatE": {"embedding_dim": DIM // 2},
    "BoxE": {"embedding_dim": DIM // 2, "p": 1, "tanh_map": False},
    "DistMult": {"embedding_dim": DIM},
    "ComplEx": {"embedding_dim": DIM // 2},
    "SimplE": {"embedding_dim": DIM // 2},
    "RESCAL": {"embedding_dim": DIM},
    "TuckER": {"embedding_dim": DIM, "relation_dim": MODELS["TuckER"].tables(DIM).relation.shape},
    "ConvE": {"embedding_dim": DIM, "output_channels": MODELS["ConvE"].channels},
}
_IN_TORCHKGE = {
    "TransE": partial(torchkge.models.TransEModel, DIM, dissimilarity_type="L2"),
    "TransE-L1": partial(torchkge.models.TransEModel, DIM, dissimilarity_type="L1"),
    "DistMult": partial(torchkge.models.DistMultModel, DIM),
    "ComplEx": partial(torchkge.models.ComplExModel, DIM // 2),
    "RESCAL": partial(torchkge.models.RESCALModel, DIM),
}


def run(arguments):
    split = Split(arguments.data[0])
    # Making a peer indexes the graph, which is slow and is not timed.
    pykeen_peer, torchkge_peer = PyKEEN(split, 2, NEGATIVES), TorchKGE(split, 2, NEGATIVES)
    loop = LCWAEvaluationLoop(
        model=pykeen_peer.model, triples_factory=pykeen_peer.factory(tensor(split.test)),
        additional_filter_triples=pykeen_peer.true_facts(),
    )  # fmt: skip
    heading("Model", "Facts a second", "PyKEEN", "TorchKGE", "Ratio", "Ranking, s", "PyKEEN", "TorchKGE", "Ratio")
    for name in arguments.embeddings or MODELS:
        rate, ranking = ours(split, name)
        pykeen_peer.model = loop.model = pykeen_model(name, pykeen_peer.facts)
        rates, times = [peer_rate(pykeen_peer)], [pykeen_ranking(pykeen_peer, loop)]
        if name in _IN_TORCHKGE:
            torchkge_peer.model = _IN_TORCHKGE[name](split.entities, split.relations)
            rates.append(peer_rate(torchkge_peer))
            times.append(sampled_ranking(split, torchkge_peer.rank, 1 if name == "RESCAL" else 2))
        row(
            name, f"{rate:,.0f}", *cells(rates, ",.0f"), f"{rate / max(rates):,.0f}",
            f"{ranking:.2f}", *cells(times, ",.0f"), f"{min(times) / ranking:,.0f}",
        )  # fmt: skip


def cells(figures, form):
    return [*(format(figure, form) for figure in figures), "-"][:2]


def ours(split, name):
    """A fact's two queries each get 64 negatives, which is twice the peers' work."""
    trainer = split.trainer(model=name, dim=DIM, sampling="uniform", negatives=NEGATIVES, batch=4096)
    sampler = trainer.sampler(split.train)
    warm = trainer.sampler(split.train.where(slice(0, 20_000)))
    trainer.run_epoch(warm, 0, range(2))
    rate = len(split.train) / seconds(lambda: trainer.run_epoch(sampler, 1, range(2)))

    def rank():
        split.everything = replace(split.everything)  # forgets its index, so that building it is timed too
        split.ranks(trainer.embedding, split.test)

    return rate, min(seconds(rank) for _ in range(2))


def pykeen_model(name, facts):
    plain = {"regularizer": None} if name in ("DistMult", "ComplEx", "SimplE", "RESCAL") else {}
    kind = getattr(pykeen.models, name.removesuffix("-L1"))
    return kind(triples_factory=facts, loss="crossentropy", random_seed=0, **_IN_PYKEEN[name], **plain)


def peer_rate(peer):
    """Give the facts a second at the best of three batch sizes, after a first step. Larger ones may not fit."""
    rates = []
    for peer.batch in (16, 128, 512):
        ticks = []

        def tick(ticks=ticks):
            ticks.append(time.perf_counter())
            if ticks[-1] - ticks[0] > _TRAINING_SECONDS:
                raise Finished

        with suppress(Finished):
            peer.train(tick)
        rates.append(peer.batch * (len(ticks) - 1) / (ticks[-1] - ticks[0]))
        if rates[-1] < peer.batch * 4:
            break
    return max(rates)


def pykeen_ranking(peer, loop):
    """Find the best batch by the scoring alone. Where that is slow, count nothing else, which favours the peer.

    Otherwise time the whole test set, since a sample would multiply the fixed costs.
    """
    peer.model.eval()
    test, estimates = tensor(peer.split.test), {}
    with torch.no_grad():
        for batch in (1, 4, 16, 64):  # larger ones take many GiB where it broadcasts
            scoring = partial(peer.model.predict_t, test[:batch, :2])
            taken = min(seconds(scoring) for _ in range(2))
            estimates[batch] = taken * 2 * len(test) / batch
            if taken > 0.1 and estimates[batch] > 0.7 * estimates.get(batch // 4, math.inf):
                break
    batch = min(estimates, key=estimates.get)
    if estimates[batch] > 40:
        return estimates[batch]
    return seconds(lambda: loop.evaluate(batch_size=batch, use_tqdm=False))


def sampled_ranking(split, rank, batch):
    test = tensor(split.test)
    test, count = test[torch.randperm(len(test))], batch
    while (taken := seconds(partial(rank, test[:count], batch))) < _RANKING_SECONDS:
        count *= 3
    return taken * len(test) / count
