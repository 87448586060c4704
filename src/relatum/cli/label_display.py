"""A label model's results as text for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from relatum.cli.display import say, table
from relatum.report.wording import label_figures, label_text

if TYPE_CHECKING:
    import polars as pl

    from relatum import LabelModel


def training(model: LabelModel, seconds: float) -> None:
    report, tree = model.metrics, model.tree_lines()
    if tree:
        for line in tree:
            say(line)
        say()
    say(f"Learned {model.target} from {report['labelled']:,} labelled rows in {seconds:.1f} s.")
    if report["folds"]:
        order = "forward in time" if report["time"] else "with the unlabelled rows of all folds in view"
        size = f" Their trees have {report['inner_nodes']:.1f} tests on average." if tree else ""
        say(f"Cross-validated on {report['folds']} folds, {order}.{size}")
        _figures(report)


def evaluation(result: dict[str, Any]) -> None:
    say(f"Evaluated on {result['evaluated']:,} labelled rows.")
    if result["left_out"]:
        say(f"Left out {result['left_out']:,} more, which the model learned from.")
    _figures(result)


def labels(frame: pl.DataFrame) -> None:
    rows = [
        (_percent(row["probability"]), label_text(row["label"]), _entity(row)) for row in frame.iter_rows(named=True)
    ]
    table(("probability", "label", "entity"), rows, "><<")


def explanation(found: dict[str, Any], target: str) -> None:
    from relatum.labelling.naming import shown

    chance = "" if found["probability"] is None else f", with probability {_percent(found['probability'])}"
    say(f"{found['entity']}: {target} is {label_text(found['label'])}{chance}.")
    if found["learned_from"]:
        say("The model learned from this row's own label.")
    if any("contribution" in reason for reason in found["reasons"]) and found["probability"] is not None:
        say("The figures are log-odds, for this label against the next likeliest.")
    say()
    for reason in found["reasons"]:
        say((f"{reason['contribution']:+8.3g}  " if "contribution" in reason else "") + reason["text"])
        for fact in reason["facts"]:
            say(" " * (12 if "contribution" in reason else 4) + "  ".join(map(shown, fact)))


def demo(result: dict[str, Any]) -> None:
    say()
    say(f"Now labels: the continents of {result['labelled']:,} countries, from linked tables, cross-validated.")
    _figures(result)
    say()
    explanation(result["example"], "its continent, which was hidden,")
    say()
    say("Next:  relatum train example:world -o world.relatum     (or your own file of triples)")
    say("       relatum predict world.relatum --head Norway --relation speaks")
    say("       relatum train example:countries --target country.continent --model tree     (or your own tables)")


def _figures(result: dict[str, Any]) -> None:
    headings, rows = label_figures(result)
    say()
    table(("", *headings), rows, "<" + ">" * len(headings))


def _percent(probability: float | None) -> str:
    return "" if probability is None else f"{min(probability, 0.999):.1%}"


def _entity(row: dict[str, Any]) -> str:
    return str(row["entity"]) if row.get("name", row["entity"]) == row["entity"] else f"{row['name']} ({row['entity']})"
