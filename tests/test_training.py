import signal
import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from helpers import frame, started

import relatum
from relatum import InputError, RelatumError
from relatum.completion import checkpoints
from relatum.embeddings import penalty
from relatum.embeddings.settings import Wishes
from relatum.embeddings.stopping import after_check
from relatum.embeddings.tiles import Tiles
from relatum.embeddings.trainer import Trainer
from relatum.runtime.threads import Team

QUICK = {"model": "ComplEx", "dim": 32, "epochs": 6, "quiet": True}


def parts(world):
    return {part: world.graph(part).to_frame() for part in world.parts}


def stop_in(monkeypatch, epoch, error):
    """Raise `error` after the first step of that epoch."""
    run_epoch = Trainer.run_epoch

    def stop(batches):
        raise error

    def stopping(self, sampler, number, epochs, after_step):
        run_epoch(self, sampler, number, epochs, stop if number == epoch else after_step)

    monkeypatch.setattr(Trainer, "run_epoch", stopping)
    monkeypatch.setattr(checkpoints, "_TRAINING_PER_WRITING", 0)


@pytest.mark.parametrize(("name", "least"), [("umls", 0.94), ("kinship", 0.85)])
def test_the_defaults_reach_the_published_accuracy(graphs, name, least):
    assert relatum.train(graphs / name, model="ComplEx", quiet=True).evaluate(graphs / name).mrr >= least


def test_distmult_learns(world):
    result = relatum.train(world, model="distmult", dim=63, epochs=20, quiet=True).evaluate(world)
    assert result.mrr > 3 * result.baseline.mrr


def test_the_same_seed_gives_the_same_file_in_any_order_of_rows(world, tmp_path):
    rows = world.graph().to_frame()
    for name, data, seed in (("a", rows, 1), ("b", rows.sample(fraction=1, shuffle=True, seed=0), 1), ("c", rows, 2)):
        relatum.train(
            data, tmp_path / name, seed=seed, threads=2, effort="low", dim=128, epochs=2, batch=512, quiet=True
        )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert not relatum.load(tmp_path / "a").vectors().equals(relatum.load(tmp_path / "c").vectors())


def test_the_test_part_does_not_touch_the_model(world):
    other = parts(world) | {"test": frame([("Aaa", "admires", "Norway")])}
    first, second = (relatum.train(data, **QUICK) for data in (world, other))
    assert first.vectors().equals(second.vectors())
    assert first.predict(tail="Euro", relation="uses_currency").equals(
        second.predict(tail="Euro", relation="uses_currency")
    )


def test_a_supplied_split_is_learned_from_its_training_part_alone(model, world):
    assert model.facts == len(world.graph("train"))
    assert model.valid.ranked == len(world.graph("valid"))
    assert model.evaluate(world, part="valid") == model.valid


def test_after_its_own_hold_out_the_model_has_learned_every_fact():
    """The facts are random, so the model can know only those that it was trained on."""
    pairs = np.random.default_rng(0).integers(60, size=(400, 2))
    facts = frame((f"e{a}", "r", f"e{b}") for a, b in pairs if a != b).unique()
    model = relatum.train(facts, model="ComplEx", valid=0.2, strength=0.001, quiet=True)
    assert model.valid.mrr < 0.3
    listed = model.predict(queries=facts.select("head", "relation").unique(), top=60, include_known=True)
    on_top = listed.filter(pl.col("rank") <= pl.col("known").sum().over("query"))
    assert on_top["known"].mean() > 0.98
    with pytest.raises(InputError, match=f"learned from all {len(facts)}"):
        model.evaluate(facts)


def test_validation_can_be_narrowed_or_skipped():
    assert list(relatum.train("example:world", relations=["speaks"], **QUICK).valid.by_relation) == ["speaks"]
    assert relatum.train("example:world", valid=0, **QUICK).valid is None


def test_a_graph_too_small_to_validate_still_trains(caplog):
    model = relatum.train(frame([("a", "r", "b"), ("c", "r", "d")]), model="ComplEx", quiet=True)
    assert "not validated" in caplog.text
    assert model.predict(head="a", relation="r", include_known=True)["tail"][0] == "b"


def test_training_stops_early_and_keeps_the_best(world, monkeypatch):
    seen = []

    def declining(tiles, queries, known):
        seen.append(tiles.embedding.entity_rows.clone())
        return np.full(len(queries), 1.0 + abs(len(seen) - 2))

    monkeypatch.setattr(Tiles, "ranks", declining)
    model = relatum.train(world, model="ComplEx", dim=8, epochs=60, strength=0.05, quiet=True)
    assert np.array_equal(model.vectors()[:, 2:].to_numpy(), seen[1])
    assert model.epochs < 20
    assert 3 < len(seen) < 12


def test_validation_corrects_a_penalty_that_starts_far_too_high(graphs, monkeypatch):
    fixed = relatum.train(graphs / "kinship", model="ComplEx", dim=128, strength=0.1, quiet=True)
    settings_for = Wishes.settings_for
    monkeypatch.setattr(Wishes, "settings_for", lambda *given: replace(settings_for(*given), strength=0.1))
    assert relatum.train(graphs / "kinship", model="ComplEx", dim=128, quiet=True).valid.mrr > fixed.valid.mrr + 0.1


@pytest.mark.parametrize("factor", [0.85, 1.15])
def test_the_penalty_rises_for_an_overconfident_model_and_falls_for_a_timid_one(model, factor):
    """The answers are drawn from the model's own scores times `factor`, so that factor fits them best."""
    embedding, random = model._predictor.embedded.embedding, np.random.default_rng(0)
    anchors, directions, _ = model._predictor.learned.queries()[::2].T
    scores = factor * embedding.scores(anchors, directions)
    queries = np.stack([anchors, directions, (scores + random.gumbel(size=scores.shape)).argmax(1)], axis=1)
    assert penalty.best_factor(1, Tiles(embedding, 2), queries) == pytest.approx(factor, abs=0.06)
    assert (penalty.steered(0.01, 1, Tiles(embedding, 2), queries) > 0.01) == (factor < 1)


