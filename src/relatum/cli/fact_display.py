"""Predicted facts and their explanations, as text for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from relatum.cli.display import say, table_lines
from relatum.report.wording import chance

if TYPE_CHECKING:
    import polars as pl


def answers(frame: pl.DataFrame) -> None:
    def shown(row: dict[str, Any], role: str) -> str:
        name = row.get(f"{role}_name") or row[role]
        return str(name) if name == row[role] else f"{name} ({row[role]})"

    scores_only = frame["score"].count() and not frame["probability"].count()
    rows, figure = frame.to_dicts(), "score" if scores_only else "probability"
    cells = [
        (
            str(row["rank"] or "-"), f"{row['score']:.3f}" if scores_only else chance(row["probability"]),
            *(shown(row, role) for role in ("head", "relation", "tail")), "known" if row.get("known") else "",
        )
        for row in rows
    ]  # fmt: skip
    heading, *lines = table_lines(("rank", figure, "head", "relation", "tail", ""), cells, ">><<<<")
    print(heading)
    for line, row in zip(lines, rows, strict=True):
        print(line)
        _reasons(row.get("reasons") or [], " " * 8)


def explanation(found: dict[str, Any]) -> None:
    say(f"{'  '.join(found['names'])}: probability {chance(found['probability'])}")
    if found["known"]:
        say("This fact is stored. It is judged as if it were missing.")
    say()
    _reasons(found["reasons"], "")
    if found["contributions"]:
        say()
        say("How far each kind of evidence moved the log-odds, from those of a typical candidate:")
        for kind, added in found["contributions"].items():
            say(f"{added:+8.1f}  {kind}")


def _reasons(reasons: list[dict[str, Any]], indent: str) -> None:
    for reason in reasons:
        say(indent + reason["text"])
        for fact in reason["fact_names"]:
            say(f"{indent}    {'  '.join(fact)}")
