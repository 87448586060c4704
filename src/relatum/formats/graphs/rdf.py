"""What RDF means as a graph: literals are attributes, labels are display names, and `rdf:type` gives types."""

import zlib
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from relatum.data.database import Source
from relatum.data.graph import ROLES
from relatum.formats.graphs.rdf_syntax import OWN_BASE, read_terms
from relatum.formats.graphs.statements import Statements
from relatum.formats.options import ReadOptions

_W3 = "http://www.w3.org/"
_RDF, _RDFS, _OWL = f"{_W3}1999/02/22-rdf-syntax-ns#", f"{_W3}2000/01/rdf-schema#", f"{_W3}2002/07/owl#"
_TYPE = f"{_RDF}type"
_LABELS = [
    f"{_RDFS}label", f"{_W3}2004/02/skos/core#prefLabel", "http://schema.org/name", "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name", "http://purl.org/dc/terms/title", "http://purl.org/dc/elements/1.1/title",
]  # fmt: skip
_OF_PROPERTIES = [
    *(_RDFS + name for name in ("domain", "range", "subPropertyOf", "isDefinedBy")),
    *(_OWL + name for name in ("inverseOf", "equivalentProperty", "imports", "versionIRI")),
]
_OF_THINGS = [f"{_RDFS}seeAlso", f"{_OWL}sameAs", f"{_OWL}differentFrom"]  # a blank node with these is no scaffolding
_KINDS = {
    r"integer|int|long|short|byte|decimal|float|double|gYear|\w+Integer|unsigned\w+": "number",
    "date|dateTime|dateTimeStamp": "date", "boolean": "flag",
}  # fmt: skip
_UNLABELLED = r"^_:[0-9a-f]{24,32}$"  # the parser's random name for a blank node that has none


def read_rdf(path: Path, options: ReadOptions, scope: str = "") -> Statements:
    """Blank nodes are local to a file, so with several files each has a `scope`."""
    options.refuse("RDF", "columns", "header", "delimiter")
    links, literals, syntax = read_terms(path, options.encoding)
    links, literals = _named(links, literals, scope)
    literals = _cut_up(literals)
    is_type = pl.col("relation") == _TYPE
    facts = _without_scaffolding(links.filter(~is_type))
    types = links.filter(is_type).select(id="head", type="tail").cast(pl.String)
    types = types.filter(~_is_vocabulary("type"), ~pl.col("type").str.starts_with("_:"))
    labels = _labels(literals)
    values = literals.filter(~pl.col("relation").is_in(_LABELS)).with_columns(pl.col("relation").cast(pl.String))
    values = values.with_columns(column=_short_names(values["relation"], labels))
    ids = pl.concat([facts[role].unique() for role in ROLES]).unique().cast(pl.String)
    ids = pl.concat([ids, types["id"]]).unique()
    ends = pl.DataFrame({"id": ids, "label": _local_names(ids)}).filter(pl.col("id") != pl.col("label"))
    others = {
        "types": len(types), "labels": len(literals) - len(values), "attribute values": len(values),
        "of the ontology's structure, and left out": len(links) - len(types) - len(facts),
    }  # fmt: skip
    return Statements(
        facts, labels=pl.concat([labels, ends]), types=types.with_columns(type=_short_names(types["type"], labels)),
        values=values.select(pl.col("head").cast(pl.String).alias("id"), "column", "value"), kinds=_kinds(values),
        sources=(Source(str(path), syntax, False, {}, len(facts), others=others),),
    )  # fmt: skip


