"""Two processes on loopback, beside one. As a program, it is one of the processes that time epochs."""

import json
import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

import relatum
from benchmarks.common import RELATUM, heading, process, row, trainer_for
from benchmarks.generated import generated
from relatum.embeddings.cluster import ALONE, Cluster, joined
from relatum.embeddings.hardware import CPU

TORCHRUN = [
    sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2", "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1",
]  # fmt: skip


def run(arguments):
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    source, launchers = arguments.data[0], {1: [sys.executable], 2: TORCHRUN}
    heading("data", "processes", "facts a second", "MiB that each one's tables took", "sent by each in a step, MiB")
    with TemporaryDirectory() as folder:
        generated(500_000, 600_000).write_csv(wide := Path(folder, "wide.tsv"), separator="\t")
        for data in (source, wide):
            for count, launcher in launchers.items():
                found = json.loads(process(*launcher, "-m", __name__, data, 3 if data == source else 1)[2])
                row(Path(data).name, count, f"{found['rate']:,.0f}", found["held"], f"{found['sent']:.2f}")
        print()
        heading("processes", "train, s", "test MRR")
        for count, command in ((1, RELATUM), (2, [*TORCHRUN, "-m", "relatum"])):
            seconds, *_ = process(
                *command, "train", source, "--model", "ComplEx", "-o", model := Path(folder, "model"), "-q"
            )
            row(count, f"{seconds:.0f}", f"{relatum.load(model).evaluate(source, quiet=True).mrr:.3f}")


def work(source, epochs):
    data, sent = relatum.read(source), []
    graph, exchanging = data.graph("train" if data.parts else None), Cluster.exchanging

    def counting(cluster, rows, out, back):
        sent.append(rows.nbytes * (1 - out[cluster.rank] / sum(out)))
        return exchanging(cluster, rows, out, back)

    Cluster.exchanging = counting
    with joined(CPU) if "RANK" in os.environ else nullcontext((ALONE, CPU)) as (cluster, _):
        time.sleep(2)  # polars hands its memory back
        before, times = psutil.Process().memory_info().rss, []
        trainer = trainer_for(graph, 1, cluster)
        held, sampler = (psutil.Process().memory_info().rss - before) >> 20, trainer.sampler(graph)
        trainer.run_epoch(trainer.sampler(graph.where(slice(0, 5_000))), 0, range(9))
        for epoch in range(epochs):
            sent.clear()
            began = time.perf_counter()
            trainer.run_epoch(sampler, epoch, range(9))
            times.append(time.perf_counter() - began)
        result = {
            "rate": len(graph) / median(times),
            "held": cluster.gathered(held),
            "sent": sum(sent) * cluster.size / sampler.steps / 2**20,
        }
        if cluster.rank == 0:
            print(json.dumps(result))


if __name__ == "__main__":
    work(sys.argv[1], int(sys.argv[2]))
