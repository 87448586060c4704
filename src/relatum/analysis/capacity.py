"""Measuring which patterns a model learns, and whether it fits any ground truth."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from relatum.analysis import theory
from relatum.analysis.fitting import fitted
from relatum.analysis.patterns import KINDS
from relatum.analysis.puzzles import COUNTEREXAMPLES, arbitrary_truth, puzzle
from relatum.embeddings.hardware import serial_torch
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import Model
from relatum.embeddings.models import model_named
from relatum.runtime.progress import progress

DIMS = 2, 4, 8, 16, 32, 64
_DIM, _STEPS, _DECAY = 16, 600, 0.15  # for the patterns
_LEAST_FIT, _LEAST_AUC, _LEAST_LEAD = 0.9, 0.8, 0.2
_ENTITIES, _RELATIONS, _MOST_STEPS = 10, 3, 1_000  # of an arbitrary ground truth


def measured(names: list[str], seed: int, quiet: bool) -> dict[str, Any]:
    found = []
    with serial_torch(), progress("Measuring", len(names) * (len(KINDS) + 1), quiet=quiet) as bar:
        for name in names:
            bar.describe(name)
            found.append(_of_model(model_named(name), seed, bar.advance))
    return {
        "models": found,
        "arbitrary": {"entities": _ENTITIES, "relations": _RELATIONS, "dims": list(DIMS)},
        "counterexamples": [truth.text for truth in COUNTEREXAMPLES],
    }


def _of_model(model: Model, seed: int, advance: Callable[[], None]) -> dict[str, Any]:
    patterns = {}
    for kind in KINDS:
        patterns[kind] = pattern_cell(model, kind, seed)
        advance()
    facts, truths = arbitrary_truth(_ENTITIES, _RELATIONS, np.random.default_rng(seed))
    shares = [share_fitted(model, dim, facts, truths, seed) if dim >= model.least_dim else None for dim in DIMS]
    small = [
        share_fitted(model, _DIM, *truth.shown(), seed, truth.ratio) == 1
        if truth.ratio == 1 or model.kernel is not Kernel.DOT
        else None  # a product is no distance
        for truth in COUNTEREXAMPLES
    ]
    advance()
    return {
        "model": model.name, "patterns": patterns, "fully_expressive": theory.FULLY_EXPRESSIVE.get(model.name),
        "arbitrary": shares, "counterexamples": small,
    }  # fmt: skip


def pattern_cell(model: Model, kind: str, seed: int) -> dict[str, Any]:
    solve = partial(_solved, model, kind, seed)
    (fit, auc), (_, control) = solve(control=False), solve(control=True)
    fits = fit >= _LEAST_FIT
    learned = fits and auc >= max(_LEAST_AUC, control + _LEAST_LEAD)
    return {
        "theory": theory.PATTERNS.get(model.name, {}).get(kind), "learned": learned, "fits": fits, "fit": fit,
        "auc": auc, "control_auc": control, "note": theory.disagreement(model.name, kind, fits=fits, learned=learned),
    }  # fmt: skip


def share_fitted(model: Model, dim: int, facts: np.ndarray, truths: np.ndarray, seed: int, ratio: float = 1) -> float:
    form = fitted(model, dim, facts, truths, _MOST_STEPS, 0, seed, ratio)
    return float(((form.leads(facts, np.where(truths, 1, ratio)) > 0).numpy() == truths).mean())


def _solved(model: Model, kind: str, seed: int, *, control: bool) -> tuple[float, float]:
    graph = puzzle(kind, np.random.default_rng([seed, KINDS.index(kind)]), control=control)
    form = fitted(model, _DIM, *graph.shown(), _STEPS, _DECAY, seed)
    leads = form.leads(graph.facts.reshape(-1, 3)).numpy().reshape(graph.truths.shape)
    return graph.fit(leads), graph.auc(leads)
