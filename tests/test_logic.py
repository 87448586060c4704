"""Prolog facts, ACE's knowledge bases and Alchemy's databases."""

from contextlib import suppress

import pytest
from helpers import described, facts_of
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum import InputError
from relatum.formats.logic.grammar import parse_by_grammar, parse_term

PIECES = [
    "f",
    "(",
    ")",
    ",",
    "[",
    "]",
    "'",
    '"',
    "\\",
    ".",
    ". ",
    "\n",
    "%",
    "/*",
    "*/",
    ":-",
    "X",
    "1",
    "-",
    "pos(",
    "neg(",
    "a",
    "!",
    " ",
]


def test_prolog_facts_among_comments_rules_and_odd_names(write, caplog):
    data = relatum.read(write(
        ":- dynamic parent/2.\n% parent(no, one).\nparent(abe, homer). parent(homer,\n  'Bart O''Neil. %'). /* parent(x, y). */\n"
        "ancestor(X, Y) :- parent(X, Y), X \\= 'a.b'.\nparent(abe, [new-york, \"z\"]).\nage(abe, 83). age(homer, -3.5e1).\n"
        "male(abe).\nparent(Someone, abe).\n", "bk.pl",
    ))  # fmt: skip
    assert facts_of(data) == {
        ("abe", "parent", "homer"), ("homer", "parent", "Bart O'Neil. %"), ("abe", "parent", "new-york"), ("abe", "parent", "z"),
    }  # fmt: skip
    assert described(data)["homer"][2] == {"age": ["-35.0"], "male": ["false"]}
    assert "2 rules and directives" in caplog.text
    assert "1 facts with variables" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a(b).\na(c)\na(d).", ":3: 'a.*not expected"),
        ("a(b).\na(c)\nb(X) :- a(X).", ":2: a full stop is missing"),
        ("a(b).\n\na(c)\n", ":3: the last fact has no full stop"),
        ("a(b, new york).", ":1: 'york"),
        ("a(b.\n", "ends too early"),
        ("begin(model(1)).\na(b).\n", "never ends"),
        ("% nothing\n", "no ground facts"),
    ],
)
def test_bad_facts_are_refused_with_their_line(write, content, message):
    with pytest.raises(InputError, match=message):
        relatum.read(write(content, "bad.pl"))


def test_examples_of_a_relation_become_a_table_to_label(write):
    write("".join(f"parent(p{i}, p{i + 1}).\n" for i in range(30)), "family/bk.pl")
    examples = "".join(f"pos(grand(p{i}, p{i + 2})).\nneg(grand(p{i}, p{(i + 5) % 31})).\n" for i in range(29))
    folder = write(examples, "family/exs.pl").parent
    assert sum(fact[1] == "grand" for fact in facts_of(relatum.read(folder))) == 29
    nodes = described(relatum.read(folder, target="grand.holds"))
    assert (nodes["p0,p2"][2], nodes["p0,p5"][2]) == ({"holds": ["true"]}, {"holds": ["false"]})


@pytest.mark.parametrize("keyed", [False, True])
def test_ace_examples_keep_their_objects_apart(write, keyed):
    lines = []
    for number in range(1, 41):
        shapes = ("triangle", "circle") if number % 2 else ("circle", "circle")
        facts = [("pos" if number % 2 else "neg", ""), (shapes[0], "o1"), (shapes[1], "o2"), ("in", "o1,o2")]
        if keyed:
            lines += [f"{name}({number}{',' * bool(rest)}{rest})." for name, rest in facts]
        else:
            lines += [
                f"begin(model({number})).",
                *(f"{n}({r})." if r else f"{n}." for n, r in facts),
                f"end(model({number})).",
            ]
    write("type(in(picture, shape, shape)).\n", "bongard.s")
    path = write("\n".join(lines), "bongard.kb")
    assert relatum.inspect(path)["types"] == {"picture": 40, "shape": 80}
    assert (
        relatum.train(path, target="class", model="tree", on="original", folds=4, quiet=True).metrics["accuracy"] == 1
    )


