"""TILDE: against ACE's recorded trees, a plain solver, SQLite and SWI-Prolog."""

import json
import os
import shutil
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from itertools import count, product
from statistics import mean

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import shop

import relatum
from relatum.trees import growing
from relatum.trees.bindings import Bindings
from relatum.trees.blocks import ROW
from relatum.trees.coverage import Coverages
from relatum.trees.logic import KEY, Bound, Constant, Literal, Predicate
from relatum.trees.logic import Test as Conjunction
from relatum.trees.modes import derived_bias

TYPES = (
    "1,3,8,10,14,16,19,21,22,25,26,27,28,29,31,32,34,35,36,38,40,41,42,45,49,50,51,52,72,92,93,94,95,194,195,230,232"
)
ELEMENTS = "br,c,cl,f,h,i,n,o,s"
MODES = {
    "machines": "replaceable(+component)\nnot_replaceable(+component)\nworn(+machine, +-component)",
    "bongard": """
        5: triangle(+picture, +-object)
        5: square(+picture, +-object)
        5: circle(+picture, +-object)
        5: in(+picture, +object, +-object)
        5: config(+picture, +object, #[up, down])""",
    "mutagenesis230": f"""
        % as in ACE's settings file
        atom(+molecule, -atom, -element, #[{TYPES}], -charge)
        atom(+molecule, -atom, #[{ELEMENTS}], -type, -charge)
        atom(+molecule, -atom, +-element, -type, -charge)
        bond(+molecule, +atom, +-atom, -bond_type)
        bond(K, A, B, T) => bond(K, A, B, #[1,2,3,4,5,7])
        bond(K, A, B, T) => atom(K, B, #[{ELEMENTS}], _, _)
        bond(K, A, B, T) => atom(K, B, _, #[{TYPES}], _)
        bond(K, A, B, T) => bond(K, B, +-atom, _)""",
}
TREES = {
    "machines": """machine.action of machine A:
worn(A, B)?
+- yes: not_replaceable(B)?
|  +- yes: sendback (6 of 6)
|  +- no: fix (6 of 6)
+- no: ok (3 of 3)""",
    "bongard": """bongard.class of bongard A:
triangle(A, B)?
+- yes: in(A, B, C)?
|  +- yes: triangle(A, C)?
|  |  +- yes: pos (82 of 82)
|  |  +- no: circle(A, D)?
|  |     +- yes: in(A, D, _)?
|  |     |  +- yes: neg (28 of 28)
|  |     |  +- no: pos (34 of 34)
|  |     +- no: neg (36 of 36)
|  +- no: circle(A, C)?
|     +- yes: in(A, C, _)?
|     |  +- yes: neg (79 of 79)
|     |  +- no: pos (12 of 12)
|     +- no: neg (34 of 34)
+- no: neg (87 of 87)""",
    "mutagenesis230": """molecule.class of molecule A:
atom(A, _, _, '27', _)?
+- yes: atom(A, _, _, '35', _)?
|  +- yes: neg (6 of 7)
|  +- no: atom(A, _, _, '29', _)?
|     +- yes: pos (20 of 20)
|     +- no: atom(A, _, _, '8', _)?
|        +- yes: atom(A, _, _, '16', _)?
|        |  +- yes: neg (4 of 4)
|        |  +- no: pos (4 of 6)
|        +- no: pos (49 of 60)
+- no: atom(A, _, _, '29', _)?
   +- yes: atom(A, _, _, '1', _)?
   |  +- yes: neg (7 of 12)
   |  +- no: pos (29 of 36)
   +- no: atom(A, _, _, '52', _)?
      +- yes: pos (6 of 6)
      +- no: neg (55 of 79)""",
}


def ace_tree(shared, tmp_path, name, **options):
    frames = {
        path.stem: pl.read_csv(path, infer_schema=False) for path in (shared / "golden/tilde" / name).glob("*.csv")
    }
    table, target = {"machines": ("machine", "action"), "bongard": ("bongard", "class")}.get(
        name, ("molecule", "class")
    )
    if "bond" in frames:
        backwards = frames["bond"].with_columns(atom1="atom2", atom2="atom1")
        frames |= {"bond": pl.concat([frames["bond"], backwards]), table: frames[table].select("molecule", "class")}
    key = frames[table].columns[0]
    kinds = {
        key: table,
        "atom": "an atom",
        "atom1": "an atom",
        "atom2": "an atom",
        "object1": "object",
        "object2": "object",
    }
    schema = {
        other: {"key": [], "links": {c: kinds.get(c, c) for c in frame.columns}} for other, frame in frames.items()
    }
    (tmp_path / "modes").write_text(MODES[name])
    data = relatum.read(frames, schema=schema | {table: {"key": key}})
    return relatum.train(
        data, target=f"{table}.{target}", model="tree", modes=tmp_path / "modes", penalty=0, folds=0, **options
    )


