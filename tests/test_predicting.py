from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import AWKWARD, facts_of, frame, lines

import relatum
from relatum import InputError

NAMES = [*AWKWARD, "=1+1", "'=x", "-5", "\x1b[31mred", "[bold]"]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A model file whose entities have awkward ids, and some a display name."""
    folder = tmp_path_factory.mktemp("odd")
    (folder / "graph.tsv").write_text(lines((a, "P1", b) for a, b in pairwise(NAMES)), "utf-8")
    (folder / "names.tsv").write_text("007\tBond\n7\tTwin\n1e5\tTwin\nnull\tNA\nP1\tprecedes\n")
    relatum.train(folder / "graph.tsv", folder / "model", effort="low", valid=0, quiet=True)
    return folder / "model"


@pytest.fixture(params=["model", "auto"])
def either(request):
    return request.getfixturevalue(request.param)


def test_known_facts_and_the_entity_itself_are_left_out(either, world):
    model = either
    known = facts_of(world, "train") | facts_of(world, "valid")
    for query in ({"head": "China"}, {"tail": "China"}):
        everything = model.predict(relation="borders", **query, top=10_000, include_known=True, include_self=True)
        assert len(everything) == len(world.entities)
        assert everything["known"].to_list() == [fact in known for fact in everything[:, :3].rows()]
        new = everything.filter(~pl.col("known"), pl.col("head") != pl.col("tail"))
        assert model.predict(relation="borders", **query, top=10_000)[:, :4].equals(new[:, :4])
        assert new["score"].is_sorted(descending=True)


def test_an_entity_may_be_its_own_answer_where_the_relation_has_such_facts():
    model = relatum.train(frame([("a", "is", "a"), ("a", "has", "b")]), valid=0, epochs=1, quiet=True)
    assert set(model.predict(head="b", relation="is")["tail"]) == {"a", "b"}
    assert set(model.predict(head="b", relation="has")["tail"]) == {"a"}


def test_answers_depend_neither_on_the_length_of_the_list_nor_on_the_batch(either, world):
    model = either
    queries = world.graph("test").to_frame().select("head", "relation").head(150)
    batch = model.predict(queries=queries, top=30)
    for index in (0, 63, 64, 149):
        alone = model.predict(**queries.row(index, named=True), top=7, threads=1)
        assert alone.drop("query").equals(batch.filter(query=index + 1).head(7).drop("query"))


@pytest.mark.parametrize(
    ("typed", "meant"), [("007", "007"), ("Bond", "007"), (" bond", "007"), ("NA", "NA"), ("ÅSA", "Åsa")]
)
def test_an_entity_is_found_by_id_or_display_name(odd, typed, meant):
    best = relatum.load(odd).predict(head=typed, relation="Precedes").row(0, named=True)
    assert (best["head"], best["relation"], best["relation_name"]) == (meant, "P1", "precedes")


def test_unknown_and_ambiguous_names_get_suggestions(model, odd):
    with pytest.raises(InputError, match=r"no entity 'Norwya'. Did you mean 'Norway'"):
        model.predict(head="Norwya", relation="borders")
    with pytest.raises(InputError, match=r"no relation 'currency'. Did you mean 'uses_currency'"):
        model.predict(head="Norway", relation="currency")
    with pytest.raises(InputError, match=r"'Twin' could be '1e5' \('Twin'\) or '7' \('Twin'\)"):
        relatum.load(odd).predict(head="Twin", relation="P1")


def test_candidates(model, write):
    chosen = {"Chile", "Japan", "Denmark"}
    full = model.predict(head="Norway", relation="borders", top=10_000).filter(pl.col("tail").is_in(chosen))
    for candidates in (
        chosen,
        pl.DataFrame({"id": [*chosen]}),
        write("Chile,Japan,Denmark", "row.csv"),
        write("My shortlist\r\nName\r\nChile\r\n\r\njapan\r\nDenmark\r\nChile\r\n", "list.txt"),
    ):
        assert model.predict(head="Norway", relation="borders", candidates=candidates)[:, :4].equals(full[:, :4])
    with pytest.raises(InputError, match=r"list.txt:3: There is no entity 'Chili'"):
        model.predict(head="Norway", relation="borders", candidates=write("Japan\n\nChili\n", "list.txt"))


@pytest.mark.parametrize(
    "text",
    [
        "Norway\tspeaks\t?\n?\tborders\tPeru\n",
        "Norway\tspeaks\n\n\tborders\tPeru\n",
        "Questions\nTail;Relation;Head\n;speaks;Norway\nPeru;borders;\n",
    ],
)
def test_a_file_of_queries(model, write, text):
    expected = model.predict(
        queries=pd.DataFrame({"head": ["Norway", None], "relation": ["speaks", "borders"], "tail": [None, "Peru"]}),
        top=2,
    )
    assert expected["query"].to_list() == [1, 1, 2, 2]
    assert (expected["head"][0], expected["tail"][2]) == ("Norway", "Peru")
    assert model.predict(queries=write(text), top=2).equals(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Norway\tspeaks\n\nPeru\tborders\tChile\n", r"graph.tsv:3: A query needs"),
        ("head,relation\nNorway,speaks\nPerú,borders\n", r"graph.tsv:3: There is no entity.*'Peru'"),
        ("\n", "holds no queries"),
    ],
)
def test_a_bad_query_gives_its_line(model, write, text, message):
    with pytest.raises(InputError, match=message):
        model.predict(queries=write(text))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "json"])
def test_written_predictions_read_back_exactly(cli, odd, tmp_path, suffix):
    path = tmp_path / f"answers.{suffix}"
    printed = cli(
        "predict",
        odd,
        "--head",
        "=1+1",
        "--relation",
        "P1",
        "--top",
        99,
        "--include-known",
        "--include-self",
        "-o",
        path,
        "--json",
    ).json
    assert facts_of(relatum.read(path)) == {("=1+1", "P1", name) for name in NAMES}
    assert {row["tail"] for row in printed} == set(NAMES)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(cli, odd, tmp_path):
    query = "predict", odd, "--head", "=1+1", "--relation", "P1", "--top", 99, "--include-known"
    cli(*query, "-o", tmp_path / "answers.csv")
    assert set(pl.read_csv(tmp_path / "answers.csv")["head"]) == {"'=1+1"}
    shown = cli(*query).out
    assert "\x1b" not in shown
    assert all(text in shown for text in (r"\x1b[31mred", "[bold]", "Bond (007)"))


def test_exported_vectors_reproduce_the_scores(cli, odd, tmp_path):
    vectors, graph, odd = {}, odd.parent / "graph.tsv", tmp_path / "model"
    relatum.train(graph, odd, model="ComplEx", dim=8, epochs=3, valid=0, quiet=True)
    for of in ("entities", "relations"):
        assert cli("export", odd, "vectors", "--of", of, "-o", tmp_path / "v.parquet").status == 0
        vectors |= {
            (row[0], row[1]): np.array(row[2:]).view(complex) for row in pl.read_parquet(tmp_path / "v.parquet").rows()
        }
    best = relatum.load(odd).predict(head="007", relation="P1", candidates=["NA"])
    formula = (vectors["007", "Bond"] * vectors["P1", "precedes"] * vectors["NA", "NA"].conj()).sum().real
    assert best["score"].item() == pytest.approx(formula, abs=1e-5)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "json"])
def test_results_replace_earlier_results_but_no_other_file(cli, odd, write, suffix):
    path = write("head,relation,tail\na,r,b\n", f"mine.{suffix}")
    predict, export = (
        ("predict", odd, "--head", "NA", "--relation", "P1", "-o", path),
        ("export", odd, "vectors", "-o", path),
    )
    assert (cli(*predict).status, cli(*export).status, path.read_text()) == (2, 2, "head,relation,tail\na,r,b\n")
    assert [cli(*command).status for command in ((*predict, "--force"), export, predict)] == [0, 0, 0]
