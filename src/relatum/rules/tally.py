"""The evidence that one query's rules give for each entity that they reach."""

from typing import NamedTuple

import numpy as np

from relatum.runtime.compiling import jit

# The columns, each with the size under which its values hardly differ from nothing. "Best" is by confidence.
OF_PAIR = {
    "best path": 0.01, "second path": 0.01, "third path": 0.01, "paths": 0.01, "paths squared": 1e-3,
    "path rules": 1, "repeated paths": 0.01, "best of 1 step": 0.01, "best of 2 steps": 0.01, "best of 3 steps": 0.01,
    "best of more steps": 0.01, "shortest": 0.3, "flow both ways": 1e-4, "linked": 1, "loop": 1,
    "shared neighbours": 1, "rare shared neighbours": 0.01,
}  # fmt: skip
# These stand twice: as seen from the anchor, and from the candidate.
OF_SIDE = {
    "best answered path": 0.01, "answered paths": 0.01, "best flow": 1e-4, "flows": 1e-4, "confident flow": 1e-4,
    "all flow": 1e-3, "best flow precision": 0.01,
    "best constant": 0.03, "second constant": 0.03, "third constant": 0.03, "constants": 0.03,
    "constants squared": 3e-3, "constant rules": 1, "supported constants": 0.1, "best own constant": 0.03,
    "own constants": 0.03,
}  # fmt: skip
(
    BEST, _, _, TOTAL, SQUARES, RULES, REPEATED, BY_LENGTH, _, _, _, SHORTEST, FLOW, LINKED, LOOP, SHARED, RARE_SHARED,
) = range(len(OF_PAIR))  # fmt: skip
(
    BEST_ANSWERED, ANSWERED, BEST_FLOW, FLOWS, CONFIDENT_FLOW, ALL_FLOW, BEST_PRECISION, BEST_CONSTANT, _, _, CONSTANTS,
    CONSTANT_SQUARES, CONSTANT_RULES, SUPPORTED, BEST_OWN, OWN,
) = range(len(OF_SIDE))  # fmt: skip
ANCHOR, CANDIDATE, WIDTH = len(OF_PAIR), len(OF_PAIR) + len(OF_SIDE), len(OF_PAIR) + 2 * len(OF_SIDE)

UNSEEN_WRONG = np.float32(5)  # added to every rule's predictions, so that a rule of few cases is trusted less


class Tally(NamedTuple):
    """One thread's working space. Between queries, no entity has a row or a count."""

    slots: np.ndarray  # each entity's row, or -1
    entities: np.ndarray  # of each row
    rows: np.ndarray
    size: np.ndarray  # the rows in use
    stored: np.ndarray  # whether each entity is an answer already
    by_entity: np.ndarray  # counts
    by_trait: np.ndarray  # counts
    touched: np.ndarray  # the places of the counts in use
    last_asked: np.ndarray  # of each entity: a direction, and the first edge and the number of its answers in it

    @classmethod
    def of(cls, entities: int, groups: int) -> "Tally":
        return cls(
            np.full(entities, -1, np.int32), np.empty(entities, np.int32), np.empty((entities, WIDTH), np.float32),
            np.zeros(1, np.int64), np.zeros(entities, np.bool_), np.zeros(entities, np.int32),
            np.zeros(groups, np.int32), np.empty(max(entities, groups) + 1, np.int32),
            np.full((entities, 3), -1, np.int64),
        )  # fmt: skip


@jit(inline="always")
def add_row(slots: np.ndarray, entities: np.ndarray, rows: np.ndarray, size: np.ndarray, entity: int) -> int:
    slot: int = size[0]
    slots[entity], entities[slot], size[0] = slot, entity, slot + 1
    for column in range(WIDTH):
        rows[slot, column] = 0
    return slot


@jit(inline="always")
def keep_three(rows: np.ndarray, slot: int, column: int, value: np.float32) -> None:
    """Keep the three highest values, from `column` on."""
    first, second = rows[slot, column], rows[slot, column + 1]
    rows[slot, column], rows[slot, column + 1] = max(first, value), max(second, min(first, value))
    rows[slot, column + 2] = max(rows[slot, column + 2], min(second, value))
