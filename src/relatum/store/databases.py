"""A database as plain values and arrays. Its split, and the paths that it was read from, are not kept."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from relatum.data.database import Attribute, Database, Relation
from relatum.data.schema import Link, Table
from relatum.store.graphs import names_from, plain_names


def plain_database(database: Database) -> dict[str, Any]:
    return {
        "entities": plain_names(database.entities),
        "types": plain_names(database.types),
        "entity_types": database.entity_types,
        "relation_names": plain_names(database.relation_names),
        "relations": [
            {"rows": relation.rows, "roles": relation.roles, "attributes": list(map(_plain, relation.attributes))}
            for relation in database.relations
        ],
        "attributes": list(map(_plain, database.attributes)),
        "schema": {name: asdict(table) for name, table in database.schema.items()},
        "withheld": database.withheld,
    }


def database_from(plain: dict[str, Any]) -> Database:
    relations = tuple(
        Relation(r["rows"], np.zeros(len(r["rows"]), np.uint8), tuple(r["roles"]), _attributes(r["attributes"]))
        for r in plain["relations"]
    )
    schema = {
        name: Table(
            tuple(table["key"]), tuple(Link(tuple(k["columns"]), k["to"], tuple(k["on"])) for k in table["links"]),
            table["columns"], table["guarded"],
        )
        for name, table in plain["schema"].items()
    }  # fmt: skip
    return Database(
        names_from(plain["entities"]), names_from(plain["types"]), plain["entity_types"],
        names_from(plain["relation_names"]), relations, _attributes(plain["attributes"]), schema=schema,
        withheld=tuple(plain["withheld"]),
    )  # fmt: skip


def _plain(attribute: Attribute) -> dict[str, Any]:
    return vars(attribute) | {"categories": None if attribute.categories is None else plain_names(attribute.categories)}


def _attributes(plain: list[dict[str, Any]]) -> tuple[Attribute, ...]:
    names = [a["categories"] and names_from(a["categories"]) for a in plain]
    return tuple(replace(Attribute(**a), categories=n) for a, n in zip(plain, names, strict=True))
