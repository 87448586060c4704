"""What a source says of a graph, still as text. Every reader of graphs yields this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES

END_TYPES = "head_type", "tail_type"


def _empty(*columns: str, kind: type[pl.DataType] = pl.String) -> Callable[[], pl.DataFrame]:
    return lambda: pl.DataFrame(schema=dict.fromkeys(columns, kind))


@dataclass(frozen=True, eq=False)
class Statements:
    triples: pl.DataFrame = field(default_factory=_empty(*ROLES, kind=pl.Categorical))  # and perhaps END_TYPES
    ends: pl.DataFrame = field(default_factory=_empty("id", "type", "label"))  # as the rows of edges describe them
    labels: pl.DataFrame = field(default_factory=_empty("id", "label"))  # of entities or relations; the first wins
    types: pl.DataFrame = field(default_factory=_empty("id", "type"))  # of declared nodes; null for none
    values: pl.DataFrame = field(default_factory=_empty("id", "column", "value"))
    kinds: dict[str, str] = field(default_factory=dict)  # of the columns that declare one
    sources: tuple[Source, ...] = ()

    @classmethod
    def joined(cls, pieces: Iterable["Statements"]) -> "Statements":
        pieces = [cls(), *pieces]
        frames = {
            name: pl.concat([getattr(piece, name) for piece in pieces], how="diagonal")
            for name in ("triples", "ends", "labels", "types", "values")
        }
        kinds = {column: kind for piece in pieces for column, kind in piece.kinds.items()}
        return cls(**frames, kinds=kinds, sources=tuple(source for piece in pieces for source in piece.sources))


def linked_ids(triples: Iterable[pl.DataFrame]) -> pl.Series:
    distinct = [frame[side].unique().alias("id") for frame in triples for side in ("head", "tail")]
    return pl.concat(distinct).unique().cast(pl.String)


def clashing_id(nodes: pl.DataFrame) -> str | None:
    """Find a sign that each type has ids of its own: rows of two types share a number, or an id with two names."""
    clashing = nodes.drop_nulls("type").filter(pl.col("type").n_unique().over("id") > 1)
    apart = pl.col("id").str.contains(r"^\d+$") | (pl.col("label").n_unique().over("id") > 1)
    return next(iter(clashing.filter(apart)["id"].sort()), None)


def categorical(triples: pl.DataFrame) -> pl.DataFrame:
    """Each name is then held once, however many rows have it."""
    return triples.cast(pl.Categorical)
