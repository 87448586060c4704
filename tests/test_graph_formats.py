"""Node and edge files as publishers write them, RDF, and writing facts back."""

import bz2
import gzip
import itertools
import os
import re
from contextlib import ExitStack

import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import described, facts_of, frame
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum import InputError
from relatum.formats import delimited, text
from relatum.formats.graphs import rdf_syntax

EX = "http://example.org/"
TURTLE = """@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:ann a :Person, owl:NamedIndividual ; rdfs:label "Anna"@pt, "Ann. B \\u00e9\\"x\\""@en ; :age "41"^^xsd:integer ;
     :knows :bob, :cy ; :eyes "blue" ; :note '''two
lines . <a> <b>''' .
:bob a :Person, :Doctor ; :age 7 ; :livesIn :oslo ; :eyes "blue" .
:cy a :Person ; :address [ :city :oslo ] .
:oslo a :City .
:knows rdfs:label "is friends with" ; rdfs:domain :Person .
:Doctor rdfs:subClassOf :Person, [ a owl:Restriction ; owl:onProperty :knows ; owl:someValuesFrom [ owl:unionOf (:Person :City) ] ] .
"""
names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1).filter(str.strip)
triples = st.lists(st.tuples(names, names, names), min_size=1, max_size=5)


def test_hetionet_as_a_folder_or_by_its_edges(write):
    write(
        "id\tname\tkind\nBiological Process::GO:1\tgrowth\tBiological Process\nGene::7\tA1\tGene\nGene::8\tgrowth\tGene\n",
        "h/hetionet-v1.0-nodes.tsv",
    )
    edges = write(
        gzip.compress(b"source\tmetaedge\ttarget\nGene::7\tGr>G\tBiological Process::GO:1\n"),
        "h/hetionet-v1.0-edges.sif.gz",
    )
    for source in (edges, edges.parent):
        data = relatum.read(source)
        assert facts_of(data) == {("Gene::7", "Gr>G", "Biological Process::GO:1")}
        assert described(data) == {
            "Biological Process::GO:1": ("Biological Process", "growth", {}), "Gene::7": ("Gene", "A1", {}),
            "Gene::8": ("Gene", "growth", {}),
        }  # fmt: skip


def test_primekg_whole_or_as_nodes_and_edges(write):
    whole = write(
        "relation,display_relation,x_index,x_id,x_type,x_name,x_source,y_index,y_id,y_type,y_name,y_source\n"
        + 2 * 'indication,treats,0,5,drug,"a, b",DrugBank,1,5,gene/protein,NA,NCBI\n'
        + 'indication,treats,1,5,gene/protein,NA,NCBI,0,5,drug,"a, b",DrugBank\n',
        "p/kg.csv",
    )
    write('node_index,node_id,node_type,node_name\n0,1,drug,"a, b"\n1,5,gene/protein,NA\n', "p/nodes.csv")
    write("relation,display_relation,x_index,y_index\nindication,treats,0,1\nindication,treats,1,0\n", "p/edges.csv")
    for source in (whole, whole.parent):
        data = relatum.read(source)
        assert facts_of(data) == {("0", "indication", "1"), ("1", "indication", "0")}
        assert described(data) == {"0": ("drug", "a, b", {}), "1": ("gene/protein", "NA", {})}
    assert relatum.inspect(whole)["duplicates"] == 1
    by_id = relatum.read(whole, columns="x_id,display_relation,y_id")
    assert facts_of(by_id) == {("drug:5", "treats", "gene/protein:5"), ("gene/protein:5", "treats", "drug:5")}


def test_drkg_has_its_types_in_its_ids_and_takes_in_house_rows(write):
    drkg = write("Compound::DB1\tGNBR::T::Compound:Disease\tDisease::MESH:D1\nGene::\tbinds\tCompound::DB1\n")
    ours = write("subject;predicate;object\nCompound::X1;binds;Gene::\n", "ours.csv")
    nodes = write("ID,Name,Mass\nCompound::X1,our drug,12.5\n", "drugs.csv")
    data = relatum.read(drkg, also=[ours, nodes])
    assert relatum.inspect(data)["types"] == {"Compound": 2, "Disease": 1, "Gene": 1}
    assert ("Compound::X1", "binds", "Gene::") in facts_of(data)
    assert described(data)["Compound::X1"] == ("Compound", "our drug", {"Mass": ["12.5"]})


