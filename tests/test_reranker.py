"""Training the default predictor: what it may see, and what its parts compute."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from helpers import facts_of, frame

import relatum
from relatum.completion import reranking
from relatum.completion.evidence.gathering import Evidence
from relatum.completion.fitting import Run
from relatum.embeddings.trainer import Trainer
from relatum.learning.calibration import Calibration, probability
from relatum.learning.forest import Forest
from relatum.learning.lists import Lists

LOW = {"effort": "low", "quiet": True}


def parts(world):
    return {part: world.graph(part).to_frame() for part in world.parts}


def test_the_default_beats_both_of_its_parts(auto, world):
    embedding = relatum.FactModel(replace(auto._predictor, reranker=None))
    rules = relatum.train(world, model="rules", **LOW)
    assert auto.evaluate(world).mrr > max(embedding.evaluate(world).mrr + 0.03, rules.evaluate(world).mrr - 0.01)
    assert rules.evaluate(world).mrr > 0.8


def test_the_default_passes_the_published_accuracy_on_kinship(graphs):
    assert relatum.train(graphs / "kinship", **LOW).evaluate(graphs / "kinship").mrr >= 0.88


def test_a_reranker_that_does_worse_leaves_the_order_to_the_embedding(world, monkeypatch):
    judge = reranking.Reranking._judge

    def upside_down(*arguments):
        fitted, scores = judge(*arguments)
        return fitted, -scores

    monkeypatch.setattr(reranking.Reranking, "_judge", upside_down)
    model = relatum.train(world, **LOW)
    assert model.evaluate(world) == relatum.FactModel(replace(model._predictor, reranker=None)).evaluate(world)


def test_replacing_the_test_facts_changes_no_prediction(auto, world):
    other = relatum.train(parts(world) | {"test": frame([("Aaa", "admires", "Norway")])}, **LOW)
    assert other.predict(top=500, search=2000).equals(auto.predict(top=500, search=2000))
    assert other.rules().equals(auto.rules())


@pytest.mark.parametrize("valid", [None, 0])
def test_no_example_is_among_the_facts_that_its_evidence_came_from(world, monkeypatch, valid):
    trained_on, examples = {}, []
    sampler, again, gather = Trainer.sampler, Run.again, reranking.gather
    sampled = []

    def recording_again(*arguments):
        embedding = again(*arguments)
        trained_on[id(embedding)] = sampled[-1]
        return embedding

    def checking(evidence, held, *arguments, **options):
        anchors, directions, answers = held.queries().T
        assert not evidence.links.has(anchors, directions, answers).any()
        assert evidence.rules.mined is evidence.links
        if evidence.learned:
            seen = trained_on.get(id(evidence.learned.opinion.embedding), sampled[0])
            assert not held.contains(seen).any()
        examples.append(bool(evidence.learned))
        return gather(evidence, held, *arguments, **options)

    monkeypatch.setattr(Trainer, "sampler", lambda *given: sampled.append(given[1].facts) or sampler(*given))
    monkeypatch.setattr(Run, "again", recording_again)
    monkeypatch.setattr(reranking, "gather", checking)
    relatum.train(world.graph("train"), valid=valid, **LOW)
    assert set(examples) == {True, False}


@pytest.mark.parametrize("model", ["auto", "rules"])
def test_random_facts_cannot_be_told_from_false_ones(model):
    """Any leak of a fact into its own evidence, in training or in judging, would set the stored ones apart."""
    random = np.random.default_rng(0)
    drawn = frame((f"e{a}", f"r{r}", f"e{b}") for a, r, b in random.integers([150, 3, 150], size=(4000, 3)) if a != b)
    stored, false = drawn.unique(maintain_order=True).pipe(lambda facts: (facts[:2000], facts[2000:]))
    trained = relatum.train(stored, model=model, **LOW)
    assert trained.valid.mrr < 0.07
    true, wrong = (trained.predict(facts=facts)["probability"] for facts in (stored, false))
    assert max(true.quantile(0.99), wrong.quantile(0.99)) < 0.02
    assert true.mean() < 1.5 * wrong.mean()


def test_ctrl_c_while_reranking_keeps_the_embedding_and_resumes(auto_file, world, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Evidence, "shortlists", interrupt)
        partial = relatum.train(world, tmp_path / "model", **LOW)
    assert partial.interrupted
    assert partial.predict(head="Peru", relation="speaks")["probability"].null_count() == 10
    relatum.train(world, tmp_path / "model", resume=True, **LOW)
    assert (tmp_path / "model").read_bytes() == auto_file.read_bytes()


@pytest.mark.parametrize("model", ["auto", "rules"])
def test_a_toy_graph_gets_the_obvious_answer(model):
    couples = [(f"wife{i}", "spouse", f"husband{i}") for i in range(6)]
    trained = relatum.train(frame(couples + [fact[::-1] for fact in couples[1:]]), model=model, quiet=True)
    assert trained.predict(top=1).row(0)[:3] == couples[0][::-1]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_smallest_graphs_train(size):
    model = relatum.train(frame([("a", "r", "b"), ("c", "r", "d"), ("a", "s", "a")][:size]), **LOW)
    assert len(model.predict(head="b", relation="r")) >= 1


def test_a_forbidden_rule_is_neither_kept_nor_told(world):
    symmetry, constant = "borders(X, Y) <= borders(Y, X)", "in_country(X, China) <= in_time_zone(X, Asia/Shanghai)"
    free, bound = (relatum.train(world, model="rules", forbid=banned, **LOW) for banned in (None, [symmetry, constant]))
    for rule, fact in ((symmetry, ("Peru", "borders", "Chile")), (constant, ("Wuhan", "in_country", "China"))):
        assert [rule in model.rules()["rule"] for model in (free, bound)] == [True, False]
        assert rule not in [reason["rule"] for reason in bound.explain(*fact, top=50)["reasons"]]
    assert facts_of(world) >= {("Peru", "borders", "Chile"), ("Wuhan", "in_country", "China")}


def test_forbidding_a_rule_of_one_step_leaves_that_link_unused():
    couples = [(f"wife{i}", "spouse", f"husband{i}") for i in range(60)]
    facts = frame(couples + [fact[::-1] for fact in couples[1:]])
    model = relatum.train(facts, model="rules", forbid="spouse(X, Y) <= spouse(Y, X)", **LOW)
    assert model.explain(*couples[0][::-1])["reasons"][0]["kind"] == "none"


def test_validating_one_relation_says_nothing_against_the_others(world):
    model = relatum.train(world.graph("train"), relations=["borders"], **LOW)
    test = world.graph("test").to_frame().filter(relation="in_country")
    assert model.predict(facts=test)["probability"].median() > 0.2


def random_lists(lists=300, length=20):
    random = np.random.default_rng(0)
    columns = random.normal(size=(lists * length, 4)).astype(np.float16)
    labels = random.random(len(columns)) < probability(2 * columns[:, 0] * np.sign(columns[:, 1]) - 3)
    ones = np.ones(len(columns), np.float32)
    starts, groups = np.arange(lists + 1) * length, random.integers(3, size=len(columns))
    return Lists(columns, groups, labels, ones, starts, ones[:lists], 0 * ones[:lists]), random


def test_the_slopes_are_those_of_the_loss():
    lists, random = random_lists(12, 6)
    sample = lists.sample(np.ones(72, bool), np.zeros(72, np.float32), 2, random)
    scores = random.normal(-2, size=len(sample.rows))

    def loss(scores):
        total = 0.5 * sample.weights @ (np.logaddexp(0, scores) - sample.labels * scores)
        for rows in np.split(np.arange(len(scores)), sample.starts[1:-1]):
            right, wrong = rows[sample.labels[rows]], rows[~sample.labels[rows]]
            total += np.log1p(sample.counts[wrong] @ np.exp(scores[wrong]) / np.exp(scores[right])).sum()
        return total

    steps = 1e-3 * np.eye(len(scores))
    first, second = sample.slopes(scores)
    assert first == pytest.approx([(loss(scores + h) - loss(scores - h)) / 2e-3 for h in steps], abs=1e-3)
    assert second == pytest.approx(
        [(loss(scores + h) + loss(scores - h) - 2 * loss(scores)) / 1e-6 for h in steps], abs=1e-3
    )


def test_the_forest_scores_as_lightgbm_does(monkeypatch):
    (lists, random), boosters, train = random_lists(), [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *arguments: boosters.append(train(*arguments)) or boosters[0])
    forest = Forest.fit(lists, np.ones(6000, bool), np.full(6000, -3, np.float32), 20, random)
    expected = boosters[0].predict(np.c_[lists.columns, lists.groups])
    assert expected.std() > 0.2
    assert forest.scores(lists.columns, lists.groups) == pytest.approx(expected, abs=1e-4)


def test_calibration_gives_the_chance_of_being_true_among_the_facts_left():
    """Half of the true facts are held out, and the scores are too timid."""
    random = np.random.default_rng(0)
    odds = random.normal(-6, 5, 400_000)
    true = random.random(len(odds)) < probability(odds)
    held = true & (random.random(len(odds)) < 0.5)
    chances = probability(Calibration.fit(odds / 2, held, np.ones(len(odds)))(odds / 2))[~held]
    bins = np.digitize(chances, [0.05, 0.2, 0.4, 0.6, 0.8])
    assert np.bincount(bins, chances - true[~held]) / np.bincount(bins) == pytest.approx(np.zeros(6), abs=0.08)