def test_a_dip_within_the_noise_is_no_decline(model):
    embedding, peak = lambda: model._predictor.embedded.embedding, np.array([1, 0.5] * 50)
    best = after_check(None, embedding, 1, peak)
    assert after_check(best, embedding, 2, np.roll(peak, 1) - 0.01).epochs == 2
    assert after_check(best, embedding, 2, peak - 0.01).epochs == 1


@pytest.mark.parametrize("valid", [None, 0])
def test_a_diverged_model_is_never_saved(tmp_path, monkeypatch, valid):
    monkeypatch.setattr(Trainer, "run_epoch", lambda self, *_: self.embedding.entity_rows[3].fill_(np.nan))
    with pytest.raises(RelatumError, match="NaN"):
        relatum.train("example:world", tmp_path / "model", valid=valid, **QUICK)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("epoch", [1, 4, 6, 7])  # from 6 on, it is learning the held-out facts
def test_a_resumed_run_matches_an_unbroken_one(tmp_path, monkeypatch, epoch):
    relatum.train("example:world", tmp_path / "unbroken", **QUICK)
    with monkeypatch.context() as patch:
        stop_in(patch, epoch, SystemExit)
        with pytest.raises(SystemExit):
            relatum.train("example:world", tmp_path / "broken", **QUICK)
    with monkeypatch.context() as patch:
        stop_in(patch, 0, AssertionError("it began again"))
        relatum.train("example:world", tmp_path / "broken", resume=True, **QUICK)
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "unbroken"]


def test_resume_names_what_changed(world, tmp_path, monkeypatch):
    stop_in(monkeypatch, 2, KeyboardInterrupt)
    assert relatum.train(world, tmp_path / "model", threads=2, **QUICK).interrupted
    fewer = parts(world) | {"train": parts(world)["train"][1:]}
    for data, change, message in (
        (world, {"dim": 16}, "dim was 32 and is now 16"),
        (world, {"threads": 1}, "threads was 2 and is now 1"),
        (fewer, {}, "the facts differ"),
    ):
        with pytest.raises(InputError, match=message):
            relatum.train(data, tmp_path / "model", resume=True, **{"threads": 2, **QUICK, **change})


def test_ctrl_c_never_costs_a_finished_model(world, model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    with monkeypatch.context() as patch:
        stop_in(patch, 0, KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            relatum.train(world, tmp_path / "model", **QUICK)
    stop_in(monkeypatch, 2, KeyboardInterrupt)
    partial = relatum.train(world, tmp_path / "model", **QUICK)
    assert relatum.load(tmp_path / "model").vectors().equals(model.vectors())
    assert relatum.load(tmp_path / "model.interrupted").vectors().equals(partial.vectors())
    checkpoint = (tmp_path / "model.checkpoint").read_bytes()
    relatum.train(world, tmp_path / "model", seed=1, **QUICK)
    assert (tmp_path / "model.checkpoint").read_bytes() == checkpoint


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_real_signal_then_resume(cli, tmp_path, name):
    command = ["train", "example:world", "--dim", "128", "--batch", "512", "--epochs", "40", "--threads", "2"]
    command += ["--model", "ComplEx", "-o"]
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    with started(*command, broken) as process:
        while not (tmp_path / "broken.checkpoint").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, name))
        errors = process.communicate(timeout=120)[1]
    if name == "SIGINT":
        assert (process.returncode, "--resume" in errors, "Traceback" in errors) == (1, True, False)
        assert relatum.load(broken).interrupted
    else:
        assert not broken.exists()
    assert "Resuming after epoch" in cli(*command, broken, "--resume").err
    assert cli(*command, unbroken).status == 0
    assert broken.read_bytes() == unbroken.read_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_waits_for_a_safe_point_and_a_second_does_not():
    earlier, reached = signal.signal(signal.SIGINT, signal.default_int_handler), []

    def press(times):
        for count in range(times):
            signal.raise_signal(signal.SIGINT)
            reached.append(count)

    for times in (1, 2):
        with pytest.raises(KeyboardInterrupt), Team(2) as team:
            team.run(lambda part: part or press(times))  # noqa: B023
    assert reached == [0, 0]
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


def test_the_callers_torch_settings_neither_matter_nor_change(world):
    threads = torch.get_num_threads()
    expected = relatum.train(world, **QUICK).vectors()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            assert relatum.train(world, **QUICK).vectors().equals(expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 33}, "must be even"),
        ({"epochs": 0}, "--epochs must be a whole number from 1"),
        ({"learning_rate": float("nan")}, "--learning-rate must be"),
        ({"seed": -1}, "--seed must be"),
        ({"model": "GPT"}, "auto, rules, TransE, TransE-L1, RotatE"),
        ({"valid": 0.2}, "has a valid part already"),
        ({"model": "rules", "dim": 8}, "--dim acts on an embedding"),
        ({"model": "ComplEx", "forbid": ["borders(X, Y) <= borders(Y, X)"]}, "--forbid acts on rules"),
        ({"resume": True}, "needs the output"),
        ({"model": "ComplEx", "effort": "high", "dim": 8, "epochs": 1}, "--effort sets"),
    ],
)
def test_an_option_that_cannot_act_is_refused(world, options, message):
    with pytest.raises(InputError, match=message):
        relatum.train(world, **options)
