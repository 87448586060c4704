"""Using the default predictor: probabilities, reasons, searches, doubts, types and new entities."""

import numpy as np
import polars as pl
import pytest
from helpers import facts_of, frame, lines

import relatum
from relatum import InputError
from relatum.completion.evidence.gathering import KINDS

LOW = {"effort": "low", "quiet": True}
ROLES = ["head", "relation", "tail"]


def triples(answers):
    return answers.select(ROLES).rows()


def test_a_fact_has_one_probability_however_it_is_asked_for(auto_file, auto, world):
    loaded, test = relatum.load(auto_file), world.graph("test").to_frame().sample(12, seed=0)
    judged = auto.predict(facts=test).sort("query")
    assert triples(judged) == test.rows()
    for head, relation, tail, chance in judged.select(*ROLES, "probability").rows():
        by_tail = loaded.predict(head=head, relation=relation, candidates=[tail])
        by_head = loaded.predict(tail=tail, relation=relation, top=10_000).filter(head=head)
        found = (
            by_tail["probability"][0],
            by_head["probability"][0],
            loaded.explain(head, relation, tail)["probability"],
        )
        assert found == pytest.approx([chance] * 3, rel=0.05)


def test_the_probabilities_foretell_the_test_facts(auto, world):
    best, test = auto.predict(min_probability=0.02), facts_of(world, "test")
    best = best.with_columns(right=pl.Series([fact in test for fact in triples(best)]))
    assert best["probability"].is_sorted(descending=True)
    assert not set(triples(best)) & (facts_of(world, "train") | facts_of(world, "valid"))
    assert best["probability"].sum() == pytest.approx(best["right"].sum(), rel=0.3)
    assert best.filter(pl.col("probability") > 0.7)["right"].mean() > 0.85
    assert best.filter(pl.col("probability") < 0.1)["right"].mean() < 0.15
    assert auto.predict(top=7).equals(best.drop("right").head(7))
    assert auto.predict(relation="speaks", top=3)[:, :5].equals(best.filter(relation="speaks")[:3, :5])


def test_rivals_for_a_sole_answer_share_one_probability(auto, world):
    totals = auto.predict(relation="has_capital", min_probability=0.15).group_by("head").agg(pl.sum("probability"))
    assert 0.5 < totals["probability"].max() < 1.05


def test_deleted_borders_come_back_first_by_symmetry():
    facts = relatum.read("example:world").graph().to_frame()
    deleted = facts.filter(pl.col("head") < pl.col("tail"), relation="borders").sample(fraction=0.05, seed=0)
    model = relatum.train(facts.join(deleted, on=ROLES, how="anti"), **LOW)
    found = model.predict(top=2 * len(deleted), explain=True).join(deleted, on=ROLES)
    assert len(found) == len(deleted)
    assert (found["rank"] <= len(deleted)).mean() > 0.8
    for head, _, tail, reasons in found.select(*ROLES, "reasons").rows():
        assert reasons[0]["text"].startswith("Symmetry: borders(X, Y) <= borders(Y, X)")
        assert reasons[0]["facts"] == [[tail, "borders", head]]


@pytest.mark.parametrize("part", ["train", "valid", "test"])
def test_reasons_are_other_stored_facts_of_a_kind_that_counted(auto, world, part):
    stored = facts_of(world, "train") | facts_of(world, "valid")
    explained = auto.predict(facts=world.graph(part).to_frame().head(150), explain=True)
    assert explained["known"].to_list() == [part != "test"] * 150
    kinds = set()
    for row in explained.iter_rows(named=True):
        for reason in row["reasons"]:
            assert {*map(tuple, reason["facts"])} <= stored - {(row["head"], row["relation"], row["tail"])}
            assert reason["kind"] in ("none", "rivals") or (
                reason["facts"] and row["contributions"][reason["kind"]] > 0
            )
            kinds.add(reason["kind"])
    assert ("embedding" in kinds) == (part != "train")


def test_the_contributions_add_up_to_the_score(auto):
    answers = auto.predict(head="Peru", relation="borders", explain=True)
    moved = answers["contributions"].struct.unnest()
    assert moved.columns == list(KINDS)
    assert np.ptp((answers["score"] - moved.sum_horizontal()).to_numpy()) < 1e-3


def test_a_fact_with_nothing_for_it_says_so(auto):
    found = auto.explain("Euro", "borders", "Wuhan")
    assert found["probability"] < 1e-4
    assert [(reason["text"][:18], reason["facts"]) for reason in found["reasons"]] == [("No readable reason", [])]


def test_an_embedding_alone_gives_probabilities_and_similar_entities(model, world):
    explained = model.predict(facts=world.graph("test").to_frame(), explain=True).head(20)
    assert explained["probability"].is_between(0.2, 1).all()
    assert {reason["kind"] for reasons in explained["reasons"] for reason in reasons} - {"none"} == {"embedding"}
    assert model.explain(*world.graph("train").to_frame().row(0))["probability"] is None


def test_planted_errors_are_the_most_doubtful():
    facts = relatum.read("example:world").graph().to_frame()
    wrong = [("Wuhan", "in_country", "Peru"), ("Norway", "borders", "Kenya"), ("Euro", "speaks", "Chile")]
    model = relatum.train(pl.concat([facts, frame(wrong)]), **LOW)
    doubtful = model.predict(doubtful=True, top=10)
    assert set(wrong) <= set(triples(doubtful))
    assert doubtful["probability"].is_sorted()
    assert doubtful["probability"][0] == pytest.approx(model.explain(*doubtful.row(0)[:3])["probability"], rel=0.01)
    assert triples(model.predict(doubtful=True, head="Norway", relation="borders", top=1)) == [wrong[1]]