def test_kgx_with_negation_bare_quotes_and_several_categories(write):
    write(
        'id\tcategory\tname\tdescription\nA:1\tbiolink:Gene|biolink:Thing\tone\t5" long\nA:2\tbiolink:Thing|biolink:Drug\ttwo\t"\n',
        "k/x_nodes.tsv",
    )
    edges = write(
        "id\tsubject\tpredicate\tobject\trelation\tnegated\n1\tA:2\tbiolink:affects\tA:1\tRO:1\t\n2\tA:1\tbiolink:affects\tA:2\tRO:1\tTrue\n",
        "k/x_edges.tsv",
    )
    data = relatum.read(edges.parent)
    assert facts_of(data) == {("A:2", "biolink:affects", "A:1")}
    assert described(data) == {"A:1": ("biolink:Gene", "one", {}), "A:2": ("biolink:Drug", "two", {})}
    assert data.sources[0].others == {"negated, and left out": 1}


@pytest.fixture
def neo4j(write):
    write(
        'movieId:ID(movie),title,year:int,tags:string[],:LABEL,x:IGNORE\n1,"Matrix, The",1999,a;b,Movie;Sequel,z\n2,Up,2009,a;b,Movie,z\n',
        "n/movies.csv",
    )
    write("personId:ID(person),name\n", "n/people-header.csv")
    write("1,Keanu\n", "n/people-part1.csv")
    write("2,\n", "n/people-part2.csv")
    write(":START_ID(person),role,:END_ID(movie),:TYPE\n1,Neo,1,ACTED_IN\n", "n/roles.csv")
    return write(":START_ID(person),:END_ID(person)\n1,2\n", "n/KNOWS.csv").parent


def test_neo4j_import_files_with_id_spaces_and_headers_apart(neo4j, tmp_path):
    data = relatum.read(neo4j)
    assert facts_of(data) == {("ID(person):1", "ACTED_IN", "ID(movie):1"), ("ID(person):1", "KNOWS", "ID(person):2")}
    nodes = described(data)
    assert nodes["ID(movie):1"] == (
        "Movie",
        "Matrix, The",
        {"also": ["Sequel"], "tags": ["a", "b"], "year": ["1999.0"]},
    )
    assert (nodes["ID(person):1"], nodes["ID(person):2"]) == (("person", "Keanu", {}), ("person", "2", {}))
    facts = data.graph().to_frame()
    with pytest.raises(InputError, match="one pair of id spaces"):
        relatum.write(facts, tmp_path / "new.neo4j.csv")
    relatum.write(facts.filter(relation="ACTED_IN").with_columns(probability=0.5), tmp_path / "new.neo4j.csv")
    assert (tmp_path / "new.neo4j.csv").read_text().replace('"', "").splitlines() == [
        ":START_ID(person),:END_ID(movie),:TYPE,relatum_probability:double", "1,1,ACTED_IN,0.5",
    ]  # fmt: skip


def test_an_apoc_export(write):
    path = write(
        '"_id","_labels","born","name","likes","_start","_end","_type","roles"\n'
        '"0",":User:Admin","1964","Ann","[""tea"",""jam""]",,,,\n"1",":User","1970","Bob","[""tea"",""jam""]",,,,\n'
        '"2",":Movie","","Up","",,,,\n,,,,,"0","2","ACTED_IN","[""Neo""]"\n',
        "all.csv",
    )
    data = relatum.read(path)
    assert facts_of(data) == {("0", "ACTED_IN", "2")}
    assert described(data)["0"] == ("User", "Ann", {"also": ["Admin"], "born": ["1964.0"], "likes": ["jam", "tea"]})


