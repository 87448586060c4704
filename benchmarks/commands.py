"""Time each command as a whole process, and its Python twin in this one, on generated graphs."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds

SIZES = 20_000, 200_000, 2_000_000  # facts, with a tenth as many entities
QUERIES = 1000


def run(arguments):
    with TemporaryDirectory() as folder:
        start_up(arguments.data[0], Path(folder) / "model")
        print()
        results = [timings(Path(folder) / str(size), size) for size in SIZES]
    heading("Seconds: command (peak MiB) / Python", *(f"{size:,} facts" for size in SIZES))
    for name in results[0]:
        row(name, *(result[name] for result in results))


def start_up(data, model):
    database = relatum.read(data)
    relatum.train(database, model, model="ComplEx", epochs=1, quiet=True)
    head, relation, _ = database.graph("train").to_frame().row(0)
    commands = {
        'python -c "import torch"': [sys.executable, "-c", "import torch"],
        "relatum predict": [*RELATUM, "predict", model, "--head", head, "--relation", relation],
        "relatum --help": [*RELATUM, "--help"],
    }
    rounds = [[process(*command)[0] for command in commands.values()] for _ in range(7)]
    times = [median(column) for column in zip(*rounds, strict=True)]
    heading("Whole process", "Seconds", "Times the import")
    for name, time in zip(commands, times, strict=True):
        row(f"`{name}`", f"{time:.2f}", f"{time / times[0]:.2f}")


def generated(size):
    """Random facts with skewed degrees."""
    uniform = np.random.default_rng(0).random((size, 3))
    codes = pl.DataFrame((uniform**2 * [size // 10, 50, size // 10]).astype(int), ["head", "relation", "tail"])
    return codes.select(pl.format("r{}" if role == "relation" else "e{}", role).alias(role) for role in codes.columns)


def timings(folder, size):
    folder.mkdir()
    file, parts, model, queries, out = (
        folder / name for name in ("graph.tsv", "split", "model", "queries.tsv", "out.parquet")
    )
    generated(size).write_csv(file, separator="\t")
    generated(size).head(QUERIES).drop("tail").write_csv(queries, separator="\t")
    share = QUERIES / size
    jobs = {
        "inspect": (["inspect", file], lambda: relatum.inspect(file)),
        "split": (
            ["split", file, "-o", parts, "--valid", share, "--test", share],
            lambda: relatum.split(file, parts, valid=share, test=share, force=True),
        ),
        "train, an epoch at 128 reals": (
            [
                "train",
                parts,
                "-o",
                model,
                "--model",
                "ComplEx",
                "--epochs",
                1,
                "--dim",
                128,
                "--negatives",
                512,
                "--batch",
                1024,
            ],
            lambda: relatum.train(
                parts, model, model="ComplEx", epochs=1, dim=128, negatives=512, batch=1024, quiet=True
            ),
        ),
        f"evaluate {QUERIES:,} facts": (
            ["evaluate", model, parts],
            lambda: relatum.load(model).evaluate(parts, quiet=True),
        ),
        "predict 1 query": (
            ["predict", model, "--head", "e0", "--relation", "r0"],
            lambda: relatum.load(model).predict(head="e0", relation="r0"),
        ),
        f"predict {QUERIES:,} queries": (
            ["predict", model, "--queries", queries, "-o", out],
            lambda: relatum.load(model).predict(queries=queries),
        ),
        "export vectors": (["export", model, "vectors", "-o", out], lambda: relatum.load(model).export("vectors", out)),
    }
    result = {}
    for name, (command, twin) in jobs.items():
        whole, peak, _ = process(*RELATUM, *command, "--quiet")
        result[name] = f"{whole:.1f} ({peak:.0f}) / {seconds(twin):.2f}"
    return result
