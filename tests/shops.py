import runpy
from pathlib import Path

import polars as pl

_shop = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/shops.py"))["shop"]


def shop(*arguments, awkward=False, **options):
    """With `awkward`, the names hold quotes, spaces and more, and some cells are empty or dangle."""
    tables, spent = _shop(*arguments, **options)
    if awkward:
        odd = pl.col("^(id|.*_id|plan|paid_by|churned)$").str.replace("(.)", "$1 'é\" \\ %\n--")
        tables = {name: frame.with_columns(odd) for name, frame in tables.items()}
        gap = pl.int_range(pl.len()) % 11
        tables["order"] = tables["order"].with_columns(pl.when(gap > 0).then(pl.col("product_id", "amount")))
        tables["referred"] = tables["referred"].with_columns(friend_id=pl.when(gap > 0).then("friend_id"))
        tables['the "order"'] = tables.pop("order").rename({"amount": "it's amount"})
        tables["product"] = tables["product"][1:]
    return tables, spent
