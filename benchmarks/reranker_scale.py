"""The commands of a model with rules, and their Python twins, on generated graphs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import relatum
from benchmarks.commands import QUERIES, generated
from benchmarks.common import RELATUM, heading, process, row, seconds

SIZES = 100_000, 1_000_000


def run(arguments):
    with TemporaryDirectory() as folder:
        results = [timings(Path(folder), size, arguments) for size in SIZES]
    heading("Seconds: command (peak MiB) / Python", *(f"{size:,} facts" for size in SIZES))
    for name in results[0]:
        row(name, *(result[name] for result in results))


def timings(folder, size, arguments):
    file, model, facts, out = (folder / name for name in ("graph.tsv", "model", "facts.tsv", f"{size}.parquet"))
    generated(size).write_csv(file, separator="\t")
    generated(size).head(QUERIES).write_csv(facts, separator="\t")
    head, relation, _ = generated(size).row(0)
    options = "--model", arguments.model, "--effort", arguments.effort, "--quiet"
    results = {"train": "{:.0f} ({:,.0f})".format(*process(*RELATUM, "train", file, "-o", model, *options))}
    loaded = relatum.load(model)
    for name, options in {
        "one explained query": {"head": head, "relation": relation, "explain": True},
        "the same, with --data": {"head": head, "relation": relation, "explain": True, "data": facts},
        f"{QUERIES:,} given facts": {"facts": facts},
        "the best new facts of a relation": {"relation": relation, "search": 5_000},
    }.items():
        flags = [word for key, value in options.items() for word in [f"--{key}", value][: 1 + (value is not True)]]
        time, peak, _ = process(*RELATUM, "predict", model, *flags, "-o", out, "--quiet")
        twin = seconds(lambda options=options: loaded.predict(**options, quiet=True))
        results[name] = f"{time:.1f} ({peak:,.0f}) / {twin:.2f}"
    return results
