"""The ground facts of logic files, by predicate."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from relatum.formats.logic.finding import holds_constants_only, is_alchemy, stated_truth
from relatum.formats.logic.grammar import QUOTED, Compound, GrammarError, Quoted, parse_term, spelled
from relatum.formats.text import read_text
from relatum.runtime.errors import InputError, quoted
from relatum.runtime.progress import log

Predicate = tuple[str, int]
Row = tuple[str, ...]
MODELS = "model", 1  # lists the examples of an ACE file, even those without a fact
_PROLOG_COMMENT = re.compile(rf"({QUOTED})|(?:%|(?m:^)//)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
_ALCHEMY_COMMENT = re.compile(r'("[^"\n]*+")|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)')
_CLAUSE = re.compile(rf"""\s*+((?:[^.'"]++|{QUOTED}|['"]|\.(?!\s|\Z))*+)(\.)?""")
_RULE = re.compile(rf"""((?:[^:?'"-]++|{QUOTED}|:(?!-)|\?(?!-)|-(?!->))*+)(?::-|\?-|-->)""")
_RUN_ON = re.compile(r"\)\s*\n\s*\w+\(")
_VARIABLE = re.compile(r"[A-Z_]")
_MOST_FROM_LISTS = 1_000_000  # facts that one fact's lists may stand for


class Facts:
    def __init__(self) -> None:
        self.true: dict[Predicate, list[Row]] = defaultdict(list)
        self.false: dict[Predicate, list[Row]] = defaultdict(list)
        self.unknown: dict[Predicate, list[Row]] = defaultdict(list)
        self.models: list[str] = []  # of an ACE file; each of its facts gains the model's id as a first argument
        self.background: set[str] = set()  # the constants that occur outside every model

    def read(self, path: Path, encoding: str | None) -> None:
        alchemy, text = is_alchemy(path), plain_text(path, encoding)
        skipped, model, stated = Counter[str](), None, stated_truth(path)
        has_variables = not holds_constants_only(path)
        for start, clause, ended in _lines(text) if alchemy else _clauses(text):
            try:
                if not ended:
                    raise GrammarError("the last fact has no full stop", len(clause.rstrip()))
                if not alchemy and "-" in clause and _is_rule(clause):
                    skipped["rules and directives"] += 1
                    continue
                mark = clause[0] if alchemy and clause[0] in "!?" else ""
                term, rows = parse_term(clause[len(mark) :]), {"!": self.false, "?": self.unknown}.get(mark, self.true)
                name, arguments = _predicate(term)
                if name in ("begin", "end") and arguments == ["background"]:
                    continue
                if len(arguments) == 1 and isinstance(inner := arguments[0], Compound):
                    if name in ("begin", "end") and inner.name == "model":
                        model = self._next_model(name, inner, model)
                        continue
                    if name in ("pos", "neg"):
                        (name, arguments), rows = inner, self.true if name == "pos" else self.false
                if has_variables and _has_variable(arguments):
                    skipped["facts with variables (put quotes around a name that starts with a capital)"] += 1
                    continue
                self._add(self.false if stated is False else rows, name, arguments, model)
            except GrammarError as error:
                line = text.count("\n", 0, start + error.place) + 1
                raise InputError(
                    f"{path}:{line}: {error.cause}: {quoted(clause.strip())}\n"
                    + ("Write one atom on each line, as Friends(Ann, Bob)." if alchemy else
                       "Write each fact as parent(abe, homer), with a full stop, and quotes around any unusual name.")
                ) from None  # fmt: skip
        if model is not None:
            raise InputError(
                f"{path}: the model {quoted(model)} never ends. Add end(model(...)), or copy the file again."
            )
        for what, count in skipped.items():
            log.warning(f"{path}: relatum reads ground facts only, and leaves out {count:,} {what}.")

    def _next_model(self, verb: str, block: Compound, model: str | None) -> str | None:
        named = spelled(block.arguments[0])
        if (verb == "begin") != (model is None) or model not in (None, named):
            raise GrammarError("this does not match the last begin(model(...))")
        if verb == "begin":
            self.models.append(named)
            self.true[MODELS].append((named,))
        return named if verb == "begin" else None

    def _add(self, rows: dict[Predicate, list[Row]], name: str, arguments: list[Any], model: str | None) -> None:
        found = [tuple(arguments)]
        if not all(type(argument) is str for argument in arguments):
            choices = [[*map(spelled, each)] if type(each) is list else [spelled(each)] for each in arguments]
            if math.prod(map(len, choices)) > _MOST_FROM_LISTS:
                raise GrammarError(f"its lists stand for over {_MOST_FROM_LISTS:,} facts, which is the limit")
            if not all(name.strip() for names in choices for name in names):
                raise GrammarError("a name is empty")
            found = list(product(*choices))
        if model is not None:
            rows[name, len(arguments) + 1] += [(model, *row) for row in found]
        elif arguments:
            rows[name, len(arguments)] += found
            self.background.update(*found)


def plain_text(path: Path, encoding: str | None) -> str:
    """Give the text without its comments, on the same lines."""
    text = read_text(path, encoding).decode().replace("\r\n", "\n").replace("\r", "\n")
    comments = _ALCHEMY_COMMENT if is_alchemy(path) else _PROLOG_COMMENT
    return comments.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def _clauses(text: str) -> Iterator[tuple[int, str, bool]]:
    return ((found.start(1), found[1], bool(found[2])) for found in _CLAUSE.finditer(text) if found[1] or found[2])


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    return ((found.start(), found[0].rstrip().removesuffix(".") or ".", True) for found in re.finditer(r"\S.*", text))


def _is_rule(clause: str) -> bool:
    head = _RULE.match(clause)
    if head and (again := _RUN_ON.search(head[1])):
        raise GrammarError("a full stop is missing", again.start())
    return bool(head)


def _predicate(term: Any) -> tuple[str, list[Any]]:
    name, arguments = term if isinstance(term, Compound) else (term, [])
    if isinstance(name, list) or not name.strip():
        raise GrammarError("this is no fact")
    return str(name), arguments


def _has_variable(terms: list[Any]) -> bool:
    for term in terms:
        if isinstance(term, str):
            if not isinstance(term, Quoted) and _VARIABLE.match(term):
                return True
        elif _has_variable(term.arguments if isinstance(term, Compound) else term):
            return True
    return False