@pytest.mark.parametrize(
    ("name", "options", "estimate"),
    [
        ("machines", {}, 3.58571211334849),
        ("bongard", {"criterion": "gain"}, 10.8626697437967),
        ("bongard", {}, 10.8626697437967),
        ("mutagenesis230", {"criterion": "gain", "min_cases": 4}, 66.6546112633088),
    ],
)
def test_aces_recorded_trees_are_reproduced(shared, tmp_path, name, options, estimate):
    model = ace_tree(shared, tmp_path, name, **options)
    assert model.tree == TREES[name]
    assert model._model.root.estimated_errors == pytest.approx(estimate, abs=1e-9)


def test_aces_tree_before_pruning_is_reproduced(shared, tmp_path):
    root = ace_tree(shared, tmp_path, "mutagenesis230", criterion="gain", min_cases=4, prune=False)._model.root
    assert (root.inner_nodes, sum(len(node.test.literals) for node in root.walk() if node.test)) == (12, 13)
    assert root.estimated_errors == pytest.approx(71.4705074516556, abs=1e-9)


def solve(literals, predicates, values):
    """Plain backtracking."""
    if not literals:
        yield values
        return
    (name, arguments), *rest = literals
    for row in zip(*(column.tolist() for column in predicates[name].columns), strict=True):
        bound = dict(values)
        if all(
            argument.holds(value)
            if isinstance(argument, Bound)
            else value == argument.code
            if isinstance(argument, Constant)
            else argument is None or (value >= 0 and bound.setdefault(argument, value) == value)
            for argument, value in zip(arguments, row, strict=True)
        ):
            yield from solve(rest, predicates, bound)


def extended(solutions, test, predicates):
    for values in solutions:
        if test.aggregate is None:
            yield from solve(test.literals, predicates, values)
            continue
        function, over, bound = test.aggregate
        found = {each[over] for each in solve(test.literals, predicates, values)}
        numbers = [1] * len(found)
        if function != "count":
            numbers = [
                x for holder, x in zip(*predicates[test.literals[1].predicate].columns, strict=True) if holder in found
            ]
        if numbers and bound.holds((mean if function == "mean" else sum)(numbers)):
            yield values


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_every_candidates_count_and_bindings_are_those_of_backtracking(seed):
    random = np.random.default_rng(seed)
    people, things = np.arange(5), np.arange(5, 9)

    def relation(name, *domains):
        columns = np.unique([[random.choice(domain) for domain in domains] for _ in range(9)], axis=0).T
        return Predicate(name, "relation", tuple("p" if 0 in domain else "t" for domain in domains), tuple(columns))

    predicates = [
        relation("knows", people, people),
        relation("owns", people, things),
        relation("lent", people, people, np.r_[things, -1]),
        Predicate("red", "flag", ("t",), (things[::2],)),
        Predicate("size", "number", ("t", "number"), (things[1:], random.integers(4, size=3) / 2)),
        Predicate("team", "category", ("p", "team"), (people, random.integers(2, size=5))),
    ]
    predicates = {predicate.name: predicate for predicate in predicates}
    coverages = Coverages(derived_bias(predicates, "p", keyed=False, aggregates=True, lookahead=True))
    bindings, variables, solutions, fresh = (
        Bindings.of(people),
        {KEY: "p"},
        [{KEY: key} for key in people.tolist()],
        count(1),
    )
    for _ in range(4):
        options = []
        for signature in coverages.templates:
            coverage = coverages[signature]
            for inputs in list(product(*([v for v in variables if variables[v] == kind] for kind in signature)))[-4:]:
                matches = bindings.joined(coverage.index.table.named([*inputs, ROW]))
                passing = coverage.passing(matches, bindings.keys, np.zeros(len(bindings.keys), int), 1)[0]
                for number in random.choice(np.flatnonzero(coverage.modes >= 0), 4):
                    literals, aggregate = coverage.candidate(int(number)).literals(inputs, fresh)
                    kinds = {
                        v: kind
                        for name, arguments in literals
                        for v, kind in zip(arguments, predicates[name].types, strict=True)
                        if isinstance(v, int)
                    }
                    test = Conjunction(
                        tuple(literals),
                        inputs,
                        {} if aggregate else {v: kinds[v] for v in kinds.keys() - variables.keys()},
                        aggregate,
                    )
                    passed = list(extended(solutions, test, predicates))
                    assert passing[number] == len({values[KEY] for values in passed}), test
                    options += [(test, passed)] * (0 < len(passed) < 300)
        if not options:
            break
        test, solutions = options[random.integers(len(options))]
        bindings, variables = bindings.given(test, predicates), variables | test.new
        for factor in bindings.factors:
            assert set(zip(*factor.columns.values(), strict=True)) == {
                tuple(s[v] for v in factor.columns) for s in solutions
            }
        assert bindings.one_solution() in solutions


