"""The `capacity` and `compare` commands."""

import numpy as np
import pytest
from test_theory import cells

import relatum
from relatum import InputError
from relatum.analysis import capacity, theory
from relatum.analysis.puzzles import FORMS, puzzle
from relatum.embeddings.models import MODELS


@pytest.mark.parametrize("kind", FORMS)
def test_a_puzzle_states_each_fact_once_and_hides_only_heads(kind):
    graph, control = (puzzle(kind, np.random.default_rng(0), control=flag) for flag in (False, True))
    facts, truths = graph.shown()
    stated = dict(zip(map(tuple, facts.tolist()), truths, strict=True))
    assert [stated[tuple(fact)] for fact in facts.tolist()] == truths.tolist()
    assert stated.keys().isdisjoint(map(tuple, graph.facts[graph.hidden, -1].tolist()))
    assert np.array_equal(graph.truths[:, -1], control.truths[:, -1])
    assert graph.auc(graph.truths - 0.5) == graph.fit(graph.truths - 0.5) == 1
    assert graph.auc(np.ones(graph.truths.shape)) == 0.5


@pytest.mark.parametrize(("name", "kind"), cells(theory.RULED_OUT))
def test_what_theory_rules_out_fails_by_measurement(name, kind):
    cell = capacity.pattern_cell(MODELS[name], kind, seed=3)
    assert (cell["learned"], cell["fit"], cell["note"]) == (False, 0, None)


def test_complex_learns_the_patterns_and_fits_any_truth(cli):
    (entry,) = cli("capacity", "--model", "complex", "--json").json["models"]
    assert all(cell["learned"] and cell["control_auc"] < 0.8 for cell in entry["patterns"].values())
    assert [kind for kind, cell in entry["patterns"].items() if cell["note"]] == ["composition"]
    assert entry["arbitrary"][0] < 0.9 < entry["arbitrary"][-1] == 1
    assert entry["counterexamples"] == [True, True, None]


def test_each_counterexample_stops_its_model(cli, monkeypatch):
    monkeypatch.setattr(capacity, "_STEPS", 1)
    monkeypatch.setattr(capacity, "DIMS", (2,))
    rows = [
        line.split() for line in cli("capacity", "--model", "DistMult,TransE", "--model", "RotatE").out.splitlines()
    ]
    assert {row[0]: row[-3:] for row in rows if len(row) == 6 and row[0] in MODELS} == {
        "DistMult": ["no", "yes", "-"], "TransE": ["yes", "no", "no"], "RotatE": ["yes", "yes", "no"],
    }  # fmt: skip


def test_a_comparison_is_the_mean_and_spread_of_plain_runs(world):
    options = {"dim": 16, "epochs": 4, "quiet": True}
    table = relatum.compare(world, ["transe", "ComplEx"], seeds=2, seed=5, **options)
    runs = [relatum.train(world, model="TransE", seed=seed, **options).evaluate(world).mrr for seed in (5, 6)]
    row = table.filter(model="TransE").row(0, named=True)
    assert (row["mrr"], row["mrr_spread"]) == pytest.approx((np.mean(runs), np.std(runs, ddof=1)))
    assert table["valid_mrr"].is_sorted(descending=True)


def test_compare_splits_unsplit_data(cli):
    result = cli("compare", "example:world", "--model", "DistMult", "--seeds", 1, "--dim", 8, "--epochs", 1)
    assert "has no test part" in result.err
    assert result.out.splitlines()[1].startswith("DistMult")


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["DistMult", "ComplEx"], {"dim": 7}, "must be even"),
        ("rules", {"dim": 8}, "--dim acts on an embedding"),
        ("Word2Vec", {}, "--model must be one of"),
        (None, {"dims": 8}, "no setting called dims"),
        (None, {"seeds": 0}, "--seeds must be"),
    ],
)
def test_compare_refuses_before_it_reads_or_trains(models, options, message):
    with pytest.raises(InputError, match=message):
        relatum.compare("no such file", models, **options)
