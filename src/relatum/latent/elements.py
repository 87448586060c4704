"""The elements that a cluster's meaning can speak of, and each entity's value for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from relatum.data.database import Database
from relatum.latent.groups import Group, projections
from relatum.latent.hypergraph import EdgeType, Hypergraph
from relatum.latent.neighbourhoods import Level, own_numbers, shares
from relatum.latent.profiles import EDGES, IDENTITIES, NEIGHBOURS, ROOT, Trees

ANY_COMPONENT = -1
_SCHEMA = {
    "level": pl.Int8, "component": pl.Int8, "kind": pl.String, "type": pl.String, "subject": pl.String,
    "value": pl.String, "gaps": pl.Boolean, "origin": pl.Float64, "unit": pl.Float64,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Elements:
    """`values` has a row for each entity and a column for each row of `about`. A stored 0 is a number's value.

    An element's `kind` is token, flag, filled, number, date, identity, edge type, entity or relation. Its `subject` is
    the column, relation or id, and `type` that of the vertices which have it. A number is `origin + unit * stored`.
    """

    values: csr_array
    about: pl.DataFrame


def elements_of(trees: Trees, *, in_pairs: bool) -> Elements:
    """In pairs an entity recurs, so being that entity is an element too."""
    graph = trees.graph
    tokens = _tokens(graph)
    columns = tokens.select(pl.struct("type", "subject").rank("dense") - 1).to_series().to_numpy().astype(np.int64)
    own = graph.tokens[trees.roots]
    blocks = [_block(own, tokens, 0, ROOT), _filled(own, tokens, columns)]
    blocks += [_numbers(graph, number, values, 0, ROOT) for number, values in own_numbers(graph, trees.roots)]
    if in_pairs:
        named = _named(graph.database, "entity")[trees.roots]
        blocks.append(_block(eye_array(len(trees.roots), format="csr"), named, 0, ANY_COMPONENT))
    for hop, level in enumerate(trees.levels, 1):
        blocks += _level_blocks(level, hop, tokens, columns)
    return _joined(blocks)


def relations_of(database: Database, group: Group) -> Elements:
    """Tell which relations each pair is in."""
    places: dict[str, list[np.ndarray]] = {}
    for name, signature, rows in projections(database):
        if signature == group.types:
            places.setdefault(name, []).append(group.places(rows))
    found = [np.unique(np.concatenate(parts)) for parts in places.values()]
    items, columns = np.concatenate(found), np.repeat(np.arange(len(found)), list(map(len, found)))
    held = csr_array(
        (np.ones((items >= 0).sum()), (items[items >= 0], columns[items >= 0])), (len(group.items), len(found))
    )
    shown = database.relation_names.display().gather(database.relation_names.codes(pl.Series(list(places))))
    return _joined([_block(held, pl.DataFrame({"kind": "relation", "subject": shown}), 0, ANY_COMPONENT)])


def _level_blocks(level: Level, hop: int, tokens: pl.DataFrame, columns: np.ndarray) -> Iterator[Elements]:
    graph, counts = level.graph, level.tokens()
    # A value's share is of its column's tokens. A flag's is of all the neighbours of its type.
    frequencies, is_flag = shares(counts, columns), (tokens["kind"] == "flag").to_numpy()[counts.indices]
    by_type = level.parents @ csr_array((np.ones(graph.size), (np.arange(graph.size), graph.vertex_types)))
    if is_flag.any():
        roots, types = counts.tocoo().row[is_flag], np.take(graph.token_names.types, counts.indices[is_flag])
        frequencies.data[is_flag] = counts.data[is_flag] / by_type[roots, types]
    yield _block(frequencies, tokens, hop, NEIGHBOURS)
    for number, _, values in level.numbers():
        yield _numbers(graph, number, values, hop, NEIGHBOURS)
    named = _named(graph.database, "identity")  # the rows of link tables, which come after these, have no names
    yield _block(shares(level.walks, graph.vertex_types)[:, : len(named)], named, hop, IDENTITIES)
    shown = dict(zip(graph.database.relation_names.ids, graph.database.relation_names.display(), strict=True))
    edges = [("edge type", shown[edge.relation], edge.role) for edge in graph.edge_names.codes]
    about = pl.DataFrame(edges, dict.fromkeys(("kind", "subject", "value"), pl.String), orient="row")
    # A link to a fact's own row is no further link to the reader.
    weights = diags_array(
        np.array([_share_without_rows(graph.database, edge) for edge in graph.edge_names.codes], float)
    )
    yield _block(shares(level.edge_types @ weights, np.zeros(len(edges), int)), about, hop, EDGES)


def _share_without_rows(database: Database, edge: EdgeType) -> float:
    relation = database.relations[database.relation_names.ids.index_of(edge.relation) or 0]
    arity = len(relation.roles)
    return 1.0 if not relation.attributes else 0.0 if edge.position == arity else max(arity - 1, 1) / arity


def _named(database: Database, kind: str) -> pl.DataFrame:
    types, names = database.types.ids.gather(database.entity_types), database.entities
    return pl.DataFrame({"kind": kind, "type": types, "subject": names.ids, "value": names.display()})


def _tokens(graph: Hypergraph) -> pl.DataFrame:
    types, rows = list(graph.types.codes), []
    for (column, value), holder in zip(graph.token_names.codes, graph.token_names.types, strict=True):
        if column.kind == "flag":
            rows.append(("flag", types[holder], column.name or column.table, graph.truth_of(column), False))
        else:
            rows.append(("token", types[holder], column.name, value, column in graph.gapped))
    return pl.DataFrame(
        rows, {name: _SCHEMA[name] for name in ("kind", "type", "subject", "value", "gaps")}, orient="row"
    )


def _filled(own: csr_array, tokens: pl.DataFrame, columns: np.ndarray) -> Elements:
    """Tell which columns of categories an entity has any value in."""
    firsts = np.unique(columns, return_index=True)[1]
    categories = np.flatnonzero((tokens["kind"] == "token").to_numpy())
    by_column = csr_array((np.ones(len(categories)), (categories, columns[categories])), (len(columns), len(firsts)))
    return _block((own @ by_column).sign(), tokens[firsts].select("type", "subject", kind=pl.lit("filled")), 0, ROOT)


def _numbers(graph: Hypergraph, number: int, values: np.ndarray, hop: int, component: int) -> Elements:
    column, held = list(graph.number_names.codes)[number], ~np.isnan(values)
    origin = np.fmin.reduce(values) if held.any() else 0.0
    unit = float(np.median(values[held] - origin)) if held.any() else 0.0
    unit = unit or float(np.fmax.reduce(values - origin, initial=0)) or 1.0
    stored = csr_array(
        ((values[held] - origin) / unit, np.zeros(held.sum(), int), np.r_[0, held.cumsum()]), (len(values), 1)
    )
    holder = graph.number_names.types[number]
    about = {"kind": column.kind, "type": list(graph.types.codes)[holder], "subject": column.name, "origin": origin}
    return _block(stored, pl.DataFrame(about | {"unit": unit, "gaps": column in graph.gapped}), hop, component)


def _block(values: csr_array, about: pl.DataFrame, hop: int, component: int) -> Elements:
    defaults = dict.fromkeys(_SCHEMA) | {"level": hop, "component": component, "origin": 0, "unit": 1}
    columns = (
        (about[name] if name in about else pl.repeat(defaults[name], len(about), eager=True)).cast(kind).alias(name)
        for name, kind in _SCHEMA.items()
    )
    return Elements(values, pl.DataFrame(columns))


def _joined(blocks: list[Elements]) -> Elements:
    return Elements(hstack([block.values for block in blocks], "csr"), pl.concat(block.about for block in blocks))
