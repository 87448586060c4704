"""What the names of tables and columns suggest."""

import re
from functools import lru_cache

_ID_WORDS = {"id", "key", "uuid", "guid", "fk", "pk", "ref"}
_KEY_ENDINGS = {"", *_ID_WORDS, "code", "no", "nr", "num", "number"}
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
_REFERRING = {"to", "from", "by", "parent", "manager", "boss", "owner", "source", "target", "src", "dst"}


def words(name: str) -> list[str]:
    """Split snake_case, CamelCase and spaced names alike. Digits part words and are dropped, as in `atom1_id`."""
    return [word.casefold() for word in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))]


def is_id(column: str) -> bool:
    parts = words(column)
    return bool(parts) and (parts[-1] in _ID_WORDS or parts[0] == "id")


def refers(column: str) -> bool:
    """Tell if a column sounds like a pointer to a row, as `owner_id` and `ReportsTo` do."""
    return is_id(column) or not _REFERRING.isdisjoint(words(column)[-1:])


def stem(column: str) -> str:
    """Give `advisor` for `advisor_id`, `AdvisorID` and `id_advisor`."""
    return (re.sub(r"(?i)^id[\W_]+|[\W_]*(uuid|guid|id|key|fk|pk|ref)$", "", column) if is_id(column) else "") or column


def is_own_id(column: str, table: str) -> bool:
    """Tell if a column is named as a table's own key: `customer_id`, `CustomerNo` or `customer` in `customers`."""
    plain = "".join(words(column))
    return any(
        plain == f"id{name}" or (plain.startswith(name) and plain[len(name) :] in _KEY_ENDINGS)
        for name in _singulars(table)
    )


def is_namesake(column: str, key: str) -> bool:
    """Tell if a column bears the name of another table's key, and one that not any key might have."""
    return words(column) == words(key) and "".join(words(key)) not in {*_KEY_ENDINGS, "name"}


def points_at(column: str, table: str) -> bool:
    """Tell if a column ends in a table's name and a word for an id, as `from_page_id` does for `pages`."""
    parts = words(column)
    tails = (" ".join(parts[start:]) for start in range(1, len(parts) - 1))
    return is_own_id(column, table) or any(is_own_id(tail, table) for tail in tails)


@lru_cache(1024)
def _singulars(table: str) -> set[str]:
    name = "".join(word for word in words(table) if word not in ("tbl", "dim")) or table
    guesses = [re.sub(plural, one, name) for plural, one in (("s$", ""), ("es$", ""), ("ies$", "y"))]
    return {name, _IRREGULAR.get(name, name), *guesses} - {""}
