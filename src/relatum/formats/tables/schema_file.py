"""The schema as a TOML file, which users correct and pass back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from relatum.data.database import Database
from relatum.data.schema import KINDS, Link, Schema, Table
from relatum.formats.text import read_text
from relatum.runtime.errors import InputError, choose, listed, quoted
from relatum.runtime.files import check_output, has_content, replacing
from relatum.runtime.progress import printable

SCHEMA_FILE = "schema.toml"
_PREFACE = f"""\
# The schema as relatum read it. Correct it, and pass it back with --schema. Whatever you delete is inferred again.
#   key = "COLUMN", or [] if the table has none
#   links.COLUMN = "TABLE"
#   columns.COLUMN = one of: {", ".join(KINDS)}
"""


def read_schema(path: Path) -> Schema:
    try:
        return schema_from(tomlkit.loads(read_text(path).decode()).unwrap(), str(path))
    except TOMLKitError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it, or write it again with `inspect`.") from None


def write_schema(database: Database, path: Path, *, force: bool) -> None:
    if not database.schema:
        raise InputError("This data holds triples, which have no schema to write. Leave out -o.")
    check_output(path, [source.name.removesuffix(f":{source.table}") for source in database.sources])
    if has_content(path) and not force:
        raise InputError(f"{path} exists, and may hold your corrections. Choose another name, or add --force.")
    with replacing(path) as temporary:
        checks = "".join(f"# Check: {printable(doubt)}\n" for doubt in database.doubts)
        temporary.write_text(schema_text(database.schema, _PREFACE + checks), "utf-8")


def schema_text(schema: Schema, preface: str) -> str:
    lines = [preface]
    for name, table in plain_schema(schema).items():
        lines.append(f"\n[{tomlkit.key(name).as_string()}]\n")
        for setting, value in table.items():
            entries = {(setting, k): v for k, v in value.items()} if isinstance(value, dict) else {(setting,): value}
            for path, entry in entries.items():
                lines.append(f"{tomlkit.key(path).as_string()} = {_one_line(entry)}\n")
    return "".join(lines)


def _one_line(value: Any) -> str:
    if not isinstance(value, dict):
        return str(tomlkit.item(value).as_string())
    table = tomlkit.inline_table()
    table.update(value)
    return table.as_string()


def plain_schema(schema: Schema) -> dict[str, dict[str, Any]]:
    def plain(link: Link) -> Any:
        if len(link.columns) == 1 and not link.on:
            return link.to
        return {"columns": list(link.columns), "to": link.to} | ({"on": list(link.on)} if link.on else {})

    return {
        name: {
            "key": table.key[0] if table.key and len(table.key) == 1 else list(table.key or ()),
            "links": {link.name: plain(link) for link in table.links},
            "columns": dict(table.columns),
        }
        | ({"guarded": True} if table.guarded else {})
        for name, table in schema.items()
    }


def schema_from(plain: Mapping[str, Any], place: str) -> Schema:
    return {name: _table(entry, f"{place}: [{name}]") for name, entry in plain.items()}


def _table(entry: Any, place: str) -> Table:
    entry = _section(entry, place, ("key", "links", "columns", "guarded"))
    links = tuple(_link(name, link, place) for name, link in _section(entry.get("links", {}), f"{place} links").items())
    columns = _section(entry.get("columns", {}), f"{place} columns")
    kinds = {column: choose(f"{place} columns.{column}", kind, KINDS) for column, kind in columns.items()}
    key = _texts(entry["key"], f"{place} key") if "key" in entry else None
    if twice := kinds.keys() & set(Table(key, links).mentioned()):
        raise InputError(f"{place} has {listed(twice)} both under columns and as a key or link. Delete one line.")
    return Table(key, links, kinds, bool(entry.get("guarded")))


def _link(name: str, entry: Any, place: str) -> Link:
    place = f"{place} links.{name}"
    entry = _section({"to": entry} if isinstance(entry, str) else entry, place, ("columns", "to", "on"))
    columns, on = _texts(entry.get("columns", name), place), _texts(entry.get("on", []), place)
    if not (isinstance(entry.get("to"), str) and entry["to"] and columns and len(on) in (0, len(columns))):
        raise InputError(f'{place} must be "TABLE", or {{columns = [...], to = "TABLE", on = [...]}} with equal lists.')
    return Link(columns, entry["to"], on)


def _section(entry: Any, place: str, allowed: tuple[str, ...] = ()) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping):
        raise InputError(f"{place} must be a section of settings; got {quoted(str(entry))}. See `inspect -o FILE`.")
    if allowed and (unknown := [name for name in entry if name not in allowed]):
        raise InputError(f"{place} has the unknown setting {quoted(unknown[0])}. Use {', '.join(allowed)}.")
    return entry


def _texts(entry: Any, place: str) -> tuple[str, ...]:
    texts = [entry] if isinstance(entry, str) else entry
    if not (isinstance(texts, list) and all(isinstance(text, str) and texts.count(text) == 1 for text in texts)):
        raise InputError(
            f"{place} must name a column, or a list of different columns, in quotes; got {quoted(str(entry))}."
        )
    return tuple(texts)
