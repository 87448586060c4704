"""RDF files as rows of terms. pyoxigraph parses, and restates every syntax as N-Triples for polars to cut up."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from relatum.formats.text import chunks, suffix_of, text_pieces
from relatum.runtime import limits
from relatum.runtime.errors import InputError
from relatum.runtime.threads import streamed

SYNTAXES = {
    ".nt": "N_TRIPLES", ".ntriples": "N_TRIPLES", ".nq": "N_QUADS", ".nquads": "N_QUADS", ".ttl": "TURTLE",
    ".turtle": "TURTLE", ".n3": "TURTLE", ".trig": "TRIG", ".rdf": "RDF_XML", ".owl": "RDF_XML", ".xml": "RDF_XML",
}  # fmt: skip
OWN_BASE = "urn:relatum:/"  # of relative IRIs, and of the names that relatum writes if they are no IRIs
_AT_ONCE = 50_000
_WITHOUT_GRAPH = r'^("(?:[^"\\]|\\.)*"\S*|<<.*>>|\S+)'
_MOST_ENTITY_TEXT = 1024
# Most dumps are written just as the parser would restate them. This matches only such lines, and not all of those.
_PART = r"(?:[-A-Za-z0-9._~!$&'()*+,;=:@/?]|%[0-9A-Fa-f]{2})*"
_IRI = rf"<[a-z]+://[-A-Za-z0-9.]+(?:/{_PART})?(?:#{_PART})?>"
_RESOURCE = rf"(?:{_IRI}|_:[A-Za-z0-9]+)"
_LITERAL = rf'"(?:[^"\\\x00-\x1f\x7f\x{{fffe}}\x{{ffff}}]|\\["\\n])*"(?:@[a-z]{{2,3}}|\^\^{_IRI})?'
_PLAIN_LINES = rf"\A(?:{_RESOURCE} {_IRI} (?:{_RESOURCE}|{_LITERAL}) \.\n)*\z"
Terms = tuple[pl.DataFrame, pl.DataFrame]


def is_rdf(path: Path) -> bool:
    return suffix_of(path) in SYNTAXES


def read_terms(path: Path, encoding: str | None) -> tuple[pl.DataFrame, pl.DataFrame, str]:
    """Give the statements between resources, those with a literal, and the syntax. Terms are as N-Triples has them."""
    import pyoxigraph

    pieces = text_pieces(path, encoding or _declared_encoding(path))
    syntax, threads = getattr(pyoxigraph.RdfFormat, SYNTAXES[suffix_of(path)]), pl.thread_pool_size()

    def of_lines(piece: tuple[int, bytes]) -> Terms:
        line, text = piece
        if not pl.Series([text]).cast(pl.String).str.contains(_PLAIN_LINES).item():
            text = b"".join(_restated(path, b"".join(_checked(path, [text])), syntax, line))
        return _terms(text, has_graphs=False)

    if syntax == pyoxigraph.RdfFormat.N_TRIPLES:
        found = streamed(of_lines, pieces, threads)
    else:
        texts = _checked(path, (text for _, text in pieces))
        stream = io.BufferedReader(_Stream(_checked_xml(path, texts) if syntax.name == "RDF/XML" else texts), 1 << 16)
        if suffix_of(path) == ".owl" and not re.match(rb"\s*<[?!]|\s*<[\w:]+\s", stream.peek(1)):
            syntax = pyoxigraph.RdfFormat.TURTLE  # ontologies are saved under that suffix in either
        found = streamed(partial(_terms, has_graphs=syntax.supports_datasets), _restated(path, stream, syntax), threads)
    links, literals = map(pl.concat, zip(*found or [_terms(b"", has_graphs=False)], strict=True))
    return links, literals, syntax.name


def _restated(path: Path, source: Any, syntax: Any, first_line: int = 1) -> Iterator[Any]:
    import pyoxigraph

    quads = pyoxigraph.parse(source, syntax, base_iri=OWN_BASE)
    try:
        while block := pyoxigraph.serialize(islice(quads, _AT_ONCE), format=pyoxigraph.RdfFormat.N_QUADS):
            yield block
    except SyntaxError as error:
        line = f":{first_line + error.lineno - 1}" if error.lineno else ""
        raise InputError(
            f"{path}{line}: this is not valid {syntax.name}: {error.msg}\nCorrect it, or export it again."
        ) from None


def _terms(block: Any, has_graphs: bool) -> Terms:
    lines = pl.read_csv(
        block, has_header=False, separator="\n", quote_char=None, schema={"line": pl.String}, raise_if_empty=False
    )
    fields = pl.col("line").str.strip_suffix(" .").str.splitn(" ", 3)
    rows = lines.select(fields.struct.rename_fields(["head", "relation", "tail"]).struct.unnest())
    if has_graphs:
        rows = rows.with_columns(pl.col("tail").str.extract(_WITHOUT_GRAPH))
    is_literal = rows["tail"].str.starts_with('"')
    literals = rows.filter(is_literal).cast({"head": pl.Categorical, "relation": pl.Categorical})
    return rows.filter(~is_literal).cast(pl.Categorical), literals


def _declared_encoding(path: Path) -> str | None:
    start = next(chunks(path), b"") if SYNTAXES[suffix_of(path)] == "RDF_XML" else b""
    declared = re.match(rb"""<\?xml[^>]{0,99}encoding=["']([\w-]+)""", start.removeprefix(codecs.BOM_UTF8))
    return declared[1].decode() if declared else None


def _checked(path: Path, texts: Iterable[bytes]) -> Iterator[bytes]:
    """Refuse triple terms that would take the parser's whole stack."""
    depth = 0
    for text in texts:
        for mark in re.findall(rb"<<\(|\)>>", text) if b"(" in text and b"<<(" in text else ():  # one byte is quicker
            if (depth := max(depth + (1 if mark == b"<<(" else -1), 0)) > limits.NESTING:
                raise InputError(f"{path} nests terms more than {limits.NESTING} deep, which is the limit.")
        yield text


def _checked_xml(path: Path, texts: Iterable[bytes]) -> Iterator[bytes]:
    """Refuse entities that would take the whole memory, and a file that is cut short, which the parser accepts."""
    entities: dict[bytes, int] = {}
    closing = None
    for place, text in enumerate(texts):
        if not place:
            text = re.sub(rb"""^(<\?xml[^>]{0,99}?)\s+encoding=["'][\w-]+["']""", rb"\1", text)  # it is UTF-8 by now
            root = re.search(rb"<((?:\w+:)?RDF)\s", text[: 1 << 16])
            closing = b"</" + root[1] if root else None
        for name, value in re.findall(rb"""<!ENTITY[\s%]*(\S+)\s+("[^"]*"|'[^']*')""", text):
            entities[name] = len(value) + sum(entities.get(used, 0) for used in re.findall(rb"&([^;&]+);", value))
            if entities[name] > _MOST_ENTITY_TEXT:
                raise InputError(
                    f"{path} declares an XML entity of over {_MOST_ENTITY_TEXT:,} bytes, which is the limit. "
                    "Export it again, without entities."
                )
        closing = None if closing and closing in text else closing
        yield text
    if closing:
        raise InputError(f"{path} is cut short: it has no {closing.decode()}>. Copy or export it again.")


class _Stream(io.RawIOBase):
    def __init__(self, texts: Iterator[bytes]) -> None:
        self._texts, self._rest = texts, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._texts, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
