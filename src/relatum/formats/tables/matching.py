"""Matching a foreign key's values to the rows that they name."""

import numpy as np
import polars as pl

from relatum.formats.tables.values import present, whole


def key_text(frame: pl.DataFrame, columns: tuple[str, ...]) -> pl.Series:
    """Give one text for each row's key: null if a part of it is empty."""
    parts = [whole(frame[column]) for column in columns]
    if len(parts) == 1:
        return parts[0]
    escaped = pl.all().str.replace_all(r"[|\\]", r"\$0")
    return pl.DataFrame(parts).select(pl.concat_str(escaped, separator="|")).to_series()


def match(values: pl.Series, keys: pl.Series) -> np.ndarray:
    """Give each value's place among `keys`, or -1. Failing an exact match, `7.0`, `007` and ` 7` all match `7`."""
    places = _places(values, keys)
    if len(missed := np.flatnonzero((places < 0) & values.is_not_null().to_numpy())):
        places[missed] = _places(by_value(values.gather(missed)), by_value(keys))
    return places


def distinct_keys(columns: list[pl.Series]) -> pl.Series:
    """List the entities of a type that has no table. Among numbers, `NULL` is none, and `7.0` is `7`."""
    ids = pl.concat(columns).drop_nulls().unique()
    numbers = present(ids).drop_nulls()
    return numbers.str.strip_suffix(".0").unique() if numbers.str.contains(r"^\d+(\.0)?$").all() else ids


def dangling(values: pl.Series, places: np.ndarray) -> pl.Series:
    """Give the values that match nothing, and do not merely mark an empty cell."""
    return present(values.filter(places < 0)).drop_nulls()


def by_value(texts: pl.Series) -> pl.Series:
    """Give keys a spelling in which case, padding and leading or trailing zeros do not count."""
    return texts.str.strip_chars().str.normalize().str.to_lowercase().str.replace(r"^0*(\d+?)(\.0*)?$", "$1")


def _places(values: pl.Series, keys: pl.Series) -> np.ndarray:
    sole = keys.to_frame("key").with_row_index("place").unique("key", keep="none")
    found = values.to_frame("key").join(sole, on="key", how="left", maintain_order="left")
    return found["place"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
