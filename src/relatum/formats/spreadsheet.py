"""Keep names from running as formulas when a CSV file is opened in a spreadsheet."""

import polars as pl

PREDICTION_HEADINGS = ("head", "relation", "tail", "score", "probability")  # these mark a file as guarded
LABEL_HEADINGS = ("entity", "label", "probability")
_FORMULA = r"'*[=+\-@\t\r]"  # a name that already starts with apostrophes gains one too, so that it reads back
_NUMBER = r"^[+-][0-9.]+$"


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.when(text.str.contains(_NUMBER)).then(text).otherwise(text.str.replace(f"^({_FORMULA})", "'$1"))
        for text in map(pl.col, frame.select(pl.col(pl.String)).columns)
    )


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "$1"))
