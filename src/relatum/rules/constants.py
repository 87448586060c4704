"""Rules with constants, such as speaks(X, Spanish) <= borders(X, Brazil): one trait implies another.

There are too many to list, so each is counted when a query needs it, and they follow new facts at once. A rule's
track record for an entity is that of the *other* holders of its body, so no fact ever counts for itself.
"""

import numpy as np

from relatum.rules import tally as at
from relatum.rules.links import Links, answers_of, edges_of, find, wide
from relatum.rules.tally import ANCHOR, CANDIDATE, UNSEEN_WRONG, Tally, add_row, keep_three
from relatum.runtime.compiling import jit

HUB = 5_000  # a trait with more holders is no body, and an entity with more answers is no witness
_LEAST_PROPOSING = 0.05  # confidence


def trait_keys(links: Links, rules: np.ndarray) -> np.ndarray:
    """Turn rows of (entity, direction) for the head's group, then for the body's, into the kernels' sorted keys."""
    heads, bodies = links.groups(rules[:, 0], rules[:, 1]), links.groups(rules[:, 2], rules[:, 3])
    return np.unique((heads * len(links.sizes) + bodies)[(heads >= 0) & (bodies >= 0)])


@jit()
def is_forbidden(links: Links, forbidden: np.ndarray, entity: int, direction: int, body: int) -> bool:
    """The rule's head is the trait of being among the answers of (entity, direction)."""
    head = find(links.directions, links.first_groups[entity], links.first_groups[entity + 1], direction)
    return bool(find(forbidden, 0, len(forbidden), head * len(links.sizes) + body) >= 0)


@jit(inline="always")
def _note(rows: np.ndarray, slot: int, side: int, right: int, others: int, own: bool) -> None:
    """`own` tells that the rule's body has the relation of its head."""
    confidence = np.float32(right) / (np.float32(others) + UNSEEN_WRONG)
    keep_three(rows, slot, side + at.BEST_CONSTANT, confidence)
    rows[slot, side + at.CONSTANTS] += confidence
    rows[slot, side + at.CONSTANT_SQUARES] += confidence * confidence
    rows[slot, side + at.CONSTANT_RULES] += 1
    rows[slot, side + at.SUPPORTED] += confidence * np.float32(right)
    if own:
        rows[slot, side + at.BEST_OWN] = max(rows[slot, side + at.BEST_OWN], confidence)
        rows[slot, side + at.OWN] += confidence


@jit(error_model="numpy")
def by_anchor_traits(
    links: Links, forbidden: np.ndarray, anchor: int, direction: int, tally: Tally, widening: bool
) -> None:
    """Tally the rules whose body is a trait of the anchor. If `widening`, give a row to every new answer."""
    first_groups, directions, first_edges, ends, traits, sizes, _ = links
    slots, entities, rows, size, stored, rights, _, touched, last_asked = tally
    low, high = edges_of(links, anchor)
    for edge in range(low, high):
        trait, count = traits[edge], 0
        if sizes[trait] > HUB:
            continue
        for holding in range(first_edges[trait], first_edges[trait + 1]):
            holder = ends[holding]
            if last_asked[holder, 0] != direction:  # queries come by direction, so this is seldom
                group = find(directions, first_groups[holder], first_groups[holder + 1], direction)
                last_asked[holder, 0], last_asked[holder, 1] = direction, first_edges[group]
                last_asked[holder, 2] = sizes[group] if group >= 0 and sizes[group] <= HUB else 0
            if holder != anchor:
                for answer in range(last_asked[holder, 1], last_asked[holder, 1] + last_asked[holder, 2]):
                    touched[count] = end = ends[answer]
                    count += rights[end] == 0
                    rights[end] += 1
        own = directions[trait] == direction ^ 1
        # The answer for which this trait would be the very fact. A loop is that from both of its ends.
        itself = ends[edge] if own or (directions[trait] == direction and ends[edge] == anchor) else -1
        for place in range(count):
            end = touched[place]
            right, slot, rights[end] = rights[end], slots[end], 0
            if end == itself or (slot < 0 and (stored[end] or not widening)):
                continue
            if len(forbidden) and is_forbidden(links, forbidden, wide(end), direction ^ 1, wide(trait)):
                continue
            if slot < 0:
                slot = add_row(slots, entities, rows, size, end)
            _note(rows, slot, ANCHOR, right, sizes[trait] - 1, own)


