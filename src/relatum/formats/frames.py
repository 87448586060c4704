"""Columns out of polars and pandas frames, and out of the files that hold frames."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from relatum.runtime import limits
from relatum.runtime.errors import InputError

TYPED_FILES: dict[str, Callable[[Any], pl.DataFrame]] = {".parquet": pl.read_parquet, ".json": pl.read_json}


def checked_frame(source: Any) -> Any:
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if not (isinstance(source, pl.DataFrame) or (hasattr(source, "iloc") and source.ndim == 2)):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give a path, a polars or pandas frame, or a networkx graph."
        )
    return source


def read_typed_file(path: Path) -> pl.DataFrame:
    try:
        if path.suffix.lower() == ".json":
            _check_nesting(path)
        with path.open("rb") as stream:
            return TYPED_FILES[path.suffix.lower()](stream)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path} as a table: {error}\nSave it again, or as TSV.") from None


def typed_headings(path: Path) -> list[str]:
    with suppress(OSError, pl.exceptions.PolarsError), path.open("rb") as stream:
        return list(pl.read_parquet_schema(stream))
    return read_typed_file(path).columns


def _check_nesting(path: Path) -> None:
    """polars follows JSON's brackets by recursion, and would crash."""
    marks = np.frombuffer(re.sub(rb'"(?:[^"\\]++|\\.)*+"|[^][{}"]++', b"", path.read_bytes()), np.uint8)
    if np.where(np.isin(marks, list(b"[{")), 1, -1).cumsum().max(initial=0) > limits.NESTING:
        raise InputError(f"{path} nests values more than {limits.NESTING} deep, which is the limit. Save a flat table.")


def column_at(frame: Any, place: int) -> pl.Series:
    if isinstance(frame, pl.DataFrame):
        return frame.to_series(place)
    column = frame.iloc[:, place]  # not through `pl.from_pandas`, which needs pyarrow
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    values = column.to_numpy() if plain else column.astype(object).where(column.notna(), None).tolist()
    return pl.Series(str(frame.columns[place]), values, strict=False, nan_to_null=True)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True).cast(pl.String)
    if column.dtype == pl.Object:
        return pl.Series([None if value is None else str(value) for value in column], dtype=pl.String)
    return pl.Series([None] * len(column), dtype=pl.String) if column.dtype.is_nested() else column.cast(pl.String)


def text_column(frame: Any, place: int, name: str) -> pl.Series:
    """Whole numbers become text. Other numbers are refused, since 7.0 may have been 7, 07 or 7.0."""
    column = column_at(frame, place)
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)):
        raise InputError(
            f"Column {column.name!r} of {name} holds {column.dtype} values, and names must be text or whole numbers. "
            "Read the names as text (polars: infer_schema=False; pandas: dtype=str, keep_default_na=False)."
        )
    return column.cast(pl.String)