def test_independent_variables_do_not_multiply_and_hubs_stay_closed(monkeypatch):
    tables, _ = shop(600)
    monkeypatch.setattr(growing, "_LEAST_ROWS", 200)
    monkeypatch.setattr(growing, "_ROWS_EACH", 0)
    model = relatum.train(tables, target="customer.churned", model="tree", on="original", folds=0, time=False)
    right = model.predict(everything=True).join(tables["customer"], left_on="entity", right_on="id")
    leaves = [leaf for leaf in model._model.root.walk() if not leaf.test]
    assert (right["label"] == right["churned"]).sum() == sum(leaf.counts.max() for leaf in leaves)
    assert "order.amount" in model.tree
    assert not any("order" in node.test.new.values() for node in model._model.root.walk() if node.test)

    owned = Predicate("owns", "relation", ("p", "t"), (np.repeat(np.arange(50), 40), np.arange(50, 2050)))
    bindings = Bindings.of(np.arange(50))
    for variable in range(1, 9):
        bindings = bindings.given(
            Conjunction((Literal("owns", (KEY, variable)),), (KEY,), {variable: "t"}), {"owns": owned}
        )
    assert sum(map(len, bindings.factors)) == 50 + 8 * 2000


def in_sqlite(tables, query, as_text):
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, frame in tables.items():
            frame = frame.with_columns(pl.col(pl.Date).cast(pl.String))
            frame = frame.cast(pl.String).fill_null("") if as_text else frame
            quoted = ['"' + text.replace('"', '""') + '"' for text in (name, *frame.columns)]
            connection.execute(f"CREATE TABLE {quoted[0]} ({', '.join(quoted[1:])})")
            connection.executemany(f"INSERT INTO {quoted[0]} VALUES ({', '.join('?' * frame.width)})", frame.rows())
        return sorted(connection.execute(query))


