"""What a page says of latent features."""

from typing import Any, NamedTuple

import polars as pl

from relatum.data.database import Database
from relatum.report import plots
from relatum.report.rendering import page
from relatum.report.schema import diagram

_MOST_LISTED, _MOST_PLOTTED = 1_000, 3_000


class Latent(NamedTuple):
    cards: pl.DataFrame  # rows of the catalogue
    catalogue: pl.DataFrame
    predicates: pl.DataFrame


def latent_parts(latent: Latent) -> dict[str, Any]:
    entropies = latent.predicates.filter(origin="latent").select("name", "label_entropy")
    cards, listed = (
        rows.join(entropies, on="name", how="left", maintain_order="left").to_dicts()
        for rows in (
            latent.cards,
            latent.catalogue.sort("contrast", descending=True, maintain_order=True)[:_MOST_LISTED],
        )
    )
    figures = {"sparsity": plots.groundings_histogram(latent)}
    if entropies["label_entropy"].count():
        step = len(latent.predicates) // _MOST_PLOTTED + 1
        some = latent.predicates.filter((pl.col("origin") == "original") | (pl.int_range(pl.len()) % step == 0))
        figures["entropy"] = plots.entropy_histogram(latent)
        figures["both"] = plots.entropy_scatter(latent._replace(predicates=some))
    drawn = {name: plots.inline_svg(figure) for name, figure in figures.items()}
    return {"cards": cards, "listed": listed, "total": len(latent.catalogue), "plots": drawn}


def features_page(latent: Latent, database: Database, tables: list[dict[str, Any]], title: str | None) -> str:
    schema = diagram(database) if database.schema else None
    return page("features", latent=latent_parts(latent), database=database, schema=schema, tables=tables, title=title)
