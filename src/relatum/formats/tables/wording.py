"""What the names of tables and columns suggest."""

import re
from functools import lru_cache

_ID_WORDS = {"id", "key", "uuid", "guid", "fk", "pk", "ref"}
_KEY_ENDINGS = {"", *_ID_WORDS, "code", "no", "nr", "num", "number"}
_GLUED = re.compile(r"(.{3,})(id|key)")
_NOT_GLUED = re.compile(r".*(aid|valid|[bg]rid|oid|uid|acid|olid|[aiu]pid|[ua]mid|bid|ovid|(on|ur|oc|is)key)")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
_REFERRING = {"to", "from", "by", "via", "parent", "manager", "mgr", "boss", "owner", "source", "target", "src", "dst"}
_LABELS = {"label", "labels", "target", "targets", "outcome", "outcomes", "train", "y"}


@lru_cache(1 << 16)
def words(name: str) -> tuple[str, ...]:
    """Split snake_case, CamelCase, spaced names and `custkey` alike. Digits part words and are dropped."""
    parts = [word.casefold() for word in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))]
    glued = _GLUED.fullmatch(parts[-1]) if parts and not _NOT_GLUED.fullmatch(parts[-1]) else None
    return (*parts[:-1], *glued.groups()) if glued else tuple(parts)


def is_id(column: str) -> bool:
    parts = words(column)
    named = bool(parts) and (parts[-1] in _ID_WORDS or "id" in parts)
    return named and parts[0] not in ("has", "is") and parts not in (("key",), ("ref",))


def refers(column: str) -> bool:
    """Tell if a column sounds like a pointer to a row, as `owner_id` and `ReportsTo` do."""
    return is_id(column) or not _REFERRING.isdisjoint(words(column)[-1:])


def is_numbering(column: str) -> bool:
    """Tell if a column's last word is one for an id, a code or a number."""
    return not _KEY_ENDINGS.isdisjoint(words(column)[-1:])


def holds_labels(table: str) -> bool:
    return not _LABELS.isdisjoint(words(table))


def stem(column: str) -> str:
    """Give `advisor` for `advisor_id`, `AdvisorID` and `id_advisor`."""
    return (re.sub(r"(?i)^id[\W_]+|[\W_]*(uuid|guid|id|key|fk|pk|ref)$", "", column) if is_id(column) else "") or column


def is_own_id(column: str, table: str) -> bool:
    """Tell if a column is named as a table's own key: `customer_id`, `CustomerNo` or `customer` in `customers`."""
    return "".join(words(column)) in _key_names(table)


def is_namesake(column: str, key: str) -> bool:
    """Tell if a column bears the name of another table's key, but for a prefix as in `o_custkey`."""
    ours, theirs = (parts[len(parts) > 2 and len(parts[0]) <= 2 :] for parts in map(words, (column, key)))
    return ours == theirs and "".join(ours) not in {*_KEY_ENDINGS, "name"}


def points_at(column: str, table: str) -> bool:
    """Tell if a column ends in a table's name and a word for an id, as `from_page_id` does for `pages`."""
    parts = words(column)
    return any("".join(parts[start:]) in _key_names(table) for start in range(max(len(parts) - 1, 1)))


@lru_cache(1 << 12)
def _key_names(table: str) -> set[str]:
    name = "".join(word for word in words(table) if word not in ("tbl", "dim")) or table
    guesses = [re.sub(plural, one, name) for plural, one in (("s$", ""), ("es$", ""), ("ies$", "y"))]
    singulars = {name, _IRREGULAR.get(name, name), *guesses} - {""}
    return {one + ending for one in singulars for ending in _KEY_ENDINGS} | {f"id{one}" for one in singulars}
