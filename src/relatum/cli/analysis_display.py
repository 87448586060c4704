"""Patterns, capacities and comparisons, as text for a terminal."""

from textwrap import fill
from typing import Any

from relatum.cli.display import say, table
from relatum.report.wording import PATTERN_FORMS

_THEORY = {"yes": "Y", "unforced": "u", "no": "N", None: "?"}
_YES = {True: "yes", False: "no", None: "-"}
_WIDTH = 114


def patterns(found: dict[str, Any], top: int) -> None:
    tested, judged = found["leakage"] is not None, "by_pattern" in found
    say(f"Patterns in {found['facts']:,} {'training ' * tested}facts, and the share that each kind implies:")
    say()
    columns = {"implied": "facts", "implied_in_test": "test facts"} if tested else {"implied": "facts"}
    rows = [
        (kind, f"{its['patterns']:,}", *(_share(its[key]) for key in columns)) for kind, its in found["kinds"].items()
    ]
    table(("", "patterns", *columns.values()), rows, "<>" + ">" * len(columns))
    if tested:
        kinds = ", ".join(f"{share:.1%} {kind}" for kind, share in found["leakage_by_kind"].items())
        say()
        say(f"Leakage: one training fact gives away {found['leakage']:.1%} of the test facts ({kinds}).")
    for kind, form in PATTERN_FORMS.items():
        own = [entry for entry in found["patterns"] if entry["pattern"] == kind]
        rows = [
            (f"{entry['support']:,}", _share(entry["confidence"]), *[_share(entry.get("honoured"))] * judged,
             form.format(*entry["names"]))
            for entry in own[:top]
        ]  # fmt: skip
        if rows:
            say()
            table(("support", "confidence", *["honoured"] * judged, kind), rows, ">" * (2 + judged) + "<")
        if rows and len(own) > top:
            say(f"... and {len(own) - top:,} more; --json has them all.")
    if found.get("by_pattern") == {}:
        say()
        say("There are no metrics by pattern, since the data has no test fact that the model has not learned.")
    elif judged:
        say()
        say("The model on the test facts, by the kind of pattern that implies them:")
        rows = [
            (kind, f"{its['ranked']:,}", *(f"{its[key]:.3f}" for key in ("mrr", "hits_at_1", "hits_at_10")))
            for kind, its in found["by_pattern"].items()
        ]
        table(("", "facts", "MRR", "Hits@1", "Hits@10"), rows, "<>>>>")


def capacity(found: dict[str, Any]) -> None:
    models = found["models"]

    def cell(its: dict[str, Any]) -> str:
        figures = f"{its['auc']:.2f}/{its['control_auc']:.2f}" if its["fits"] else "no fit"
        return f"{_THEORY[its['theory']]} {'+' if its['learned'] else '-'} {figures}"

    say("Inference patterns. Each cell has the theory, whether the model learned the pattern (+ or -), and its AUC on")
    say("the hidden facts / on those of a control graph without the pattern.")
    say("Theory: Y some parameters force the rule; u none do; N the model cannot fit facts that obey it.")
    say("Some cells have conditions, which docs/capacity.md states.")
    say()
    rows = [(entry["model"], *(cell(entry["patterns"][kind]) for kind in PATTERN_FORMS)) for entry in models]
    table(("", *(kind.removeprefix("mutual-") for kind in PATTERN_FORMS)), rows, "<" * 8)
    notes: dict[str, list[str]] = {}
    for entry in models:
        for kind, its in entry["patterns"].items():
            if its["note"]:
                notes.setdefault(its["note"], []).append(f"{entry['model']} {kind}")
    for note, cells in notes.items():
        say()
        print(fill(f"{', '.join(cells)}: {note}", _WIDTH))
    _expressiveness(found)


def _expressiveness(found: dict[str, Any]) -> None:
    sizes, small = found["arbitrary"], dict(zip("ABC", found["counterexamples"], strict=True))
    say()
    say(f"Expressiveness: the share fitted of all facts on {sizes['entities']} entities and {sizes['relations']} "
        "relations, each true by a coin's toss.")  # fmt: skip
    say()
    rows = [
        (
            entry["model"], _YES[entry["fully_expressive"]], *map(_share, entry["arbitrary"]),
            *(_YES[fits] for fits in entry["counterexamples"]),
        )
        for entry in found["models"]
    ]  # fmt: skip
    headings = "", "fits any, in theory", *(f"dim {dim}" for dim in sizes["dims"]), *(f"fits {name}" for name in small)
    table(headings, rows, "<" + ">" * (len(headings) - 1))
    say()
    for name, text in small.items():
        say(f"{name}: {text}")


def comparison(rows: list[dict[str, Any]]) -> None:
    def spread(row: dict[str, Any], name: str) -> str:
        return f"{row[name]:.3f}" + ("" if row[f"{name}_spread"] is None else f" ± {row[f'{name}_spread']:.3f}")

    cells = [
        (
            row["model"], "-" if row["valid_mrr"] is None else f"{row['valid_mrr']:.3f}",
            *(spread(row, name) for name in ("mrr", "hits_at_1", "hits_at_10")),
            f"{row['train_seconds']:.1f}", f"{row['rank_seconds']:.1f}",
        )
        for row in rows
    ]  # fmt: skip
    table(("", "valid MRR", "test MRR", "Hits@1", "Hits@10", "train, s", "rank, s"), cells, "<>>>>>>")
    if rows[0]["seeds"] > 1:
        say(f"Means ± standard deviations over {rows[0]['seeds']} seeds, and median times.")


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
