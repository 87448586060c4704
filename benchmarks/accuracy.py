"""Train and evaluate through the command line, with default settings."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import RELATUM, heading, process, row


def run(arguments):
    heading("Graph", "MRR", "Hits@1", "Hits@10", "Baseline MRR", "Train, s", "Evaluate, s", "Peak MiB")
    for data in arguments.data:
        with TemporaryDirectory() as folder:
            model = Path(folder) / "model"
            training, training_peak, _ = process(*RELATUM, "train", data, "-o", model, "--quiet")
            ranking, ranking_peak, output = process(*RELATUM, "evaluate", model, data, "--json", "--quiet")
        result = json.loads(output)
        shares = result["mrr"], result["hits_at_1"], result["hits_at_10"], result["baseline"]["mrr"]
        costs = f"{training:.0f}", f"{ranking:.1f}", f"{max(training_peak, ranking_peak):.0f}"
        row(Path(data).name, *(f"{share:.4f}" for share in shares), *costs)
