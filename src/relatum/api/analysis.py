"""Studying data and models: `patterns`, `capacity` and `compare`."""

import os
import time
from collections.abc import Sequence
from typing import Any

import polars as pl

from relatum.api.data import Data, read, split
from relatum.api.loading import load_job
from relatum.rules.pairs import CONFIDENT
from relatum.runtime.errors import InputError, check_range, check_seed
from relatum.runtime.progress import log
from relatum.runtime.threads import thread_count


def patterns(
    data: Data, model: Any = None, *, min_confidence: float = CONFIDENT, seed: int = 0, threads: int | None = None,
    quiet: bool = False,
) -> dict[str, Any]:  # fmt: skip
    """Find a graph's inference patterns, and how much of its test part the training part gives away.

    Args:
        data: A `Database`, or anything that `read` takes. Of a split, the training part is searched.
        model: A `FactModel` or its file, to see how it fares with each pattern.
        min_confidence: The least share of its cases in which a pattern must hold.
        seed: For the sample of conclusions that the model ranks.
        threads: By default, one for each core.
        quiet: Show no progress.
    """
    from relatum.analysis.survey import survey

    check_range("--min-confidence", min_confidence, 0.05, 1, whole=False)
    check_seed(seed)
    if isinstance(model, str | os.PathLike):
        model = load_job(model, "facts")[0]
    database = read(data)
    everything = database.graph()
    train = database.graph("train") if "train" in database.parts else everything
    test = database.graph("test") if {"train", "test"} <= set(database.parts) else everything.none()
    predictor = model and model._predictor
    if predictor and not len(everything.coded_as(predictor.learned.entities, predictor.learned.relations)):
        raise InputError("The model knows the names in none of these facts. Give the data that it was trained on.")
    return survey(train, test, everything, predictor, min_confidence, seed, thread_count(threads), quiet)


def capacity(models: Any = None, *, seed: int = 0, quiet: bool = False) -> dict[str, Any]:
    """Measure which patterns each embedding model learns, and whether it fits any ground truth, beside the theory.

    Args:
        models: Names, or your own subclasses of `Model`. By default, every built-in model.
        seed: For the generated graphs and the models' starting values.
        quiet: Show no progress.
    """
    from relatum.analysis.capacity import measured
    from relatum.embeddings.models import MODELS

    check_seed(seed)
    return measured(_names(models, (), list(MODELS)), seed, quiet)


def compare(
    data: Data, models: Any = None, *, seeds: int = 3, seed: int = 0, effort: str = "normal",
    threads: int | None = None, quiet: bool = False, **settings: Any,
) -> pl.DataFrame:  # fmt: skip
    """Train and test several models with several seeds. Give each one's means and spreads, the best validated first.

    Args:
        data: A split. Other data is split once, as `split` would.
        models: What `train` takes as its model, or a list of such, or "all". By default TransE, RotatE and ComplEx.
        seeds: Runs of each model.
        seed: That of the first run, and of the split.
        effort: As for `train`.
        threads: By default, one for each core.
        quiet: Show no progress.
        settings: Any of the settings that `train` takes for an embedding, such as `dim` or `loss`.
    """
    from relatum.analysis.comparison import Outcome, summary
    from relatum.api.fact_training import WITH_RULES, train_fact_model
    from relatum.embeddings.settings import Wishes

    check_range("--seeds", seeds, 1, 1_000)
    check_seed(seed)
    names = _names(models, WITH_RULES, ["TransE", "RotatE", "ComplEx"])
    settings = {name: value for name, value in settings.items() if value is not None}
    if unknown := settings.keys() - Wishes.__dataclass_fields__.keys():
        raise InputError(f"compare takes no setting called {min(unknown)}. Leave it out.")
    if not [Wishes(name, effort, **settings) for name in names if name != "rules"] and settings:
        raise InputError(f"--{min(settings).replace('_', '-')} acts on an embedding, and --model rules has none.")
    database = read(data)
    if not {"train", "test"} <= set(database.parts):
        log.info("The data has no test part, so a tenth of it is held out for testing, and a tenth for validation.")
        database = split(database, seed=seed)
    outcomes = []
    for name in names:
        for run in range(seeds):
            log.info(f"{name}, run {run + 1} of {seeds}")
            began, its = time.perf_counter(), {} if name == "rules" else settings
            model = train_fact_model(
                database, None, model=name, effort=effort, seed=seed + run, threads=thread_count(threads),
                quiet=quiet, **its,
            )  # fmt: skip
            if model is None or model.interrupted:
                raise KeyboardInterrupt
            trained, tested = time.perf_counter(), model.evaluate(database, threads=threads, quiet=quiet)
            outcomes.append(Outcome(name, model.valid, tested, trained - began, time.perf_counter() - trained))
    return summary(outcomes)


def _names(models: Any, others: tuple[str, ...], default: Sequence[str]) -> list[str]:
    from relatum.embeddings.models import MODELS, model_name

    wishes = [models] if not isinstance(models, list | tuple) else models
    wishes = [part for wish in wishes for part in (wish.replace(",", " ").split() if isinstance(wish, str) else [wish])]
    names = [model_name(wish, ("all", *others)) for wish in wishes if wish is not None] or default
    return list(dict.fromkeys(name for its in names for name in ([*others, *MODELS] if its == "all" else [its])))
