"""Names out of polars and pandas frames."""

from typing import Any

import polars as pl

from relatum.runtime.errors import InputError


def checked_frame(source: Any) -> Any:
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if not (isinstance(source, pl.DataFrame) or (hasattr(source, "iloc") and source.ndim == 2)):
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, or a polars or pandas frame.")
    return source


def text_column(frame: Any, place: int, name: str) -> pl.Series:
    """Whole numbers become text. Other numbers are refused, since 7.0 may have been 7, 07 or 7.0."""
    if isinstance(frame, pl.DataFrame):
        column = frame.to_series(place)
    else:  # through Python objects, because `pl.from_pandas` needs pyarrow
        values = frame.iloc[:, place].to_numpy(dtype=object, na_value=None).tolist()
        column = pl.Series(str(frame.columns[place]), values, strict=False)
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)):
        raise InputError(
            f"Column {column.name!r} of {name} holds {column.dtype} values, and names must be text or whole numbers. "
            "Read the names as text (polars: infer_schema=False; pandas: dtype=str, keep_default_na=False)."
        )
    return column.cast(pl.String)