@jit()
def count_traits(
    links: Links, forbidden: np.ndarray, anchor: int, direction: int, counts: np.ndarray, touched: np.ndarray
) -> np.ndarray:
    """Count how many of a query's known answers hold each trait that may be a body. Give the traits touched."""
    count, traits, sizes = 0, links.traits, links.sizes
    for answer in answers_of(links, anchor, direction):
        if len(answers_of(links, wide(answer), direction ^ 1)) <= HUB:
            low, high = edges_of(links, wide(answer))
            for edge in range(low, high):
                touched[count] = trait = traits[edge]
                count += counts[trait] == 0
                counts[trait] += 1
    for trait in touched[:count]:
        if sizes[trait] > HUB or (len(forbidden) and is_forbidden(links, forbidden, anchor, direction, wide(trait))):
            counts[trait] = 0
    return touched[:count]


@jit(error_model="numpy")
def propose_holders(links: Links, traits: np.ndarray, tally: Tally, column: int) -> None:
    """Give a row to the holders of the most telling of the counted `traits`, and add their promise to a column."""
    slots, entities, rows, size, stored, _, counts = tally[:7]
    first_edges, ends, sizes = links.first_edges, links.ends, links.sizes
    for trait in traits:
        confidence = np.float32(counts[trait]) / (sizes[trait] - 1 + UNSEEN_WRONG)
        if confidence >= _LEAST_PROPOSING and counts[trait] < sizes[trait]:
            for edge in range(first_edges[trait], first_edges[trait + 1]):
                if not stored[ends[edge]]:
                    slot = slots[ends[edge]]
                    if slot < 0:
                        slot = add_row(slots, entities, rows, size, ends[edge])
                    rows[slot, column] += confidence * confidence


@jit(error_model="numpy")
def by_candidate_traits(links: Links, anchor: int, direction: int, tally: Tally, chosen: np.ndarray) -> None:
    """Tally the rules whose body is a trait of a candidate, and its shared neighbours, after `count_traits`."""
    _, directions, _, ends, traits, sizes, degrees = links
    _, entities, rows, _, stored, marks, counts = tally[:7]
    first, last = edges_of(links, anchor)
    for edge in range(first, last):
        marks[ends[edge]] += 1
    for slot in chosen:
        candidate = wide(entities[slot])
        low, high = edges_of(links, candidate)
        itself, shared, rare = np.int32(stored[candidate]), 0, np.float32(0)
        for edge in range(low, high):
            trait, end = traits[edge], ends[edge]
            if marks[end] and end != anchor and end != candidate:
                shared += marks[end]
                rare += np.float32(marks[end]) / np.float32(degrees[end])
            if counts[trait] > itself:
                own = directions[trait] == direction
                if end != anchor or not (own or (candidate == anchor and directions[trait] == direction ^ 1)):
                    _note(rows, slot, CANDIDATE, counts[trait] - itself, sizes[trait] - 1, own)
        rows[slot, at.SHARED], rows[slot, at.RARE_SHARED] = shared, rare
        rows[slot, at.LOOP] = loop = candidate == anchor
        rows[slot, at.LINKED] = marks[candidate] - itself * (1 + loop)
    for edge in range(first, last):
        marks[ends[edge]] = 0


@jit()
def strongest(links: Links, forbidden: np.ndarray, tally: Tally, least_right: int, most: int) -> np.ndarray:
    """List up to `most` rules for each head trait that are right for `least_right` holders and a tenth of them all.

    A row has the head's group, the body's group, and how often the rule is right.
    """
    counts, found = tally.by_trait, [(0, 0, 0)]
    for anchor in range(len(links.degrees)):
        for head in range(links.first_groups[anchor], links.first_groups[anchor + 1]):
            if links.sizes[head] >= least_right:
                traits = count_traits(links, forbidden, anchor, wide(links.directions[head]), counts, tally.touched)
                confidences = counts[traits] / (links.sizes[traits] + UNSEEN_WRONG)
                good = np.flatnonzero((counts[traits] >= least_right) & (confidences >= 0.1) & (traits != head))
                for place in good[np.argsort(-confidences[good], kind="mergesort")[:most]]:
                    found.append((head, wide(traits[place]), wide(counts[traits[place]])))
                counts[traits] = 0
    return np.array(found)[1:]
