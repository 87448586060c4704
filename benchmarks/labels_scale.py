"""The label commands as whole processes, on generated tables with ten orders for each customer."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds
from benchmarks.shops import shop

SIZES = 1_000, 10_000, 100_000
RUNS = {"default": ["--no-time"], "--time": ["--time", "joined"], "--model tree": ["--no-time", "--model", "tree"]}


def run(arguments):
    heading("Seconds (peak MiB), accuracy", *(f"{size:,} customers" for size in SIZES))
    with TemporaryDirectory() as scratch:
        for size in SIZES:
            Path(scratch, str(size)).mkdir()
            for name, frame in shop(size, 10, noise=0.05)[0].items():
                frame.write_csv(Path(scratch, str(size), f"{name}.csv"))
        for title, options in RUNS.items():
            cells = {"train": [], "predict --all": [], "explain": [], "predict, in Python": []}
            for size in SIZES[0], *SIZES:  # the first run compiles
                model = Path(scratch, "model")
                took, peak, output = process(
                    *RELATUM,
                    "train",
                    Path(scratch, str(size)),
                    "--target",
                    "churned",
                    *options,
                    "-o",
                    model,
                    "--json",
                    "-q",
                )
                cells["train"].append(f"{took:.1f} ({peak:,.0f}), {json.loads(output)['accuracy']:.1%}")
                for name, rest in ("predict --all", ["--all", "--json"]), ("explain", ["c0000001"]):
                    took, peak, _ = process(*RELATUM, name.split()[0], model, *rest)
                    cells[name].append(f"{took:.1f} ({peak:,.0f})")
                cells["predict, in Python"].append(
                    f"{seconds(lambda model=model: relatum.load(model).predict(everything=True)):.2f}"
                )
            for name, figures in cells.items():
                row(f"{title}: {name}", *figures[1:])
