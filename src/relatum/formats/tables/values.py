"""Numbers, dates, flags and categories out of text, and which of them a column holds."""

from typing import NamedTuple

import polars as pl

from relatum.data.schema import DATE_KINDS
from relatum.formats.tables.wording import is_id, words

MOST_UNREADABLE = 0.05  # a column stays one of numbers or dates with this share of other cells
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "nat", "?", "-", ".", "\\n", "inf", "-inf")
_TRUTHS = (("0", "1"), ("0.0", "1.0"), ("false", "true", "f", "t"), ("no", "yes", "n", "y"))  # false, true, ...
_CODES = {"type", "code", "category", "class", "kind", "status", "group", "zip", "zipcode", "postcode", "phone", "ssn"}
_POINT = r"^[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?([eE][+-]?\d+)?$"
_COMMA = r"^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][+-]?\d+)?$"
_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")  # the separators are made alike first
_ORDERS = {"date day-first": ("%d-%m-%Y", "%d-%m-%y"), "date month-first": ("%m-%d-%Y", "%m-%d-%y")}
_MOMENT = (
    r"(?i)^(?<day>\w+(?:[-/. ]|\. )\w+(?:[-/. ]|[.,] )\d{1,4})"
    r"(?:(?:T|,? +)(?<h>\d{1,2}):(?<m>\d\d)(?::(?<s>\d\d(?:\.\d+)?))? ?(?<half>[AP]M)?"
    r" ?(?:Z|UTC|(?<sign>[+-])(?<zh>\d\d):?(?<zm>\d\d)?)?)?$"
)
_FEW, _GLANCE = 20, 500


class Guess(NamedTuple):
    kind: str
    doubt: str = ""


def present(column: pl.Series) -> pl.Series:
    """Trim the cells, and empty those that only mark a missing number or date."""
    cell = pl.first().str.strip_chars()
    marks = [spelling for mark in MISSING for spelling in (mark, mark.upper(), mark.title())]
    return column.to_frame().select(pl.when(~cell.is_in([*marks, "NaN", "NaT"])).then(cell)).to_series()


def numbers(cells: pl.Series, decimal_commas: bool) -> pl.Series:
    """Read 1234.5, 1,234.5 or 1.234,5, one style to a column. Anything else gives null."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        text = pl.first().str.replace_all("[$€£%\u00a0\u202f]| [€%]$", "").str.replace("\u2212", "-")
        point = pl.when(text.str.contains(_POINT)).then(text.str.replace_all(",", ""))
        comma = pl.when(text.str.contains(_COMMA)).then(text.str.replace_all(r"\.", "").str.replace(",", "."))
        styles = cells.to_frame().select(point=point, comma=comma).cast(pl.Float64, strict=False).get_columns()
        values = min(styles[:: -1 if decimal_commas else 1], key=pl.Series.null_count)
    return values.set(~values.is_finite().fill_null(True), None)


def dates(cells: pl.Series, kind: str) -> pl.Series:
    """Read dates, with or without a time and a zone, as seconds since 1970. Anything else gives null."""
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()
    days = parts.select(pl.col("day").drop_nulls().unique())
    day = pl.col("day").str.replace_all(r"[-/.,\s]+", "-")
    # %Y would also read a year of two digits.
    readings = (
        pl.when(day.str.contains(r"\d{4}") == ("%Y" in form)).then(day.str.to_date(form, strict=False))
        for form in (*_DAYS, *_ORDERS.get(kind, ()))
    )
    days = days.with_columns(start=pl.coalesce(readings).dt.epoch("s"))
    hours, minutes, seconds, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0) for name in ("h", "m", "s", "zh", "zm")
    )
    half = pl.col("half").str.to_uppercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "PM"))
    zone = (zone_hours * 60 + zone_minutes) * pl.when(pl.col("sign") == "-").then(-60).otherwise(60)
    moments = parts.join(days, on="day", how="left", maintain_order="left")
    return moments.select(pl.col("start") + hours * 3600 + minutes * 60 + seconds - zone).to_series()


def truths(cells: pl.Series) -> pl.Series:
    meanings = {word: place % 2 for family in _TRUTHS for place, word in enumerate(family)}
    return cells.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Int32)


def categories(column: pl.Series) -> pl.Series:
    """Give each value its commonest spelling. Case is kept in short codes, where `Aa` and `aa` may differ."""
    cells = whole(column.str.strip_chars()).alias("cell")
    cell = pl.col("cell")
    alike = pl.when(cell.str.len_chars() > 3).then(cell.str.to_lowercase()).otherwise(cell)
    counts = cells.drop_nulls().value_counts().sort("count", "cell", descending=[True, False])
    usual = counts.select(cell.first().over(alike)).to_series()
    return cells if usual.equals(counts["cell"]) else cells.replace(counts["cell"], usual)


def whole(column: pl.Series) -> pl.Series:
    """Undo what pandas does to whole numbers in a column with gaps: 7.0 for 7."""
    return column.str.strip_suffix(".0") if column.str.contains(r"^-?\d+\.0$").all() else column


def guess_kind(column: pl.Series, decimal_commas: bool) -> Guess:
    """Judge a column that is no key and no link."""
    cells, name = present(column).drop_nulls(), words(column.name)
    distinct = cells.unique().sort()
    if not len(cells) or is_id(column.name) or name in (["index"], ["row"], ["rownum"]):
        return Guess("ignore")
    if len(distinct) <= 8 and _is_flag(set(distinct.str.to_lowercase())):
        return Guess("flag")
    glance = distinct.gather_every(len(distinct) // _GLANCE + 1)  # spares parsing a long column of other text
    if numbers(glance, decimal_commas).count() and _readable(values := numbers(cells, decimal_commas)):
        integral = (values == values.round()).all()
        serial = len(distinct) == len(cells) > _FEW and (values.sort().diff() == 1).all()
        coded = not _CODES.isdisjoint(name[-1:]) or distinct.str.contains(r"^0\d+$").any()
        if not (integral and (coded or serial)):
            return Guess("number")
    elif any(dates(glance, kind).count() for kind in _ORDERS) and (guess := _date_kind(cells)):
        return guess
    nearly_unique = len(distinct) > max(1, min(0.85 * len(cells), _FEW), len(cells) / 2)
    return Guess("ignore" if nearly_unique or distinct.str.len_chars().to_numpy().mean() > 80 else "category")


def _is_flag(seen: set[str]) -> bool:
    return (len(seen) > 1 or seen < {"true", "false", "yes", "no"}) and any(seen <= set(family) for family in _TRUTHS)


def _readable(values: pl.Series) -> bool:
    return values.null_count() <= MOST_UNREADABLE * len(values)


def _date_kind(cells: pl.Series) -> Guess | None:
    plain = dates(cells, "date")
    if not plain.null_count():
        return Guess("date")
    readings = dict(zip(DATE_KINDS, [plain, *(dates(cells, kind) for kind in _ORDERS)], strict=True))
    best = min(readings, key=lambda kind: readings[kind].null_count())
    if not _readable(readings[best]):
        return None
    day_first, month_first = (readings[kind] for kind in _ORDERS)
    differing = cells.filter(day_first != month_first)
    # No one writes the month first with points.
    if day_first.count() == month_first.count() and not differing.str.contains(r"^\d+\.").all():
        choice = " or ".join(map(repr, _ORDERS))
        return Guess("ignore", f"is not used, since with values like {differing.min()!r} it could be a {choice}.")
    return Guess(best)
