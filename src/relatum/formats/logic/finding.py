"""Which files hold logic facts, and which declare their types."""

import re
from pathlib import Path
from typing import NamedTuple

from relatum.formats.tables.sqlite import is_sqlite
from relatum.formats.tabular import table_files
from relatum.formats.text import chunks, suffix_of

_FACTS = {".pl", ".pro", ".prolog", ".facts", ".kb", ".bg", ".db", ".b", ".f", ".n"}
_DECLARING = {".mln", ".def", ".s"}
_SRLEARN = re.compile(r"(.*[-_])?(facts|pos|neg)\.txt", re.IGNORECASE)
_DECLARING_ONLY = re.compile(r"bias\.pl|(.*_bk|background)\.txt")
_FACT_LINE = re.compile(rb"(?m)^\w+\([^\t\n]*\)\s*\.")


class LogicFiles(NamedTuple):
    facts: list[Path]
    declarations: list[Path]


def logic_files(path: Path) -> LogicFiles | None:
    """A file comes with those of its name, as `muta.kb` does with `muta.bg` and `muta.s`. A folder is read whole."""
    if path.is_dir():
        near = [] if table_files(path) else sorted(p for p in path.iterdir() if not p.name.startswith("."))
        facts = list(filter(_holds_facts, near))
    elif _holds_facts(path) and (given := _SRLEARN.fullmatch(path.name)):
        if not _FACT_LINE.search(next(chunks(path), b"")):  # triples go by such names too
            return None
        near = sorted(path.parent.iterdir())
        facts = [p for p in near if (found := _SRLEARN.fullmatch(p.name)) and found[1] == given[1]]
    elif _holds_facts(path):
        near = sorted(p for p in path.parent.iterdir() if p.name.partition(".")[0] == path.name.partition(".")[0])
        facts = [path, *(p for p in near if p != path and suffix_of(p) in (".bg", ".b", ".f", ".n"))]
    else:
        return None
    declarations = [p for p in near if suffix_of(p) in _DECLARING or _DECLARING_ONLY.fullmatch(p.name)]
    facts = [p for p in facts if p not in declarations]
    declarations += [p for p in facts if suffix_of(p) == ".b"]  # Aleph's modes lie among its facts
    return LogicFiles(facts, declarations) if facts else None


def is_alchemy(path: Path) -> bool:
    return suffix_of(path) in (".db", ".mln", ".def")


def holds_constants_only(path: Path) -> bool:
    """Tell if a name that starts with a capital is no variable here."""
    return is_alchemy(path) or suffix_of(path) in (".txt", ".f", ".n")


def stated_truth(path: Path) -> bool | None:
    """Give what a file of examples says of all of its facts."""
    found = _SRLEARN.fullmatch(path.name)
    return {"pos": True, "neg": False, ".f": True, ".n": False}.get(found[2].lower() if found else suffix_of(path))


def _holds_facts(path: Path) -> bool:
    is_named_so = suffix_of(path) in _FACTS or bool(_SRLEARN.fullmatch(path.name))
    return is_named_so and path.name != "Thumbs.db" and path.is_file() and not is_sqlite(path)
