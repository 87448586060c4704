import csv
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import AWKWARD, facts_of, frame, lines
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum import InputError
from relatum.data.database import Relation
from relatum.formats.delimited import DelimitedFile

FACTS = [(f"town {i}", "near" if i % 3 else "in", f"town {(i * 7 + 1) % 12}") for i in range(12)]
HEADER = [("head", "relation", "tail")]
ODD = [(name, "likes", other) for name, other in zip(AWKWARD, [*AWKWARD[1:], " padded "], strict=True)]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAVED = {
    "plain": lines(FACTS),
    "header": lines(HEADER + FACTS),
    "header in capitals": lines([("Subject", " PREDICATE", "Object"), *FACTS]),
    "header with suffixes": lines([("source_id", "edge type", "targetId"), *FACTS]),
    "header half known": lines([("drug", "relation", "disease"), *FACTS]),
    "columns in another order": lines([(h, t, r) for h, r, t in HEADER + FACTS]),
    "commas": lines(FACTS, ","),
    "semicolons": lines(HEADER + FACTS, ";"),
    "pipes": lines(FACTS, "|"),
    "a space after each comma": lines(HEADER + FACTS, ", "),
    "quoted, with spaces": as_csv(FACTS, delimiter=" "),
    "all quoted, with tabs": as_csv(HEADER + FACTS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "CRLF": lines(FACTS, end="\r\n"),
    "CR": lines(FACTS, end="\r"),
    "no last line break": lines(FACTS).rstrip(),
    "byte-order mark": "\ufeff" + lines(HEADER + FACTS, ","),
    "UTF-16": lines(FACTS).encode("utf-16"),
    "gzip": gzip.compress(lines(FACTS).encode()),
    "empty rows": "\n" + lines(FACTS[:4]) + "\n\t\t\n  \n" + lines(FACTS[4:]) + "\n\n",
    "title": "Towns, as of May, 2020\n\n" + lines(HEADER + FACTS, ","),
    "title from a spreadsheet": "Towns;;\n;;\n" + lines(HEADER + FACTS, ";"),
    "title, but no header": "Towns\n\n" + lines(FACTS),
    "comment": "# exported\n" + lines(FACTS),
    "empty last column": lines(FACTS, ",", ",\n"),
    "index column": pd.DataFrame(FACTS, columns=HEADER[0]).to_csv(),
    "R's row names": lines(HEADER + [(str(i), *fact) for i, fact in enumerate(FACTS)]),
    "only text quoted": as_csv(
        [(*HEADER[0], "w"), *((*f, 0.5) for f in FACTS)], delimiter="\t", quoting=csv.QUOTE_NONNUMERIC
    ),
    "two roles named": lines([("source", "verb", "target"), *FACTS]),
    "joined, with byte-order marks": "".join("\ufeff" + lines(HEADER + half) for half in (FACTS[:5], FACTS[5:])),
    "comment, with spaces": "# my graph of towns\n" + as_csv(FACTS, delimiter=" "),
    "two files joined": lines(HEADER + FACTS[:5] + HEADER + FACTS[5:]),
    "KGX": lines([("id", "subject", "predicate", "object", "relation"), *(("1", *f, "RO:1") for f in FACTS)]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(write, how):
    assert facts_of(relatum.read(write(SAVED[how], "graph.txt"))) == set(FACTS)


@pytest.mark.parametrize("text", [lines(ODD), as_csv(ODD), as_csv(HEADER + ODD, quoting=csv.QUOTE_ALL)])
def test_names_survive_exactly(write, text):
    assert facts_of(relatum.read(write(text))) == set(ODD)


def test_a_bare_quote_in_a_csv_cell_swallows_no_rows(write):
    facts = [('5" disk', "in", "box"), ("cable", "in", "box"), ('3" disk', "in", 'say "hi"')]
    assert facts_of(relatum.read(write(lines(facts, ","), "graph.csv"))) == set(facts)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (lines(FACTS) + "oslo,in,norway\n", {}, r"(?s)graph.tsv:13: expected 3 tab.*oslo,in,norway.*looks comma"),
        (lines(FACTS, ",") + "Paris, Texas,in,USA\n", {}, r"graph.tsv:13: expected 3 comma-separated fields, found 4"),
        ("\n" + lines(FACTS) + "a\t\tb\n", {}, r"graph.tsv:14: the relation is empty"),
        ('a,r,"two\nlines"\nb,r,c\nc,r,\n', {}, r"graph.tsv:4: the tail is empty"),
        (lines(FACTS, ",") + '"open,in,x\na,in,b\n', {}, r"graph.tsv:13: .*must close it"),
        ("12\n" + lines(FACTS), {}, r"graph.tsv:1: expected 3"),
        (lines([("drug", "effect", "disease"), *FACTS]), {}, r"(?s)graph.tsv:1: .*may be a header.*--no-header"),
        (lines([(*fact, "0.5") for fact in FACTS]), {}, r"found 4 columns.*--columns"),
        (lines([(h, t, r) for h, r, t in FACTS]), {}, r"--columns 1,3,2"),
        (lines(HEADER + FACTS), {"columns": "head,verb,tail"}, r"'verb', which is not there"),
        (lines(FACTS), {"columns": "1,2,9"}, r"'9', which is not there"),
        ("source,target,weight\na,b,1\n", {}, r"cannot tell which"),
        ("Source,Target,Type,Label\na,b,Directed,knows\n", {}, r"cannot tell which"),
        ("name,relation,target,source\na,knows,b,survey\n", {}, r"cannot tell which"),
        (lines(FACTS, ",", ",\n") + "Paris, Texas,in,USA\n", {}, r"graph.tsv:13: expected 3"),
        (lines(FACTS), {"encoding": "hex"}, r"Unknown encoding"),
        (lines(FACTS), {"columns": "1,2"}, r"three different columns"),
        ("a,b;c,d;e\n" * 3, {}, r"could be separated by ',' or by ';'"),
        (lines(FACTS).encode() + "Å\tin\tx\n".encode("cp1252"), {}, r"graph.tsv:13: the text is not UTF-8.*--encoding"),
        (lines(FACTS), {"encoding": "klingon"}, r"Unknown encoding"),
        (gzip.compress(lines(FACTS).encode())[:-20], {}, r"damaged compressed"),
        (b"PK\x03\x04\0\0", {}, r"not a text file"),
        ("", {}, r"holds no facts"),
        (lines(HEADER), {}, r"holds no facts"),
    ],
)
def test_bad_input_names_its_place_and_cause(write, text, options, message):
    with pytest.raises(InputError, match=message):
        relatum.read(write(text), **options)


def test_options_settle_what_is_ambiguous(write):
    headed = write(lines([("drug", "effect", "disease"), *FACTS]))
    assert facts_of(relatum.read(headed, header=True)) == set(FACTS)
    assert facts_of(relatum.read(headed, header=False)) == {("drug", "effect", "disease"), *FACTS}
    assert facts_of(relatum.read(write("a,b;c,d;e\n"), delimiter=";")) == {("a,b", "c,d", "e")}
    assert facts_of(relatum.read(write("Å\tin\tx\n".encode("cp1252")), encoding="windows-1252")) == {("Å", "in", "x")}


@pytest.mark.parametrize("columns", ["x,Kind,y", "3,1,4", [3, "kind", 4]])
def test_columns_pick_from_a_wider_file(write, columns):
    rows = [(r, "", h, t) for h, r, t in FACTS]
    header = [] if columns == "3,1,4" else [("kind", "note", "x", "y")]
    database = relatum.read(write(as_csv(header + rows), "wide.csv"), columns=columns)
    assert facts_of(database) == set(FACTS)
    assert len(database.sources[0].unused_columns) == 1


def test_facts_that_sound_like_headings_are_kept(write):
    facts = [("source", "type", "target"), ("river", "type", "water"), ("a", "relation", "b"), ("c", "relation", "d")]
    assert facts_of(relatum.read(write(lines(facts)))) == set(facts)
    facts = [("dog", "is_a", "animal"), ("loves", "is_a", "relation"), ("Ann", "loves", "Bob")]
    assert facts_of(relatum.read(write(lines(facts)))) == set(facts)


def test_what_is_doubtful_or_unread_is_reported(write, tmp_path, caplog):
    write(lines([("town 1", "verb", "thing"), *FACTS]), "train.tsv")
    write(lines(FACTS), "test_triples.tsv")
    write("other\tOther\n", "names.tsv")
    assert relatum.inspect(tmp_path)["parts"] == {"train": 13}
    assert all(text in caplog.text for text in ("may be a header", "'test_triples.tsv' is not read", "names none"))


def test_a_names_file_goes_by_its_headings_and_names_entities_first(write):
    write("kind\tName\tID\nperson\tAnn\t0\n", "names.tsv")
    database = relatum.read(write("0\t0\t1\n"))
    assert (database.entities.display().to_list(), database.relation_names.labelled) == (["Ann", "1"], False)


def test_names_that_differ_by_outer_spaces_stay_apart_with_a_warning(write, caplog):
    assert relatum.inspect(write(lines([*FACTS, ("town 1 ", "in", "town 2")])))["entities"] == 13
    assert "'town 1 '" in caplog.text


@settings(max_examples=400)
@given(
    rows=st.lists(st.lists(st.text('ab,"\t \r\n#é', max_size=3), min_size=2, max_size=4), min_size=1, max_size=4),
    delimiter=st.sampled_from(",\t"),
    properly=st.booleans(),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_the_fast_reader_agrees_with_the_csv_module(tmp_path, rows, delimiter, properly, end):
    path = tmp_path / "cells"
    text = as_csv([(row * 2)[:3] for row in rows], delimiter=delimiter, lineterminator=end)
    path.write_bytes((text if properly else lines(rows, delimiter, end)).encode())
    file = DelimitedFile(path, 3, delimiter)
    try:
        expected = [[cell if cell.strip() else None for cell in [*row.cells, "", "", ""]] for row in file.rows()]
    except InputError:
        expected = None
    if expected is None or any(any(row[3:]) for row in expected):
        with pytest.raises(InputError):
            file.frame(1, 3, [0, 1, 2])
    else:
        assert file.frame(1, 3, [0, 1, 2]).rows() == [(*row[:3], any(row)) for row in expected]


def test_a_folder_is_a_split_with_display_names(write, tmp_path):
    write(lines(FACTS[:8] + FACTS[:1]), "Train.txt")
    write(gzip.compress(lines(HEADER + FACTS[8:10], ",").encode()), "dev.csv.gz")
    write(lines(FACTS[9:]), "test.tsv")
    write("id\tname\ntown 1\tOslo\nin\tlies in\nelsewhere\tUnused\ntown 2\t\n", "names.tsv")
    database = relatum.read(tmp_path)
    assert [facts_of(database, part) for part in database.parts] == [{*FACTS[:8]}, {*FACTS[8:10]}, {*FACTS[9:]}]
    assert database.entities.labels.drop_nulls().to_list() == ["Oslo"]
    assert database.relation_names.display().to_list() == ["lies in", "near"]
    summary = relatum.inspect(database)
    assert (summary["facts"], summary["duplicates"], summary["in_several_parts"]) == (12, 1, 1)
    assert summary["types"] == {"entity": 12}


def test_two_files_for_one_part_are_refused(write, tmp_path):
    write(lines(FACTS), "train.tsv")
    write(lines(FACTS), "train.txt")
    with pytest.raises(InputError, match=r"both train\.tsv and train\.txt"):
        relatum.read(tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        frame,
        lambda facts: frame(facts).lazy(),
        lambda facts: frame(facts).select("tail", "head", pl.col("relation").cast(pl.Categorical)),
        pd.DataFrame,
        lambda facts: pd.DataFrame(facts, columns=["s", "p", "o"]).astype("category"),
    ],
)
def test_frames(make):
    assert facts_of(relatum.read(make(ODD))) == set(ODD)


def test_frames_of_numbers():
    assert facts_of(relatum.read(pd.DataFrame([(1, "r", 20)]))) == {("1", "r", "20")}
    assert facts_of(relatum.read(pd.DataFrame([(9, 1, "r", 20)]), columns=[1, 2, 3])) == {("1", "r", "20")}
    with pytest.raises(InputError, match="Float64"):
        relatum.read(pd.DataFrame([(1.0, "r", 20)]))
    with pytest.raises(InputError, match=r"Row 1 .* no head.*keep_default_na"):
        relatum.read(pd.read_csv(io.StringIO("head,relation,tail\na,r,b\nNA,r,b\n")))


def test_the_binary_view_of_a_wider_relation_has_each_pair_of_roles():
    names = relatum.read(frame([("ann", "taught", "logic"), ("ann", "taught", "spring")]))
    taught = Relation(np.array([[0, 1, 2]], np.int32), np.zeros(1, np.uint8), ("who", "what", "when"))
    database = relatum.Database(names.entities, names.types, names.entity_types, names.relation_names, (taught,))
    assert facts_of(database) == {
        ("ann", "taught.who.what", "logic"),
        ("ann", "taught.who.when", "spring"),
        ("logic", "taught.what.when", "spring"),
    }


@pytest.mark.parametrize(("name", "sizes"), [("wn18rr", (40_943, 11, 93_003)), ("nations", (14, 55, 1_992))])
def test_benchmark_graphs_have_their_published_sizes(graphs, name, sizes):
    summary = relatum.inspect(graphs / name)
    assert (summary["entities"], summary["relations"], summary["facts"]) == sizes
