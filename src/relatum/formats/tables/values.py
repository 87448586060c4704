"""Numbers, dates, flags and categories out of text, and which of them a column holds."""

import re
from typing import NamedTuple

import polars as pl

from relatum.data.names import Names
from relatum.data.schema import DATE_KINDS
from relatum.formats.tables.wording import is_id, words

MOST_UNREADABLE = 0.05  # a column stays one of numbers or dates with this share of other cells
MISSING: tuple[str, ...] = ("na", "n/a", "#n/a", "nan", "null", "none", "nat", "?", "-", ".", "\\n", "inf", "-inf")
MISSING += ("#div/0!", "#value!", "#ref!", "0000-00-00", "0000-00-00 00:00:00")
_TRUTHS = (("0", "1"), ("0.0", "1.0"), ("false", "true", "f", "t"), ("no", "yes", "n", "y"))  # false, true, ...
TRUE_WORDS = [word for family in _TRUTHS for word in family[1::2]]
_CODES = {"type", "code", "category", "class", "kind", "status", "group", "zip", "zipcode", "postcode", "phone", "ssn"}
_MOMENTS = {"date", "time", "timestamp", "at", "day", "dt", "ts"}
_POINT = r"^[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?([eE][+-]?\d+)?$"
_COMMA = r"^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][+-]?\d+)?$"
_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")  # the separators are made alike first
_ORDERS = {"date day-first": ("%d-%m-%Y", "%d-%m-%y"), "date month-first": ("%m-%d-%Y", "%m-%d-%y")}
_MOMENT = (
    r"(?i)^(?<day>\w+(?:[-/. ]|\. )\w+(?:[-/. ]|[.,] )\d{1,4})"
    r"(?:(?:T|,? +)(?<h>[01]?\d|2[0-4]):(?<m>[0-5]\d)(?::(?<s>\d\d(?:\.\d+)?))? ?(?<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT|(?<sign>[+-])(?<zh>\d\d):?(?<zm>\d\d)?)?)?$"
)
_UNITS = r"^(?:[A-Z]{3} |[A-Z]{0,2}\p{Sc}\s?)|\s?[\p{Sc}%]| [A-Z]{3}$"
_RESPELLINGS = (
    (r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""), (r"(\d)(?:st|nd|rd|th)\b", "$1"), (r"(?i)\bsept\b", "Sep"),
    (r"^(\d{4}-\d\d)$", "$1-01"), (r"^(\d\d?)([A-Za-z]{3})(\d+)", "$1-$2-$3"),
    (r"^(\d{4}-\d\d-\d\d)(?:Z|[+-]\d\d:\d\d)$", "$1"),
)  # fmt: skip
_FEW, _GLANCE, _LATEST_SHORT_YEAR, _SPREADSHEET_1970 = 20, 500, 2039, 25_569


class Guess(NamedTuple):
    kind: str
    doubt: str = ""


def present(column: pl.Series) -> pl.Series:
    """Trim the cells, and empty those that only mark a missing number or date."""
    cell = pl.first().str.strip_chars()
    return column.to_frame().select(pl.when(~cell.str.to_lowercase().is_in(MISSING)).then(cell)).to_series()


def numbers(cells: pl.Series, decimal_commas: bool) -> pl.Series:
    """Read 1234.5, 1,234.5 or 1.234,5, one style to a column. Anything else gives null."""
    values = cells.cast(pl.Float64, strict=False)
    if decimal_commas or values.null_count() > cells.null_count():
        text = (
            pl.first()
            .str.normalize("NFKC")
            .str.replace_all(_UNITS, "")
            .str.replace("\u2212", "-")
            .str.replace(r"^\((.*)\)$|^(.*)-$", "-$1$2")
        )
        text = text.str.replace_all(r"(\d)[\s'](\d{3})", "$1$2").str.replace_all(r"(\d)[\s'](\d{3})", "$1$2")
        point = pl.when(text.str.contains(_POINT)).then(text.str.replace_all(",", ""))
        comma = pl.when(text.str.contains(_COMMA)).then(text.str.replace_all(r"\.", "").str.replace(",", "."))
        styles = cells.to_frame().select(point=point, comma=comma).cast(pl.Float64, strict=False).get_columns()
        values = min(styles[:: -1 if decimal_commas else 1], key=pl.Series.null_count)
    return values.to_frame().select(pl.when(pl.first().abs() < 1e100).then(pl.first())).to_series()


