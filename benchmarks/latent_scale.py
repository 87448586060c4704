"""`relatum features` as a whole process, with default settings and every file written."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.metrics import adjusted_rand_score

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds
from benchmarks.planted import planted


def run(arguments):
    heading("Data", "Entities", "Pairs", "Features", "Command, s", "Python, warm, s", "Peak MiB")
    with TemporaryDirectory() as scratch:
        sources = {"example:countries": "example:countries", Path(arguments.data[0]).name: arguments.data[0]}
        for size in 1_000, 10_000, 100_000:
            folder = sources[f"generated, {size:,}"] = Path(scratch, str(size))
            folder.mkdir()
            for name, frame in planted(size)[0].items():
                frame.write_csv(folder / f"{name}.csv")
        relatum.features(sources["generated, 1,000"], Path(scratch, "out"), exact=False, quiet=True)  # compiles
        for name, source in sources.items():
            took, peak, output = process(*RELATUM, "features", source, "-o", Path(scratch, "out"), "--json", "--quiet")
            warm = seconds(lambda source=source: relatum.features(source, Path(scratch, "out"), quiet=True))
            found = json.loads(output)
            items = (sum(t["items"] for t in found["tables"] if len(t["types"]) == n) for n in (1, 2))
            row(name, *(f"{n:,}" for n in (*items, found["total"])), f"{took:.1f}", f"{warm:.1f}", f"{peak:,.0f}")
        took, *_ = process(*RELATUM, "train", arguments.data[0], "-o", Path(scratch, "model"), "--quiet")
        print(f"\n`relatum train` on {arguments.data[0]}: {took:.1f} s\n")

    heading("5,000 entities in 6 planted groups", "ARI, factored with exact", "ARI, factored with planted")
    tables, groups = planted(5000, seed=1)
    exact, factored = (
        relatum.features(tables, k=6, alpha=1, pairs=False, exact=exact, quiet=True).memberships("thing")
        for exact in (True, False)
    )
    for name in exact.columns[1:]:
        row(name, *(f"{adjusted_rand_score(other, factored[name]):.3f}" for other in (exact[name], groups)))
