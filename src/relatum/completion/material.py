"""Which facts a run learns from, and which it validates on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relatum.completion.attributes import Attributes
from relatum.completion.types import Types
from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.data.splitting import eligible_facts, hold_out
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log

_HELD_SHARE = 0.1


@dataclass(frozen=True)
class Material:
    train: Graph  # has only names that its facts use; attributes' values are among its facts
    valid: Graph
    own_hold_out: bool  # if so, `valid` has the codes of `train`, and is learned in the end
    test: Graph  # only for filtering the reported ranks: it must not shape the model
    types: Types


def material_from(
    database: Database, share: float | None, most: int, relations: Sequence[str], seed: int, *, with_attributes: bool
) -> Material:
    """Use the supplied validation part or, failing that, hold out `share` of the facts of `relations`.

    Without a share, hold out a tenth, up to `most` facts.
    """
    everything = database.graph()
    given = database.graph("train") if "train" in database.parts else everything
    if (database.parts and "train" not in database.parts) or not len(given):
        raise InputError("This split has no training facts. Add a train file, or name the one file to learn from.")
    train, valid, own_hold_out = _parts(database, given, share, most, relations, seed)
    attributes = Attributes({})
    if with_attributes and database.attributes:
        attributes, values = Attributes.of(database, everything)
        train = train.union(Graph(_labelled(values.entities, everything.entities), values.relations, values.facts))
        valid = Graph(train.entities, train.relations, valid.facts) if own_hold_out else valid
    test = database.graph("test") if "test" in database.parts else valid.none()
    return Material(train, valid, own_hold_out, test, Types.of(database, train.entities, attributes))


def _labelled(names: Names, known: Names) -> Names:
    return Names(names.ids, known.labels.extend_constant(None, 1).gather(known.codes(names.ids)))


def _parts(
    database: Database, given: Graph, share: float | None, most: int, relations: Sequence[str], seed: int
) -> tuple[Graph, Graph, bool]:
    train = given.compact()
    if "valid" in database.parts:
        valid = database.graph("valid")
        valid = valid.where(~given.contains(valid.facts)).compact()
        if len(valid):
            if share is not None or len(relations):
                raise InputError(
                    "--valid and --relation choose facts to hold out, but this data has a valid part already."
                )
            return train, valid, False
        if share != 0:
            log.warning("The valid part has no fact that the training part lacks, so some training facts are held out.")
    if share == 0 and len(relations):
        raise InputError("--relation chooses the facts to hold out, and --valid 0 holds out none. Leave one out.")
    eligible = eligible_facts(train, relations)
    count = int(np.count_nonzero(eligible))
    size = min(round(_HELD_SHARE * count), most) if share is None else round(share * count)
    rest, valid = hold_out(train, [size], eligible, seed)
    if share != 0 and not len(valid):
        log.warning("No fact can be held out without losing an entity or a relation, so the model is not validated.")
    return rest, valid, True
