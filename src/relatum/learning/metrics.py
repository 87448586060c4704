"""How good predicted labels are."""

import numpy as np
import polars as pl


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """A tie goes to the last class, as in TILDE."""
    return np.asarray(probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1))


def measures(labels: np.ndarray, outputs: np.ndarray, folds: np.ndarray, *, numeric: bool) -> dict[str, float | None]:
    """`outputs` has a probability for each class, or one number. A class beyond them was never seen in training.

    The accuracy is a mean over the folds, as is customary, and the AUC compares rows of one fold only.
    """
    if numeric:
        errors, variance = outputs[:, 0] - labels, float(labels.var())
        squared = float(np.mean(errors**2))
        return {
            "rmse": squared**0.5,
            "mae": float(np.abs(errors).mean()),
            "r2": 1 - squared / variance if variance else None,
        }
    right = likeliest(outputs) == labels
    by_fold, by_class = (np.bincount(by, right)[(n := np.bincount(by)) > 0] / n[n > 0] for by in (folds, labels))
    areas = [
        area
        for label in range(outputs.shape[1])
        if (area := _auc(outputs[:, label], labels == label, folds)) is not None
    ]
    return {
        "accuracy": float(by_fold.mean()),
        "standard_error": float(by_fold.std(ddof=1) / np.sqrt(len(by_fold))) if len(by_fold) > 1 else None,
        "balanced_accuracy": float(by_class.mean()),
        "auc": float(np.mean(areas)) if areas else None,
    }


def _auc(scores: np.ndarray, positive: np.ndarray, folds: np.ndarray) -> float | None:
    ranks = (
        pl.DataFrame({"score": scores, "fold": folds})
        .select(pl.col("score").rank().over("fold"))
        .to_series()
        .to_numpy()
    )
    counts = np.bincount(folds, positive)
    pairs = counts @ (np.bincount(folds) - counts)
    return float((ranks[positive].sum() - counts @ (counts + 1) / 2) / pairs) if pairs else None