def test_alchemy_with_false_and_unknown_atoms_and_declared_types(write):
    write("// types\nFriends(person, person)\nSmokes(person)\nSmokes(x) => Cancer(x)\n", "smoking.mln")
    data = relatum.read(write("Friends(Ann, Bob) // yes\n!Friends(Bob, Cy)\nSmokes(Ann)\n?Smokes(Bob)\n", "smoking.db"))
    assert facts_of(data) == {("Ann", "Friends", "Bob")}
    assert described(data) == {
        "Ann": ("person", None, {"Smokes": ["true"]}), "Bob": ("person", None, {}), "Cy": ("person", None, {"Smokes": ["false"]}),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "target", "types", "accuracy"),
    [
        ("mutagenesis230/muta.kb", "class", [230, 5894], 0.75),
        ("mutagenesis188/muta188.facts", "active", [188, 4893], 0.85),
        ("uwcse", "Inphase", [], 0.55),
        ("imdb/imdb.all.db", "director", [268], 0.98),
    ],
)
def test_the_original_files_train_as_they_are(shared, name, target, types, accuracy):
    data = relatum.read(
        shared / "data/originals" / name, target=target, drop={"class": "logmutag", "active": "act"}.get(target, ())
    )
    assert set(types) <= set(relatum.inspect(data)["types"].values())
    assert relatum.train(data, target=target, effort="low", folds=3, quiet=True).metrics["accuracy"] > accuracy


@given(
    st.lists(
        st.from_regex(r" ?[-+]?[a-zA-Z0-9_é]{1,3}([-+./:][a-z0-9]{1,2})? ?", fullmatch=True), min_size=1, max_size=4
    )
)
def test_the_quick_reading_of_a_fact_is_the_grammars(arguments):
    text = f"f({','.join(arguments)})"
    assert parse_term(text) == parse_by_grammar(text)


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), min_size=1), min_size=2, max_size=2
    )
)
def test_quoted_names_read_back(write, names):
    names = [f"x{name}" for name in names]
    head, tail = (name.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n") for name in names)
    data = relatum.read(write(f"r('{head}', '{tail}').\nr('{tail}', '{head}').", "names.pl"))
    assert (names[0], "r", names[1]) in facts_of(data)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["pl", "kb", "db"]))
def test_any_text_is_read_or_clearly_refused(write, pieces, suffix):
    with suppress(InputError):
        assert len(relatum.read(write("".join(pieces), f"fuzz.{suffix}")).types)


def test_poppers_list_predicates_are_facts_with_variables(write):
    path = write("head([H|_],H).\np(a,[b|[c]]).\n", "bk.pl")
    assert facts_of(relatum.read(path)) == {("a", "p", "b"), ("a", "p", "c")}


def test_srlearn_has_capitals_and_is_found_by_one_file(write):
    facts = write("// who\nfriends(Alice, Bob).\n", "s/train_facts.txt")
    write("cancer(Alice).\n", "s/train_pos.txt")
    write("mode: friends(+Person, -Person).\n", "s/background.txt")
    for source in (facts, facts.parent):
        data = relatum.read(source)
        assert facts_of(data) == {("Alice", "friends", "Bob")}
        assert described(data)["Alice"] == ("Person", None, {"cancer": ["true"]})
    assert facts_of(relatum.read(write("f(x)\tr\tg(y).\n", "facts.txt"))) == {("f(x)", "r", "g(y).")}


def test_alephs_modes_name_the_types(write):
    path = write(":- modeb(*, has(+train, -car)).\nhas(t1, c1).\n", "t.b")
    assert relatum.inspect(path)["types"] == {"car": 1, "train": 1}


def test_every_model_is_an_example_even_an_empty_one(write):
    models = "".join(f"begin(model({i})). {fact} end(model({i})).\n" for i, fact in enumerate(["pos.", "neg.", ""]))
    data = relatum.read(write("begin(background). end(background).\n" + models, "m.kb"), target="class")
    assert described(data) == {
        "0": ("model", None, {"class": ["pos"]}), "1": ("model", None, {"class": ["neg"]}), "2": ("model", None, {}),
    }  # fmt: skip


def test_a_label_with_many_classes_is_a_column(write):
    data = relatum.read(write("".join(f"kind(e{i}, k{i % 4}).\n" for i in range(6)), "f.pl"), target="kind")
    assert described(data)["e0"][2] == {"kind": ["k0"]}


def test_a_script_beside_a_split_is_no_logic(write):
    write("#!/usr/bin/perl\n", "s/prepare.pl")
    assert facts_of(relatum.read(write("a\tr\tb\n", "s/train.txt").parent)) == {("a", "r", "b")}
