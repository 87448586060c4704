"""The similarities and the clustering, warm."""

import time
from functools import partial

import numpy as np
from sklearn.cluster import SpectralClustering

import relatum
from benchmarks.common import heading, row, seconds

# CPU seconds of ReCeNT (commit a243115, Java 17) for the whole process, as recorded on another two-core machine.
REFERENCE = {("uwcse", "person.role", 2): 20.0, ("hepatitis", "patient.type", 1): 52.1}


def run(arguments):
    heading("All five similarities", "ReCeNT, CPU s", "relatum, CPU ms", "Ratio", "With reading the tables, CPU ms")
    for (name, target, hops), theirs in REFERENCE.items():
        read = partial(relatum.read, arguments.tables / name, drop=target)
        if name == "hepatitis":  # ReCeNT was given every column as a category
            tables = relatum.inspect(read())["schema"]
            schema = {table: {"columns": dict.fromkeys(tables[table]["columns"], "category")} for table in tables}
            read = partial(read, schema=schema)
        work = partial(relatum.similarities, read(), target.partition(".")[0], hops=hops)
        work()
        ours, reading = (seconds(part, 15, time.process_time) for part in (work, read))
        row(
            f"{name}, {hops} hop{'s' * (hops > 1)}",
            theirs,
            f"{ours * 1e3:.0f}",
            f"{theirs / ours:,.0f}x",
            f"{(ours + reading) * 1e3:.0f}",
        )
    print()
    heading("Spectral clustering, k = 2 to 10, ten starts", "scikit-learn, s", "relatum, s", "Ratio")
    for name, target in ("uwcse", "person.role"), ("terrorist_attack", "attack.type"):
        database, kind = relatum.read(arguments.tables / name, drop=target), target.partition(".")[0]
        matrix = np.mean(list(relatum.similarities(database, kind).matrices.values()), axis=0)
        work = partial(relatum.features, database, types=kind, preset="reference", k="all", pairs=False, quiet=True)
        work()
        models = [SpectralClustering(k, affinity="precomputed", random_state=0) for k in range(2, 11)]
        theirs = seconds(lambda matrix=matrix, models=models: [model.fit(matrix) for model in models], 3)
        ours = seconds(work, 3)
        row(f"{name}, {len(matrix):,} items", f"{theirs:.2f}", f"{ours:.3f}", f"{theirs / ours:.0f}x")
