"""Training a model, for either job. Only the libraries of the job at hand are imported."""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from relatum.api.data import Data
from relatum.runtime.errors import InputError, check_seed
from relatum.runtime.files import PathLike, as_path, claimed
from relatum.runtime.threads import sharers, thread_count
from relatum.store.archive import check_replaceable


def train(
    data: Data, output: PathLike | None = None, *, target: str | None = None, model: Any = "auto",
    effort: str = "normal", seed: int = 0, threads: int | None = None, quiet: bool = False,
    dim: int | None = None, epochs: int | None = None, batch: int | None = None, negatives: int | None = None,
    loss: str | None = None, margin: float | None = None, sampling: str | None = None, filtered: bool | None = None,
    temperature: float | None = None, optimiser: str | None = None, learning_rate: float | None = None,
    regulariser: str | None = None, power: float | None = None, strength: float | None = None,
    dropout: float | None = None, valid: float | None = None,
    relations: Sequence[str] = (), device: str = "cpu", resume: bool = False, distributed: bool = False,
    forbid: PathLike | Iterable[str] | None = None,
    folds: Any = None, time: str | bool | None = None, task: str | None = None, hops: int | None = None,
    on: str | None = None, modes: PathLike | None = None, criterion: str | None = None, min_cases: int | None = None,
    penalty: float | None = None, aggregates: bool | None = None, lookahead: bool | None = None,
    prune: bool | None = None, alpha: float | None = None, horizon: float | None = None,
) -> Any:  # fmt: skip
    """Learn to predict missing facts, as a `FactModel`; or with a `target`, missing labels, as a `LabelModel`.

    With a supplied split, a fact model learns from the training part alone. Otherwise it holds some facts out to
    measure itself, and then learns those too. Ctrl-C returns the best model so far, with `interrupted` set.
    A label model is cross-validated, and then learns from all the labels.

    Args:
        data: A `Database`, or anything that `read` takes.
        output: Where to save the model. While a fact model trains, `output + ".checkpoint"` holds its progress.
        target: The column to predict, as "TABLE.COLUMN".
        model: "auto". For labels also "tree". For facts also "rules", or an embedding: "TransE", "TransE-L1", "RotatE",
            "BoxE", "DistMult", "ComplEx", "SimplE", "RESCAL", "TuckER", "ConvE", or your own subclass of `Model`.
        effort: "low", "normal" or "high".
        seed: The same seed and threads give the same model.
        threads: By default, one for each core.
        quiet: Show no progress.

    For facts, where a setting left as None follows from the graph's shape:
        dim: Real numbers for each entity.
        epochs: The most passes over the facts.
        batch: Queries in a step. A fact gives two.
        negatives: Entities drawn in a step and shared by its queries, beside the batch's own answers.
        loss: "softmax", "margin", "bce" or "self-adversarial".
        margin: The lead that the margin loss asks for, or what the two binary losses add to every score.
        sampling: Which negatives: "batch", "uniform", "bernoulli", "adversarial", "typed" or "all".
        filtered: Whether to keep known facts out of the negatives.
        temperature: How strongly adversarial negatives are weighted by their scores.
        optimiser: "adagrad" or "adam".
        learning_rate: The first rate. It falls to nothing.
        regulariser: "n3", "lp", "dura" or "none".
        power: The p of "lp" (2).
        strength: The regulariser's weight. By default, validation steers it.
        dropout: The share of numbers to drop in each step.
        valid: The share of facts to hold out where the data has no valid part. 0 skips validation.
        relations: Hold out facts of these relations only.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        resume: Go on from the checkpoint of a run that was killed.
        distributed: Share the embedding's training among the processes that torchrun started. All of them call this
            alike. The first gets the model, and the others None.
        forbid: Rules not to use: their texts, or a file with some of the rows that `export("rules", ...)` writes.

    For labels:
        folds: A number (10), 0 to skip the cross-validation, or a file or frame with the columns id and fold.
        time: The column with the moment at which each entity is predicted, or False if order does not matter.
        horizon: How many days after that moment a label is known. Without it, no other row's label is a feature.
        task: "classes" or "number", for a target of numbers.
        hops: How many links away the features look (2).

    For trees:
        on: The predicates to test: "original", "latent" or "both".
        modes: A file that lists the tests to try, in place of those that the schema suggests.
        criterion: "gain-ratio" or "gain".
        min_cases: The fewest examples in a branch (2).
        penalty: How much of the cost of naming a test its gain must repay (1). 0 gives plain TILDE.
        aggregates: Whether to try counts, means and sums.
        lookahead: Whether to try a link together with a test on its far end.
        prune: Whether to apply C4.5's pruning.
        alpha: The overlap filter of the latent features (0.95).
    """
    of_facts = _given(
        dim=dim, epochs=epochs, batch=batch, negatives=negatives, loss=loss, margin=margin, sampling=sampling,
        filtered=filtered, temperature=temperature, optimiser=optimiser, learning_rate=learning_rate,
        regulariser=regulariser, power=power, strength=strength, dropout=dropout, valid=valid,
        relations=relations if len(relations) else None, device=None if device == "cpu" else device,
        resume=resume or None, distributed=distributed or None, forbid=forbid,
    )  # fmt: skip
    of_labels = _given(
        folds=folds, time=time, task=task, hops=hops, on=on, modes=modes, criterion=criterion, min_cases=min_cases,
        penalty=penalty, aggregates=aggregates, lookahead=lookahead, prune=prune, alpha=alpha, horizon=horizon,
    )  # fmt: skip
    if target is None and (of_labels or str(model).casefold() == "tree"):
        option = min(of_labels, default="model tree").replace("_", "-")
        raise InputError(f"--{option} is for predicting labels. Name their column with --target TABLE.COLUMN.")
    if target is not None and distributed:
        raise InputError("Only an embedding's training is distributed. Run a job with --target in one process.")
    if target is not None and of_facts:
        raise InputError(f"--{min(of_facts).replace('_', '-')} is for predicting facts, and cannot act with --target.")
    check_seed(seed)
    common: dict[str, Any] = {
        "model": model,
        "effort": effort,
        "seed": seed,
        "threads": thread_count(threads, sharers() if distributed else 1),
        "quiet": quiet,
    }
    path = None if output is None else as_path(output)
    if path:
        check_replaceable(path)
    with claimed(path) if path and not (distributed and int(os.environ.get("RANK", 0))) else nullcontext():
        if target is None:
            from relatum.api.fact_training import train_fact_model

            return train_fact_model(data, path, **common, **of_facts)
        from relatum.api.label_training import train_label_model

        return train_label_model(data, path, target=target, **common, **of_labels)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