def has_decimal_commas(cells: list[str]) -> bool | None:
    """Tell by the cells that can be read in only one style, if there are any."""
    commas = sum(bool(re.fullmatch(r"-?[\d.]+,(\d\d?|\d{4,})", cell.strip())) for cell in cells)
    points = sum(bool(re.fullmatch(r"-?[\d,]+\.(\d\d?|\d{4,})", cell.strip())) for cell in cells)
    return commas > points if commas or points else None


def dates(cells: pl.Series, kind: str, *, declared: bool = False) -> pl.Series:
    """Read dates, with or without a time and a zone, as seconds since 1970. Anything else gives null.

    Bare digits are a date only in a column `declared` to hold dates: a spreadsheet's days, 20200314, or Unix time.
    """
    if declared and cells.str.contains(r"^\d{5}(\.\d+)?$").all():
        return (cells.cast(pl.Float64) - _SPREADSHEET_1970) * 86_400
    if declared and cells.str.contains(r"^\d{8,13}(\.\d+)?$").all():
        counted = cells.cast(pl.Float64)
        if (cells.str.len_bytes() > 8).any():
            return counted / (1000 if (counted > 1e11).any() else 1)
        cells = cells.str.replace(r"(\d{4})(\d\d)", "$1-$2-")
    for pattern, plain in _RESPELLINGS:
        cells = cells.str.replace(pattern, plain)
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()
    days = parts.select(pl.col("day").drop_nulls().unique())
    day = pl.col("day").str.replace_all(r"[-/.,\s]+", "-")
    # %Y would also read a year of two digits.
    readings = (
        pl.when(day.str.contains(r"\d{4}") == ("%Y" in form)).then(day.str.to_date(form, strict=False))
        for form in (*_DAYS, *_ORDERS.get(kind, ()))
    )
    read = pl.coalesce(readings)
    is_past = ~day.str.contains(r"\d{4}") & (read.dt.year() > _LATEST_SHORT_YEAR)
    days = days.with_columns(start=pl.when(is_past).then(read.dt.offset_by("-100y")).otherwise(read).dt.epoch("s"))
    hours, minutes, seconds, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0) for name in ("h", "m", "s", "zh", "zm")
    )
    half = pl.col("half").str.to_uppercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "PM"))
    zone = (zone_hours * 60 + zone_minutes) * pl.when(pl.col("sign") == "-").then(-60).otherwise(60)
    moments = parts.join(days, on="day", how="left", maintain_order="left")
    return moments.select(pl.col("start") + hours * 3600 + minutes * 60 + seconds - zone).to_series()


