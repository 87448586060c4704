"""Several processes: their tables and ranks against one process's, and real runs under torchrun on loopback."""

import json
import time
from dataclasses import dataclass, field, replace
from threading import Barrier

import numpy as np
import pytest
import torch
from formulas import random_embedding
from helpers import started
from hypothesis import given, settings
from hypothesis import strategies as st
from test_engine import CPU, SEEDS, random_graph
from torch.testing import assert_close

import relatum
from relatum.embeddings import snapshots, step, tiles, trainer
from relatum.embeddings.cluster import Cluster
from relatum.embeddings.settings import Wishes
from relatum.embeddings.table import Table
from relatum.ranking.ranks import filtered_ranks
from relatum.runtime.threads import Team, mapped

TORCHRUN = "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2", "--rdzv-backend=c10d"
TORCHRUN += "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--max-restarts=1", "-m", "relatum"


@dataclass(frozen=True)
class Threads(Cluster):
    """A cluster whose processes are threads."""

    shared: dict = field(default_factory=dict)

    def gathered(self, value):
        self.shared[self.rank] = value
        self.store.wait()
        values = [self.shared[rank] for rank in range(self.size)]
        self.store.wait()
        return values

    def summing(self, tensor):
        total = sum(self.gathered(tensor.clone()))
        return lambda: total

    def exchanging(self, rows, sent, received):
        runs = [theirs[self.rank] for theirs in self.gathered(rows.clone().split(list(sent)))]
        assert list(map(len, runs)) == list(received)
        return lambda: torch.cat(runs)


def on_each(size, work):
    barrier, shared = Barrier(size, timeout=60), {}
    return mapped(lambda rank: work(Threads(rank, size, False, barrier, shared)), range(size), size)


def shard_of(embedding, cluster):
    return replace(embedding, entity_rows=embedding.entity_rows[cluster.rank :: cluster.size].contiguous())


@pytest.mark.parametrize("name", ["ComplEx", "RotatE", "TuckER"])
@settings(max_examples=6)
@given(seed=SEEDS, size=st.sampled_from([2, 4]), sampling=st.sampled_from(["batch", "uniform"]))
def test_a_shared_step_is_one_step_on_the_sum_of_the_gradients(name, seed, size, sampling):
    graph, start = random_graph(np.random.default_rng(seed), 20, 11, 2), random_embedding(name, 11, 4, 6, seed)
    chosen = Wishes(
        name, dim=6, negatives=3, sampling=sampling, dropout=0, regulariser="lp", strength=0.05
    ).settings_for(graph)

    def learner_of(cluster):
        learner = trainer.Trainer(11, 4, chosen, seed, 1, CPU, cluster)
        learner.adopt(shard_of(start, cluster))
        for table in learner._tables.values():
            table.squares += 1
        return learner

    def one_step(cluster):
        learner = learner_of(cluster)
        learner.run_epoch(learner.sampler(graph), 0, range(1))
        return snapshots.assembled(learner.embedding, 11, cluster, CPU, None)

    with pytest.MonkeyPatch.context() as patch, Team(1) as team:
        patch.setattr(trainer, "training_precision", lambda device: torch.float32)
        patch.setattr(step, "GRAIN", 0)
        found, alone = on_each(size, one_step)[0], learner_of(Cluster())
        sampler, heard = learner_of(Cluster(0, size)).sampler(graph), {table: [] for table in alone._tables.values()}
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(
                Table,
                "update",
                lambda table, gradient, descent, *_: heard[table].append(([t.clone() for t in gradient], descent)),
            )
            for batch in sampler.epoch(np.random.default_rng([seed, 1, 0])):
                take = step.Step(start.model, alone._tables, chosen, sampler, torch.float32, team, None)
                take(batch, chosen.learning_rate, chosen.strength, 1)
    for table, calls in heard.items():
        parts = [(*g[:3], g[3][0, : len(g[2])], g[4]) for g, _ in calls]
        own_rows, own, shared_rows, shared, uses = map(torch.cat, zip(*parts, strict=True))
        table.update(step.Gradient(own_rows, own, shared_rows, shared[None], uses), calls[0][1], 0, 1)
    assert_close(found.weights, alone.embedding.weights, atol=1e-5, rtol=1e-4)


