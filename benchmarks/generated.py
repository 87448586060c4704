"""Seeded graphs with skewed degrees, types and planted rules. Run it to write one: ENTITIES FACTS FILE."""

import sys

import numpy as np
import polars as pl

TYPES, PLAIN, PLANTED = 8, 28, 3  # relations; and rules of each of three kinds
_COMMUNITY = 50  # entities of one type
_HELD = 0.8  # of the facts that a rule implies


def generated(entities, facts, seed=0):
    """Give about that many facts, with ids such as `T3::17`.

    Two in three lie within a community, which spans the types. The others go to hubs. Three relations are
    symmetric, three have an inverse, and three follow from a path of two others.
    """
    random, each = np.random.default_rng(seed), entities // TYPES
    shares = 1 / np.arange(3, PLAIN + 3)
    sizes = (0.76 * facts * shares / shares.sum()).astype(int)
    ends = np.c_[np.arange(PLAIN) % TYPES, random.integers(TYPES, size=PLAIN)]
    ends[:PLANTED, 1] = ends[:PLANTED, 0]
    ends[2 * PLANTED : 3 * PLANTED, 1] = ends[3 * PLANTED : 4 * PLANTED, 0]
    pairs = []
    for size, (first, second) in zip(sizes, ends, strict=True):
        heads = np.where(
            random.random(size) < 0.8, random.integers(each, size=size), each * random.random(size) ** 3
        ).astype(int)
        near = (heads // _COMMUNITY * _COMMUNITY + _COMMUNITY * random.random(size) ** 2).astype(int) % each
        hubs = ((each ** random.random(size)).astype(int) * 7919 + len(pairs)) % each
        pairs.append(np.c_[heads + first * each, np.where(random.random(size) < 2 / 3, near, hubs) + second * each])

    def most_of(rows):
        return rows[random.random(len(rows)) < _HELD]

    for rule in range(PLANTED):
        pairs[rule] = np.r_[pairs[rule], most_of(pairs[rule][:, ::-1])]
        pairs.append(most_of(pairs[PLANTED + rule][:, ::-1]))
        body, onward, next_of = pairs[2 * PLANTED + rule], pairs[3 * PLANTED + rule], np.full(entities, -1)
        next_of[onward[:, 0]] = onward[:, 1]
        pairs.append(most_of(np.c_[body[:, 0], next_of[body[:, 1]]][next_of[body[:, 1]] >= 0]))
    names = pl.select(pl.format("T{}::{}", pl.int_range(entities) // each, pl.int_range(entities))).to_series()
    rows, relations = np.concatenate(pairs), np.repeat(np.arange(len(pairs)), [len(rows) for rows in pairs])
    labels = pl.Series([f"r{number}" for number in range(len(pairs))])
    frame = pl.DataFrame(
        {"head": names.gather(rows[:, 0]), "relation": labels.gather(relations), "tail": names.gather(rows[:, 1])}
    )
    return frame.unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=seed).head(facts)


if __name__ == "__main__":
    generated(int(sys.argv[1]), int(sys.argv[2])).write_csv(sys.argv[3], separator="\t")