def truths(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read flags as 0 and 1. Also give the commonest spelling of each."""
    meanings = {word: place % 2 for family in _TRUTHS for place, word in enumerate(family)}
    counts = sorted(column.drop_nulls().alias("").value_counts().rows(), key=lambda row: row[::-1])
    found = {cell: meanings[plain] for cell, _ in counts if (plain := cell.strip().lower()) in meanings}
    spellings = {0: "false", 1: "true"} | {truth: cell.strip().removesuffix(".0") for cell, truth in found.items()}
    return column.replace_strict(found, default=None, return_dtype=pl.Int32), pl.Series(list(spellings.values()))


def categories(column: pl.Series) -> pl.Series:
    """Give each value its commonest spelling. Case is kept in short codes, where `Aa` and `aa` may differ."""
    cells = whole(column.str.strip_chars().replace(["NULL", "\\N"], None)).alias("cell")
    cell = pl.col("cell")
    alike = pl.when(cell.str.len_chars() > 3).then(cell.str.to_lowercase()).otherwise(cell).str.normalize("NFKC")
    counts = cells.drop_nulls().value_counts().sort("count", "cell", descending=[True, False])
    usual = counts.select(cell.first().over(alike)).to_series()
    return cells if usual.equals(counts["cell"]) else cells.replace(counts["cell"], usual)


def coded(column: pl.Series, kind: str, decimal_commas: bool) -> tuple[pl.Series, Names | None]:
    """Read a column as an attribute's values, null where that fails. Also give the names behind any codes."""
    if kind == "category":
        texts = categories(column)
        names = Names.of(texts.drop_nulls())
        return pl.Series(names.codes(texts)).replace(-1, None), names
    if kind == "flag":
        read, both = truths(column)
        return read, Names(both, both.clear(2))
    cells = present(column)
    return dates(cells, kind, declared=True) if kind in DATE_KINDS else numbers(cells, decimal_commas), None


def whole(column: pl.Series) -> pl.Series:
    """Undo what pandas does to whole numbers in a column with gaps: 7.0 for 7."""
    return column.str.strip_suffix(".0") if column.str.contains(r"^-?\d+\.0$").all() else column


def guess_kind(column: pl.Series, decimal_commas: bool) -> Guess:
    """Judge a column that is no key and no link."""
    name, seen = words(column.name), column.drop_nulls().unique()
    few = {cell.strip().lower() for cell in seen.to_list()} - {*MISSING} if len(seen) <= _FEW else None
    if few == set() or is_id(column.name) or name in (("index",), ("row",), ("rownum",)):
        return Guess("ignore")
    if few and _is_flag(few):
        return Guess("flag")
    cells, distinct = present(column).drop_nulls(), present(seen).drop_nulls().unique().sort()
    glance = distinct.gather_every(len(distinct) // _GLANCE + 1)  # spares parsing a long column of other text
    kind, values = "", cells.clear(len(cells))
    if 2 * numbers(glance, decimal_commas).count() >= len(glance) > 0:
        kind, values = "number", numbers(cells, decimal_commas)
        if _readable(values) and (values == values.round()).all():
            serial = len(distinct) == len(cells) > _FEW and (values.sort().diff() == 1).all()
            counted = distinct.str.contains(
                r"^(19|20)\d{6}$|^\d{9,10}$|^1\d{12}$" + r"|^[2-5]\d{4}$" * ("date" in name)
            )
            if not _MOMENTS.isdisjoint(name) and counted.all():
                kind, values = "date", dates(cells, "date", declared=True)
            elif serial or not _CODES.isdisjoint(name[-1:]) or distinct.str.contains(r"^0\d+$").any():
                kind = ""
    elif glance.str.contains(r"\d").any() and "version" not in name and any(dates(glance, k).count() for k in _ORDERS):
        kind, values, doubt = date_reading(cells)
        if doubt:
            return Guess("ignore", doubt)
    if kind and _readable(values):
        return Guess(kind)
    nearly_unique = len(distinct) > max(1, min(0.85 * len(cells), _FEW), len(cells) / 2)
    used = len(distinct) and not nearly_unique and distinct.str.len_chars().to_numpy().mean() <= 80
    if kind and 2 * values.count() > len(values) and (len(distinct) > 8 or not used) and _CODES.isdisjoint(name[-1:]):
        outcome = "read as categories" if used else "not used"
        return Guess(
            "category" if used else "ignore", f"is {outcome}, since {cells.filter(values.is_null())[0]!r} is no {kind}."
        )
    return Guess("category" if used else "ignore")


def looks_dated(column: pl.Series) -> bool:
    some = present(column.drop_nulls().head(_FEW)).drop_nulls()
    return any(2 * dates(some, kind).count() > len(some) for kind in _ORDERS)


def _is_flag(seen: set[str]) -> bool:
    return (len(seen) > 1 or seen < {"true", "false", "yes", "no"}) and any(seen <= set(family) for family in _TRUTHS)


def _readable(values: pl.Series) -> bool:
    return values.null_count() <= MOST_UNREADABLE * len(values)


def date_reading(cells: pl.Series) -> tuple[str, pl.Series, str]:
    """Give the kind that reads the most cells, its values, and any reason not to trust it."""
    plain = dates(cells, "date")
    if not plain.null_count():
        return "date", plain, ""
    readings = dict(zip(DATE_KINDS, [plain, *(dates(cells, kind) for kind in _ORDERS)], strict=True))
    best = min(readings, key=lambda kind: readings[kind].null_count())
    day_first, month_first = (readings[kind] for kind in _ORDERS)
    differing = cells.filter(day_first != month_first)
    # No one writes the month first with points.
    if day_first.count() == month_first.count() and not differing.str.contains(r"^\d+\.").all():
        choice = " or ".join(map(repr, _ORDERS))
        return best, plain, f"is not used, since with values like {differing.min()!r} it could be a {choice}."
    if cells.str.contains(r"^([12]\d|3[01])-(0\d|1[012])-([012]\d|3[01])\b").all():
        return best, plain, f"is not used, since {cells.min()!r} may start with the year. If not, it is a {best!r}."
    return best, readings[best], ""