@given(seed=SEEDS, size=st.integers(1, 3), name=st.sampled_from(["DistMult", "TransE-L1", "RESCAL"]))
def test_sharded_tiles_rank_as_the_plain_ranker_does(seed, size, name):
    known = random_graph(np.random.default_rng(seed), 60, 17, 2)
    embedding, asked = random_embedding(name, 17, 4, 4, seed), known.where(slice(0, None, 3))
    for weights in embedding.weights.values():
        weights.copy_((2 * weights).round())  # for ties
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tiles._TILES, "cpu", (7, 4))
        index = known.answering(asked).answers
        found = on_each(
            size, lambda cluster: tiles.Tiles(shard_of(embedding, cluster), 1, cluster).ranks(asked.queries(), index)
        )
    assert np.array_equal(found, [filtered_ranks(embedding, asked, known, 1).ravel()] * size)


def test_every_steps_gradient_arrives_exactly_once():
    graph = random_graph(np.random.default_rng(0), 200, 30, 2)
    chosen, uses = Wishes(dim=4, batch=16, negatives=3).settings_for(graph), np.zeros(30, int)

    def epoch(cluster):
        learner = trainer.Trainer(30, 4, chosen, 0, 1, CPU, cluster)

        def count(gradient, *_):
            np.add.at(uses, gradient.shared_rows.numpy() * 3 + cluster.rank, gradient.uses.numpy())

        learner._tables["entities"].update = count
        learner.run_epoch(learner.sampler(graph), 0, range(1))

    on_each(3, epoch)
    assert uses.tolist() == (2 * graph.degrees()).tolist()  # each end of a fact is once an anchor, and once an answer


def test_a_large_tables_snapshot_is_a_file_that_saves_like_any_other(world, tmp_path, monkeypatch):
    options = {"model": "ComplEx", "dim": 16, "epochs": 3, "quiet": True}
    relatum.train(world.graph(), tmp_path / "plain", **options)
    monkeypatch.setattr(snapshots, "LARGE", 0)
    monkeypatch.setattr(snapshots, "_PIECE", 1000)
    monkeypatch.setattr(relatum.runtime.memory, "_PIECE", 1000)
    relatum.train(world.graph(), tmp_path / "mapped", **options)
    assert (tmp_path / "mapped").read_bytes() == (tmp_path / "plain").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mapped", "plain"]


def test_torchrun_gives_an_ordinary_model_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = "train", "example:world", "--model", "ComplEx", "--dim", 64, "--epochs", 30, "--json", "-o"
    with started(*command, tmp_path / "unbroken", python=TORCHRUN) as launcher:
        out, errors = launcher.communicate(timeout=100)
    assert launcher.returncode == 0, errors
    alone = relatum.train("example:world", model="ComplEx", dim=64, epochs=30, quiet=True)
    assert json.loads(out)["valid"]["mrr"] == pytest.approx(alone.valid.mrr, abs=0.03)
    assert relatum.load(tmp_path / "unbroken").predict(head="Peru", relation="borders", include_known=True)["known"][0]

    with started(*command, tmp_path / "broken", python=TORCHRUN) as launcher:
        while not list(tmp_path.glob("broken.checkpoint.1.*")) and launcher.poll() is None:
            time.sleep(0.005)
        time.sleep(0.1)
        launcher.children()[-1].kill()
        errors = launcher.communicate(timeout=100)[1]
    assert (launcher.returncode, "Resuming after epoch" in errors) == (0, True), errors
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "unbroken"]


def test_what_is_not_distributed_is_refused():
    for options, message in (
        ({"model": "rules"}, "--model rules has none"), ({"target": "continent"}, "in one process"), ({}, "torchrun"),
    ):  # fmt: skip
        with pytest.raises(relatum.InputError, match=message):
            relatum.train("example:countries", distributed=True, **options)
