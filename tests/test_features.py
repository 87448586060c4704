import pickle
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from golden import database_of
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import relatum
from relatum import plots
from relatum.formats.sources import EXAMPLES
from relatum.latent.confidence import element_statistics
from relatum.latent.elements import elements_of
from relatum.latent.hypergraph import Hypergraph
from relatum.latent.profiles import Trees

COUNTRIES = EXAMPLES / "countries"


def frames_of(folder):
    return {path.stem: pl.read_csv(path, infer_schema=False) for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def found():
    return relatum.features(COUNTRIES, target="country.continent", k_max=16, quiet=True)


def members(found, feature):
    return found.memberships(*feature["types"]).filter(pl.col(feature["clustering"]) == feature["cluster"])


def test_the_papers_three_professors():
    person, thing = ("person", "entity"), ("thing", "entity")
    schema = dict.fromkeys(("advisedBy", "member", "teaches"), (person, thing))
    links = {"A": ["advisedBy", "advisedBy", "teaches"], "B": ["advisedBy", "advisedBy", "teaches"], "C": list(schema)}
    database = database_of(schema, [(p, who, str(n)) for who, kinds in links.items() for n, p in enumerate(kinds)])
    elements = elements_of(Trees(Hypergraph(database), database.members(0), 1), in_pairs=False)
    rows = element_statistics(elements, np.arange(3), [np.zeros(3, np.uint8)], 0.3).filter(kind="edge type")
    rows = rows.filter(value="person0").sort("subject")
    assert rows.select("subject", pl.col("mean", "deviation").round(4), "confident").rows() == [
        ("advisedBy", 0.5556, 0.1571, True), ("member", 0.1111, 0.1571, False), ("teaches", 0.3333, 0, True),
    ]  # fmt: skip


def test_meanings_hold_the_confident_elements_that_the_interpretation_looks_at():
    found = relatum.features(
        COUNTRIES, target="continent", types="country", pairs=False, k=[4, 24], alpha=1, quiet=True
    )
    frames = frames_of(COUNTRIES)
    spoken = frames["speaks"].with_columns(share=1 / pl.len().over("country_id"))
    sizes = frames["country"].select("id", pl.col("population").cast(float))
    checked = 0
    for feature in found.catalogue.filter(table="country").to_dicts():
        ids, listed = members(found, feature).select("id"), found.meanings.filter("confident", name=feature["name"])
        shares = spoken.join(ids, left_on="country_id", right_on="id").group_by("language_id").agg("share").rows()
        padded = {language: np.r_[held, np.zeros(len(ids) - len(held))] for language, held in shares}
        expected = {language: x.mean() for language, x in padded.items() if x.std() <= 0.3 * x.mean() + 1e-12}
        languages = dict(listed.filter(kind="identity", type="language").select("subject", "mean").rows())
        looks = feature["clustering"].rpartition("_")[0] in ("everything", "links", "neighbour_identities")
        assert languages == pytest.approx(expected if looks else {})
        for mean, deviation in listed.filter(subject="population", level=0).select("mean", "deviation").rows():
            values = sizes.join(ids, on="id")["population"].to_numpy()
            assert (mean, deviation) == pytest.approx((values.mean(), values.std()))
        checked += len(languages)
        assert (len(ids), True) == (feature["size"], set(feature["typical"]) <= set(ids["id"]))
    assert checked > 1


@pytest.mark.parametrize(
    ("name", "role", "words"), [("uwcse", "professor", "has_position is"), ("imdb", "director", "as boss")]
)
def test_the_selection_has_the_withheld_class_in_words(tables, name, role, words):
    found = relatum.features(tables / name, target="person.role", quiet=True)
    wanted = set(pl.read_csv(tables / name / "person.csv").filter(role=role)["id"])

    def f1(feature):
        return 2 * len(wanted & set(members(found, feature)["id"])) / (len(wanted) + feature["size"])

    assert max(map(f1, found.catalogue.filter(table="person").to_dicts())) > 0.88
    best = max(found.selection().filter(table="person").to_dicts(), key=f1)
    assert (f1(best) > 0.75, words in best["meaning"]) == (True, True)
    assert "role" not in found.meanings["subject"]


def test_the_selection_is_short_and_does_not_repeat_itself(found):
    chosen = found.selection(12).to_dicts()
    sets = [(feature["table"], set(members(found, feature).rows())) for feature in chosen]
    assert len(chosen) == 12
    assert all(len(a & b) <= len(a | b) / 2 for at, (t, a) in enumerate(sets) for u, b in sets[:at] if t == u)


def test_the_target_shapes_nothing_but_the_entropies(found):
    frames = frames_of(COUNTRIES)
    continents = frames["country"].select("id", "continent")
    frames["country"] = frames["country"].drop("continent")
    without = relatum.features(frames, k_max=16, quiet=True)
    assert without.catalogue.equals(found.catalogue)
    assert without.predicates["label_entropy"].count() == 0

    def entropy(ids):
        shares = ids.to_frame("id").join(continents, on="id")["continent"].value_counts(normalize=True)[:, 1]
        return -(shares * np.log2(shares)).sum()

    feature, figures = found.catalogue.row(3, named=True), {name: rest for name, _, *rest in found.predicates.rows()}
    assert figures[feature["name"]] == pytest.approx([feature["size"], entropy(members(found, feature)["id"])])
    assert figures["borders"] == pytest.approx([646, entropy(pl.concat(frames["borders"].get_columns()))])
    assert figures["language_everything_k2_c1"][1] is None
    assert found.overlaps["adjusted_rand_index"].max() <= 0.95


def test_row_order_and_threads_change_nothing(found):
    shuffled = {name: frame.sample(fraction=1, shuffle=True, seed=1) for name, frame in frames_of(COUNTRIES).items()}
    again = relatum.features(shuffled, target="continent", k_max=16, threads=1, quiet=True)
    assert again.catalogue.equals(found.catalogue)
    assert again.memberships("country", "language").equals(found.memberships("country", "language"))


def test_new_entities_join_their_like_and_old_ones_stay(found, tmp_path):
    frames = frames_of(COUNTRIES)
    islands = frames["country"].join(frames["borders"], left_on="id", right_on="country_id", how="anti")["id"]
    for table, column in ("country", "id"), ("speaks", "country_id"):
        copies = frames[table].filter(pl.col(column).is_in(islands.implode()))
        frames[table] = pl.concat([frames[table], copies.with_columns(pl.format("New {}", column).alias(column))])
    frames["country"] = frames["country"].drop("continent").with_columns(unseen=pl.int_range(pl.len()) % 3)
    found.save(tmp_path / "saved")
    applied = relatum.load(tmp_path / "saved").assign(frames)
    before, after = found.memberships("country"), applied.memberships("country")
    assert after.join(before, on="id", how="semi").equals(before)
    copies = after.filter(pl.col("id").is_in(("New " + islands).implode())).drop("id").to_numpy()
    assert (copies == before.filter(pl.col("id").is_in(islands.implode())).drop("id").to_numpy()).mean() > 0.9
    assert len(applied.memberships("country", "language")) == len(frames["speaks"])
    assert applied.catalogue.equals(found.catalogue)
    with pytest.raises(relatum.InputError, match="area_km2"):
        found.assign(frames | {"country": frames["country"].drop("area_km2")})


@pytest.mark.parametrize("method", ["spectral", "average"])
def test_copies_stay_with_their_originals_however_fine_the_clusters(method):
    random = np.random.default_rng(0)
    things = pl.DataFrame(
        {"id": [f"t{n:03}" for n in range(200)], "x": random.normal(size=200), "y": random.integers(2, size=200)}
    )
    things = things.with_columns(
        pl.when(pl.int_range(200) >= 30).then(
            "x",
        ),
        noise=pl.Series([0.1 + 0.2, 0.3] * 100),
    )
    found = relatum.features(
        {"thing": things.with_columns(pl.when(pl.col("x").is_not_null()).then("y"))}, method=method, quiet=True
    )
    clusters = found.memberships("thing").drop("id")
    assert clusters[:30].n_unique() == 1
    if method == "spectral":
        copies = found.assign({"thing": things[30:].with_columns(id="copy " + pl.col("id"))}).memberships("thing")
        assert (copies.drop("id").to_numpy() == clusters[30:].to_numpy()).mean(axis=0).min() > 0.95


@pytest.mark.parametrize(
    ("low", "high", "meaning"),
    [
        (0.99, 1.99, "x is 1.99 (others 0.99)"),
        (1e-9, 9e-9, "x is 9e-09 (others 1e-09)"),
        (1e6 + 1, 1e6 + 2, "x is 1000002 (others 1,000,001)"),
    ],
)
def test_numbers_are_told_to_the_digits_that_matter(low, high, meaning):
    found = relatum.features({"t": pl.DataFrame({"id": range(20), "x": [high] * 11 + [low] * 9})}, quiet=True)
    assert found.catalogue["meaning"][0] == meaning


def test_under_the_reference_preset_a_new_entity_joins_the_most_similar_cluster():
    things = pl.DataFrame({"id": list("abcdefg"), "weight": [0.0, 0.5, 1.5, 9.0, 9.5, 10.5, 20.5]})
    found = relatum.features({"thing": things}, preset="reference", k=2, quiet=True)
    old = found.memberships("thing").join(things, on="id")
    new = pl.DataFrame({"id": [f"n{n:02}" for n in range(30)], "weight": np.linspace(-3, 25, 30)})
    expected = [
        old.group_by("everything_k2").agg((pl.col("weight") - w).abs().mean()).sort("weight")[0, 0]
        for w in new["weight"]
    ]
    assert found.assign({"thing": new}).memberships("thing")["everything_k2"].to_list() == expected
    assert set(expected) == {"c1", "c2"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_folder_reads_back_and_joins_by_id(cli, tmp_path, suffix):
    names = ["=1+1", "'=x", "NA", "007", "7", 'say "hi", twice', " padded", "@ann", "line\nbreak", "é"]
    people = pl.DataFrame({"id": names, "team": list("aaaaabbbbb")})
    knows = pl.DataFrame({"from_id": names * 2, "to_id": names[1:] + names[:1] + names[3:] + names[:3]})
    found = relatum.features({"my/person": people, "knows": knows}, tmp_path, format=suffix, quiet=True)
    back = relatum.read(tmp_path)
    assert back.entities.ids.to_list() == sorted(names)
    assert len(back.relations[0].rows) == 20
    first = back.attributes[0]
    assert [first.spellings[v] for v in first.values] == found.memberships("my/person")[first.column].to_list()
    assert suffix == "parquet" or "\n'=1+1," in (tmp_path / "my_person.csv").read_text()
    assert cli("features", tmp_path, "-o", tmp_path / "layer", "--json").json["features"]


def test_the_command_keeps_its_contract_and_replaces_only_its_own_files(cli, tmp_path):
    data, out = shutil.copytree(COUNTRIES, tmp_path / "data"), tmp_path / "out"
    result = cli("features", data, "-o", out, "-k", "2,4", "--top", 5, "--json").json
    assert [list(feature)[:4] for feature in result["features"]] == [["name", "types", "size", "meaning"]] * 5
    assert len(pl.read_csv(out / "about/features.csv")) == result["total"] > 50
    assert pl.read_csv(out / "country_language.csv").columns[:3] == ["country_id", "language_id", "everything_k2"]
    assert cli("features", data, "-o", tmp_path / "again", "--using", out).status == 0
    assert (tmp_path / "again/country.csv").read_text() == (out / "country.csv").read_text()

    (out / "notes.csv").write_text("id\nmine\n")
    (out / "schema.toml").write_text((out / "schema.toml").read_text() + '[notes]\nkey = "id"\n')
    assert "Shown: " in cli("features", data, "-o", out, "-k", 2, "--type", "Country", "--no-pairs").out
    assert {path.name for path in out.glob("*.csv")} == {"country.csv", "notes.csv"}
    (out / "language.csv").write_text("mine")
    assert "is not from `relatum features`" in cli("features", data, "-o", out, "-k", 2).err
    assert "holds the data" in cli("features", data, "-o", data, "--force").err
    assert (out / "language.csv").read_text() == "mine"
    assert "needs a model of missing facts" in cli("evaluate", out / "features.relatum", "example:world").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 1", "--k must be"), ("--k 4 --k-max 9", "cannot act"), ("--hops 0", "--hops must be"),
        ("--interpretation 1,2", "five weights"), ("--interpretation 1,-1,0,0,1", "none negative"),
        ("--alpha 2", "--alpha must be"), ("--method ward", "--method must be"), ("--type city", "no type 'city'"),
        ("--target country.colour", "The columns of 'country' are"), ("--drop colour", "Give TABLE.COLUMN"),
        ("--format xlsx", "--format must be"), ("--using . --hops 2", "takes its settings"),
        ("--from m --method average", "cannot act"), ("--drop country --drop speaks --drop borders", "No features"),
    ],
)  # fmt: skip
def test_bad_options_are_refused_and_nothing_is_written(cli, tmp_path, options, message):
    outcome = cli("features", "example:countries", "-o", tmp_path / "out", *options.split())
    assert (outcome.status, outcome.out, message in outcome.err) == (2, "", True), outcome.err
    assert not (tmp_path / "out").exists()


