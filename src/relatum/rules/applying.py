"""Applying rules to queries: shortlist the entities that they reach, and sum up the evidence for each.

The evidence for a fact is the same from either end. A stored fact gets the evidence that it would have if it were not.
"""

import numpy as np

from relatum.rules import tally as at
from relatum.rules.constants import by_anchor_traits, by_candidate_traits, count_traits, propose_holders
from relatum.rules.links import Links, answers_of, find, wide
from relatum.rules.paths import (
    ANSWERED_FLOW,
    ANSWERED_PAIRS,
    LEAST_SUPPORT,
    PAIRS,
    RIGHT,
    RIGHT_FLOW,
    Compiled,
)  # fmt: skip
from relatum.rules.tally import ANCHOR, CANDIDATE, UNSEEN_WRONG, WIDTH, Tally, add_row, keep_three
from relatum.rules.walking import Walk, walk
from relatum.runtime.compiling import jit

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_PROMISE = at.LOOP  # a column that is free until the shortlist is chosen


@jit(error_model="numpy")
def describe(
    links: Links, mined: Links, rules: Compiled, forbidden: np.ndarray, anchors: np.ndarray, directions: np.ndarray,
    first_seeds: np.ndarray, seeds: np.ndarray, extras: np.ndarray, space: Walk, tally: Tally,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    """Give the arrays of `Shortlists`.

    Query q has three runs of rows, with no entity twice: the seeds from first_seeds[2q]; up to extras[q] new answers
    that its rules favour; and, unlisted, the seeds from first_seeds[2q + 1].
    """
    room = len(seeds) + extras.sum()
    queries, candidates = np.empty(room, np.int64), np.empty(room, np.int64)
    known, listed = np.empty(room, np.bool_), np.empty(room, np.bool_)
    evidence, count = np.empty((room, WIDTH), np.float32), 0
    slots, entities, rows, size, stored = tally[:5]
    for query in range(len(anchors)):
        anchor, direction, widening = anchors[query], directions[query], extras[query] > 0
        answers = answers_of(links, anchor, direction)
        for answer in answers:
            stored[answer] = True
        seeded = 0
        for place in range(first_seeds[2 * query], first_seeds[2 * query + 2]):
            if slots[seeds[place]] < 0:
                add_row(slots, entities, rows, size, seeds[place])
                seeded += place < first_seeds[2 * query + 1]
        asked = size[0]
        counted = answers_of(mined, anchor, direction) if anchor < len(mined.degrees) else answers[:0]
        _by_paths(links, rules, anchor, direction, len(answers), counted, space, tally, widening)
        by_anchor_traits(links, forbidden, anchor, direction, tally, widening)
        traits = count_traits(links, forbidden, anchor, direction, tally.by_trait, tally.touched)
        if widening:
            propose_holders(links, traits, tally, wide(_PROMISE))
        shortlist = _shortlist(tally, seeded, extras[query])
        unlisted = np.ones(asked, np.bool_)
        unlisted[shortlist[shortlist < asked]] = False
        chosen = np.concatenate((shortlist, np.flatnonzero(unlisted)))
        by_candidate_traits(links, anchor, direction, tally, chosen)
        for place, slot in enumerate(chosen):
            listed[count] = place < len(shortlist)
            queries[count], candidates[count], known[count] = query, entities[slot], stored[entities[slot]]
            for column in range(WIDTH):
                evidence[count, column] = rows[slot, column]
            count += 1
        for trait in traits:
            tally.by_trait[trait] = 0
        for answer in answers:
            stored[answer] = False
        for entity in entities[: size[0]]:
            slots[entity] = -1
        size[0] = 0
    return queries[:count], candidates[:count], known[:count], listed[:count], evidence[:count]


@jit()
def _shortlist(tally: Tally, seeded: int, extras: int) -> np.ndarray:
    """Choose the first `seeded` rows, and the most promising of the others."""
    _, entities, rows, size, stored = tally[:5]
    promise = np.full(size[0], np.inf, np.float32)
    for slot in range(seeded, size[0]):
        constants = np.sqrt(rows[slot, ANCHOR + at.CONSTANT_SQUARES] + rows[slot, _PROMISE])
        paths = rows[slot, at.BEST] + rows[slot, ANCHOR + at.FLOWS] + 0.3 * rows[slot, CANDIDATE + at.FLOWS]
        promise[slot] = -np.inf if stored[entities[slot]] or paths + constants == 0 else paths + 0.3 * constants
    return np.asarray(highest(promise, seeded + extras))


@jit()
def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Give the places of the `count` highest values, ascending. Ties go to the earlier place; -inf never counts."""
    room = 4 * count + 64
    places, size, bar = np.empty(room, np.int64), 0, np.float32(-np.inf)
    for first in range(0, len(values) if count else 0, 32):
        stretch, above = values[first : first + 32], np.int32(0)
        for value in stretch:
            above = np.int32(above + (value > bar))
        if above:
            for place in range(first, first + len(stretch)):
                places[size] = place
                size += values[place] > bar
        if size > count and (size > room - 33 or first + 32 >= len(values)):
            held = values[places[:size]]
            bar = np.partition(held, size - count)[size - count]
            ties, size = count - np.count_nonzero(held > bar), 0
            for place in range(len(held)):
                ties -= held[place] == bar
                if held[place] > bar or (held[place] == bar and ties >= 0):
                    places[size] = places[place]
                    size += 1
    return places[:size]


@jit(inline="always", error_model="numpy")
def _track_record(counts: np.ndarray, rule: int, itself: np.float32) -> tuple[np.float32, ...]:
    """Give a rule's confidence; then, from each end, its precision among answered anchors, by pairs and by flow.

    `itself` is 1 to leave out one right prediction.
    """
    mirror, added = rule ^ 1, UNSEEN_WRONG
    right = (counts[rule, RIGHT] + counts[mirror, RIGHT]) / _TWO
    kept = (right - itself) / max(right, _ONE / _TWO)
    return (
        kept * right / ((counts[rule, PAIRS] + counts[mirror, PAIRS]) / _TWO + added),
        kept * counts[rule, RIGHT] / (counts[rule, ANSWERED_PAIRS] + added),
        kept * counts[mirror, RIGHT] / (counts[mirror, ANSWERED_PAIRS] + added),
        kept * counts[rule, RIGHT_FLOW] / (counts[rule, ANSWERED_FLOW] + _ONE),
        kept * counts[mirror, RIGHT_FLOW] / (counts[mirror, ANSWERED_FLOW] + _ONE),
    )


@jit(error_model="numpy")
def _by_paths(
    links: Links, rules: Compiled, anchor: int, direction: int, known: int, counted: np.ndarray, space: Walk,
    tally: Tally, widening: bool,
) -> None:  # fmt: skip
    """The query has `known` answers, of which the rules' track records include those in `counted`."""
    slots, entities, rows, size, stored = tally[:5]
    run_nodes, run_stops, arrivals, weights = space[:4]
    counts, shapes = rules.counts, rules.shapes
    for run in range(walk(links, rules.trie, direction, anchor, rules.reach, space)):
        rule = rules.rules[run_nodes[run]]
        if rule < 0:
            continue
        usual, length = _track_record(counts, rule, _ZERO), shapes[rule, 0]
        for arrival in range(run_stops[run - 1] if run else 0, run_stops[run]):
            end = arrivals[arrival]
            slot = slots[end]
            if slot < 0:
                if stored[end] or not widening:
                    continue
                slot = add_row(slots, entities, rows, size, end)
            record, out, back = usual, weights[arrival, 1], weights[arrival, 2]
            if stored[end]:
                if find(counted, 0, len(counted), end) >= 0:
                    if counts[rule, RIGHT] + counts[rule ^ 1, RIGHT] - 2 < LEAST_SUPPORT:
                        continue  # without this fact, it would not have been mined
                    record = _track_record(counts, rule, _ONE)
                if shapes[rule, 1]:
                    out *= np.float32(known / (known - 1))
                if shapes[rule, 2]:
                    rivals = len(answers_of(links, wide(end), direction ^ 1))
                    back *= np.float32(rivals / (rivals - 1))
            confidence, answered_out, answered_back, precision_out, precision_back = record
            _note_side(rows, slot, ANCHOR, confidence, answered_out, precision_out, out)
            _note_side(rows, slot, CANDIDATE, confidence, answered_back, precision_back, back)
            keep_three(rows, slot, at.BEST, confidence)
            rows[slot, at.TOTAL] += confidence
            rows[slot, at.SQUARES] += confidence * confidence
            rows[slot, at.RULES] += 1
            rows[slot, at.REPEATED] += confidence * (np.sqrt(weights[arrival, 0]) - _ONE)
            by_length = at.BY_LENGTH + min(length, 4) - 1
            rows[slot, by_length] = max(rows[slot, by_length], confidence)
            rows[slot, at.SHORTEST] = max(rows[slot, at.SHORTEST], _ONE / np.float32(length))
            rows[slot, at.FLOW] += np.sqrt(precision_out * out * precision_back * back)


@jit(inline="always")
def _note_side(
    rows: np.ndarray, slot: int, side: int, confidence: np.float32, answered: np.float32, precision: np.float32,
    flow: np.float32,
) -> None:  # fmt: skip
    rows[slot, side + at.BEST_ANSWERED] = max(rows[slot, side + at.BEST_ANSWERED], answered)
    rows[slot, side + at.ANSWERED] += answered
    rows[slot, side + at.BEST_FLOW] = max(rows[slot, side + at.BEST_FLOW], precision * flow)
    rows[slot, side + at.FLOWS] += precision * flow
    rows[slot, side + at.CONFIDENT_FLOW] += confidence * flow
    rows[slot, side + at.ALL_FLOW] += flow
    rows[slot, side + at.BEST_PRECISION] = max(rows[slot, side + at.BEST_PRECISION], precision)


@jit(error_model="numpy")
def best_confidences(
    links: Links, rules: Compiled, anchors: np.ndarray, directions: np.ndarray, space: Walk
) -> np.ndarray:
    """Give, for each query, the highest confidence of a path rule that predicts a new answer."""
    best, (run_nodes, run_stops, arrivals) = np.zeros(len(anchors), np.float32), space[:3]
    first_children = rules.trie.first_children
    for query, direction in enumerate(directions):
        if first_children[direction] == first_children[direction + 1]:
            continue
        for run in range(walk(links, rules.trie, direction, anchors[query], rules.reach, space)):
            rule = rules.rules[run_nodes[run]]
            if rule < 0:
                continue
            confidence = _track_record(rules.counts, rule, _ZERO)[0]
            if confidence > best[query]:
                answers = answers_of(links, anchors[query], direction)
                for arrival in range(run_stops[run - 1] if run else 0, run_stops[run]):
                    if find(answers, 0, len(answers), arrivals[arrival]) < 0:
                        best[query] = confidence
                        break
    return best
