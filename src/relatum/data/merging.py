"""Completing later tables, which may hold only new rows, from an earlier database."""

from dataclasses import replace

import numpy as np

from relatum.data.database import Attribute, Database, Relation
from relatum.data.names import Names


def completed(later: Database, earlier: Database) -> Database:
    """Give the entities `later.borrowed` their earlier values, and add the earlier rows that involve one of them."""
    codes = np.full(len(earlier.entities) + 1, -1, np.int32)
    for code, name in enumerate(earlier.types.ids):
        if (kind := later.types.ids.index_of(name)) is not None:
            ours, theirs = later.members(kind), earlier.members(code)
            codes[theirs] = np.append(ours, -1)[later.entities.take(ours).codes(earlier.entities.ids.gather(theirs))]
    is_borrowed = np.isin(codes, later.borrowed)
    attributes = _joined(later.attributes, earlier.attributes, np.where(is_borrowed, codes, -1))
    before, relations = dict(earlier.named_relations()), []
    for name, relation in later.named_relations():
        old = before.get(name, replace(relation, rows=relation.rows[:0]))
        # A link in a table of entities belongs to the row that holds it.
        kept = is_borrowed[old.rows if name in later.schema else old.rows[:, :1]].any(axis=1)
        rows = np.concatenate([relation.rows, codes[old.rows[kept]]])
        numbers = np.where(kept, len(relation.rows) + kept.cumsum() - 1, -1)
        described = _joined(relation.attributes, old.attributes if name in before else (), numbers)
        rows = rows if described else np.unique(rows, axis=0)
        relations.append(Relation(rows, np.zeros(len(rows), np.uint8), relation.roles, described))
    labels = later.entities.labels.clone().scatter(
        codes[:-1][is_borrowed[:-1]], earlier.entities.labels.filter(is_borrowed[:-1])
    )
    return replace(later, entities=Names(later.entities.ids, labels), relations=tuple(relations), attributes=attributes)


def _joined(later: tuple[Attribute, ...], earlier: tuple[Attribute, ...], holders: np.ndarray) -> tuple[Attribute, ...]:
    """`holders` gives each earlier holder's later number, or -1 to leave its values out."""
    before, found = {attribute.name: attribute for attribute in earlier}, []
    for attribute in later:
        if old := before.get(attribute.name):
            kept, names = holders[old.holders] >= 0, attribute.categories
            values = old.values[kept]
            if attribute.kind == "category" and names is not None and old.categories is not None:
                names = names.extended(old.categories)
                values = names.codes(old.categories.ids)[values]
            owners = np.concatenate([attribute.holders, holders[old.holders[kept]]])
            order = owners.argsort(kind="stable")
            attribute = replace(
                attribute,
                holders=owners[order],
                values=np.concatenate([attribute.values, values])[order],
                categories=names,
            )
        found.append(attribute)
    return tuple(found)
