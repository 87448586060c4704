"""The sets of items that are clustered: the entities of a type, or the linked pairs of two types."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from relatum.data.database import Database
from relatum.data.graph import run_starts

Signature = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Group:
    types: Signature
    items: np.ndarray  # (items, 1 or 2) entity codes, sorted

    def places(self, items: np.ndarray) -> np.ndarray:
        """Give each item's place here, or -1."""
        ours, theirs = _keys(self.items), _keys(items)
        places = ours.searchsorted(theirs)
        return np.where(np.append(ours, -2)[places] == theirs, places, -1)


def groups_of(database: Database, *, pairs: bool) -> list[Group]:
    groups = [Group((name,), database.members(code)[:, None]) for code, name in enumerate(database.types.ids)]
    found: dict[Signature, list[np.ndarray]] = {}
    for _, signature, rows in projections(database) if pairs else ():
        found.setdefault(signature, []).append(_keys(rows))
    for signature, parts in sorted(found.items()):
        keys = np.sort(np.concatenate(parts))
        groups.append(Group(signature, np.stack(np.divmod(keys[run_starts(keys)], 2**32), axis=1, dtype=np.int32)))
    return groups


def projections(database: Database) -> Iterator[tuple[str, Signature, np.ndarray]]:
    """Give each relation's name, with the types and the pairs at each two of its positions."""
    for name, relation in database.named_relations():
        for positions in combinations(range(len(relation.roles)), 2):
            rows = relation.rows[:, positions]
            rows = rows[(rows >= 0).all(axis=1)]
            kinds = _keys(database.entity_types[rows])
            for kind in np.unique(kinds).tolist():
                yield name, tuple(database.types.ids[code] for code in divmod(kind, 2**32)), rows[kinds == kind]


def _keys(items: np.ndarray) -> np.ndarray:
    """Give each item one number, which is negative if it has an unknown entity."""
    keys = items[:, 0].astype(np.int64)
    return keys if items.shape[1] == 1 else keys << 32 | items[:, 1]
