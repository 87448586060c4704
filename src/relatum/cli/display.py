"""Results as text for a terminal."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from relatum.runtime.progress import printable

if TYPE_CHECKING:
    from relatum import Evaluation, FactModel
    from relatum.api.demo import Demo
    from relatum.ranking.metrics import Metrics

_METRICS = ("MRR", "Hits@1", "Hits@3", "Hits@10", "MR")
_RELATIONS_SHOWN, _COLUMNS_SHOWN = 10, 20
_MUCH_LEAKAGE = 0.1


def say(text: str = "") -> None:
    print(printable(text))


def as_json(value: Any) -> None:
    print(json.dumps(value))


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
    print(*table_lines(headings, rows, align), sep="\n")


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> list[str]:
    """`align` has < or > for each column. Names are never cut or wrapped."""
    lines = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "<" else gap + cell

    return ["  ".join(map(padded, line, widths, align)).rstrip() for line in lines]


def inspection(summary: dict[str, Any]) -> None:
    for source in summary["sources"]:
        header = "" if not source["guessed"] else "with a header, " if source["header"] else "no header, "
        say(f"{source['name']}: {source['format']}, {header}{source['rows']:,} rows")
        if source["table"]:
            _schema(summary["schema"][source["table"]], source["dangling"])
        if source["columns"]:
            say("  " + ", ".join(f"{role} = {column}" for role, column in source["columns"].items()))
        if source["unused_columns"]:
            say("  not used: " + ", ".join(column or "(no heading)" for column in source["unused_columns"]))
        if any(source["others"].values()):
            say("  also: " + counted({what: count for what, count in source["others"].items() if count}))
        skipped = {"lines above the table": source["title_lines"], "empty rows": source["empty_rows"]}
        if any(skipped.values()):
            say("  skipped: " + counted({what: count for what, count in skipped.items() if count}))
    say()
    say(counted({name: summary[name] for name in ("entities", "relations", "facts")}))
    if summary["schema"] or list(summary["types"]) != ["entity"]:
        say("Types: " + counted(dict(sorted(summary["types"].items(), key=lambda item: -item[1])[:_RELATIONS_SHOWN])))
    if summary["attributes"] and not summary["schema"]:
        say("Attributes: " + ", ".join(f"{name} ({kind})" for name, kind in [*summary["attributes"].items()][:60]))
    if summary["parts"]:
        say("Split: " + counted(summary["parts"]))
    for key, text in (
        ("duplicates", "Repeated rows, counted once"),
        ("in_several_parts", "Facts that another part repeats"),
        ("dangling", "Dangling keys, left out"),
        ("display_names", f"Entities with a display name in {summary['names_file'] or 'the data'}"),
    ):
        if summary[key]:
            say(f"{text}: {summary[key]:,}")
    say()
    counts = list(summary["by_relation"].items())
    table(("facts", "relation"), ((f"{count:,}", name) for name, count in counts[:_RELATIONS_SHOWN]), "><")
    _more(len(counts) - _RELATIONS_SHOWN)


def _schema(table: dict[str, Any], dangling: dict[str, int]) -> None:
    if key := table["key"]:
        say(f"  key: {key if isinstance(key, str) else ', '.join(key)}")
    for name, link in table["links"].items():
        lost = f" ({dangling[name]:,} dangling)" if name in dangling else ""
        say(f"  link: {name} -> {link if isinstance(link, str) else link['to']}{lost}")
    for kind in dict.fromkeys(table["columns"].values()):
        columns = [column for column, its in table["columns"].items() if its == kind]
        more = f" and {len(columns) - _COLUMNS_SHOWN:,} more" if len(columns) > _COLUMNS_SHOWN else ""
        say(f"  {kind}: {', '.join(columns[:_COLUMNS_SHOWN])}{more}")


def training(model: FactModel, seconds: float) -> None:
    parts = [f"{model.path_rules:,} path rules"] if model.path_rules or not model.settings else []
    if settings := model.settings:
        parts.append(f"{settings.model} (dim {settings.dim}, epoch {model.epochs} of {settings.epochs})")
    say(f"Learned {' and '.join(parts)} from {model.facts:,} facts in {seconds:.1f} s.")
    if model.valid:
        say()
        evaluation(model.valid, "Validated on")


def evaluation(result: Evaluation, verb: str) -> None:
    say(f"{verb} {result.ranked:,} held-out facts: both sides, all entities, filtered; a tie costs half a place.")
    if result.unseen:
        say(f"{result.unseen:,} of them have an entity or relation that training never saw, and count like the rest.")
    if result.left_out:
        say(f"Left out {result.left_out:,} more, which the model learned from.")
    if result.leakage >= _MUCH_LEAKAGE:
        say(f"{result.leakage:.0%} of them only repeat, mirror or invert a learned fact; see `relatum patterns`.")
    say()
    table(("", *_METRICS), [("model", *_cells(result)), ("frequency baseline", *_cells(result.baseline))], "<>>>>>")


def by_relation(result: Evaluation, top: int) -> None:
    if top:
        shown = list(result.by_relation.values())[:top]
        rows = [(f"{m.ranked:,}", *_cells(m), f"{m.baseline_mrr:.3f}", m.name) for m in shown]
        say()
        table(("facts", *_METRICS, "baseline MRR", "relation"), rows, ">>>>>>><")
        _more(len(result.by_relation) - top)


def demo(result: Demo) -> None:
    say(f"Learned {result.learned:,} facts about the world (data: GeoNames), with {result.test.ranked:,} more hidden.")
    say("For each relation, here are the hidden facts about the best-connected places, and the model's guesses:")
    say()
    rows = [
        (f"{row['head']}  {row['relation']}  ?", row["hidden"], f"{row['rank'] or '-'}", ", ".join(row["guesses"]))
        for row in result.examples.iter_rows(named=True)
    ]
    table(("query", "hidden answer", "rank", "best guesses"), rows, "<<><")
    say()
    evaluation(result.test, "Ranked all")


def _cells(metrics: Metrics) -> tuple[str, ...]:
    shares = metrics.mrr, metrics.hits_at_1, metrics.hits_at_3, metrics.hits_at_10
    return (*(f"{share:.3f}" for share in shares), f"{metrics.mr:,.1f}")


def _more(count: int) -> None:
    if count > 0:
        say(f"... and {count:,} more relations; --json has them all.")
