"""The grammar of one fact, in Prolog or in Alchemy's notation."""

import re
from functools import cache
from typing import Any, NamedTuple

from relatum.runtime import limits

QUOTED = r"""'(?:[^'\\\n]|\\.|'')*+'|"(?:[^"\\\n]|\\.|"")*+\""""
BARE = r"[-+]?(?:\w++(?:[-+./:]\w++)*+|\.\d++)"  # a hyphen within a name, as in new-york, is no minus here
_GRAMMAR = rf"""
    ?term: name "(" terms ")" -> compound
         | "[" terms? "]" -> sequence
         | "[" terms "|" term "]" -> prefixed
         | "(" terms ")" -> sequence
         | name
    terms: term ("," term)*
    name: BARE -> bare
        | QUOTED -> quoted
    BARE: /{BARE.replace("++", "+").replace("*+", "*").replace("/", chr(92) + "/")}/
    QUOTED: /{QUOTED.replace("*+", "*")}/
    %ignore /\s+/
"""
_PLAIN = re.compile(rf"({BARE})\(\s*+({BARE}(?:\s*+,\s*+{BARE})*+)\s*+\)")
_ESCAPE = re.compile(r"""\\(?:x([0-9a-fA-F]{1,5})\\?|u([0-9a-fA-F]{4})|(.))""")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


class Quoted(str):
    """A name that is no variable, whatever its first letter."""

    __slots__ = ()


class Compound(NamedTuple):
    name: str
    arguments: list[Any]  # each a name, a Compound or a list

    def __str__(self) -> str:
        return f"{self.name}({','.join(map(spelled, self.arguments))})"


class GrammarError(Exception):
    def __init__(self, cause: str, place: int = 0) -> None:
        self.cause, self.place = cause, place


def spelled(term: Any) -> str:
    return f"[{','.join(map(spelled, term))}]" if isinstance(term, list) else str(term)


def parse_term(text: str) -> Any:
    """Most facts are a name with bare arguments, and one regular expression reads those 50 times as fast."""
    if plain := _PLAIN.fullmatch(text):
        return Compound(plain[1], "".join(plain[2].split()).split(","))
    return parse_by_grammar(text)


def parse_by_grammar(text: str) -> Any:
    import lark

    depth = 0
    for bracket in re.findall(r"[][()]", re.sub(QUOTED, "", text)) if len(text) > limits.NESTING else ():
        if (depth := depth + (1 if bracket in "[(" else -1)) > limits.NESTING:
            raise GrammarError(f"brackets are nested more than {limits.NESTING} deep, which is the limit")
    try:
        return _parser().parse(text)
    except lark.UnexpectedInput as error:
        if getattr(error, "token", None) is not None and error.token.type == "$END":  # type: ignore[attr-defined]
            raise GrammarError("the fact ends too early", len(text)) from None
        place = error.pos_in_stream or 0
        raise GrammarError(f"{text[place : place + 12]!r} is not expected here", place) from None


def _unquoted(token: str) -> Quoted:
    def plain(escape: re.Match[str]) -> str:
        if escape[3]:
            return _ESCAPED.get(escape[3], escape[3])
        code = int(escape[1] or escape[2], 16)
        if code == 0 or 0xD800 <= code < 0xE000:
            raise GrammarError(f"{escape[0]} is no character")
        return chr(code)

    pieces = re.findall(rf"(?:\\.|[^{token[0]}\\])+|{token[0] * 2}", token[1:-1])
    return Quoted("".join(token[0] if piece == token[0] * 2 else _ESCAPE.sub(plain, piece) for piece in pieces))


@cache
def _parser() -> Any:
    import lark

    class Builder(lark.Transformer[Any, Any]):
        terms = list

        def compound(self, parts: list[Any]) -> Compound:
            return Compound(*parts)

        def sequence(self, parts: list[Any]) -> list[Any]:
            return parts[0] if parts else []

        def prefixed(self, parts: list[Any]) -> list[Any]:
            first, rest = parts
            return [*first, *rest] if isinstance(rest, list) else [*first, rest]

        def bare(self, parts: list[Any]) -> str:
            return str(parts[0])

        def quoted(self, parts: list[Any]) -> str:
            return _unquoted(parts[0])

    return lark.Lark(_GRAMMAR, start="term", parser="lalr", transformer=Builder())
