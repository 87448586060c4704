import json
import os
import re
import shutil
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from shops import shop

import relatum
from relatum.api.displays import FactExplanation
from relatum.learning.reliability import cross_reliability, reliability
from relatum.report import entity_map, tree
from relatum.report.evidence import sketch
from relatum.report.wording import short

ODD = ["<script>", "=1+1", "$x_1$", '"><img src=x onerror=alert(1)>', "</style></title>{{7*7}}", "W" * 400]
SPEAKS = "<b>speaks</b>"
FLAGS = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
LOW = {"effort": "low", "quiet": True}


@pytest.fixture(scope="module", autouse=True)
def small_maps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entity_map, "_MOST", 160)
        yield


@pytest.fixture(scope="module")
def odd_graph(world):
    names = dict(zip(["English", "French", "Spanish", "Arabic", "Russia", "China"], ODD, strict=True))
    facts = world.graph().to_frame().filter(pl.col("relation").is_in(["speaks", "borders"]))
    return facts.with_columns(pl.all().replace(names | {"speaks": SPEAKS}))


@pytest.fixture(scope="module")
def odd_tables():
    tables, _ = shop(150, noise=0.05)
    names = {"gone": ODD[0], "stays": ODD[2], "trial": ODD[1], "card": ODD[3], "c0000001": ODD[4], "c0000002": ODD[5]}
    tables = {name: frame.with_columns(pl.col(pl.String).replace(names)) for name, frame in tables.items()}
    tables[SPEAKS] = tables.pop("order")
    return tables


@pytest.fixture(scope="module")
def odd(odd_graph, odd_tables):
    labels = {"target": "churned", "time": False, "folds": 2, "quiet": True}
    return {
        "facts": relatum.train(odd_graph, dim=16, epochs=5, **LOW),
        "tree": relatum.train(odd_tables, model="tree", hops=1, **labels),
        "auto": relatum.train(odd_tables, effort="low", **labels),
        "features": relatum.features(odd_tables, target="churned", types="customer", k=[2, 3], quiet=True),
    }