def _named(links: pl.DataFrame, literals: pl.DataFrame, scope: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Turn each distinct term into its name: an IRI without its brackets, or a blank node's label."""
    columns = [*links, literals["head"], literals["relation"]]
    terms = pl.concat([column.unique() for column in columns]).unique()
    texts = terms.cast(pl.String)
    if texts.str.contains(_UNLABELLED).any():  # those are numbered as they come
        terms = pl.concat(columns).unique(maintain_order=True)
        random = (texts := terms.cast(pl.String)).str.contains(_UNLABELLED)
        mark = zlib.crc32(texts.filter(~random).str.join().item().encode()) % 10**6  # another file's are other nodes
        texts = (f"_:anonymous{mark:06}." + random.cum_sum().cast(pl.String)).zip_with(random, texts)
    names = texts.str.strip_prefix("<").str.strip_suffix(">")
    if scope:
        names = (f"_:{scope}." + names.str.slice(2)).zip_with(names.str.starts_with("_:"), names)
    if len(own := names.str.starts_with(OWN_BASE).arg_true()):
        names.scatter(own, [unquote(name.removeprefix(OWN_BASE)) or OWN_BASE for name in names.gather(own)])
    codes = terms.to_physical().to_numpy()
    places = np.zeros(codes.max(initial=0) + 1, np.uint32)
    places[codes] = np.arange(len(codes))
    coded = names.cast(pl.Categorical)
    renamed = [coded.gather(places[column.to_physical().to_numpy()]).alias(column.name) for column in columns]
    return pl.DataFrame(renamed[:3]), literals.with_columns(renamed[3:])


def _cut_up(literals: pl.DataFrame) -> pl.DataFrame:
    """Add the `value`, and the `mark` after it: a language or a datatype."""
    text = pl.col("tail")
    literals = literals.with_columns(mark=text.str.split('"').list.last())
    value = text.str.strip_suffix(pl.col("mark"))
    is_plain = ~text.str.contains("\\", literal=True)
    decoded = pl.when(~is_plain).then(value).str.json_decode(pl.String)  # pyoxigraph writes only JSON's escapes
    return literals.with_columns(
        value=pl.when(is_plain).then(value.str.strip_prefix('"').str.strip_suffix('"')).otherwise(decoded)
    )


def _is_vocabulary(column: str) -> pl.Expr:
    text = pl.col(column).cast(pl.String)
    return text.str.starts_with(_RDF) | text.str.starts_with(_RDFS) | text.str.starts_with(_OWL)


def _without_scaffolding(links: pl.DataFrame) -> pl.DataFrame:
    """Leave out the cells of lists, OWL's restrictions and axioms, statements about statements and about properties."""
    relations = links.select(pl.col("relation").unique())
    if not relations.select(_is_vocabulary("relation").any()).item():
        return links
    structural = relations.filter(_is_vocabulary("relation"), ~pl.col("relation").is_in(_OF_THINGS))["relation"]
    is_structural = pl.col("relation").is_in(structural.implode())
    is_blank = pl.col("head").cat.starts_with("_:")
    scaffolding = links.filter(is_structural & is_blank)["head"].unique().implode()
    relation = pl.col("relation")
    return links.filter(
        ~pl.col("head").is_in(scaffolding), ~pl.col("tail").is_in(scaffolding), ~relation.is_in(_OF_PROPERTIES),
        ~relation.cat.starts_with(_RDF), pl.col("tail") != f"{_RDF}nil",
    )  # fmt: skip


def _labels(literals: pl.DataFrame) -> pl.DataFrame:
    """Prefer English, then no language; then the more usual property."""
    labels = literals.filter(pl.col("relation").is_in(_LABELS), pl.col("value").str.contains(r"\S"))
    mark = pl.col("mark")
    order = (
        ~mark.str.contains("^@en(-|$)"),
        mark.str.starts_with("@"),
        pl.col("relation").cast(pl.String).cast(pl.Enum(_LABELS)),
    )
    if not labels["head"].is_unique().all():
        labels = labels.sort(*order, "mark", "value")
    return labels.select(id=pl.col("head").cast(pl.String), label="value")


def _local_names(iris: pl.Series) -> pl.Series:
    last = iris.str.split("/").list.last().str.split("#").list.last()
    return last.zip_with(iris.str.contains("://", literal=True) & (last != ""), iris)


def _short_names(iris: pl.Series, labels: pl.DataFrame) -> pl.Series:
    """Name classes or properties by their label or their last part, except where two would then be alike."""
    distinct = iris.unique()
    known = labels.filter(pl.col("id").is_in(distinct.implode())).unique("id", keep="first")
    short = distinct.replace_strict(known["id"], known["label"], default=None, return_dtype=pl.String)
    short = short.fill_null(_local_names(distinct))
    return iris.replace(distinct, short.zip_with(short.is_unique(), distinct))


def _kinds(values: pl.DataFrame) -> dict[str, str]:
    marks = values.select("column", "mark").unique().group_by("column").agg("mark")
    return {
        column: kind
        for column, seen in marks.rows()
        for names, kind in _KINDS.items()
        if pl.Series(seen).str.contains(f"XMLSchema#({names})>$").all()
    }