def in_prolog(program, tmp_path):
    if not shutil.which("swipl"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs SWI-Prolog")
    (tmp_path / "tree.pl").write_text(program, "utf-8")
    goal = "forall(predict(E, L), (atom_codes(E, A), atom_codes(L, B), format('[~w,~w]~n', [A, B])))"
    done = subprocess.run(
        ["swipl", "-g", goal, "-t", "halt", tmp_path / "tree.pl"], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    return sorted(tuple("".join(map(chr, codes)) for codes in json.loads(line)) for line in done.stdout.splitlines())


def predictions(model):
    return sorted(model.predict(everything=True).select("entity", "label").rows())


@pytest.mark.parametrize("on", ["original", "latent", "both"])
def test_the_exports_agree_with_predict_whatever_the_names(tmp_path, on):
    tables, _ = shop(200, noise=0.25, awkward=True)
    target = next(name for name in tables if name.startswith("cust")) + ".churned"
    model = relatum.train(
        tables, target=target, model="tree", on=on, folds=0, time=False, penalty=0, prune=False, criterion="gain"
    )
    assert model._model.root.inner_nodes > 8
    for as_text in False, True:
        assert in_sqlite(tables, model.export("sql"), as_text) == predictions(model)
    assert in_prolog(model.export("prolog"), tmp_path) == predictions(model)


@pytest.mark.parametrize(
    ("name", "target"), [("uwcse", "in_phase"), ("mutagenesis188", "mutagenic"), ("hepatitis_merged", "type")]
)
def test_the_exports_agree_on_real_tables(tables, tmp_path, name, target):
    frames = {path.stem: pl.read_csv(path) for path in (tables / name).glob("*.csv")}
    model = relatum.train(frames, target=target, model="tree", on="original", folds=0, penalty=0.3)
    assert (
        in_sqlite(frames, model.export("sql"), False)
        == predictions(model)
        == in_prolog(model.export("prolog"), tmp_path)
    )


def test_the_exports_agree_on_keys_of_every_shape(tmp_path):
    random = np.random.default_rng(0)
    shelf, slot = np.divmod(random.integers(120, size=400), 10)
    tables = {
        "place": pl.DataFrame(
            {
                "shelf": np.arange(120) // 10,
                "slot": [f"s|{n % 10}" for n in range(120)],
                "code": [f"k{n}" for n in range(120)],
                "mood": random.choice(["Élan", "élan", "calm"], 120),
            }
        ),
        "verdict": pl.DataFrame(
            {"code": [f"k{n}" for n in range(120)], "good": random.random(120) < 0.5, "size": random.random(120)}
        ),
        "visit": pl.DataFrame(
            {
                "shelf": shelf,
                "slot": [f"s|{n}" for n in slot],
                "user_id": random.integers(9, size=400),
                "long": random.random(400) < 0.3,
            }
        ),
    }
    schema = {
        "place": {"key": ["shelf", "slot"]},
        "verdict": {"key": "code", "links": {"code": {"to": "place", "on": ["code"]}}},
        "visit": {"links": {"place": {"columns": ["shelf", "slot"], "to": "place"}, "user_id": "user"}},
    }
    data = relatum.read(tables, schema=schema)
    model = relatum.train(
        data, target="good", model="tree", on="original", folds=0, penalty=0, prune=False, criterion="gain"
    )
    assert all(part in model.tree for part in ("visit(", "verdict.size"))
    assert (
        in_sqlite(tables, model.export("sql"), False)
        == predictions(model)
        == in_prolog(model.export("prolog"), tmp_path)
    )


def test_a_tree_under_a_clock_agrees_with_its_prolog(tmp_path):
    model = relatum.train(
        shop(300, noise=0.2)[0], target="churned", model="tree", time="customer.joined", folds=0, penalty=0.2
    )
    assert in_prolog(model.export("prolog"), tmp_path) == predictions(model)
    with pytest.raises(relatum.InputError, match="cannot be written as SQL"):
        model.export("sql")


@pytest.mark.parametrize(("name", "most", "least"), [("imdb", 1, 1), ("uwcse", 2, 0.98)])
def test_trees_on_latent_features_are_tiny_and_say_what_they_test(shared, name, most, least):
    data = shared / "data"
    model = relatum.train(
        data / "tables" / name, target="role", model="tree", on="latent", folds=data / f"folds/{name}.csv", quiet=True
    )
    assert (model.metrics["inner_nodes"] <= most, model.metrics["accuracy"] >= least) == (True, True)
    assert "others" in model.tree.splitlines()[2]


def test_an_explanation_is_the_path_with_stored_rows():
    tables, _ = shop(300)
    model = relatum.train(tables, target="churned", model="tree", on="original", folds=0, time=False)
    stored = defaultdict(set)
    for name, frame in tables.items():
        for row in frame.cast(pl.String).iter_rows(named=True):
            stored[row.get("id")] |= {(f"{name}.{column}", value) for column, value in row.items()}
    checked = 0
    for entity, label in predictions(model)[:20]:
        found = model.explain(entity)
        assert (found["label"], found["reasons"][-1]["text"].endswith(label)) == (label, True)
        for reason in found["reasons"][:-1]:
            assert bool(reason["facts"]) == reason["text"].startswith("yes")
            for head, relation, tail in (fact for fact in reason["facts"] if fact[1].startswith("order.")):
                assert (relation, tail) in stored[head] or (relation, f"{tail}.0") in stored[head]
                checked += 1
    assert checked > 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("speaks +, -", "modes:1: .* is no mode"),
        ("spoke(+, -)", "no predicate 'spoke'"),
        ("speaks(+)", "takes 2 arguments"),
        ("speaks(-, -)", "One needs a"),
        ("speaks(+, #[Elvish])", "none of 'Elvish'"),
        ("country.population(+, -)", "Write #"),
        ("speaks(+, -)\nspeaks(A, B) => borders(B, C)", "modes:2: the two literals"),
        ("% nothing", "holds no modes"),
    ],
)
def test_bad_modes_are_refused_with_their_line(tmp_path, line, message):
    (tmp_path / "modes").write_text(line)
    with pytest.raises(relatum.InputError, match=message):
        relatum.train("example:countries", target="continent", model="tree", modes=tmp_path / "modes", folds=0)
