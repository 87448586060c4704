"""A small model of each kind, and what it answers. Run this file once for each new format, to add its fixtures.

The files of a released format are never made again: `test_model_file.py` checks that they still open, whole.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import relatum
from relatum.embeddings.models import MODELS
from relatum.store.archive import FORMAT

FOLDER = Path(__file__).with_name("models")


def tables():
    """Made-up people, who know their neighbours. Those with a cat are calm."""
    random, ids = np.random.default_rng(0), [f"p{number}" for number in range(24)]
    pets = random.choice(["cat", "dog"], 24)
    person = pl.DataFrame({
        "id": ids, "name": [f"Person {number}" for number in range(24)], "age": random.integers(20, 70, 24),
        "joined": np.datetime64("2020-02-01") + np.arange(24), "mood": np.where(pets == "cat", "calm", "lively"),
    })  # fmt: skip
    pairs = [(ids[a], ids[(a + step) % 24]) for a in range(24) for step in (1, -1)]
    return {
        "person": person,
        "knows": pl.DataFrame(pairs, ["person_id", "other_person_id"], orient="row"),
        "pet": pl.DataFrame({"id": [f"a{number}" for number in range(24)], "person_id": ids, "kind": pets}),
    }


def made():
    data, common = tables(), {"quiet": True, "threads": 1}
    for kind in ("auto", "rules"):
        yield kind, relatum.train(data, model=kind, effort="low", **common, **({"dim": 8} if kind == "auto" else {}))
    for name in MODELS:  # only the first has probabilities, whose judge is most of a file
        yield name, relatum.train(data, model=name, dim=8, epochs=3, valid=None if name == "ComplEx" else 0, **common)
    common |= {"folds": 2}
    yield "classes", relatum.train(data, target="mood", time=False, **common)
    yield "number", relatum.train(data, target="age", time="joined", **common)
    yield "tree", relatum.train(data, target="mood", model="tree", time=False, **common)
    yield "features", relatum.features(data, k=2, quiet=True)


def answers(model):
    """Use every part of the file."""
    if isinstance(model, relatum.Features):
        return {"groups": model.assign(tables()).memberships("person").rows(), "meanings": model.meanings.height}
    if isinstance(model, relatum.LabelModel):
        told = {"labels": model.predict(tables(), everything=True).sort("entity").rows(), "tree": model.tree}
        return told | {"reason": model.explain("p3")["reasons"][0]["text"]}
    found = model.predict(head="Person 3", relation="knows", top=24, include_known=True).sort("tail")
    told = {"answers": found.select("tail", "tail_name", "score", "probability").rows(), "facts": model.facts}
    if model.kind in ("auto", "rules"):
        told |= {"rules": model.rules().height, "reason": model.explain("p3", "knows", "p4")["reasons"][0]["facts"]}
    return told | {"valid": model.valid and model.valid.mrr}


if __name__ == "__main__":
    (folder := FOLDER / f"format-{FORMAT}").mkdir(parents=True)
    recorded = {}
    for name, model in made():
        model.save(folder / f"{name}.relatum")
        recorded[name] = answers(model)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(told)}" for name, told in recorded.items())
    (folder / "answers.json").write_text(f"{{\n{lines}\n}}\n")
