"""Keep names from running as formulas when a CSV file is opened in a spreadsheet."""

import polars as pl

PREDICTION_HEADINGS = ("head", "relation", "tail", "score", "probability")  # these mark a file as guarded
_FORMULA = r"'*[=+\-@\t\r]"  # a name that already starts with apostrophes gains one too, so that it reads back


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA})", "'$1"))


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "$1"))
