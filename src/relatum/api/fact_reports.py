"""Asking a fact model for all that its page shows."""

from typing import Any

import polars as pl

from relatum.api.data import Data
from relatum.api.fact_model import FactModel
from relatum.data.graph import ROLES
from relatum.formats.options import ReadOptions
from relatum.formats.sources import read_database
from relatum.report.facts import Proposals, Tested, facts_page
from relatum.report.output import checked_page, write_page
from relatum.runtime.files import PathLike
from relatum.runtime.threads import thread_count


def report_facts(
    model: FactModel, output: PathLike, held_out: Data, query: dict[str, Any], top: int, title: str | None,
    force: bool, threads: int | None, quiet: bool,
) -> None:  # fmt: skip
    path, threads, tested = checked_page(output, held_out, top, force), thread_count(threads), None
    if held_out is not None:
        database = read_database(held_out, ReadOptions(), familiar=model._predictor.learned.relations)
        evaluation = model.evaluate(database, threads=threads, quiet=quiet)
        tested = Tested(evaluation, database.graph("test" if database.parts else None))
    proposals = _proposals(model, {role: name for role, name in query.items() if name is not None}, top, threads, quiet)
    write_page(facts_page(model._predictor, proposals, tested, title, threads, quiet), path)


def _proposals(model: FactModel, query: dict[str, Any], top: int, threads: int, quiet: bool) -> Proposals:
    """A model without probabilities can rank one query's answers, but cannot compare those of different queries."""
    known, judged = model._predictor.stated, model._predictor.reranker is not None
    if not (judged or query):
        return Proposals([], {}, None)
    rows = model.predict(**query, top=top, explain=judged, threads=threads, quiet=quiet).to_dicts()
    for row in rows:
        row["names"] = [row.get(f"{role}_name") or row[role] for role in ROLES]
        row["contributions"] = {kind: by for kind, by in (row.get("contributions") or {}).items() if by is not None}
        row |= {"reasons": row.get("reasons") or [], "known": bool(row.get("known"))}
    names = {role: known.relations if role == "relation" else known.entities for role in query}
    codes = {role: int(names[role].require(pl.Series([str(name)]), role)[0]) for role, name in query.items()}
    return Proposals(rows, {role: names[role].display()[code] for role, code in codes.items()}, codes.get("relation"))
