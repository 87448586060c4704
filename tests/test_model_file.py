import errno
import json
import os
import pickle

import numpy as np
import pytest
import saved_models
from safetensors.numpy import save

import relatum
from relatum import InputError, RelatumError
from relatum.embeddings.models import MODELS
from relatum.store import archive


def test_a_saved_model_is_the_same_model(model, model_file, world):
    loaded = relatum.load(model_file)
    assert loaded.predict(tail="Euro", relation="uses_currency").equals(
        model.predict(tail="Euro", relation="uses_currency")
    )
    assert loaded.evaluate(world) == model.evaluate(world)
    assert (loaded.valid, loaded.settings, loaded.epochs) == (model.valid, model.settings, model.epochs)


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "truncated or damaged"),
        (lambda content: content[:200], "truncated or damaged"),
        (lambda content: flipped(content, len(content) // 2), "truncated or damaged"),
        (lambda content: content.replace(b'dim\\": 64', b'dim\\": 32'), "truncated or damaged"),
        (lambda content: content.replace(b'format\\": 1', b'format\\": 9'), "format 9, from a newer relatum"),
        (lambda content: b"", "not a relatum model"),
        (lambda content: b"a\tr\tb\n" * 99, "not a relatum model"),
        (lambda content: pickle.dumps({"weights": [1.0]}), "not a relatum model"),
        (lambda content: save({"w": np.zeros(3)}, {"format": "pt"}), "not a relatum model"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(model_file, write, damage, message):
    with pytest.raises(InputError, match=message):
        relatum.load(write(damage(model_file.read_bytes())))


def test_a_failed_save_leaves_the_old_model_and_no_litter(model, model_file, write, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write(model_file.read_bytes(), "model")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(RelatumError, match="No space left"):
        model.save(path)
    assert path.read_bytes() == model_file.read_bytes()
    assert list(path.parent.iterdir()) == [path]


def test_a_model_never_replaces_another_kind_of_file(model, write):
    data = write("a\tr\tb\n")
    for attempt in (lambda: model.save(data), lambda: relatum.train(data, data)):
        with pytest.raises(InputError, match="not a relatum model, so it is left alone"):
            attempt()
    assert data.read_text() == "a\tr\tb\n"


def leaves(tree):
    branches = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list | tuple) else None
    return [tree] if branches is None else [leaf for branch in branches for leaf in leaves(branch)]


@pytest.mark.parametrize(
    "path", sorted(saved_models.FOLDER.glob("*/*.relatum")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_model_of_every_format_opens_and_answers_as_it_did(path):
    recorded = json.loads(path.with_name("answers.json").read_text())[path.stem]
    assert leaves(saved_models.answers(relatum.load(path))) == pytest.approx(leaves(recorded), abs=0.02)


def test_the_present_format_has_a_fixture_of_every_kind():
    kinds = {path.stem for path in (saved_models.FOLDER / f"format-{archive.FORMAT}").glob("*.relatum")}
    assert kinds == {"auto", "rules", *MODELS, "classes", "number", "tree", "features"}
