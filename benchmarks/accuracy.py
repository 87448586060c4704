"""Train and evaluate through the command line."""

import json
from pathlib import Path

from benchmarks.common import RELATUM, heading, process, row, trained


def run(arguments):
    heading("Graph", "MRR", "Hits@1", "Hits@10", "Baseline MRR", "Train, s", "Evaluate, s", "Peak MiB")
    for data in arguments.data:
        model, training, training_peak = trained(data, arguments)
        ranking, ranking_peak, output = process(*RELATUM, "evaluate", model, data, "--json", "--quiet")
        result = json.loads(output)
        shares = result["mrr"], result["hits_at_1"], result["hits_at_10"], result["baseline"]["mrr"]
        costs = f"{training:.0f}", f"{ranking:.1f}", f"{max(training_peak, ranking_peak):.0f}"
        row(Path(data).name, *(f"{share:.4f}" for share in shares), *costs)