def test_openke_has_the_relation_last(write):
    write("3\nnew york\t0\nb\t2\n007\t1\n", "o/entity2id.txt")
    write("2\r\nin 1\r\nnear 0\r\n", "o/relation2id.txt")
    write("1\n1 2 0\n", "o/test2id.txt")
    train = write("2\n0 1 1\n2 0 0\n", "o/train2id.txt")
    data = relatum.read(train.parent)
    assert facts_of(data, "train") == {("new york", "in", "007"), ("b", "near", "new york")}
    assert facts_of(data, "test") == {("007", "near", "b")}
    for content, message in (
        ("3\n0 1 1\n", "announces 3 rows"),
        ("0 9 1\n", ":1: the tail 9 is not in"),
        ("0 1\n", "three"),
    ):
        with pytest.raises(InputError, match=message):
            relatum.read(write(content, "o/train2id.txt").parent)


def test_parquet_and_frames_of_edges_and_nodes(tmp_path):
    edges = pl.DataFrame({"source": [1, 2], "type": ["r", "r"], "target": [2, 3]})
    nodes = pl.DataFrame(
        {"id": [1.0, 2.0, 3.0], "kind": ["a", "a", "b"], "label": ["x", "y", "z"], "old": [True, False, None]}
    )
    edges.write_parquet(tmp_path / "edges.parquet")
    nodes.write_parquet(tmp_path / "nodes.parquet")
    for data in (
        relatum.read(tmp_path),
        relatum.read({"edges": edges, "nodes": nodes}),
        relatum.read(edges, also=nodes),
    ):
        assert facts_of(data) == {("1", "r", "2"), ("2", "r", "3")}
        assert described(data) == {
            "1": ("a", "x", {"old": ["true"]}),
            "2": ("a", "y", {"old": ["false"]}),
            "3": ("b", "z", {}),
        }
    with pytest.raises(InputError, match="describes none of the graph's nodes"):
        relatum.read(edges, also=nodes.with_columns(id=pl.Series(["p", "q", "r"])))


def test_networkx_graphs():
    multi = nx.MultiDiGraph()
    multi.add_edges_from([("a", "b", "likes", {}), ("a", "b", "knows", {})])
    multi.add_node("a", type="person", name="Ann", age=3)
    assert facts_of(relatum.read(multi)) == {("a", "likes", "b"), ("a", "knows", "b")}
    assert described(relatum.read(multi))["a"] == ("person", "Ann", {"age": ["3.0"]})
    assert facts_of(relatum.read(nx.Graph([(1, 2)]))) == {("1", "linked", "2"), ("2", "linked", "1")}
    assert facts_of(relatum.read(nx.DiGraph([(1, 2, {"relation": "r"})]))) == {("1", "r", "2")}
    for graph, message in (
        (nx.Graph([(1, "1")]), "both written"),
        (nx.DiGraph([(1, 2, {"type": "r"}), (2, 3)]), "has no 'type'"),
    ):
        with pytest.raises(InputError, match=message):
            relatum.read(graph)


@pytest.mark.parametrize("suffix", ["ttl", "nt", "nq", "rdf", "trig", "owl", "nt.bz2"])
def test_every_syntax_of_rdf_gives_facts_types_names_and_attributes(write, suffix):
    import pyoxigraph as ox

    syntax = ox.RdfFormat.from_extension(suffix.partition(".")[0].replace("owl", "ttl"))
    quads = ox.parse(TURTLE, ox.RdfFormat.TURTLE)
    if syntax.supports_datasets:
        quads = (ox.Quad(*quad.triple, ox.NamedNode(EX + "graph")) for quad in quads)
    content = TURTLE.encode() if suffix == "ttl" else ox.serialize(quads, format=syntax)
    data = relatum.read(write(bz2.compress(content) if "bz2" in suffix else content, f"graph.{suffix}"))
    short = {tuple(re.sub(r".*[/#]|[\d.]", "", name) for name in fact) for fact in facts_of(data)}
    assert short == {
        ("ann", "knows", "bob"), ("ann", "knows", "cy"), ("bob", "livesIn", "oslo"), ("cy", "address", "_:anonymous"),
        ("_:anonymous", "city", "oslo"), ("Doctor", "subClassOf", "Person"),
    }  # fmt: skip
    nodes = described(data)
    assert nodes[EX + "ann"][:2] == ("Person", 'Ann. B é"x"')
    assert nodes[EX + "bob"] == ("Person", "bob", {"age": ["7.0"], "also": ["Doctor"], "eyes": ["blue"]})
    assert "is friends with" in data.relation_names.labels


