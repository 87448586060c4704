"""The tables of a PostgreSQL database, with the keys that it declares, from one read-only snapshot."""

import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from relatum.data.schema import Link, Table
from relatum.formats.tables.cells import Cells, frame_cells
from relatum.formats.tables.sqlite import LONGEST_BLOB, identifier
from relatum.runtime.errors import InputError, listed
from relatum.runtime.extras import imported

Named = tuple[str, str]  # a schema and a table
_LISTING = """
    SELECT nspname, relname, relkind IN ('v', 'm', 'f') OR relispartition
    FROM pg_class JOIN pg_namespace ON relnamespace = pg_namespace.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname != 'information_schema'
    AND has_schema_privilege(pg_namespace.oid, 'USAGE') AND has_table_privilege(pg_class.oid, 'SELECT')
    AND pg_class.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
"""
# SQLAlchemy's inspector puts a parent that lies in the default schema into its child's.
_FOREIGN_KEYS = """
    SELECT child_schema.nspname, child.relname, parent_schema.nspname, parent.relname,
        array_agg(own.attname::text ORDER BY place), array_agg(named.attname::text ORDER BY place)
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair(own, named, place)
    JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, pair.own)
    JOIN pg_attribute named ON (named.attrelid, named.attnum) = (confrelid, pair.named)
    JOIN pg_class child ON child.oid = conrelid JOIN pg_namespace child_schema ON child_schema.oid = child.relnamespace
    JOIN pg_class parent ON parent.oid = confrelid
    JOIN pg_namespace parent_schema ON parent_schema.oid = parent.relnamespace
    WHERE contype = 'f' GROUP BY 1, 2, 3, 4, conname, parent.relispartition ORDER BY parent.relispartition, conname
"""
_STRAY_AT = re.compile(r"@[^/]*\?[^=]*@|[?&]\w*password=[^&]*@")  # the password's end would be taken for the host
_FORM = "postgresql://USER:PASSWORD@HOST/DATABASE"


@dataclass(frozen=True)
class DatabaseUrl:
    text: str = field(repr=False)


def is_url(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+]+://", text))


def postgres_cells(given: DatabaseUrl) -> dict[str, Cells]:
    """No message and no `Source` holds the password, and no error that might is chained."""
    if not re.match(r"(?i)postgres(ql)?(\+\w+)?://", given.text):
        raise InputError(
            f"The only URLs that relatum reads are {_FORM} and sqlite:///FILE. Download or export the data."
        )
    psycopg, sqlalchemy = (imported(name, "postgres", "Reading PostgreSQL") for name in ("psycopg", "sqlalchemy"))
    try:
        url = sqlalchemy.make_url(given.text)
    except (ValueError, sqlalchemy.exc.ArgumentError):
        url = None
    if url is None or "@" in f"{url.host}{url.database}" or _STRAY_AT.search(given.text):
        raise InputError(f"The URL is not of the form {_FORM}. In a password, write @ as %40.")
    schemas, tables = (url.normalized_query.get(name, ()) for name in ("schema", "table"))
    url = url.set(drivername="postgresql+psycopg").difference_update_query(["schema", "table"])
    url = url.update_query_dict({"connect_timeout": "20", **url.query, "client_encoding": "utf8"})
    name = f"postgresql://{url.host or ''}/{url.database or ''}"
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, isolation_level="REPEATABLE READ")
        with engine.connect().execution_options(postgresql_readonly=True) as connection:
            connection.exec_driver_sql("SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC")
            chosen = _chosen(connection.exec_driver_sql(_LISTING).all(), schemas, tables, name)
            return _read(connection, sqlalchemy.inspect(connection), chosen, name)
    except (sqlalchemy.exc.SQLAlchemyError, psycopg.Error) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split()[:60])
    raise InputError(f"Cannot read {name}: {cause}\nCheck the URL, that the server runs, and that the user may read.")


def _chosen(listing: list[Any], schemas: tuple[str, ...], tables: tuple[str, ...], name: str) -> dict[Named, str]:
    """Name each table to read. Views and partitions restate other tables, and are read only if asked for."""
    within = [(schema, table, restates) for schema, table, restates in listing if not schemas or schema in schemas]
    spellings = {text for schema, table, _ in within for text in (table, f"{schema}.{table}")}
    for kind, wanted, there in (("schema", schemas, {row[0] for row in listing}), ("table", tables, spellings)):
        if absent := [text for text in wanted if text not in there]:
            raise InputError(
                f"{name} has no {kind} {listed(absent)} that the user may read. It has {listed(sorted(there))}."
            )
    found = [(s, t) for s, t, restates in within if ({t, f"{s}.{t}"} & {*tables} if tables else not restates)]
    if not found:
        raise InputError(f"{name} holds no table that the user may read. Check the database's name, and the grants.")
    counts = Counter(table for _, table in found)
    return {(schema, table): table if counts[table] == 1 else f"{schema}.{table}" for schema, table in sorted(found)}


def _read(connection: Any, inspector: Any, chosen: dict[Named, str], name: str) -> dict[str, Cells]:
    keys = {(s, t): _trimmed(inspector.get_pk_constraint(t, s)["constrained_columns"]) for s, t in chosen}
    links: dict[Named, dict[tuple[str, ...], Link]] = defaultdict(dict)
    for row in connection.exec_driver_sql(_FOREIGN_KEYS):
        child, parent, columns, on = row[:2], row[2:4], _trimmed(row[4]), _trimmed(row[5])
        link = Link(columns, chosen.get(parent, parent[1]), on if keys.get(parent, on) != on else ())
        links[child].setdefault(columns, link)
    tables = {}
    for (schema, table), title in chosen.items():
        frame = _frame(connection, f"{identifier(schema)}.{identifier(table)}")
        if frame.width:
            cells = frame_cells(frame, title, f"{name}:{title}", "PostgreSQL")
            declared = Table(keys[schema, table] or None, tuple(links[schema, table].values()))
            tables[title] = replace(cells, declared=declared)
    return tables


def _frame(connection: Any, table: str) -> pl.DataFrame:
    with connection.connection.cursor() as cursor:
        columns = cursor.execute(f"SELECT * FROM {table} LIMIT 0").description or ()
        if not columns:
            return pl.DataFrame()
        texts = (
            f"CASE WHEN length({name}) <= {LONGEST_BLOB} THEN encode({name}, 'hex') END" if kind == "bytea" else name
            for name, kind in ((identifier(column.name), column.type_display) for column in columns)
        )
        text = io.BytesIO()
        with cursor.copy(
            f"COPY (SELECT {', '.join(texts)} FROM {table}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"
        ) as copy:
            text.writelines(copy)
    schema = {column.name: pl.String for column in columns}
    return pl.read_csv(text.getvalue(), has_header=False, schema=schema) if text.tell() else pl.DataFrame(schema=schema)


def _trimmed(names: list[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, names))
