"""Attributes as evidence. Each value, or range of values, stands in the graph as an entity such as `[Europe]`.

Rules, the embedding and similar entities then use it like any other, but it is never asked about or offered.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from relatum.data.database import Attribute, Database
from relatum.data.graph import ROLES, Graph
from relatum.data.names import Names
from relatum.runtime.errors import listed
from relatum.runtime.progress import log

_MOST_RANGES, _MOST_ATTRIBUTES = 12, 500
_ROOM_PER_FACT, _LEAST_ROOM = 2, 20_000  # values; they cost as much to learn as facts do


class Coding(NamedTuple):
    relation: str
    cuts: list[float]  # of a number or a date: where each range but the first starts
    ranges: list[str]


@dataclass(frozen=True)
class Attributes:
    codings: dict[str, Coding]  # by column
    brackets: int = 1  # around each value; enough that no entity has such a name

    @classmethod
    def of(cls, database: Database, facts: Graph) -> tuple["Attributes", Graph]:
        """Also give the values as facts. The attributes that most entities have come first, while there is room."""
        brackets, taken = 1, set(facts.relations.ids)
        while facts.entities.ids.str.starts_with("[" * brackets).any():
            brackets += 1
        codings = {}
        for column, attributes in _by_column(database).items():
            if all(_is_uniform(attribute, database) for attribute in attributes):
                continue
            relation = column
            while relation in taken:
                relation += "_value"
            taken.add(relation)
            codings[column] = Coding(relation, *_ranges(attributes))
        rows = cls(codings, brackets).rows(database, facts.entities.ids)
        rows = rows.filter(pl.len().over("relation", "tail") > 1)  # a value that one entity has links it to nothing
        sizes = rows.group_by("relation").len().sort("len", "relation", descending=[True, False])
        room = max(_ROOM_PER_FACT * len(facts), _LEAST_ROOM)
        kept = sizes.filter(pl.col("len").cum_sum() <= room)["relation"].head(_MOST_ATTRIBUTES)
        if len(kept) < len(sizes):
            log.info(f"There is no room for all attributes. Left out: {listed(sizes['relation'][len(kept) :], 5)}.")
        used = {column: coding for column, coding in codings.items() if coding.relation in kept}
        return cls(used, brackets), graph_of(rows.filter(pl.col("relation").is_in(kept.implode())))

    def rows(self, database: Database, names: pl.Series) -> pl.DataFrame:
        """State the values of the entities of `database`, which are called `names`."""
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(ROLES, pl.String)), *self._rows(database, names)])

    def _rows(self, database: Database, names: pl.Series) -> Iterator[pl.DataFrame]:
        in_any_case = {column.casefold(): coding for column, coding in self.codings.items()}
        for column, attributes in _by_column(database).items():
            if (coding := self.codings.get(column, in_any_case.get(column.casefold()))) is None:
                continue
            for whole in _joined(attributes):
                tails = "[" * self.brackets + _texts(whole, coding) + "]" * self.brackets
                yield pl.DataFrame({"head": names.gather(whole.holders), "relation": coding.relation, "tail": tails})


def graph_of(rows: pl.DataFrame) -> Graph:
    entities, relations = Names.of(pl.concat([rows["head"], rows["tail"]])), Names.of(rows["relation"])
    codes = [names.codes(rows[role]) for names, role in zip((entities, relations, entities), ROLES, strict=True)]
    return Graph.of(entities, relations, np.stack(codes, axis=1))


def _by_column(database: Database) -> dict[str, list[Attribute]]:
    """A graph's types share a column of one name; tables do not."""
    columns: dict[str, list[Attribute]] = {}
    for attribute in database.attributes:
        columns.setdefault(attribute.name if database.schema else attribute.column, []).append(attribute)
    return columns


def _joined(attributes: list[Attribute]) -> Iterator[Attribute]:
    """Join those that are coded alike, since a graph may have thousands of types."""
    for _, group in groupby(attributes, lambda attribute: (attribute.kind, id(attribute.categories))):
        alike = list(group)
        holders, values = np.hstack([a.holders for a in alike]), np.hstack([a.values for a in alike])
        yield replace(alike[0], holders=holders, values=values)


def _texts(attribute: Attribute, coding: Coding) -> pl.Series:
    """Spell the values as `coding` does, even if the few rows of later data suggested another kind."""
    if not coding.ranges:
        return attribute.texts().str.strip_suffix(".0") if attribute.kind == "number" else attribute.texts()
    if attribute.kind != "category":
        return pl.Series(coding.ranges).gather(np.searchsorted(coding.cuts, attribute.values, "right"))
    numbers = attribute.texts().cast(pl.Float64, strict=False)
    ranges = _texts(replace(attribute, kind="number", values=numbers.to_numpy()), coding)
    return ranges.zip_with(numbers.is_not_null(), attribute.texts())


def _is_uniform(attribute: Attribute, database: Database) -> bool:
    """Tell if it says no more than the type does."""
    members = database.members(database.entity_types[attribute.holders[0]]) if len(attribute.holders) else ()
    return len(attribute.holders) == len(members) and len(np.unique(attribute.values)) <= 1


def _ranges(attributes: list[Attribute]) -> tuple[list[float], list[str]]:
    """Cut numbers and dates into ranges that are about equally full."""
    values = np.sort(np.concatenate([a.values for a in attributes if a.categories is None] or [np.empty(0)]))
    if not len(values):
        return [], []
    count, distinct = int(np.clip(round(len(values) ** (1 / 3)), 2, _MOST_RANGES)), np.unique(values)
    starts = distinct if len(distinct) <= _MOST_RANGES else np.unique(values[np.arange(count) * len(values) // count])
    places = [*values.searchsorted(starts), len(values)]

    def shown(value: float) -> str:
        if attributes[0].kind == "date":
            return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00")
        return f"{value:.12g}"

    ends = [(shown(values[first]), shown(values[stop - 1])) for first, stop in pairwise(places)]
    return starts[1:].tolist(), [low if low == high else f"{low} to {high}" for low, high in ends]
