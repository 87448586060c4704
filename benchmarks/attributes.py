"""What entities' attributes add to the default predictor, on tables read as graphs."""

from dataclasses import replace

import numpy as np

import relatum
from benchmarks.common import heading, row


def run(arguments):
    heading("data", "test MRR without attributes", "with them")
    for source in arguments.data:
        found = []
        for seed in range(3):
            data = relatum.split(source, seed=seed)
            models = (
                relatum.train(d, effort=arguments.effort, quiet=True) for d in (replace(data, attributes=()), data)
            )
            found.append([model.evaluate(data, quiet=True).mrr for model in models])
        row(source, *(f"{mrr:.3f}" for mrr in np.mean(found, axis=0)))