@pytest.fixture(scope="module")
def pages(odd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, model in odd.items():
        model.report(folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in odd}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS.split())


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page logs anything, opens a dialog or asks for anything else."""
    tab, events = browser.new_page(), []
    for kind in ("console", "pageerror", "dialog"):
        tab.on(kind, events.append)
    tab.on("request", lambda request: request.is_navigation_request() or events.append(request))

    def opened(path):
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert events == []


@pytest.fixture
def sections(tmp_path):
    def written(model, *arguments, **options):
        model.report(tmp_path / "page.html", *arguments, quiet=True, **options)
        parts = re.findall(
            r'(?s)<(?:section id="(\w+)"|header)>(.*?)</(?:section|header)>', read(tmp_path / "page.html")
        )
        return {name or "lead": text_of(part) for name, part in parts}

    return written


def read(path):
    return path.read_text("utf-8")


def text_of(html):
    return " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", html)).split())


@pytest.mark.parametrize("name", ["facts", "tree", "auto", "features"])
def test_a_page_asks_for_nothing_shows_names_as_text_and_fits_a_phone(visit, pages, name):
    tab = visit(pages[name])
    shown = tab.locator("main").text_content()
    assert all(text in shown for text in [SPEAKS, *(ODD[1:2] if name == "features" else ODD[:3])])
    assert (tab.locator("script").count(), tab.locator("img, [onerror]").count()) == (1, 0)
    assert "default-src 'none'" in tab.locator("meta[http-equiv]").get_attribute("content")
    tab.evaluate("document.querySelectorAll('details').forEach(answer => answer.open = true)")
    for width in (1280, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_tables_sort_and_search_from_the_keyboard(visit, pages):
    tab = visit(pages["facts"])
    rows, total = tab.locator("#rules tbody tr:visible"), tab.locator("#rules tbody tr").count()
    assert rows.count() == 10 < total
    tab.locator("#rules").get_by_role("button", name="Show all").press("Enter")
    for descending in (True, False):
        tab.locator("#rules").get_by_role("button", name="cases").press("Enter")
        cases = [int(text.replace(",", "")) for text in rows.locator("td:last-child").all_text_contents()]
        assert (len(cases), cases) == (total, sorted(cases, reverse=descending))
    wanted = sum("<script>" in text for text in rows.all_text_contents())
    tab.get_by_label("Search rules").fill("<SCRIPT>")
    assert 0 < rows.count() == wanted < total
    tab.get_by_label("Search the map").fill("$x_1")
    assert tab.locator(".map .names span").all_text_contents() == ["$x_1$"]


def test_notebook_displays_keep_names_as_text_and_styles_to_themselves(visit, odd, tmp_path):
    fact, label = odd["facts"].explain("Peru", SPEAKS, "<script>"), odd["auto"].explain(ODD[4])
    assert json.loads(json.dumps(fact)) == fact
    shown = [*odd.values(), fact, label, odd["tree"].explain(ODD[4])]
    host = '<div id="host"><p class="note lede">a</p><table><tr><td class="number">1</td></tr></table><h4>b</h4></div>'
    styles = "[document.body, ...host.querySelectorAll('*')].map(e => [...e.computedStyleMap()].join())"
    found = []
    for name, cells in ("bare", []), ("full", [each._repr_html_() for each in shown]):
        (tmp_path / f"{name}.html").write_text(f'<!doctype html><meta charset="utf-8">{host}{"".join(cells)}', "utf-8")
        found.append((tab := visit(tmp_path / f"{name}.html")).evaluate(styles))
    assert found[0] == found[1]
    cells = tab.locator("body > .mathjax_ignore.tex2jax_ignore")
    assert (cells.count(), tab.locator("script, img").count()) == (len(shown), 0)
    assert cells.nth(1).locator(".test").count() == odd["tree"].tree.count("?\n") > 0
    assert cells.nth(4).locator(".node.end").all_text_contents()[:2] == ["Peru", "<script>"]
    assert ODD[4] in cells.nth(5).inner_text()


def test_the_page_agrees_with_predict_and_evaluate(auto, world, sections):
    found = sections(auto, world, relation="speaks", top=30)
    best, tested = auto.predict(relation="speaks", top=30), auto.evaluate(world)
    for row in best.iter_rows(named=True):
        claim = re.escape(f" {row['rank']} {row['head']} speaks {row['tail']} ")
        assert re.search(f"{claim}(a test fact )?{row['probability']:.1%}", found["new"])
    confirmed = best.join(world.graph("test").to_frame(), on=["head", "relation", "tail"])
    assert f"{len(confirmed)} of these 30" in found["new"]
    assert f"{tested.ranked} test facts" in found["lead"]
    assert f"this model {tested.mrr:.3f} {tested.hits_at_1:.3f}" in found["accuracy"]
    assert f"{tested.leakage:.1%} of" in found["leakage"]
    assert set(re.findall(r"(\w+)\([^()]*\) <=", found["rules"])) == {"speaks"}
    assert "symmetry" in found["patterns"]


def test_a_section_that_a_fact_model_cannot_fill_says_why(model, odd_graph, sections):
    alone = sections(model, head="Peru", relation="speaks")
    assert "only an embedding" in alone["rules"]
    assert "shaded band" in alone["reliability"]
    assert "no vectors" in sections(relatum.train(odd_graph, model="rules", valid=0, **LOW), head="Peru")["map"]
    blind = relatum.train(odd_graph[:8], model="TransE", valid=0, dim=4, epochs=1, quiet=True)
    found = sections(blind)
    assert all("no validation facts" in found[name] for name in ("new", "accuracy", "reliability", "leakage"))
    with pytest.raises(relatum.InputError, match="no probabilities"):
        sections(blind, relation="borders")
    stopped = relatum.FactModel(replace(model._predictor, reranker=None, interrupted=True))
    found = sections(stopped, head="Peru", relation="speaks")
    assert "interrupted" in found["lead"]
    assert found["new"].count("Its score is") == 20


def test_a_graph_of_tables_is_coloured_by_type(odd_tables, sections):
    found = sections(relatum.train(odd_tables, model="DistMult", dim=8, epochs=1, valid=0, quiet=True))
    assert re.search("an entity's type.*customer.*product", found["map"])
    assert "customer 150" in found["data"]


def test_the_label_page_agrees_with_the_model(odd, pages, sections):
    model, found = odd["auto"], sections(odd["auto"])
    assert f"{model.metrics['accuracy']:.1%} of rows" in found["lead"]
    pairs = model.cross_validation.group_by("actual", "label").len()
    first, second = model.cross_validation["actual"].value_counts(sort=True)["actual"]
    cells = [pairs.filter(actual=first, label=label)["len"].sum() or "·" for label in (first, second)]
    assert f"{first} {cells[0]} {cells[1]} " in found["accuracy"]
    assert re.search(r"effect (its own plan|the (amount|paid_by) of)", found["model"])
    assert sum(map(float, re.findall(r"([\d.]+)%", found["model"]))) == pytest.approx(100, abs=1)
    assert read(pages["tree"]).count('class="test"') == odd["tree"].tree.count("?\n")


def test_numbers_time_later_rows_and_no_folds(sections):
    (tables, spent), (later, _) = shop(120), shop(160)
    tables["customer"] = tables["customer"].with_columns(spent=pl.when(pl.int_range(120) > 4).then(pl.Series(spent)))
    number = sections(relatum.train(tables, target="spent", time="joined", folds=2, **LOW))
    assert "a number" in number["lead"]
    assert "earlier rows alone" in number["accuracy"]
    assert "no label yet" in number["predictions"]
    assert set(re.findall(r"(c\d+) →", number["predictions"])) == set(tables["customer"]["id"][:5])
    bare = relatum.train(shop(120)[0], target="churned", model="tree", time="joined", folds=0, quiet=True)
    assert "not been measured" in sections(bare)["lead"]
    assert "40 other rows" in sections(bare, later)["lead"]


def test_a_large_tree_is_cut_where_it_has_the_fewest_rows(monkeypatch):
    model = relatum.train("example:countries", target="continent", model="tree", on="original", folds=0, quiet=True)
    monkeypatch.setattr(tree, "_MOST_TESTS", 4)
    html = model._repr_html_()
    drawn, hidden = html.count('class="test"'), sum(map(int, re.findall(r"(\d+) more test", html)))
    assert 0 < drawn <= 4 < drawn + hidden == model.tree.count("?\n")


@pytest.mark.parametrize("name", ["facts", "tree", "features"])
def test_a_saved_model_gives_the_same_bytes_on_any_threads(cli, odd, pages, tmp_path, name):
    odd[name].save(tmp_path / "model")
    result = cli("report", tmp_path / "model", "-o", tmp_path / "page.html", "--threads", 1, "--json").json
    assert (tmp_path / "page.html").read_bytes() == pages[name].read_bytes()
    assert result["bytes"] == pages[name].stat().st_size


def test_a_page_replaces_only_a_page_and_idle_options_are_refused(cli, odd, odd_tables, write, tmp_path):
    model, notes, folder = tmp_path / "model", write("<!doctype html>mine", "notes.html"), tmp_path / "found"
    odd["auto"].save(model)
    odd["features"].write(folder)
    data = write("id,churned\nc1,a\n", "later/customer.csv")
    before = [path.read_bytes() for path in (model, notes, data)]
    for arguments, message in [
        ((model, "-o", notes), "no report of relatum's"),
        ((model, "-o", model, "--force"), "holds a model"),
        ((model, data.parent, "-o", data, "--force"), "is an input"),
        ((model, "-o", notes, "--force", "--relation", "x"), "--relation cannot act"),
        ((model, "-o", notes, "--force", "--top", 0), "--top must be"),
        ((folder, data, "-o", notes, "--force"), "not measured on DATA"),
    ]:
        outcome = cli("report", *arguments)
        assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert [path.read_bytes() for path in (model, notes, data)] == before
    assert cli("report", model, "-o", notes, "--force", "--top", 1).status == 0
    assert cli("report", model, "-o", notes, "--top", 1, "--title", "A & B", "--quiet").err == ""
    assert "<h1>A &amp; B</h1>" in read(notes)


def fact_with(*reasons):
    names = {"head": "h", "relation": "r", "tail": "t", "names": ["h", "r", "t"]}
    return FactExplanation(names, probability=0.5, known=False, contributions={}, reasons=list(reasons))


@pytest.mark.parametrize(
    "facts", ["tah", "hax xbt", "xah xby tcy", "hau ubv vcw wdx xey yft", "xrt yrt zrt", "hrx yrh"]
)
def test_each_drawn_arrow_leads_from_its_head_to_its_tail(facts):
    facts = [list(fact) for fact in facts.split()]
    graph = sketch(fact_with(), {"facts": facts})
    at = {node.place: node.name for node in graph.nodes}
    assert len(at) == len(graph.nodes)
    assert [[at[edge.route[0]], edge.name, at[edge.route[-1]]] for edge in graph.edges] == [["h", "r", "t"], *facts]
    assert all(x1 == x2 or y1 == y2 for edge in graph.edges for (x1, y1), (x2, y2) in edge.stretches)
    assert len({edge.label for edge in graph.edges}) == len(graph.edges)


def test_other_kinds_and_shapes_of_reason_are_listed():
    reasons = [
        {"kind": "attributes", "text": "both are old", "facts": facts} for facts in ([], [["x", "age", "\u202e9"]])
    ]
    assert text_of(fact_with(*reasons)._repr_html_()).endswith("both are old attributes both are old x age \\u202e9")


def test_a_long_path_keeps_its_last_steps():
    assert short("/people/person/gender", 16) == "…/person/gender"
    assert short("http://a.org/b#Thing", 8) == "…/Thing"
    assert short("a long/odd/spaced name", 16) == "a long/odd/spaced name"


def test_reliability_is_weighted_and_no_part_calibrates_itself():
    table = reliability(np.array([0.5, 0.55, 0.95]), np.array([True, False, True]), np.array([3.0, 1, 2]))
    np.testing.assert_allclose(table, [[0.5125, 0.75, 1.6], [0.95, 1, 1]])
    random, parts = np.random.default_rng(0), np.arange(20_000) % 2
    scores = random.normal(-3, 2, len(parts))
    right = random.random(len(parts)) < 1 / (1 + np.exp(-scores))
    stated, true, cases = cross_reliability(scores, right, np.ones(len(parts)), parts).T
    assert np.abs(stated - true) @ cases / cases.sum() < 0.02
    stated, true, _ = cross_reliability(scores, right & ((parts == 0) | (scores < -2)), np.ones(len(parts)), parts).T
    assert true[-1] == 0 < 0.9 < stated[-1]  # one part's curve promises what the other part lacks
