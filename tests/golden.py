"""The reference program's input format, as a `Database`."""

import numpy as np
import polars as pl

from relatum.data.database import Attribute, Database, Relation
from relatum.data.names import Names


def database_of(schema, facts, vertices=()):
    """`schema` maps a predicate to its arguments' (type, role). `facts` holds (predicate, *arguments)."""
    entities = {
        (kind, name)
        for predicate, *arguments in facts
        for (kind, role), name in zip(schema[predicate], arguments, strict=True)
        if role == "entity"
    }
    codes = {entity: code for code, entity in enumerate(sorted(entities | set(vertices)))}
    types = Names.of(pl.Series([kind for kind, _ in codes]))
    relations, attributes = {}, []
    for predicate, shape in sorted(schema.items()):
        rows = sorted({tuple(arguments) for name, *arguments in facts if name == predicate})
        if shape[-1][1] == "entity":
            coded = [[codes[kind, name] for (kind, _), name in zip(shape, row, strict=True)] for row in rows]
            roles = tuple(f"{kind}{place}" for place, (kind, _) in enumerate(shape))
            relations[predicate] = Relation(
                np.array(coded, np.int32).reshape(-1, len(shape)), np.zeros(len(rows)), roles
            )
        elif rows:
            holders, texts = np.array([codes[shape[0][0], row[0]] for row in rows]), pl.Series([row[1] for row in rows])
            names = Names.of(texts) if shape[1][1] == "category" else None
            values = names.codes(texts) if names else texts.cast(float).to_numpy()
            attributes.append(Attribute(shape[0][0], predicate, shape[1][1], holders, values, names))
    ids = pl.Series([name for _, name in codes])
    return Database(
        Names(ids, ids.clear(len(ids))), types, types.codes(pl.Series([kind for kind, _ in codes])),
        Names.of(pl.Series(list(relations), dtype=pl.String)), tuple(relations.values()), tuple(attributes),
    )  # fmt: skip


def read_golden(folder):
    schema = {}
    for predicate, _, kind, role in pl.read_csv(folder / "schema.tsv", separator="\t").rows():
        schema.setdefault(predicate, []).append((kind, role))
    return database_of(schema, [line.split("\t") for line in (folder / "facts.tsv").read_text().splitlines()])
