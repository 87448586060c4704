"""Coding a graph's statements as a `Database`."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

import numpy as np
import polars as pl

from relatum.data.database import UNTYPED, Attribute, Database
from relatum.data.graph import ROLES
from relatum.data.names import Names
from relatum.formats.graphs.statements import END_TYPES, Statements, clashing_id, linked_ids
from relatum.formats.tables import values
from relatum.runtime.errors import quoted
from relatum.runtime.progress import log

_UNIVERSAL = 0.9  # a type that this share of the typed nodes has is a root class, such as Thing
OTHER_TYPES = "also"  # the attribute with a node's other types


def joinable(parts: Mapping[str, Statements]) -> dict[str, Statements]:
    """Give the facts' ends their final names: one for each entity, and one entity for each."""
    parts = {name: replace(part, triples=_without_float_keys(part.triples)) for name, part in parts.items()}
    if (clash := clashing_id(pl.concat(part.ends for part in parts.values()))) is None:
        return parts
    log.info(f"The id {clash!r} is used by several types, so every entity is named TYPE:ID.")
    return {name: _qualified(part) for name, part in parts.items()}


def database_of(parts: Mapping[str, Statements], familiar: Names | None) -> Database:
    """`familiar` holds a model's relations, and its attributes among them."""
    whole = Statements.joined(replace(part, triples=part.triples.clear()) for part in parts.values())
    triples = {name: part.triples for name, part in parts.items()}
    linked = linked_ids(triples.values())
    ends = whole.ends.filter(pl.col("id").is_in(linked.implode()))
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
    kinds = {OTHER_TYPES: "category", **whole.kinds}
    wanted = {name.casefold() for name in familiar.ids} if familiar else set()
    return replace(database, attributes=tuple(_attributes(database, described, kinds, wanted)))


def _without_float_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """pandas saves whole numbers as 7.0 where a column had a gap. That shows if the other column has 7."""
    for side, other in (("head", "tail"), ("tail", "head")):
        if len(frame) and frame[side][0].endswith(".0"):
            names = frame[side].unique().cast(pl.String)
            plain = values.whole(names)
            if (plain != names).all() and plain.is_in(frame[other].unique().cast(pl.String).implode()).any():
                log.info(f"Every {side} is written like {names.min()!r}, and is read as {plain.min()!r}.")
                frame = frame.with_columns(values.whole(frame[side].cast(pl.String)).cast(pl.Categorical))
    return frame


def _qualified(part: Statements) -> Statements:
    def qualified(name: str, kind: str) -> pl.Expr:
        return pl.concat_str(pl.col(kind, name).cast(pl.String), separator=":", ignore_nulls=True).alias(name)

    named = [qualified(kind[:4], kind).cast(pl.Categorical) for kind in END_TYPES if kind in part.triples.columns]
    return replace(part, triples=part.triples.with_columns(named), ends=part.ends.with_columns(qualified("id", "type")))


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


def _attributes(
    database: Database, described: pl.DataFrame, kinds: Mapping[str, str], wanted: Set[str]
) -> Iterator[Attribute]:
    """Give each column its kind, and one attribute for each type that has it."""
    described = described.with_columns(holder=database.entities.codes(described["id"])).filter(pl.col("holder") >= 0)
    for (column,), rows in sorted(described.partition_by("column", as_dict=True).items()):
        cells = rows["value"].alias(column)
        kind, doubt = _kind(cells, kinds.get(column))
        if kind == "ignore" and column.casefold() in wanted and not doubt:
            kind = "category"  # among a few new nodes, any column is near-unique
        if doubt:
            log.warning(f"The attribute {column!r} {doubt}")
        if kind == "ignore":
            continue
        read, categories = values.coded(cells, kind, False)
        if read.null_count() and len(lost := values.present(cells.filter(read.is_null())).drop_nulls()):
            log.warning(
                f"The attribute {column!r} has {len(lost):,} values that are no {kind.split()[0]}, such as "
                f"{quoted(lost[0])}. They are left out."
            )
        rows = pl.DataFrame({"holder": rows["holder"], "value": read}).drop_nulls().unique().sort(pl.all())
        holders, found = rows["holder"].to_numpy(), rows["value"].to_numpy()
        types, firsts = np.unique(database.entity_types[holders], return_index=True)
        for code, first, stop in zip(types.tolist(), firsts, [*firsts[1:], len(holders)], strict=False):
            table = database.types.ids[code]
            yield Attribute(table, column, kind.split()[0], holders[first:stop], found[first:stop], categories)


def _kind(cells: pl.Series, declared: str | None) -> values.Guess:
    if declared != "date":
        return values.Guess(declared) if declared else values.guess_kind(cells, False)
    kind, _, doubt = values.date_reading(values.present(cells).drop_nulls())  # a spreadsheet may have respelled them
    return values.Guess("ignore" if doubt else kind, doubt)