def test_rdf_errors_have_their_line_and_blank_nodes_stay_in_their_file(write):
    with pytest.raises(InputError, match=r"bad\.nt:2: this is not valid N-Triples"):
        relatum.read(write(f"<{EX}a> <{EX}r> <{EX}b> .\n<{EX}a> <{EX}r> b c .\n", "bad.nt"))
    for name in ("one", "two"):
        folder = write(f"_:b <{EX}r> <{EX}{name}> .\n", f"rdf/{name}.nt").parent
    assert len({head for head, _, _ in facts_of(relatum.read(folder))}) == 2
    latin = f'<?xml version="1.0" encoding="ISO-8859-1"?><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}">'
    latin += f'<r:Description r:about="{EX}é"><p r:resource="#b"/></r:Description></r:RDF>'
    assert facts_of(relatum.read(write(latin.encode("latin-1"), "old.rdf"))) == {(EX + "é", EX + "p", "#b")}


@pytest.mark.parametrize("suffix", ["tsv", "csv", "nt", "neo4j.csv", "parquet", "json"])
@settings(max_examples=40)
@given(facts=triples)
def test_written_facts_read_back(tmp_path, suffix, facts):
    path, results = tmp_path / f"new.{suffix}", frame(facts).with_columns(score=1.0, probability=0.5)
    try:
        relatum.write(results, path)
    except InputError:
        assert suffix == "tsv"
        assert re.search("[\t\r\n]", "".join(itertools.chain(*facts)))
    else:
        assert facts_of(relatum.read(path)) == set(facts)


def test_n_triples_keep_iris_and_replace_only_earlier_results(write, tmp_path):
    facts = frame([(EX + "a", EX + "r", EX + "b"), ("_:x", EX + "r", EX + "b")])
    for _ in range(2):
        relatum.write(facts, tmp_path / "new.nt")
    assert (tmp_path / "new.nt").read_text().splitlines()[1:] == [f"<{EX}a> <{EX}r> <{EX}b> ."]
    with pytest.raises(InputError, match="holds no results"):
        relatum.write(facts, write(TURTLE, "mine.nt"))


def test_a_split_keeps_types_names_and_attributes(neo4j, write, tmp_path):
    rows = "".join(f"{a},{b}\n" for a, b in itertools.permutations(range(1, 6), 2) if a < b)
    write(":START_ID(person),:END_ID(person)\n" + rows, "n/KNOWS.csv")
    before = relatum.read(neo4j)
    relatum.split(before, tmp_path / "split", valid=0.2, test=0.2)
    after = relatum.read(tmp_path / "split")
    assert (facts_of(after), described(after)) == (facts_of(before), described(before))


def test_relations_that_are_held_out_together_keep_each_pair_in_one_part():
    pairs = [(f"d{i}", f"x{j}") for i in range(12) for j in range(12)]
    facts = [(h, "treats", t) for h, t in pairs[10:]] + [(h, "cures", t) for h, t in pairs[:-10]]
    parts = relatum.split(frame([*facts, ("d1", "like", "d2")]), relations=["treats", "cures"])
    train, test = ({fact[::2] for fact in facts_of(parts, part)} for part in ("train", "test"))
    assert test
    assert train.isdisjoint(test)


