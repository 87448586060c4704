"""Figures and names as people read them, in a terminal or on a page."""

import math
import re
from typing import Any

PATTERN_FORMS = {
    "symmetry": "{0}(x, y) => {0}(y, x)",
    "anti-symmetry": "{0}(x, y) => not {0}(y, x)",
    "inversion": "{0}(x, y) <=> {1}(y, x)",
    "composition": "{0}(x, y), {1}(y, z) => {2}(x, z)",
    "hierarchy": "{0}(x, y) => {1}(x, y)",
    "intersection": "{0}(x, y), {1}(x, y) => {2}(x, y)",
    "mutual-exclusion": "{0}(x, y) => not {1}(x, y)",
}
_HEADINGS = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced", "auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²",
}  # fmt: skip


def chance(probability: float | None) -> str:
    """Never show a certainty that is only rounding."""
    if probability is None:
        return "-"
    if not 1e-6 <= probability <= 0.999:
        return "<0.0001%" if probability < 0.5 else ">99.9%"
    return f"{probability:.{max(1, -2 - math.floor(math.log10(probability)))}%}"


def label_text(label: str | float) -> str:
    return label if isinstance(label, str) else f"{label:,.0f}" if abs(label) >= 10_000 else f"{label:.4g}"


def short(name: str, room: int) -> str:
    """Keep as many of the last steps of a long IRI or path as fit, since those tell it from the others."""
    cuts = [match.end() for match in re.finditer(r"[/#](?=[^/#])", name)]
    if len(name) <= room or " " in name or len(cuts) < 2:
        return name
    return "…/" + name[next((cut for cut in cuts if len(name) - cut <= room - 2), cuts[-1]) :]


def label_figures(result: dict[str, Any]) -> tuple[list[str], list[tuple[str, ...]]]:
    """Give the headings of a label model's measures, and a named row of them for the model and for each baseline."""
    keys = [key for key in _HEADINGS if key in result]
    names = {"majority": "majority class" if "accuracy" in result else "mean", "own_columns": "own columns alone"}
    rows = {"model": result} | {names[name]: figures for name, figures in result["baselines"].items()}
    rows |= {f"model without {s['name']}": s["without"] for s in result.get("suspects", ()) if s["without"]}
    return [_HEADINGS[key] for key in keys], [
        (name, *(_figure(its, key) for key in keys)) for name, its in rows.items()
    ]


def _figure(figures: dict[str, Any], key: str) -> str:
    if (value := figures[key]) is None:
        return "-"
    if key == "accuracy" and figures.get("standard_error") is not None:
        return f"{value:.1%} ± {100 * figures['standard_error']:.1f}"
    return f"{value:.1%}" if "accuracy" in key else f"{value:.3f}" if key in ("auc", "r2") else label_text(value)