def test_an_embeddings_clusters_are_explained_in_the_same_words(cli, world, model_file, tmp_path):
    extra = pl.DataFrame(
        {"head": "Newtown", "relation": ["in_country", "in_time_zone"], "tail": ["India", "Asia/Kolkata"]}
    )
    pl.concat([world.graph().to_frame(), extra]).write_csv(tmp_path / "facts.csv")
    result = cli(
        "features", tmp_path / "facts.csv", "--from", model_file, "-o", tmp_path / "out", "--all", "--json"
    ).json
    clusters = pl.read_csv(tmp_path / "out/entity.csv")
    assert all(name.startswith("embedding_k") for name in clusters.columns[1:])
    indian = clusters.filter(pl.col("id").is_in(["Agra", "Pune", "Newtown"]))["embedding_k12"].unique().item()
    assert "India" in next(f["meaning"] for f in result["features"] if f["name"] == f"entity_embedding_k12_{indian}")


def test_the_transformer_works_in_a_pipeline_and_keeps_the_labels_out(caplog):
    countries = pd.read_csv(COUNTRIES / "country.csv", keep_default_na=False).query("continent != 'Antarctica'")
    latent = relatum.LatentFeatures(relatum.read(COUNTRIES), "country", k_max=12)
    pipeline = make_pipeline(make_column_transformer((latent, ["id"])), LogisticRegression())
    assert 0.7 < cross_val_score(pipeline, countries, countries["continent"], cv=3).mean() < 0.97
    assert "Withholding 'country.continent'" in caplog.text

    train, test = countries["id"][::2], countries["id"][1::2]
    fitted = pickle.loads(pickle.dumps(latent.set_params(drop="continent").fit(train)))
    assert fitted.get_feature_names_out().tolist() == fitted.features_.catalogue["name"].to_list()
    assert fitted.transform(train).sum(axis=0).tolist() == fitted.features_.catalogue["size"].to_list()
    assert (fitted.transform(test).sum(axis=1) == fitted.features_.tables[0]["clusterings"]).all()
    with pytest.raises(relatum.InputError, match="Did you mean 'Norway'"):
        fitted.transform(["Norwey"])


def test_the_plots_show_the_diagnostics(found):
    latent = found.predicates.filter(origin="latent").drop_nulls()
    shares, edges, _ = plots.entropy_histogram(found).axes[0].patches[1].get_data()
    assert shares[0] == pytest.approx((latent["label_entropy"] < edges[1]).mean())
    assert plots.groundings_histogram(found).axes[0].patches[0].get_data().values.sum() == pytest.approx(1)
    assert (
        plots.entropy_scatter(found).axes[0].collections[0].get_offsets()[:, 0].tolist()
        == latent["groundings"].to_list()
    )
    sweep = plots.alpha_sweep(COUNTRIES, "continent", [1, 0.3], folds=2, hops=1)
    assert (
        plots.alpha_curves(sweep).axes[0].lines[1].get_ydata()[1]
        == sweep["latent_features"][1] / sweep["latent_features"][0]
        < 0.5
    )