@given(
    st.lists(st.lists(st.sampled_from(["a", "", " ", '"b\nc"', '"d,"', 'e"f', "é"]), min_size=2, max_size=3)),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_file_read_in_pieces_gives_what_it_gives_whole(write, monkeypatch, rows, ending):
    path = write(ending.join(map(",".join, [["h", "r", "t"], *rows])), "pieces.csv")
    whole = delimited.DelimitedFile(path, 3, ",")
    with monkeypatch.context() as patch:
        patch.setattr(text, "_CHUNK", 7)
        pieces = delimited.DelimitedFile(path, 3, ",")
        pieces.dialect = whole.dialect
        assert pieces.frame(2, 3, [2, 0]).equals(whole.frame(2, 3, [2, 0]))
        assert (list(pieces.rows()), pieces.short_rows) == (list(whole.rows()), whole.short_rows)


def test_keys_that_pandas_saved_as_floats_still_join(write):
    assert facts_of(relatum.read(write("head,relation,tail\n1,r,2.0\n2,r,3.0\n", "g.csv"))) == {
        ("1", "r", "2"),
        ("2", "r", "3"),
    }
    assert facts_of(relatum.read(write("head,relation,tail\napp,version,2.0\n", "g.csv"))) == {
        ("app", "version", "2.0")
    }


def test_input_past_a_limit_is_refused(write):
    entities = "".join(f'<!ENTITY e{i} "{f"&e{i - 1};" * 10 if i else "lol"}">' for i in range(10))
    for name, content, message in (
        ("long.tsv", b"a\tb\t" + b"c" * (17 << 20), "longer than the limit"),
        ("wide.tsv", "\t".join("x" * 20_001), "20,001 columns"),
        ("bomb.tsv.gz", gzip.compress(b"a\tb\tc\n" * (12 << 20), 6), "unpacks to more than"),
        ("deep.json", "[" * 10**6, "nests values"),
        ("deep.nt", f"<{EX}a> <{EX}r> " + f"<<( <{EX}a> <{EX}r> " * 10**4, "nests terms"),
        ("deep.pl", "f(" * 10**5 + "a" + ")" * 10**5 + ".", "nested more than"),
        ("laughs.rdf", f'<?xml version="1.0"?><!DOCTYPE r [{entities}]><r>&e9;</r>', "XML entity"),
    ):
        with pytest.raises(InputError, match=message):
            relatum.read(write(content, name))


@pytest.fixture(scope="module")
def clinic():
    """Only a drug's mass tells which disease it treats, and only its colour which gene it binds."""
    random, count = np.random.default_rng(0), 400
    drugs, mass, colour = [f"drug{i}" for i in range(count)], random.random(count), random.integers(6, size=count)
    facts = [(drug, "treats", f"disease{int(m > 0.5)}") for drug, m in zip(drugs, mass, strict=True)]
    facts += [(drug, "binds", f"gene{c}") for drug, c in zip(drugs, colour, strict=True)]
    others = [f"disease{i}" for i in range(2)] + [f"gene{i}" for i in range(6)]
    nodes = pl.DataFrame({"id": drugs, "mass": mass, "colour": [f"tone {c}" for c in colour]})
    nodes = pl.concat([nodes, pl.DataFrame({"id": others})], how="diagonal")
    nodes = nodes.with_columns(type=pl.col("id").str.extract(r"(\D+)"))
    data = relatum.read({"edges": frame(facts), "nodes": nodes})
    return data, nodes, relatum.train(data, effort="low", quiet=True)


def test_attributes_are_evidence_and_never_answers(clinic, tmp_path):
    data, nodes, model = clinic
    assert model.valid.mrr > relatum.train(data.graph(), model="rules", effort="low", quiet=True).valid.mrr + 0.15
    model.save(tmp_path / "model")
    model, heavy = relatum.load(tmp_path / "model"), nodes.drop_nulls("mass").sort("mass")["id"][-1]
    assert any(
        fact[1] == "mass"
        for reason in model.explain(heavy, "treats", "disease1")["reasons"]
        for fact in reason["facts"]
    )
    assert (model.facts, set(model.vectors()["id"]), set(model.rules()["relation"])) == (
        800,
        set(nodes["id"]),
        {"treats", "binds"},
    )
    for request in ({}, {"doubtful": True}, {"any_type": True}, {"head": heavy, "relation": "binds", "any_type": True}):
        found = model.predict(top=5000, quiet=True, **request)
        assert {*found["head"], *found["tail"]} <= set(nodes["id"])
        assert set(found["relation"]) <= {"treats", "binds"}
    assert model.predict(head=heavy, relation="binds", top=100)["tail"].str.starts_with("gene").all()
    with pytest.raises(InputError, match="no relation 'mass'"):
        model.predict(head=heavy, relation="mass")
    model.report(tmp_path / "page.html", quiet=True)
    assert "800" in (tmp_path / "page.html").read_text("utf-8")


def test_a_new_entity_is_judged_by_its_attributes(clinic):
    for mass, disease in ((0.01, "disease0"), (7.0, "disease1")):
        new = {
            "edges": frame([("new", "binds", "gene0")]),
            "nodes": pl.DataFrame({"id": ["new"], "type": ["drug"], "mass": [mass]}),
        }
        assert clinic[2].predict(head="new", relation="treats", data=new)["tail"][0] == disease


def test_a_graphs_attribute_can_be_the_label(clinic):
    assert relatum.train(clinic[0], target="colour", effort="low", folds=3, quiet=True).metrics["accuracy"] > 0.95
    assert len(relatum.features(clinic[0], quiet=True).memberships("drug")) == 400


EDGES = "source,relation,target\n" + "".join(f"{a},r,{b}\n" for a, b in itertools.combinations("abcd", 2))
NODES = "id,type,size\na,drug,big\nb,Drug,big\nc,drug,small\nd,gene,big\n"
ROLES_CSV = ":START_ID,:END_ID,:TYPE\n1,2,K\n"


def test_a_publishers_folder_gives_its_graph(write):
    write("Gene::1\t[a]\t[b]\n", "d/entity2src.tsv")
    folder = write("Gene::1\tbinds\tGene::2\n", "d/drkg.tsv").parent
    assert facts_of(relatum.read(folder)) == {("Gene::1", "binds", "Gene::2")}
    assert facts_of(relatum.read(write("relation,x_index,y_index\nr,0,1\n", "p/kg.csv").parent)) == {("0", "r", "1")}
    kgx = write("subject\tedge_label\tobject\trelation\na\taffects\tb\tRO:1\n")
    assert facts_of(relatum.read(kgx)) == {("a", "affects", "b")}


@pytest.mark.parametrize(
    ("name", "content", "output"),
    [("g.ttl", TURTLE, "new.nt"), ("roles.csv", ROLES_CSV, "new.neo4j.csv"), ("edges.csv", EDGES, "new_edges.tsv")],
)
def test_predictions_beside_the_data_do_not_become_facts(write, name, content, output):
    folder = write(content, f"d/{name}").parent
    before = facts_of(relatum.read(folder))
    relatum.write(frame([("x", "r", "y")]).with_columns(score=1.0, probability=0.5), folder / output)
    assert facts_of(relatum.read(folder)) == before


@pytest.mark.parametrize("content", [EDGES, ROLES_CSV])
def test_a_file_in_another_encoding_is_not_passed_over(write, content):
    write(content, "d/edges.csv")
    with pytest.raises(InputError, match="--encoding"):
        relatum.read(write(f"{content}é,é,é\n".encode("cp1252"), "d/more_edges.csv").parent)


def test_nodes_whose_ids_are_numbered_by_type(write):
    write("id,name,type\n1,Ann,person\n1,Up,film\n", "d/nodes.csv")
    edges = write("source,source_type,relation,target,target_type\n1,person,saw,1,film\n", "d/edges.csv")
    assert described(relatum.read(edges)) == {"film:1": ("film", "Up", {}), "person:1": ("person", "Ann", {})}
    with pytest.raises(InputError, match="nodes of several types"):
        relatum.read(write("source,relation,target\n1,saw,1\n", "d/edges.csv"))


def test_neo4j_files_as_saved(write, caplog):
    write(
        "id:ID\t:LABEL\t:LABEL\tdc:creator\tborn:date\tn:int\n1\tP\tQ\tu\t14/03/2020\tmany\n2\tP\t\tu\t\t1\n3\tR\t\t\t\t\n",
        "n/people.tsv",
    )
    write(":START_ID,:END_ID,:TYPE\n", "n/r_header.csv")
    write("x,y,z\n", "n/reviews.csv")
    data = relatum.read(write("1,2,K\n" + ROLES_CSV, "n/r.csv").parent)
    assert facts_of(data) == {("1", "K", "2")}
    assert described(data)["1"] == (
        "P",
        None,
        {"also": ["Q"], "born": ["2020-03-14 00:00:00.000"], "dc:creator": ["u"]},
    )
    assert "no number, such as 'many'" in caplog.text


def test_rdf_literals_blank_nodes_and_a_file_cut_short(write):
    start = TURTLE[: TURTLE.index(":ann")]
    body = r""":a :r [ rdfs:seeAlso :b ] ; rdfs:label "\\U000AAAAA\n\U0010FFFF\u0001" ; :on "2020-01-02Z"^^xsd:date ."""
    data = relatum.read(write(start + body, "g.n3"))
    assert len(facts_of(data)) == 2
    assert described(data)[EX + "a"][1:] == ("\\U000AAAAA\n\U0010ffff\x01", {"on": ["2020-01-02 00:00:00.000"]})
    write(start + ":a :r [] .", "s/train.ttl")
    assert len(relatum.read(write(start + ":b :r [] .", "s/test.ttl").parent).entities) == 4
    cut = f'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}">\n<r:Description r:about="a">'
    with pytest.raises(InputError, match="cut short"):
        relatum.read(write(cut + '<p r:resource="b"/></r:Description>\n', "cut.rdf"))


def test_with_tells_facts_from_nodes_and_refuses_the_rest(write):
    edges = write(EDGES, "g.csv")
    assert ("a", "id", "b") in facts_of(relatum.read(edges, also=write("a\tid\tb\n")))
    for heading in ("name", "drug_id"):
        assert described(relatum.read(edges, also=write(f"{heading},type\na,x\n", "n.csv")))["a"][0] == "x"
    for other in (edges.parent, write("p(a, b).", "f.pl")):
        with pytest.raises(InputError, match="--with takes one file"):
            relatum.read(edges, also=other)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no named pipes")
def test_a_pipe_is_read_only_once(write):
    with ExitStack() as opened:

        def pipe(content):
            out, into = os.pipe()
            opened.callback(os.close, out)
            os.write(into, content.encode())
            os.close(into)
            return f"/dev/fd/{out}"

        data = relatum.read(write(EDGES, "g.csv"), also=[pipe("a,s,b\n"), pipe(NODES)])
        assert ("a", "s", "b") in facts_of(data)
        assert relatum.inspect(data)["types"] == {"drug": 3, "gene": 1}
        assert len(relatum.read(pipe(NODES), target="size").entities) == 4


def test_drop_and_target_on_a_graph_and_its_split(write, tmp_path):
    write(NODES, "d/nodes.csv")
    edges = write(EDGES, "d/edges.csv")
    assert not relatum.read(edges, drop="Size").attributes
    assert EX + "livesIn" not in relatum.read(write(TURTLE, "g.ttl"), drop="livesIn").relation_names.ids
    relatum.split(edges, tmp_path / "s", valid=0.2, test=0.2)
    for source in (edges, tmp_path / "s"):
        assert described(relatum.read(source, target="drug.size"))["c"] == ("drug", None, {"size": ["small"]})
    with pytest.raises(InputError, match=r"nodes\.csv would be read as part"):
        relatum.split(write(EDGES, "bare.csv"), tmp_path / "s", valid=0.2, test=0.2, force=True)


def test_a_few_new_entities_keep_their_categories(clinic):
    new = {
        "edges": frame([("p", "treats", "disease0"), ("q", "treats", "disease0")]),
        "nodes": pl.DataFrame({"id": ["p", "q"], "type": "drug", "Colour": ["tone 2", "tone 5"]}),
    }
    assert [clinic[2].predict(head=head, relation="binds", data=new)["tail"][0] for head in "pq"] == ["gene2", "gene5"]


@pytest.mark.parametrize("text", ["host=h user=u password=hunter2", "u:hunter2@h/d"])
def test_a_connection_string_that_is_no_url_is_not_echoed(text):
    with pytest.raises(InputError, match="postgresql://") as error:
        relatum.read(text)
    assert "hunter2" not in str(error.value)


iris = st.from_regex(r"<http://[a.-]{1,3}(/[a/:?#@%1F ]{0,4})?>", fullmatch=True)
terms = iris | st.from_regex(r'_:[a1]{1,2}|"([ aé.<\t]|\\["\\ntq]){0,4}"(@en|@EN|\^\^<http://a/b>)?', fullmatch=True)


@settings(max_examples=150)
@given(st.lists(st.tuples(iris, iris, terms), min_size=1, max_size=2))
def test_n_triples_that_skip_the_parser_read_as_if_they_had_not(write, statements):
    def read(content):
        try:
            return [rows.rows() for rows in rdf_syntax.read_terms(write(content, "plain.nt"), None)[:2]]
        except InputError:
            return None

    lines = "".join(" ".join(statement) + " .\n" for statement in statements)
    assert read(lines) == read(lines + "# not plain\n")
