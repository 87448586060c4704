"""A wholly new graph, by RED-GNN's protocol. DATA is the training graph, and DATA_ind beside it the new one."""

from pathlib import Path

import relatum
from benchmarks.common import heading, row, trained


def run(arguments):
    heading("Graph", "MRR", "Hits@1", "Hits@10", "Train, s")
    for source in arguments.data:
        (path, time, _), new = trained(source, arguments), relatum.read(f"{source}_ind")
        results = [relatum.load(path).evaluate(new, part=part, data=new, quiet=True) for part in ("valid", "test")]
        means = (
            sum(getattr(result, name) * result.ranked for result in results) / sum(result.ranked for result in results)
            for name in ("mrr", "hits_at_1", "hits_at_10")
        )
        row(Path(source).name, *(f"{mean:.4f}" for mean in means), f"{time:.0f}")
