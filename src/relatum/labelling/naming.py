"""The names behind a scene's vertices and a tree's constants, and stored facts in those names."""

from typing import Any

from relatum.latent.hypergraph import Hypergraph
from relatum.latent.sentences import date_text
from relatum.trees.logic import Predicate

Fact = list[str]  # head, relation, tail


class Id(str):
    """An entity's id. For people it is `shown` with its display name, or else with its type if the id says little."""

    shown: str


class Naming:
    def __init__(self, graph: Hypergraph) -> None:
        self._graph = graph

    def id(self, vertex: int) -> str:
        """An entity that only the training data has is known by its id there. A link table's row has a number."""
        for graph in self._graph.lineage():
            if vertex < graph.size and (entity := int(graph.vertex_entities[vertex])) >= 0:
                names, found = graph.database.entities, Id(graph.database.entities.ids[entity])
                kind = graph.database.types.ids[int(graph.database.entity_types[entity])]
                found.shown = names.labels[entity] or (f"{kind} {found}" if found.isdecimal() else found)
                return found
        return f"row {vertex}"

    def is_row(self, vertex: int) -> bool:
        return bool(self._graph.vertex_entities[vertex] < 0)

    def constant(self, predicate: Predicate, place: int, code: int) -> str:
        is_value = predicate.kind in ("category", "latent") and place == len(predicate.types) - 1
        return predicate.values[code] if is_value else self.id(code)

    def stated(self, predicate: Predicate, row: list[Any]) -> list[Fact]:
        """State a row of a predicate. One with the key before its own arguments loses it."""
        if predicate.kind == "relation":
            arity = len(self._graph.ends_of(self._graph.database.relation_names.ids.index_of(predicate.name) or 0))
            return self.facts(predicate.name, row[-arity:])
        if predicate.kind == "latent":
            feature = f"{predicate.name}_{predicate.values[row[-1]]}"
            return [[self.id(row[0]), feature, self.id(row[1]) if len(row) > 2 else "true"]]
        if predicate.kind == "number":
            unit = predicate.types[-1]
            value = f"{row[-1]:.6g} {unit}" if unit.endswith("ago") else row[-1]
            return [self.value(row[-2], predicate.name, value, unit)]
        return [
            self.value(row[0], predicate.name, predicate.values[row[1]] if predicate.kind == "category" else "true")
        ]

    def facts(self, relation: str, ends: list[int]) -> list[Fact]:
        """State a relation's row as triples, named as `Database.graph` names them, and then its own values."""
        roles = dict(self._graph.database.named_relations())[relation].roles
        ids = [self.id(end) if end >= 0 else None for end in ends[: len(roles)]]
        found = [
            [head, relation if len(roles) == 2 else f"{relation}.{roles[0]}.{role}", tail]
            for role, tail in zip(roles[1:], ids[1:], strict=True)
            if (head := ids[0]) and tail
        ]
        return found if len(roles) > 1 or len(ends) > 1 else [[self.id(ends[0]), relation, "true"]]

    def value(self, holder: int, column: str, value: float | str, kind: str = "") -> Fact:
        """A link table's row is named by the entities that it links."""
        text = (
            value
            if isinstance(value, str)
            else date_text(value, 0).removesuffix(" 00:00")
            if kind == "date"
            else f"{value:.10g}"
        )
        return [
            " & ".join(map(self.id, self._graph.row_ends(holder))) if self.is_row(holder) else self.id(holder),
            column,
            text,
        ]


def shown(text: str) -> str:
    return text.shown if isinstance(text, Id) else text
