"""Facts that are given after training, in the model's codes."""

from dataclasses import replace

import numpy as np

from relatum.completion.attributes import graph_of
from relatum.completion.types import Types
from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.runtime.errors import InputError, listed, quoted
from relatum.runtime.progress import log


def coded_additions(old: Graph, types: Types, database: Database, graph: Graph) -> tuple[Graph, Types]:
    """`graph` is all or part of `database`. New entities get the codes after those of `old`, and their types."""
    graph, codes = types.later(old.entities, database, graph)
    typed, graph = graph.entities, graph.compact()
    values = types.attributes.rows(database, typed.ids)
    if not len(graph):
        raise InputError("--data holds no facts: no row links two entities. Check it with `relatum inspect`.")
    if not database.schema:
        graph = Graph(_respelled(graph.entities, old.entities), _respelled(graph.relations, old.relations), graph.facts)
    if strangers := graph.relations.ids.filter(old.relations.codes(graph.relations.ids) < 0).to_list():
        if len(strangers) == len(graph.relations):
            raise InputError(
                f"--data has none of the model's relations: it has {listed(strangers, 3)}, and the model "
                f"{listed(old.relations.ids, 3)}. Check its columns, or train on it."
            )
        log.warning(f"The model has no rules for {listed(strangers)}, so those facts of --data are not used.")
    entities = old.entities.extended(graph.entities)
    added, new = graph.coded_as(entities, old.relations), entities.ids[len(old.entities) :]
    log.info(f"Using {len(added):,} facts of --data, with {len(new):,} new entities.")
    added = added.union(graph_of(values).coded_as(entities, old.relations)) if len(values) else added
    return added, replace(types, codes=np.r_[types.codes, codes[typed.codes(new)]])


def _respelled(names: Names, known: Names) -> Names:
    """A display name, or another letter case, means what it does in a query."""
    codes = known.resolve(names.ids)
    if not len(places := np.flatnonzero((codes >= 0) & (known.codes(names.ids) < 0))):
        return names
    meant, more = known.ids.gather(codes[places]), f", and {len(places) - 1:,} more likewise" * (len(places) > 1)
    log.warning(f"In --data, {quoted(names.ids[int(places[0])])} is taken for the model's {quoted(meant[0])}{more}.")
    return Names(names.ids.clone().scatter(places, meant), names.labels)
