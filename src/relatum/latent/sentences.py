"""A cluster's elements, in words."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

Row = dict[str, Any]  # of `element_statistics`

_DAY, _LAST_SECOND = 86_400, 253_402_300_799
_POSITIONS = {1: "the first", 2: "the second"}


def sentence(rows: Iterable[Row]) -> str:
    """Join clauses in the order given. For pairs, each says which of the two it is about."""
    clauses, last = [], 0
    for row in rows:
        lead = f"{_POSITIONS[row['position']]}: " if row["position"] not in (0, last) else ""
        clauses.append(lead + clause(row))
        last = row["position"]
    return "; ".join(dict.fromkeys(clauses))


def clause(row: Row) -> str:
    """State an amount where the members agree on one or differ by it, and otherwise how many have the element."""
    away = f"{row['level']} hops away, " if row["level"] > 1 else ""
    if row["by_amount"] and (row["confident"] or row["by_amount"] > row["by_presence"] + 0.1):
        return away + (_number(row) if row["kind"] in ("number", "date") else _frequency(row))
    lacking = row["share"] < row["others_share"]
    ours, theirs = (1 - row[share] if lacking else row[share] for share in ("share", "others_share"))
    return f"{away}{_presence(row)[lacking]} ({_percent(ours)}; others {_percent(theirs)})"


def _number(row: Row) -> str:
    mean, deviation, theirs = row["mean"], row["deviation"], row["others_mean"] if row["others_share"] else math.nan
    gap = abs(theirs - mean) if row["others_share"] else math.inf
    exact = deviation <= 1e-6 * min(gap, abs(mean))
    if row["kind"] == "date":
        unit, word = (_DAY, "days") if deviation >= _DAY else (3600, "hours")
        shown = date_text(mean, gap) + ("" if exact else f" ± {rounded(deviation / unit, math.inf)} {word}")
        others = date_text(theirs, gap) if row["others_share"] else ""
    else:
        shown = (
            f"{mean:.10g}"
            if exact
            else f"{rounded(mean, min(deviation, gap))} ± {rounded(float(f'{deviation:.2g}'), math.inf)}"
        )
        others = rounded(theirs, gap) if row["others_share"] else ""
    whose = f"the mean {row['subject']} of {_links(row)}" if row["level"] else row["subject"]
    some = "" if row["share"] > 0.9 else f"{_percent(row['share'])} have one; "
    return f"{whose} is {shown} ({some}others {others or 'have none'})"


def _frequency(row: Row) -> str:
    kind, subject, value = row["kind"], row["subject"], row["value"]
    share = _percent(row["mean"]) + (f" ± {_percent(row['deviation'])}" if row["deviation"] >= 0.005 else "")
    if kind == "edge type":
        text = f"{share} of links are {subject}, as {value}"
    elif kind == "identity":
        text = f"{share} of {_links(row)} go to {value}"
    else:
        text = f"{subject} is {value} for {share} of {_links(row)}" + (" that have one" if row["gaps"] else "")
    return f"{text} (others {_percent(row['others_mean'])})"


def _presence(row: Row) -> tuple[str, str]:
    """Word having the element, and lacking it."""
    kind, holder, subject, value = (row[key] for key in ("kind", "type", "subject", "value"))
    wordings = {
        "relation": (f"linked by {subject}", f"not linked by {subject}"),
        "edge type": (f"is the {value} in {subject}", f"is never the {value} in {subject}"),
        "identity": (f"linked to {value}", f"not linked to {value}"),
        "entity": (f"is {value}", f"is not {value}"),
        "peers": (f"linked to another {holder}", f"linked to no other {holder}"),
        "community": ("its links stay within the cluster", ""),
    }
    if kind in wordings:
        return wordings[kind]
    valued = kind in ("token", "flag")
    if row["level"]:
        which = f"{holder} whose {subject} is {value if valued else 'filled'}" if valued or row["gaps"] else holder
        return f"linked to some {which}", f"linked to no {which}"
    return (
        (f"{subject} is {value}", f"{subject} is not {value}")
        if valued
        else (f"{subject} is filled", f"{subject} is empty")
    )


def _links(row: Row) -> str:
    return "its links" if row["type"] == "entity" else f"its {row['type']} links"


def _percent(share: float) -> str:
    """Keep 0% and 100% for none and all."""
    return "<1%" if 1e-9 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{abs(share):.0%}"


def rounded(value: float, precision: float) -> str:
    """Keep three digits, or more down to the second of `precision`. Four get no comma, since they may be a year."""
    digits = 3 if not value or not 0 < precision < abs(value) else max(3, 2 + int(math.log10(abs(value) / precision)))
    value = float(f"{value:.{min(digits, 15)}g}")
    return f"{value:,.15g}" if 10_000 <= abs(value) < 1e15 else f"{value + 0:.15g}"


def date_text(seconds: float, gap: float) -> str:
    """Give the time of day too, if it takes that to show the gap."""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=min(seconds, _LAST_SECOND))
    return moment.strftime("%Y-%m-%d %H:%M" if gap < 2 * _DAY else "%Y-%m-%d")
