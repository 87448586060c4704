"""Rules to and from the user: the table that `export` writes, and the list to forbid."""

from functools import cache

import polars as pl

from relatum.data.graph import Graph
from relatum.formats.queries import Listing
from relatum.rules.clauses import Clause
from relatum.rules.rulebook import Rulebook
from relatum.runtime.errors import InputError, quoted

_SCHEMA = {
    "rule": pl.String, "confidence": pl.Float64, "right": pl.Int64, "predictions": pl.Int64, "relation": pl.String,
    "kind": pl.String,
}  # fmt: skip


def rule_table(rules: Rulebook, graph: Graph) -> pl.DataFrame:
    listing, ids = rules.listing(), (graph.entities.ids.to_list(), graph.relations.ids.to_list())
    rows = [
        (
            rule.clause.text(*ids), round(rule.confidence, 4), rule.right, rule.predictions,
            ids[1][rule.clause.head.relation], "path" if rule.clause.head[1:] == ("X", "Y") else "constants",
        )
        for rule in listing
    ]  # fmt: skip
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    if graph.entities.labelled or graph.relations.labelled:
        names = graph.entities.display().to_list(), graph.relations.display().to_list()
        table = table.with_columns(in_words=pl.Series([rule.clause.text(*names) for rule in listing], dtype=pl.String))
    return table


def forbidden_clauses(rules: Listing, graph: Graph) -> list[Clause]:
    entity = cache(lambda name: int(graph.entities.require(pl.Series([name]), "entity")[0]))
    relation = cache(lambda name: int(graph.relations.require(pl.Series([name]), "relation")[0]))
    clauses = []
    for index, text in enumerate(rules.rows["rule"]):
        try:
            clause = Clause.parse(text, entity, relation)
            if not (clause.path() or clause.traits()):
                raise InputError(
                    f"relatum mines no rule of the form {quoted(text)}. A body is a path between the head's two "
                    "variables, or one atom with a constant where the head has one too."
                )
        except InputError as error:
            raise InputError(f"{rules.place(index)}{error}") from None
        clauses.append(clause)
    return clauses
