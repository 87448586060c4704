"""A database as the predicates that a tree can test."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from relatum.labelling.clock import DAY
from relatum.labelling.paths import Path, Walker
from relatum.labelling.task import Scene
from relatum.latent.groups import groups_of
from relatum.latent.hypergraph import Column, Hypergraph
from relatum.latent.model import LatentModel, cluster_name
from relatum.trees.logic import Predicate
from relatum.trees.tables import Table


def original_predicates(scene: Scene, roots: np.ndarray, paths: Sequence[Path]) -> dict[str, Predicate]:
    """Under a clock, each relation and each date gains the key as its first argument, and holds what `paths` reach."""
    found = [*_relations(scene.graph), *_attributes(scene.graph)]
    if scene.clock:
        found = list(_keyed(found, Walker(scene.graph, roots, scene.clock), paths))
    return {predicate.name: predicate for predicate in found}


def latent_predicates(latent: LatentModel, graph: Hypergraph) -> dict[str, Predicate]:
    """Give a predicate for each clustering, whose last argument is the cluster."""
    found, groups = {}, {group.types: group for group in groups_of(graph.database, pairs=True)}
    for table, fitted in latent.tables.items():
        types = fitted.group.types
        rows = graph.vertices[groups[types].items] if types in groups else fitted.group.items[:0]
        ends = tuple(np.ascontiguousarray(rows.T))
        for name, labels, (_, clustering) in zip(
            fitted.names(), latent.clusters(table, graph, rows, 1), fitted.clusterings(), strict=True
        ):
            name, clusters = f"{table}_{name}", list(map(cluster_name, range(clustering.count)))
            found[name] = Predicate(name, "latent", (*types, name), (*ends, labels), clusters)
    return found


def name_of(column: Column) -> str:
    return f"{column.table}.{column.name}"


def _relations(graph: Hypergraph) -> Iterator[Predicate]:
    types = list(graph.types.codes)
    for code, name in enumerate(graph.database.relation_names.ids):
        ends = graph.ends_of(code)
        kinds = tuple(types[graph.vertex_types[end.max()]] if end.max(initial=-1) >= 0 else "" for end in ends)
        yield Predicate(name, "relation", kinds, tuple(ends))


def _attributes(graph: Hypergraph) -> Iterator[Predicate]:
    types, held, values = (
        list(graph.types.codes),
        graph.tokens.tocsc(),
        [token.value for token in graph.token_names.codes],
    )
    codes: dict[Column, list[int]] = {}
    for code, token in enumerate(graph.token_names.codes):
        codes.setdefault(token.column, []).append(code)
    for column, tokens in codes.items():
        name, holder = name_of(column), types[graph.token_names.types[tokens[0]]]
        holders = np.concatenate([held.indices[held.indptr[token] : held.indptr[token + 1]] for token in tokens])
        if column.kind == "category":
            yield Predicate(
                name, "category", (holder, name), (holders, np.repeat(tokens, np.diff(held.indptr)[tokens])), values
            )
        elif column.name:  # the others are relations of one argument
            yield Predicate(name, "flag", (holder,), (holders,))
    held = graph.numbers.tocsc()
    for code, column in enumerate(graph.number_names.codes):
        span, holder = slice(*held.indptr[code : code + 2]), types[graph.number_names.types[code]]
        yield Predicate(name_of(column), "number", (holder, column.kind), (held.indices[span], held.data[span]))


def _keyed(predicates: list[Predicate], walker: Walker, paths: Sequence[Path]) -> Iterator[Predicate]:
    assert walker.clock
    key_type = list(walker.graph.types.codes)[walker.end_type(())]
    visible = _pairs(sum(map(walker.reach, paths[1:]), walker.reach(())), walker.roots)
    timed = {name_of(column) for column in walker.graph.number_names.codes if walker.clock.measures(column)}
    for predicate in predicates:
        if predicate.kind == "relation" and len(predicate.types) > 1:
            crossed = [_pairs(walker.crossings(p), walker.roots) for p in paths[1:] if p[-1].relation == predicate.name]
            facts = Table({at: np.concatenate([walker.roots[:0], *(part[at] for part in crossed)]) for at in (0, 1)})
            facts = Table({0: facts[0], 1: facts[1] % max(len(predicate), 1)}).distinct()
            keys, ends = facts[0], [column[facts[1]] for column in predicate.columns]
            ends = [np.where(Table({0: keys, 1: end}).spans(visible)[2] > 0, end, -1) for end in ends]
            yield Predicate(predicate.name, "relation", (key_type, *predicate.types), (keys, *ends))
        elif predicate.name in timed:
            rows = visible.joined(Table({1: predicate.columns[0], 2: predicate.columns[1]}))
            ages = (walker.clock.moments[rows[0]] - rows[2]) / (DAY if predicate.types[1] == "date" else 1)
            types = (key_type, predicate.types[0], "days ago" if predicate.types[1] == "date" else "ago")
            yield Predicate(predicate.name, "number", types, (rows[0][ages > 0], rows[1][ages > 0], ages[ages > 0]))
        else:
            yield predicate


def _pairs(matrix: csr_array, roots: np.ndarray) -> Table:
    return Table({0: np.repeat(roots, np.diff(matrix.indptr)), 1: matrix.indices})
