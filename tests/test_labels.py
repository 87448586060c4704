"""Predicting labels: accuracy, leaks, time, later data and the commands."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from shops import shop
from sklearn import metrics
from sklearn.kernel_ridge import KernelRidge

import relatum
from relatum.labelling.reasons import contributions
from relatum.learning import kernels
from relatum.learning.metrics import measures

LEARNERS = {
    "low": {"effort": "low"}, "normal": {}, "high": {"effort": "high"},
    **{on: {"model": "tree", "on": on} for on in ("original", "latent", "both")},
}  # fmt: skip
every_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)


def train(tables, target="churned", **options):
    return relatum.train(tables, target=target, quiet=True, **{"time": False, "folds": 3} | options)


def changed(tables, table="customer", **columns):
    return tables | {table: tables[table].with_columns(**columns)}


def write(tables, folder):
    folder.mkdir()
    for name, frame in tables.items():
        frame.write_csv(folder / f"{name}.csv")
    return folder


def test_the_ridges_predict_as_refitting_does():
    random = np.random.default_rng(0)
    view, targets, train = (
        random.normal(0, 0.4, (30, 3)).astype(np.float32),
        random.normal(size=(20, 2)),
        np.arange(5, 25),
    )
    kernel = 1 + np.exp(-((view[:, None] - view) ** 2).sum(axis=2))
    (duals,), (found,) = kernels.Ridges([view]).fit(train, targets)
    for row in range(30):
        rest = train != row
        plain = KernelRidge(0.1, kernel="precomputed").fit(kernel[np.ix_(train[rest], train[rest])], targets[rest])
        np.testing.assert_allclose(found[row], plain.predict(kernel[[row]][:, train[rest]])[0], atol=1e-3)
    np.testing.assert_allclose(kernel[:5] @ duals, found[:5], atol=1e-3)


def test_the_measures_are_scikit_learns():
    random = np.random.default_rng(0)
    labels, outputs = random.integers(3, size=90), random.dirichlet(np.ones(3), 90)
    found = measures(labels, outputs, np.zeros(90, int), numeric=False)
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, outputs.argmax(axis=1)))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, outputs, multi_class="ovr"))
    assert measures(labels, outputs, labels, numeric=True)["r2"] == pytest.approx(
        metrics.r2_score(labels, outputs[:, 0])
    )


def test_a_tree_finds_a_rule_on_linked_rows():
    model = train(shop(600)[0], model="tree")
    assert model.metrics["accuracy"] > 0.97 > 0.85 > model.metrics["baselines"]["own_columns"]["accuracy"]
    assert all(part in model.tree for part in ("'trial'", "'card'", "order.amount"))


def test_the_default_finds_a_rule_on_two_columns_of_one_linked_row():
    model = train(shop(600, 10)[0])
    gone = shop(600, 10)[0]["customer"].filter(churned="gone", plan="basic")["id"][0]
    assert model.metrics["accuracy"] > 0.95
    assert (
        "amount of its order rows through order.customer_id whose paid_by is card"
        in model.explain(gone)["reasons"][0]["text"]
    )


def test_under_a_clock_recent_rows_are_counted_apart():
    tables = shop(500, 10)[0]
    orders = tables["order"].join(tables["customer"], left_on="customer_id", right_on="id")
    recent = orders.filter(pl.col("joined") - pl.col("placed") <= timedelta(days=90)).group_by("customer_id").len()
    tables = changed(tables, active=pl.col("id").is_in(recent.filter(pl.col("len") > 2)["customer_id"].implode()))
    assert train(tables, "active", time="joined").metrics["accuracy"] > 0.97


def test_a_number_is_predicted_from_linked_rows():
    tables, spent = shop(400)
    report = train(changed(tables, value=pl.Series(spent)), "value").metrics
    assert report["rmse"] < 0.3 * report["baselines"]["own_columns"]["rmse"]


@pytest.mark.parametrize("small", [True, False])
def test_the_labels_of_linked_entities_are_used(monkeypatch, small):
    monkeypatch.setattr("relatum.labelling.auto.MOST_ROWS", 3000 * small)
    random = np.random.default_rng(0)
    side, ends = random.integers(2, size=400), random.integers(400, size=(2, 4000))
    ends = ends[:, side[ends[0]] == side[ends[1]]]
    tables = {
        "user": pl.DataFrame({"id": range(400), "side": side}),
        "knows": pl.DataFrame({"user1_id": ends[0], "user2_id": ends[1]}),
    }
    assert train(tables, "side").metrics["accuracy"] > 0.95


@every_learner
def test_a_test_folds_labels_reach_nothing(learner):
    tables = changed(shop(120, noise=0.1)[0], copy=pl.col("churned").str.to_uppercase())
    folds = tables["customer"].select("id", fold=pl.int_range(pl.len()) % 3)
    altered = (
        pl.when(folds["fold"] == 0)
        .then(pl.Series(np.resize(["stays", "gone", "another", "gone"], 120)))
        .otherwise("churned")
    )
    first, second = (
        train(each, folds=folds, **learner).cross_validation.filter(fold=0).select("entity", "label", "probability")
        for each in (tables, changed(tables, churned=altered))
    )
    assert len(first) == 40
    assert first.equals(second)


@every_learner
def test_shuffled_labels_cannot_be_predicted(learner):
    tables = shop(300)[0]
    tables["club"] = tables["customer"].select(
        customer_id="id", room_id=pl.format("r{}", pl.int_range(pl.len()) % 40), at=0.5
    )
    report = train(changed(tables, churned=pl.col("churned").shuffle(0)), **learner).metrics
    assert report["accuracy"] < report["baselines"]["majority"]["accuracy"] + 0.02
    assert report["auc"] < 0.6


def test_copies_are_dropped_and_other_perfect_predictors_named(caplog):
    tables, gone = shop(200, noise=0.3)[0], pl.col("churned") == "gone"
    tables = changed(
        tables,
        left=gone.cast(int),
        marked=pl.when(gone).then(pl.lit("x")),
        refund=pl.when(gone).then(pl.col("age") * 1.5),
    )
    tables["order"] = tables["order"].join(
        tables["customer"].select(customer_id="id", was_churned="churned"), on="customer_id"
    )
    report = train(tables).metrics
    assert report["copies"] == ["customer.left", "customer.marked", "order.was_churned"]
    assert [suspect["name"] for suspect in report["suspects"]] == ["customer.refund"]
    assert report["accuracy"] > 0.97 > 0.75 > report["suspects"][0]["without"]["accuracy"]
    assert "--drop customer.refund" in caplog.text
    doubled = changed(tables, value=pl.col("age") * 1.5, logged=pl.col("age").log())
    assert train(doubled, "value", folds=0).metrics["copies"] == ["customer.age", "customer.logged"]


def test_the_biopsy_leak_is_named(tables):
    leaky, merged = (
        relatum.train(tables / name, target="type", effort="low", quiet=True).metrics
        for name in ("hepatitis", "hepatitis_merged")
    )
    assert ([suspect["name"] for suspect in leaky["suspects"]], merged["suspects"]) == (["patient_biopsy"], [])
    assert leaky["accuracy"] > 0.98 > 0.95 > leaky["suspects"][0]["without"]["accuracy"]


@pytest.mark.parametrize("model", ["auto", "tree"])
def test_under_a_clock_later_rows_are_unseen(model):
    tables = shop(300, noise=0.3)[0]
    customers = tables["customer"].filter(churned="gone")
    farewells = customers.select(
        id="x" + pl.col("id"), customer_id="id", product_id=pl.lit("p0"), amount=-1.0, paid_by=pl.lit("refund"),
        placed=pl.col("joined") + pl.Series([timedelta(days=n % 3) for n in range(len(customers))]),
    )  # fmt: skip
    leaky = tables | {"order": pl.concat([tables["order"], farewells])}
    leaky["remark"] = farewells.select(
        order_id="id", product_id=pl.lit("p1"), stars=0.5
    )  # undated, yet of a late order
    leaky = changed(leaky, closed=pl.when(pl.col("churned") == "gone").then(pl.col("joined") + timedelta(days=9)))
    with pytest.raises(relatum.InputError, match=r"order.placed.*--time customer.joined.*--no-time"):
        train(leaky, time=None)
    assert train(leaky, model=model).metrics["accuracy"] > 0.97
    timed = train(leaky, model=model, time="joined")
    assert (timed.metrics["accuracy"] < 0.75, timed.metrics["suspects"]) == (True, [])
    tested = timed.cross_validation.join(tables["customer"], left_on="entity", right_on="id")
    spans = tested.group_by("fold").agg(first=pl.col("joined").min(), last=pl.col("joined").max()).sort("fold")
    assert tables["customer"]["joined"].min() < spans["first"][0]
    assert (spans["last"][:-1] < spans["first"][1:]).all()

    cut = tables["customer"]["joined"].median()
    early = tables["customer"].filter(pl.col("joined") <= cut)["id"].to_list()
    rewritten = changed(leaky, "order", amount=pl.when(pl.col("placed") >= cut).then(999.0).otherwise("amount"))
    assert timed.predict(rewritten, entities=early).equals(timed.predict(entities=early))


@every_learner
def test_a_saved_model_labels_new_rows_as_it_labels_its_own(learner, tmp_path):
    tables = shop(150, noise=0.1)[0]
    hidden = changed(tables, churned=pl.when(pl.int_range(pl.len()) < 120).then("churned"))
    model = train(hidden, folds=0, output=tmp_path / "model", **learner)
    expected, opened = model.predict(), relatum.load(tmp_path / "model")
    assert (len(expected), expected["probability"].is_sorted(descending=True)) == (30, True)
    assert opened.predict().equals(expected)
    assert opened.explain("c0000140") == model.explain("c0000140")
    reordered = {name: frame.reverse().select(reversed(frame.columns)) for name, frame in hidden.items()}
    again = opened.predict(reordered).join(expected, on="entity")
    assert (len(again), (again["probability"] - again["probability_right"]).abs().max() < 1e-4) == (30, True)
    result = opened.evaluate(tables)
    right = expected.join(tables["customer"], left_on="entity", right_on="id").select(
        pl.col("label") == pl.col("churned")
    )
    assert (result["evaluated"], result["left_out"], result["accuracy"]) == (
        30,
        120,
        pytest.approx(right.mean().item()),
    )
    with pytest.raises(relatum.InputError, match="all of its 120 labelled rows were learned from"):
        opened.evaluate(hidden)


def future(day="2021-06-02", column="at", once=False):
    """Random labels, and for nine in ten of those who left, rows that say so from `day` on."""
    random = np.random.default_rng(0)
    left = random.random(240) < 0.5
    moments = [f"2021-{1 + n % 5:02}-01 09:00" if day.startswith("2021-06") else f"{day} 09:00" for n in range(240)]
    told = np.flatnonzero(left ^ (random.random(240) < 0.1)).repeat(1 if once else 2)
    events = pl.DataFrame({"customer_id": told, column: day, "reason": "price"})
    return {"customer": pl.DataFrame({"id": range(240), "asof": moments, "churned": left}), "event": events}


@pytest.mark.parametrize(
    "tables",
    [
        future(once=True),
        future(column="adobe_signed_at"),
        future("2021-03-01"),
        future() | {"day": pl.DataFrame({"day": ["2021-06-02", "2021-06-03"], "hot": [1, 0]})},
    ],
)
def test_no_shape_of_table_shows_the_future(tables):
    folds = 3 if tables["customer"]["asof"].n_unique() > 1 else 0
    with pytest.raises(relatum.InputError, match="Linked rows carry dates"):
        train(tables, time=None)
    assert train(tables, folds=0).predict(everything=True)["probability"].mean() > 0.75
    assert train(tables, time="asof", folds=folds).predict(everything=True)["probability"].mean() < 0.65


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (future(), {"drop": "event.at"}, "event.at is dropped"),
        (changed(future(), "event", at=pl.lit("01/02/2022")), {}, "cannot be read as dates"),
        (future(once=True), {"schema": {"event": {"key": "customer_id"}}}, "more columns of customer"),
        (changed(future(), asof=pl.col("id") / 7), {}, "is a number, so the dates"),
    ],
)
def test_a_table_whose_later_rows_cannot_be_hidden_is_refused(tables, options, message):
    with pytest.raises(relatum.InputError, match=message):
        train(relatum.read(tables, **options), time="asof")


def test_a_label_is_no_feature_until_it_is_known():
    claims = np.random.default_rng(0).random((100, 40)) < 0.057
    rows = [
        (f"{c}-{w}", c, date(2021, 1, 4) + timedelta(weeks=w), bool(claims[c, w : w + 12].any()))
        for c in range(100)
        for w in range(28)
    ]
    tables = {"snap": pl.DataFrame(rows, ["id", "customer_id", "asof", "claim"], orient="row")}
    at_once, in_time = (train(tables, "claim", time="asof", horizon=days, folds=10).metrics for days in (0, 84))
    assert at_once["accuracy"] > 0.7 > 0.6 > in_time["accuracy"]
    assert train(tables, "claim", time="asof", folds=0)._model.plan.labelled_paths == []


def test_later_labels_are_read_as_the_models_and_serve_their_neighbours():
    random = np.random.default_rng(0)
    side, ends = random.integers(2, size=400), random.integers(200, size=(2, 2000))
    ends = np.hstack([ends, ends + 200])
    ends = ends[:, side[ends[0]] == side[ends[1]]]
    users = pl.DataFrame({"id": range(400), "side": np.where(side, "yes", "no")})
    knows = pl.DataFrame({"user1_id": ends[0], "user2_id": ends[1]})
    model = train({"user": users[:200], "knows": knows.filter(pl.col("user1_id") < 200)}, "side", folds=0)
    later = {"user": users.with_columns(side=pl.when(pl.col("id") < 380).then(pl.Series(side))), "knows": knows}
    found = model.predict(later, entities=range(380, 400)).sort("entity")
    assert found["label"].to_list() == users["side"][380:].to_list()
    assert 0.3 < model.evaluate(later)["accuracy"] < 0.7  # where they must not serve


def test_rows_without_ids_are_told_by_their_values():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({name: random.choice(list("abc"), 250) for name in ("x", "z", "churned")})
    model = train(rows[:200], folds=0)
    assert [model.evaluate(data)["evaluated"] for data in (rows[200:], rows)] == [50, 50]


def test_a_folds_outputs_are_those_of_a_model_without_its_labels():
    tables = shop(150, noise=0.1)[0]
    folds = tables["customer"].select("id", fold=pl.int_range(pl.len()) // 120)
    tested = train(tables, folds=folds, model="tree", on="original").cross_validation.filter(fold=1)
    hidden = changed(tables, churned=pl.when(folds["fold"] == 0).then("churned"))
    assert train(hidden, folds=0, model="tree", on="original").predict().sort("entity")["label"].equals(tested["label"])


@pytest.mark.parametrize("learner", [{}, {"model": "tree"}])
def test_later_data_may_hold_only_the_new_rows(learner):
    tables = shop(400)[0]
    old = {
        name: frame.filter(
            pl.all_horizontal(
                pl.lit(True),
                *(
                    pl.col(c) < "c0000300"
                    for c in frame.columns
                    if frame[c].dtype == pl.String and frame[c][0].startswith("c0")
                ),
            )
        )
        for name, frame in tables.items()
    }
    new = {
        name: frame.join(old[name], on=frame.columns, how="anti") for name, frame in tables.items() if name != "product"
    }
    model = train(old, folds=0, **learner)
    whole, part = (model.predict(data).sort("entity") for data in (tables, new))
    assert (len(part), part["label"].equals(whole["label"])) == (100, True)
    np.testing.assert_allclose(part["probability"], whole["probability"], atol=1e-4)
    assert model.evaluate(new)["accuracy"] > 0.8
    assert model.predict(new | {"product": tables["product"]}).sort("entity")["label"].equals(whole["label"])
    with pytest.raises(relatum.InputError, match="lacks the columns 'plan', 'age' of 'customer'"):
        model.predict(new | {"customer": new["customer"].rename({"plan": "tariff"}).drop("age")})


@pytest.mark.parametrize("target", ["churned", "plan", "age"])
def test_the_contributions_add_up_to_the_score(target):
    model = train(shop(200, noise=0.1)[0], target, folds=0)._model
    direction, totals, scores = np.r_[1, -1, 0][: len(model.parts.prior)] * 1.0, [], []
    for vertex in model.task.entities[:12, None]:
        totals.append(
            sum(part.sum() for part in contributions(model, model.inputs(model.task.scene, vertex), direction))
        )
        outputs = model.predict(model.task.scene, vertex)[0]
        scores.append(outputs[0] / model.parts.seen[1] if target == "age" else np.log(outputs) @ direction)
    assert np.ptp(np.subtract(scores, totals)) < 0.02 * np.ptp(scores)


def test_an_explanation_names_what_decided():
    model = train(shop(400)[0], folds=0)
    trial = shop(400)[0]["customer"].filter(plan="trial")["id"][0]
    first = model.explain(trial)["reasons"][0]
    assert (first["text"].startswith("its plan is trial"), first["facts"]) == (
        True,
        [[trial, "customer.plan", "trial"]],
    )


def test_a_terminal_shows_facts_by_name_and_json_by_id(cli, tmp_path):
    teams = pl.DataFrame({"id": [1, 2, 3], "name": ["Reds", "Blues", "Greens"]})
    players = pl.DataFrame({"id": range(60), "team_id": [1, 2, 3] * 20, "won": ["yes", "no", "no"] * 20})
    train({"team": teams, "player": players}, "won", folds=0, model="tree", on="original", output=tmp_path / "model")
    assert "player 3  player.team_id  Reds" in cli("explain", tmp_path / "model", "3").out
    assert cli("explain", tmp_path / "model", "3", "--json").json["reasons"][0]["facts"] == [
        ["3", "player.team_id", "1"]
    ]


def test_folds_are_stratified_and_cope_with_tiny_classes():
    table = pl.DataFrame({"size": np.arange(43) % 7 / 2, "kind": ["a"] * 30 + ["b"] * 10 + ["c"] * 2 + ["d"]})
    for model in "auto", "tree":
        tested = train(table, "kind", folds=10, model=model).cross_validation
        assert tested.filter(actual="a")["fold"].value_counts()["count"].to_list() == [3] * 10
        assert (len(tested), tested.filter(actual="b")["fold"].n_unique()) == (43, 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,fold\n1,0\n2,1\n3,n/a\n4,1\n", "folds.csv:4: the fold 'n/a'"),
        ("id,fold\n1,0\n2,1\n1,1\n", "folds.csv:4: '1' has a fold"),
        ("fold,note,id\n0,a,1\n1,b,2\n0,c,3\n", "no fold for '4'"),
        ("id,a,b\n1,2,3\n", "must have the columns"),
    ],
)
def test_a_bad_file_of_folds_is_refused(tmp_path, text, message):
    (tmp_path / "folds.csv").write_text(text)
    with pytest.raises(relatum.InputError, match=message):
        train(pl.DataFrame({"id": [1, 2, 3, 4], "churned": list("abab")}), folds=tmp_path / "folds.csv")


def test_row_order_and_threads_change_nothing():
    tables = shop(120, noise=0.1)[0]
    shuffled = {name: frame.sample(fraction=1, shuffle=True, seed=0) for name, frame in tables.items()}
    assert train(tables, threads=1).cross_validation.equals(train(shuffled, threads=2).cross_validation)


def test_the_commands_keep_their_contract(cli, tmp_path):
    tables = changed(shop(150)[0], churned=pl.when(pl.int_range(pl.len()) >= 5).then("churned"))
    data, model = write(tables, tmp_path / "data"), tmp_path / "model"
    tables["customer"].select("id", fold=pl.int_range(pl.len()) % 4).write_csv(tmp_path / "folds.csv", separator=";")
    trained = cli(
        "train",
        data,
        "--target",
        "Customer.Churned",
        "--no-time",
        "--model",
        "tree",
        "--folds",
        tmp_path / "folds.csv",
        "-o",
        model,
        "--json",
    ).json
    assert (trained["folds"], trained["accuracy"] > 0.8, trained["inner_nodes"] > 1, trained["seconds"] > 0) == (
        4,
        True,
        True,
        True,
    )
    assert [list(row)[:3] for row in cli("predict", model, "--json").json] == [["entity", "label", "probability"]] * 5
    assert list(cli("explain", model, "c0000001", "--json").json["reasons"][0]) == ["text", "facts"]
    assert cli("evaluate", model, write(shop(150)[0], tmp_path / "later"), "--json").json["evaluated"] == 5
    for command in ("predict", model, "-o", tmp_path / "out.csv"), ("export", model, "sql", "-o", tmp_path / "out.sql"):
        assert (cli(*command).status, cli(*command).status) == (0, 0)
    assert "is no such export" in cli("export", model, "prolog", "-o", data / "order.csv").err
    assert "cannot act" in cli("predict", model, "--head", "x").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target country.id", "its key"),
        ("--target borders.stars", "names no single column"),
        ("--target continent --dim 8", "is for predicting facts"),
        ("-o m --model tree", "--target TABLE.COLUMN"),
        ("--target continent --on both", "Add --model tree"),
        ("--target continent --model ComplEx", "auto, tree"),
        ("--target population --model tree", "A tree predicts classes"),
        ("--target continent --folds 1", "at least 2"),
        ("--target continent --folds nowhere", "a file with the columns"),
        ("--target continent --task number", "needs a column of numbers"),
        ("--target population --task classes", "the limit is 100"),
        ("--target population --time continent", "dates or numbers"),
    ],
)
def test_bad_options_are_refused(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("train", "example:countries", *options.split())
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
