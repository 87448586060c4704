"""Coding a graph's statements as a `Database`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from relatum.data.database import UNTYPED, Attribute, Database
from relatum.data.graph import ROLES
from relatum.data.names import Names
from relatum.formats.graphs.statements import END_TYPES, Statements, linked_ids
from relatum.formats.tables import values
from relatum.runtime.progress import log

_UNIVERSAL = 0.9  # a type that this share of the typed nodes has is a root class, such as Thing
OTHER_TYPES = "also"  # the attribute with a node's other types


def database_of(parts: Mapping[str, Statements]) -> Database:
    whole = Statements.joined(replace(part, triples=part.triples.clear()) for part in parts.values())
    triples = {name: part.triples for name, part in parts.items()}
    triples, ends = _told_apart(_without_float_keys(triples), whole.ends)
    linked = linked_ids(triples.values())
    ends = ends.filter(pl.col("id").is_in(linked.implode()))
    declared = pl.concat([whole.types, ends.select("id", "type").drop_nulls()]).unique()
    ids = pl.concat([linked, declared["id"]]).unique()
    main, others = _main_types(_with_prefix_types(declared.drop_nulls(), ids))
    nodes = ids.to_frame("id").join(main, on="id", how="left").fill_null(UNTYPED).sort("type", "id")
    labels = pl.concat([whole.labels, ends.select("id", "label").drop_nulls().sort("label")])
    entities = Names.in_order(nodes["id"], labels)
    database = Database.from_triples(
        {name: t.select(ROLES) for name, t in triples.items()}, labels, whole.sources, entities
    )
    types = Names.of(nodes["type"])
    database = replace(database, types=types, entity_types=types.codes(nodes["type"]))
    described = pl.concat([whole.values, others.select("id", column=pl.lit(OTHER_TYPES), value="type")])
    return replace(
        database, attributes=tuple(_attributes(database, described, {OTHER_TYPES: "category", **whole.kinds}))
    )


def _without_float_keys(triples: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """pandas saves whole numbers as 7.0 where a column had a gap. That shows if the other column has 7."""
    for name, frame in triples.items():
        for side, other in (("head", "tail"), ("tail", "head")):
            if len(frame) and frame[side][0].endswith(".0"):
                names = frame[side].unique().cast(pl.String)
                plain = values.whole(names)
                if (plain != names).all() and plain.is_in(frame[other].unique().cast(pl.String).implode()).any():
                    log.info(f"Every {side} is written like {names.min()!r}, and is read as {plain.min()!r}.")
                    frame = frame.with_columns(values.whole(frame[side].cast(pl.String)).cast(pl.Categorical))
        triples[name] = frame
    return triples


def _told_apart(triples: dict[str, pl.DataFrame], ends: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Name the entities `type:id` if each type has ids of its own: a number or two names then share an id."""
    clashing = ends.drop_nulls("type").filter(pl.col("type").n_unique().over("id") > 1)
    apart = pl.col("id").str.contains(r"^\d+$") | (pl.col("label").n_unique().over("id") > 1)
    if not len(clashing) or not clashing.select(apart.any()).item():
        return triples, ends

    def qualified(name: str, kind: str) -> pl.Expr:
        return pl.concat_str(pl.col(kind, name).cast(pl.String), separator=":", ignore_nulls=True).alias(name)

    log.info(f"The id {clashing['id'].min()!r} is used by several types, so every entity is named TYPE:ID.")
    for part, frame in triples.items():
        named = [qualified(kind[:4], kind).cast(pl.Categorical) for kind in END_TYPES if kind in frame.columns]
        triples[part] = frame.with_columns(named)
    return triples, ends.with_columns(qualified("id", "type"))


def _with_prefix_types(declared: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """Hetionet and DRKG write `Type::id`. That counts if every id does, or if the type is a declared one."""
    rest = ids.filter(~ids.is_in(declared["id"].implode()))
    types = pl.DataFrame({"id": rest, "type": rest.str.extract(r"^([^:]+)::")})
    if len(declared) or types["type"].null_count():
        types = types.filter(pl.col("type").is_in(declared["type"].unique().implode()))
    return pl.concat([declared, types])


def _main_types(declared: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each node the most general of its types short of a root class, and list its others."""
    holders = pl.len().over("type")
    declared = declared.with_columns(holders=holders, root=holders >= _UNIVERSAL * declared["id"].n_unique())
    if not declared["id"].is_unique().all():
        declared = declared.sort("root", "holders", "type", descending=[False, True, False])
    is_main = declared["id"].is_first_distinct()
    return declared.filter(is_main).select("id", "type"), declared.filter(~is_main, ~pl.col("root"))


def _attributes(database: Database, described: pl.DataFrame, kinds: Mapping[str, str]) -> Iterator[Attribute]:
    """Give each column its kind, and one attribute for each type that has it."""
    described = described.with_columns(holder=database.entities.codes(described["id"])).filter(pl.col("holder") >= 0)
    for (column,), rows in sorted(described.partition_by("column", as_dict=True).items()):
        cells = rows["value"].alias(column)
        kind, doubt = (kinds[column], "") if column in kinds else values.guess_kind(cells, False)
        if doubt:
            log.warning(f"The attribute {column!r} {doubt}")
        if kind == "ignore":
            continue
        read, categories = values.coded(cells, kind, False)
        rows = pl.DataFrame({"holder": rows["holder"], "value": read}).drop_nulls().unique().sort(pl.all())
        holders, found = rows["holder"].to_numpy(), rows["value"].to_numpy()
        types, firsts = np.unique(database.entity_types[holders], return_index=True)
        for code, first, stop in zip(types.tolist(), firsts, [*firsts[1:], len(holders)], strict=False):
            table = database.types.ids[code]
            yield Attribute(table, column, kind.split()[0], holders[first:stop], found[first:stop], categories)
