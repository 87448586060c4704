"""Tables with planted groups and skewed degrees."""

import numpy as np
import polars as pl


def planted(entities, groups=6, facts_each=10, seed=0):
    """Give the tables and each entity's group. A group has its own mix of relations, neighbours and values."""
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=entities)
    fame = random.pareto(1.2, entities) + 1
    heads = random.integers(entities, size=entities * facts_each)
    towards = np.where(random.random(len(heads)) < 0.7, group[heads], random.integers(groups, size=len(heads)))
    tails = np.empty_like(heads)
    for number in range(groups):
        members, wanted = np.flatnonzero(group == number), towards == number
        tails[wanted] = random.choice(members, wanted.sum(), p=fame[members] / fame[members].sum())
    relation = np.where(random.random(len(heads)) < 0.5, group[heads], random.integers(groups, size=len(heads)))
    ids = pl.Series([f"e{number:07}" for number in range(entities)])
    colour = np.where(random.random(entities) < 0.6, group, random.integers(groups, size=entities))
    tables = {"thing": pl.DataFrame({"id": ids, "colour": [f"c{c}" for c in colour], "size": random.normal(group, 2)})}
    for number in range(groups):
        ours = relation == number
        tables[f"r{number}"] = pl.DataFrame({"from_id": ids.gather(heads[ours]), "to_id": ids.gather(tails[ours])})
    return tables, group
