"""What the reranker owes to each kind of evidence, and to a supplied validation part."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import relatum
from benchmarks.common import heading, row
from relatum.completion.evidence.gathering import KINDS
from relatum.completion.judge import Judge


def run(arguments):
    heading("Test MRR", "Default", "No validation part", *(f"Without {kind}" for kind in KINDS))
    for source in arguments.data:
        data = relatum.read(source)
        whole, *lacking = with_each_kind_left_out(data, arguments.effort)
        alone = relatum.train(data.graph("train"), effort=arguments.effort, quiet=True)
        row(Path(source).name, *(f"{model.evaluate(data, quiet=True).mrr:.3f}" for model in (whole, alone, *lacking)))


def with_each_kind_left_out(data, effort):
    """Give the default model, then its like with a judge that lacks one kind. All have the same shortlists."""
    fit, judges = Judge.fit, []

    def fit_all(valid, folds, kinds, *rest):
        for left_out in KINDS if kinds == KINDS else ():
            copies = [examples and replace(examples, columns=list(examples.columns)) for examples in (valid, *folds)]
            judges.append(fit(copies[0], copies[1:], [kind for kind in KINDS if kind != left_out], *rest)[0])
        return fit(valid, folds, kinds, *rest)

    with patch.object(Judge, "fit", fit_all):
        model = relatum.train(data, effort=effort, quiet=True)
    predictor = model._predictor
    rerankers = [replace(predictor.reranker, with_embedding=judge) for judge in judges]
    return model, *(relatum.FactModel(replace(predictor, reranker=reranker)) for reranker in rerankers)
