"""Facts for loading back into a triple store or Neo4j, under their original ids."""

from pathlib import Path
from urllib.parse import quote

import polars as pl

from relatum.data.graph import ROLES
from relatum.formats.graphs.neo4j import SPACED
from relatum.formats.graphs.rdf_syntax import OWN_BASE
from relatum.runtime.errors import InputError, listed
from relatum.runtime.progress import log

NTRIPLES_MARK, NEO4J_MARK = "# Facts predicted by relatum", "relatum_probability:double"


def write_ntriples(facts: pl.DataFrame, path: Path) -> None:
    facts = _facts(facts, "N-Triples")
    named = facts.filter(~pl.any_horizontal(pl.col("head", "tail").str.starts_with("_:")))
    if len(named) < len(facts):
        log.warning(
            f"{len(facts) - len(named):,} facts are left out: they have a blank node, which no other file can name."
        )
    names = pl.concat([named[role] for role in ROLES]).unique().sort()
    iris = pl.Series([name if _is_iri(name) else OWN_BASE + quote(name, safe="") for name in names], dtype=pl.String)
    if (iris != names).any():
        log.warning(
            f"Names that are no IRIs, such as {listed(names.filter(iris != names).head(1))}, are put under {OWN_BASE}"
        )
    lines = named.select(
        pl.format("<{}> <{}> <{}> .", *(pl.col(role).replace(names, iris) for role in ROLES)).alias(NTRIPLES_MARK)
    )
    lines.write_csv(path, quote_style="never")


def write_neo4j(facts: pl.DataFrame, path: Path) -> None:
    facts = _facts(facts, "Neo4j's CSV")
    spaces = facts.select(pl.col("head", "tail").str.extract(SPACED)).unique().sort(pl.all())
    if len(spaces) > 1:
        pairs = listed(f"{start} to {end}" for start, end in spaces.rows())
        raise InputError(
            f"A Neo4j file links one pair of id spaces, and these facts link {pairs}. "
            "Write a file for each, with --relation or --candidates."
        )
    start, end = (f"({space})" if space else "" for space in (spaces.row(0) if len(spaces) else (None, None)))
    head, tail = (pl.coalesce(pl.col(side).str.extract(SPACED, 2), side) for side in ROLES[::2])
    probability = pl.col("probability") if "probability" in facts.columns else pl.lit(None, pl.Float64)
    columns = {f":START_ID{start}": head, f":END_ID{end}": tail, ":TYPE": pl.col("relation"), NEO4J_MARK: probability}
    facts.select(**columns).write_csv(path, quote_style="non_numeric")


def _facts(frame: pl.DataFrame, kind: str) -> pl.DataFrame:
    if not set(ROLES) <= set(frame.columns):
        raise InputError(f"Only facts can be written as {kind}. End the file's name in .csv, .tsv, .parquet or .json.")
    return frame.with_columns(pl.col(ROLES).cast(pl.String))


def _is_iri(name: str) -> bool:
    from pyoxigraph import NamedNode

    try:
        NamedNode(name)
    except ValueError:
        return False
    return not name.startswith(OWN_BASE)
