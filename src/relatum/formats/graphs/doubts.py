"""Signs, visible only in the whole graph, that a file was not laid out as it seemed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from relatum.data.database import Database, Source
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.progress import log

_ENOUGH_FACTS = 10  # among fewer, anything may be a coincidence


def check_first_rows(graph: Graph, files: Sequence[tuple[pl.DataFrame, Source]], familiar: Names | None) -> None:
    """Refuse a first row that is like a header: its three names occur nowhere else, as hardly any other row's do.

    Warn if only its relation is such a stranger.
    """
    heads, kinds, tails = graph.facts.T
    degrees = graph.degrees()
    rare = np.bincount(kinds)[kinds] == 1
    alone = rare & (degrees[heads] == 1) & (degrees[tails] == 1)
    for triples, source in files:
        if source.header or not len(triples) or (familiar and triples["relation"][0] in familiar.ids):
            continue
        kind = kinds == graph.relations.codes(triples["relation"][:1])[0]
        doubt = f"{source.name}:{source.title_lines + 1}: this line may be a header: {listed(triples.row(0))}\n"
        remedy = "Pass --header if it is one, or --no-header if it is a fact."
        if alone[kind].all() and len(graph) >= _ENOUGH_FACTS and alone.sum() <= 1 + len(graph) // 20:
            raise InputError(f"{doubt}None of its names occurs again. {remedy}")
        if rare[kind].all() and rare.sum() <= min(1 + len(graph.relations) // 10, len(graph) // 4):
            log.warning(f"{doubt}It is read as a fact, but its relation does not occur again. {remedy}")


def check_column_order(database: Database, source: Source) -> None:
    """Refuse a relation column that is full of entities, as when the order is head, tail, relation."""
    relations = database.relation_names
    if 2 * (database.entities.codes(relations.ids) >= 0).sum() < len(relations):
        return
    if len(graph := database.graph()) < _ENOUGH_FACTS:
        return
    for column, role, order in ((2, "tail", "1,3,2"), (0, "head", "2,1,3")):
        distinct = np.count_nonzero(np.bincount(graph.facts[:, column]))
        if 2 * distinct < len(graph.relations):
            raise InputError(
                f"{source.name}: the relation column holds {len(graph.relations):,} names, most of them entities, and "
                f"the {role} column only {distinct:,}. If the two are swapped, pass --columns {order}; if not, 1,2,3."
            )


def warn_of_stray_spaces(names: Names) -> None:
    """Names are kept exactly, so "Oslo " is not "Oslo". Where both occur, that is seldom meant."""
    trimmed = names.ids.str.strip_chars()
    stray = names.ids.filter((trimmed != names.ids) & trimmed.is_duplicated())
    if len(stray):
        log.warning(
            f"{len(stray):,} names differ from another only by outer spaces, such as {quoted(stray[0])}. "
            "They count as different names. If they are the same, remove the spaces."
        )
