"""Large graphs on one machine, beside the first DATA."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import relatum
from benchmarks.common import RELATUM, heading, process, row, trainer_for
from benchmarks.generated import generated

MEDIUM, LARGE = (123_182, 1_080_000), (1_000_000, 10_000_000)  # entities and facts; the first are YAGO3-10's


def facts_a_second(trainer, graph):
    sampler = trainer.sampler(graph)
    trainer.run_epoch(trainer.sampler(graph.where(slice(0, 5_000))), 0, range(2))
    began = time.perf_counter()
    trainer.run_epoch(sampler, 1, range(2))
    return len(graph) / (time.perf_counter() - began)


def default_predictor(source, folder):
    generated(*MEDIUM).write_csv(folder / "medium.tsv", separator="\t")
    relatum.split(folder / "medium.tsv", folder / "medium", valid=5_000 / MEDIUM[1], test=5_000 / MEDIUM[1])
    heading("default predictor", "train, s", "peak MiB", "evaluate, s", "test MRR", "baseline")
    for data in (source, folder / "medium"):
        trained, peak, _ = process(*RELATUM, "train", data, "-o", folder / "model")
        evaluated, _, out = process(*RELATUM, "evaluate", folder / "model", data, "--json", "--quiet")
        result = json.loads(out)
        row(
            Path(data).name,
            f"{trained:.0f}",
            f"{peak:,.0f}",
            f"{evaluated:.0f}",
            f"{result['mrr']:.3f}",
            f"{result['baseline']['mrr']:.3f}",
        )


def embedding_alone(source, folder):
    generated(*LARGE).write_csv(folder / "large.tsv", separator="\t")
    heading("ComplEx", "dim", "facts a second", "tables and optimiser state, MiB")
    for name, graph in (
        (Path(source).name, relatum.read(source).graph("train")),
        ("large", relatum.read(folder / "large.tsv").graph()),
    ):
        trainer = trainer_for(graph)
        state = sum(array.nbytes for array in trainer.arrays().values()) >> 20
        row(name, trainer.settings.dim, f"{facts_a_second(trainer, graph):,.0f}", f"{state:,}")
    del trainer, graph
    options = "--model", "ComplEx", "--epochs", 1
    seconds, peak, out = process(*RELATUM, "train", folder / "large.tsv", "-o", folder / "model", *options, "--json")
    mrr = json.loads(out)["valid"]["mrr"]
    print(f"\n`train --epochs 1`: {seconds:.0f} s, peak {peak:,.0f} MiB, validation MRR {mrr:.3f}")


def run(arguments):
    with TemporaryDirectory() as folder:
        for part in (default_predictor, embedding_alone):
            part(arguments.data[0], Path(folder))
            print()
