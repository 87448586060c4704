import pytest
from helpers import AWKWARD, fact_sets, facts_of, frame, graph_of, lines
from hypothesis import given
from hypothesis import strategies as st

import relatum
from relatum import InputError
from relatum.data.splitting import eligible_facts, hold_out

RING = [(f"e{i}", "next", f"e{(i + step) % 50}") for i in range(50) for step in (1, 2, 3)]


def mirrored(facts, relation=None):
    return [(tail, relation or name, head) for head, name, tail in facts]


def parts_of(facts, **options):
    database = relatum.split(frame(facts), **options)
    return [facts_of(database, part) for part in database.parts]


@given(
    facts=fact_sets(),
    both_ways=st.booleans(),
    sizes=st.lists(st.integers(0, 20), min_size=1, max_size=2),
    seed=st.integers(0, 9),
)
def test_a_split_is_a_partition_that_strands_nothing(facts, both_ways, sizes, seed):
    facts |= {*mirrored(fact for fact in facts if both_ways and fact[1] == "r0")}
    graph = graph_of(facts)
    train, *held = (part.to_frame().rows() for part in hold_out(graph, sizes, eligible_facts(graph, ()), seed))
    assert sorted(train + [fact for part in held for fact in part]) == sorted(facts)
    assert {name for fact in train for name in fact} == {name for fact in facts for name in fact}
    assert sum(map(len, held)) <= sum(sizes) + 1
    for part in held:
        assert not both_ways or {*mirrored(fact for fact in part if fact[1] == "r0")} <= set(part)


def test_sizes_are_as_asked_and_duplicates_count_once():
    assert [len(part) for part in parts_of(RING * 2, valid=0.1, test=0.2)] == [105, 15, 30]


def test_the_seed_decides_and_the_order_of_rows_does_not():
    assert parts_of(RING, seed=1) == parts_of(RING[::-1], seed=1) != parts_of(RING, seed=2)


@pytest.mark.parametrize("reverse_name", ["next", "previous"])
def test_a_relation_stored_wholly_both_ways_keeps_mirrored_facts_together(reverse_name):
    for part in parts_of(RING + mirrored(RING, reverse_name)):
        assert {(head, tail) for head, _, tail in part} == {(tail, head) for head, _, tail in part} != set()


def test_elsewhere_a_reverse_fact_is_held_out_alone():
    train, _, test = parts_of(RING + mirrored(RING)[1:])
    assert len({*mirrored(test)} & train) > len(test) / 2


def test_chosen_relations_only():
    treats = [(f"e{i}", "treats", f"e{(i * 7) % 50}") for i in range(40)]
    _, valid, test = parts_of(RING + treats, relations=["treats"], test=0.5)
    assert (len(valid), len(test)) == (4, 20)
    assert valid | test <= set(treats)
    with pytest.raises(InputError, match="Did you mean 'treats'"):
        parts_of(RING + treats, relations=["treat"])


def test_a_sparse_graph_gives_what_it_can_spare(caplog):
    chain = [(f"e{i}", "next", f"e{i + 1}") for i in range(1000)]
    assert [len(part) for part in parts_of(chain)] == [800, 100, 100]
    _, valid, test = parts_of(chain, valid=0.4, test=0.4)
    assert 400 < len(valid) + len(test) < 500
    assert abs(len(valid) - len(test)) <= 1
    assert "of the 800 facts asked for" in caplog.text
    with pytest.raises(InputError, match="No fact can be held out"):
        parts_of([("hub", "has", f"e{i}") for i in range(30)])


@given(
    names=st.lists(
        st.sampled_from([*AWKWARD, "head", "relation", "tail", " x", '"q"', "a\tb", "a\nb", "\ufeffa", "=1"]),
        min_size=5,
        max_size=5,
        unique=True,
    )
)
def test_a_written_split_reads_back(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("split")
    written = relatum.split(frame((a, names[0], b) for a in names[1:] for b in names[1:]), folder)
    assert all(facts_of(relatum.read(folder), part) == facts_of(written, part) for part in written.parts)


def test_display_names_go_with_the_split(write, tmp_path):
    write("e1\tOne\n", "names.tsv")
    relatum.split(write(lines(RING)), tmp_path / "out")
    assert (tmp_path / "out/names.tsv").read_text() == "e1\tOne\n"
    assert len((tmp_path / "out/train.tsv").read_text().splitlines()) == 120


def test_nothing_is_overwritten_unasked(write, tmp_path):
    source, earlier = write(lines(RING), "in/train.tsv"), write("mine", "out/test.tsv")
    with pytest.raises(InputError, match="--force"):
        relatum.split(source, earlier.parent)
    with pytest.raises(InputError, match="is an input"):
        relatum.split(source, source.parent, force=True)
    assert (source.read_text(), earlier.read_text()) == (lines(RING), "mine")
    relatum.split(source, earlier.parent, force=True)
    assert facts_of(relatum.read(earlier.parent)) == set(RING)


def test_force_spares_files_that_a_split_does_not_write(write, tmp_path):
    names, other = write("id\tname\ne1\tOne\nunused\tName\n", "names.tsv"), write("mine", "out/test.txt")
    before = names.read_text()
    assert relatum.split(write(lines(RING)), tmp_path, force=True).entities.labelled
    with pytest.raises(InputError, match=r"test.txt would be read in place of test.tsv"):
        relatum.split(tmp_path / "graph.tsv", other.parent, force=True)
    assert (names.read_text(), other.read_text()) == (before, "mine")
