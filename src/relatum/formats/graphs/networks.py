"""A networkx graph."""

from collections import Counter
from typing import Any

import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.columns import roles_in
from relatum.formats.graphs.nodes import node_statements
from relatum.formats.graphs.statements import Statements, categorical
from relatum.formats.options import ReadOptions
from relatum.runtime.errors import InputError, quoted

_NAME, _UNNAMED = "the networkx graph", "linked"


def is_network(source: Any) -> bool:
    return hasattr(source, "is_multigraph") and hasattr(source, "edges")


def read_network(network: Any, options: ReadOptions) -> Statements:
    """An edge's relation is an attribute that is named like one, or else its key if that is text."""
    options.refuse(_NAME, "columns", "header", "delimiter", "encoding")
    if alike := [name for name, count in Counter(map(str, network)).items() if count > 1]:
        raise InputError(f"Two nodes of {_NAME} are both written {quoted(alike[0])}. Relabel one of them.")
    if network.is_multigraph():
        edges = list(network.edges(keys=True, data=True))
    else:
        edges = [(head, tail, None, about) for head, tail, about in network.edges(data=True)]
    names = sorted({name for *_, about in edges for name in about if isinstance(name, str)})
    attribute = names[place] if (place := roles_in(names).get("relation")) is not None else None
    if attribute is None and {"type", "label"} <= set(names):
        attribute = "type"
    rows = []
    for head, tail, key, about in edges:
        relation = about.get(attribute, key if isinstance(key, str) else None if attribute else _UNNAMED)
        if relation is None:
            raise InputError(f"The edge {(head, tail)} of {_NAME} has no {attribute!r}, as others do. Give it one.")
        rows.append((str(head), str(relation), str(tail)))
    rows += [] if network.is_directed() else [row[::-1] for row in rows if row[0] != row[2]]
    triples = categorical(pl.DataFrame(rows, dict.fromkeys(ROLES, pl.String), orient="row"))
    source = Source(_NAME, "edges", True, {"relation": attribute or f"its key, or {_UNNAMED!r}"}, len(rows))
    nodes = [about for _, about in network.nodes(data=True)]
    columns = {str(name): _column([about.get(name) for about in nodes]) for name in {n: 0 for a in nodes for n in a}}
    ids, about = (
        pl.Series([*map(str, network)], dtype=pl.String),
        Source(_NAME, "nodes", True, {"id": "node"}, len(nodes)),
    )
    return Statements.joined(
        [Statements(triples, sources=(source,)), node_statements(ids, pl.DataFrame(columns), about)]
    )


def _column(values: list[Any]) -> pl.Series:
    if not any(isinstance(value, set | frozenset | list | tuple) for value in values):
        return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    lists = [value if isinstance(value, set | frozenset | list | tuple) else [value] for value in values]
    return pl.Series([[str(v) for v in each if v is not None] for each in lists], dtype=pl.List(pl.String))