def test_new_entities_need_no_training(auto, cli, auto_file, write, caplog):
    new = [("Atlantis", "in_time_zone", "Asia/Tokyo"), ("Norway", "borders", "Lemuria"), ("Peru", "admires", "Chile")]
    path = write(lines(new))
    assert auto.predict(head="Atlantis", relation="in_country", data=frame(new))["tail"][0] == "Japan"
    assert "no rules for 'admires'" in caplog.text
    assert (
        cli("predict", auto_file, "--tail", "Norway", "--relation", "borders", "--data", path, "--json").json[0]["head"]
        == "Lemuria"
    )
    found = cli("explain", auto_file, "Lemuria", "borders", "Norway", "--data", path, "--json").json
    assert found["reasons"][0]["facts"] == [list(new[1])]
    held_out = write("Atlantis\tin_country\tJapan\n", "held.tsv")
    assert cli("evaluate", auto_file, held_out, "--data", path, "--json").json["hits_at_3"] >= 0.5
    with pytest.raises(InputError, match="no entity 'Atlantis'"):
        auto.predict(head="Atlantis", relation="in_country")


def test_a_wholly_new_graph_is_ranked_as_well_as_the_old(auto, world):
    renamed = {part: world.graph(part).to_frame().with_columns(pl.col("head", "tail") + " II") for part in world.parts}
    result = auto.evaluate(renamed, data=renamed)
    assert (result.unseen, result.ranked) == (0, len(renamed["test"]))
    assert result.mrr > auto.evaluate(world).mrr - 0.05


def test_a_file_of_facts_may_have_unknown_names(auto_file, cli, write, tmp_path):
    path = write(
        "Subject;Predicate;Object\r\n\r\nNorwya;borders;Sweden\r\nperu;BORDERS;Japan\r\nPeru;borders;Chile\r\n", "f.csv"
    )
    outcome = cli("predict", auto_file, "--facts", path, "--json")
    assert [(row["query"], row["probability"] is None) for row in outcome.json] == [(3, False), (2, False), (1, True)]
    assert "'Norwya'" in outcome.err
    assert cli("predict", auto_file, "--facts", path, "--explain").out.count("Symmetry") == 1
    for name in ("out.csv", "out.tsv", "out.json", "out.parquet"):
        assert cli("predict", auto_file, "--facts", path, "--explain", "-o", tmp_path / name).status == 0
        assert ("Peru", "borders", "Chile") in facts_of(relatum.read(tmp_path / name))


def test_types_bound_the_answers_also_for_later_tables(tmp_path):
    def tables(people, cities):
        return {
            "city": pl.DataFrame({"id": cities}),
            "person": pl.DataFrame({"id": people, "city_id": [cities[i % len(cities)] for i in range(len(people))]}),
        }

    model = relatum.train(tables(list(range(1, 41)), [1, 2, 3]), **LOW)
    (relation,) = model._predictor.known.relations.ids
    query = {"head": "person:4", "relation": relation, "top": 100}
    assert set(model.predict(**query)["tail"]) == {"city:2", "city:3"}
    assert len(model.predict(**query, any_type=True)) == 41
    assert model.predict(head="city:1", relation=relation).is_empty()
    assert model.predict(top=1000)["tail"].str.starts_with("city:").all()
    assert (
        "from the type person to the type person"
        in model.explain("person:4", relation, "person:5")["reasons"][0]["text"]
    )
    later = model.predict(**query | {"head": "person:50"}, data=tables([50, 51], [3, 4]))
    assert set(later["tail"]) == {"city:1", "city:2", "city:4"}
    model.save(tmp_path / "model")
    one_row = {"person": pl.DataFrame({"id": [50], "city_id": [2]})}
    later = relatum.load(tmp_path / "model").predict(**query | {"head": "person:50"}, data=one_row)
    assert set(later["tail"]) == {"city:1", "city:3"}


def test_new_facts_may_spell_a_name_as_a_query_does(auto, caplog):
    typed, exact = (frame([("Atlantis", *words)]) for words in (("Borders", "portugal"), ("borders", "Portugal")))
    query = {"head": "Atlantis", "relation": "in_continent"}
    assert auto.predict(**query, data=typed).equals(auto.predict(**query, data=exact))
    assert "'portugal' is taken for the model's 'Portugal'" in caplog.text


def test_a_loop_does_not_explain_itself(auto):
    loop = ["Peru", "borders", "Peru"]
    assert all(loop not in reason["facts"] for reason in auto.explain(*loop, frame([loop]), top=50)["reasons"])


def test_a_second_answer_is_unlikely_where_there_is_hardly_ever_one(auto):
    fact, facts = ("Atlantis", "in_country", "Japan"), [("Atlantis", "in_time_zone", "Asia/Tokyo")]
    assert auto.explain(*fact, frame(facts))["probability"] > 0.2
    for stored in ([], [fact]):
        assert auto.explain(*fact, frame([*facts, ("Atlantis", "in_country", "Peru"), *stored]))["probability"] < 0.13
