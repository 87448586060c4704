"""Which files hold logic facts, and which declare their types."""

import re
from pathlib import Path
from typing import NamedTuple

from relatum.formats.tables.sqlite import is_sqlite
from relatum.formats.tabular import table_files
from relatum.formats.text import suffix_of

_FACTS = {".pl", ".pro", ".prolog", ".facts", ".kb", ".bg", ".db", ".b", ".f", ".n"}
_DECLARING = {".mln", ".def", ".s"}
_SRLEARN = re.compile(r"(.*[-_])?(facts|pos|neg)\.txt", re.IGNORECASE)


class LogicFiles(NamedTuple):
    facts: list[Path]
    declarations: list[Path]


def logic_files(path: Path) -> LogicFiles | None:
    """A file comes with those of its name, as `muta.kb` does with `muta.bg` and `muta.s`. A folder is read whole."""
    if path.is_dir():
        near = [] if table_files(path) else sorted(p for p in path.iterdir() if not p.name.startswith("."))
        facts = list(filter(_holds_facts, near))
    elif _holds_facts(path) and suffix_of(path) != ".txt":
        near = sorted(p for p in path.parent.iterdir() if p.name.partition(".")[0] == path.name.partition(".")[0])
        facts = [path, *(p for p in near if p != path and suffix_of(p) in (".bg", ".b", ".f", ".n"))]
    else:
        return None
    declarations = [p for p in near if suffix_of(p) in _DECLARING or re.fullmatch(r"bias\.pl|.*_bk\.txt", p.name)]
    facts = [p for p in facts if p not in declarations]
    return LogicFiles(facts, declarations) if facts else None


def is_alchemy(path: Path) -> bool:
    return suffix_of(path) in (".db", ".mln", ".def")


def stated_truth(path: Path) -> bool | None:
    """Give what a file of examples says of all of its facts."""
    found = _SRLEARN.fullmatch(path.name)
    return {"pos": True, "neg": False, ".f": True, ".n": False}.get(found[2].lower() if found else suffix_of(path))


def _holds_facts(path: Path) -> bool:
    return path.is_file() and (suffix_of(path) in _FACTS or bool(_SRLEARN.fullmatch(path.name))) and not is_sqlite(path)
