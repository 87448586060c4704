import itertools
from collections import Counter

import numpy as np
import pytest
from helpers import frame
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import relatum
from relatum.analysis import patterns
from relatum.rules.mining import Budget


def found(facts, **options):
    result = relatum.patterns(frame(facts), **options)["patterns"]
    return {(p["pattern"], *p["relations"]): (p["support"], pytest.approx(p["confidence"])) for p in result}


def brute_force(facts, least, alarms):
    """The definitions in docs/patterns.md, on sets of pairs."""
    names = sorted({r for _, r, _ in facts})
    pairs = {name: {(h, t) for h, r, t in facts if r == name and h != t} for name in names}
    turned = {name: {(t, h) for h, t in pairs[name]} for name in names}

    def chance(body, head):
        outs, ins = (Counter(pair[end] for pair in pairs[head]) for end in (0, 1))
        return min(1, sum(min(1, outs[x] * ins[y] / max(len(pairs[head]), 1)) for x, y in body) / len(body))

    def implied(body, head, arity, floor=0):
        right = len(body & pairs[head])
        likely = right >= max(3, least * len(body)) and binom.sf(right - 1, len(body), max(chance(body, head), floor))
        return likely is not False and likely < alarms / len(names) ** arity and (right, right / len(body))

    def forbidden(body, head, arity):
        wrong, size = len(body & pairs[head]), len(body)
        rare = size >= 3 and size - wrong >= max(0.99, least) * size and chance(body, head) > 0
        unlikely = rare and binom.cdf(wrong, size, chance(body, head)) < alarms / len(names) ** arity
        return unlikely and (size - wrong, 1 - wrong / size)

    every = {}
    for r in names:
        every["symmetry", r], every["anti-symmetry", r] = implied(turned[r], r, 1), forbidden(turned[r], r, 1)
    for r, s in itertools.permutations(names, 2):
        every["hierarchy", r, s] = implied(pairs[r], s, 2)
        every["mutual-exclusion", r, s] = (len(pairs[r]), r) < (len(pairs[s]), s) and forbidden(pairs[r], s, 2)
        ways = implied(turned[r], s, 2), implied(turned[s], r, 2)
        every["inversion", r, s] = (
            r < s and all(ways) and not (every["symmetry", r] or every["symmetry", s]) and min(ways)
        )
    for r, s, t in itertools.product(names, repeat=3):
        chains = {(x, z) for x, y in pairs[r] for middle, z in pairs[s] if middle == y and x != z}
        every["composition", r, s, t] = implied(chains, t, 3)
        alone = max(len(pairs[one] & pairs[t]) / max(len(pairs[one]), 1) for one in (r, s))
        every["intersection", r, s, t] = r < s and alone < least and implied(pairs[r] & pairs[s], t, 3, alone)
    every = {key: figures for key, figures in every.items() if figures}

    def within(narrow, wide):
        return ("hierarchy", narrow, wide) in every and ("hierarchy", wide, narrow) not in every

    def follows(key, other):
        (kind, *own), theirs = key, other[1:]
        orders = [theirs, (*theirs[1::-1], *theirs[2:])][: 1 + (kind in ("intersection", "mutual-exclusion"))]
        for order in orders if kind == other[0] and kind not in ("symmetry", "inversion") else []:
            changed = [place for place in range(len(own)) if own[place] != order[place]]
            if len(changed) == 1:
                head = changed[0] == len(own) - 1 and kind in patterns.IMPLYING
                if within(*(own[changed[0]], order[changed[0]])[:: -1 if head else 1]):
                    return True
        return False

    return {key: figures for key, figures in every.items() if not any(follows(key, other) for other in every)}


def tangled(seed):
    """Two random relations, and four that are made from earlier ones, with noise."""
    random = np.random.default_rng(seed)
    size = random.integers(8, 25)
    relations = list(random.random((2, size, size)) < random.uniform(0.03, 0.3, (2, 1, 1)))
    for _ in range(4):
        (a, b), noise = random.choice(relations, 2), random.random((size, size))
        made = [
            a.T,
            a | a.T,
            a @ b,
            a | b,
            a & b,
            a & (noise < 0.6),
            a & ~a.T,
            ~a & (noise < 0.5),
            a & b | (noise < 0.02),
        ]
        relations.append(made[random.integers(len(made))] & (random.random((size, size)) < random.choice([0.9, 1])))
    return [(f"e{h}", f"r{r}", f"e{t}") for r, h, t in np.argwhere(relations)]


@pytest.mark.parametrize("alarms", [0.05, 100])
def test_patterns_equal_brute_force(monkeypatch, alarms):
    """With a high limit on false alarms, the counts of many more patterns are compared."""
    monkeypatch.setattr(patterns, "FALSE_ALARMS", alarms)
    kinds = set()
    for seed in range(60):
        least = [0.5, 0.7, 1][seed % 3]
        expected = brute_force(tangled(seed), least, alarms)
        assert found(tangled(seed), min_confidence=least) == expected
        kinds |= {key[0] for key in expected}
    assert kinds == set(patterns.KINDS)


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), density=st.sampled_from([0.005, 0.1, 0.8]))
def test_a_random_graph_has_hardly_any_pattern(seed, density):
    random = np.random.default_rng(seed)
    hubs = np.outer(*random.uniform(0.3, 1.2, (2, 40)))
    assert (
        len(found((f"e{h}", f"r{r}", f"e{t}") for r, h, t in np.argwhere(random.random((4, 40, 40)) < density * hubs)))
        <= 1
    )


def test_a_sampled_search_still_counts_in_full(monkeypatch):
    facts = [(f"{x}{i}", r, f"{y}{i}") for i in range(400) for x, r, y in ("arb", "bsc", "atc") if r != "t" or i % 10]
    monkeypatch.setattr(patterns, "_MINING", Budget(0, 1_000, 100))
    assert found(facts) == {("composition", "r", "s", "t"): (360, 0.9)}


@pytest.mark.parametrize("facts", [[("a", "r", "a")], [("a", "r", "b")]])
def test_a_tiny_graph_has_none(facts):
    assert found(facts) == {}


@pytest.mark.parametrize(("name", "leakage", "dominant"), [("wn18", 0.94, "inversion"), ("wn18rr", 0.34, "symmetry")])
def test_wordnets_known_flaws_are_found(graphs, name, leakage, dominant):
    result = relatum.patterns(graphs / name)
    assert result["leakage"] == pytest.approx(leakage, abs=0.01)
    assert max(patterns.IMPLYING, key=lambda kind: result["kinds"][kind]["implied"]) == dominant
    symmetric = {p["relations"][0] for p in result["patterns"] if p["pattern"] == "symmetry"}
    assert symmetric >= {"_derivationally_related_form", "_similar_to", "_verb_group"}


@pytest.fixture(scope="module")
def leaky():
    train = [(f"a{i}", r, f"b{i}") for i in range(60) for r in ("owns", "has")]
    train += [(f"b{i}", "of", f"a{i}") for i in range(60)]
    train += [(f"{x}{i}", "weds", f"{y}{i}") for i in range(60) for x, y in ("cd", "dc")]
    test = [
        ("a0", "has", "b0"),
        ("b1", "of", "a1"),
        ("b2", "of", "a2"),
        *((f"d{i}", "weds", f"c{i}") for i in range(3)),
    ]
    test += [("a5", "weds", "b5"), ("a5", "owns", "b6"), ("new", "owns", "b6"), ("a7", "new", "b7")]
    return {"train": frame(sorted(set(train) - set(test))), "test": frame(test)}


def test_leakage_is_split_by_what_gives_a_fact_away(leaky):
    result = relatum.patterns(leaky)
    assert result["leakage_by_kind"] == {"duplicate": 0.1, "mirrored": 0.3, "inverse": 0.2}
    assert result["leakage"] == pytest.approx(0.6)
    assert relatum.patterns(leaky["train"])["leakage"] is None


def test_train_and_evaluate_tell_of_much_leakage(cli, leaky, tmp_path):
    for part, facts in leaky.items():
        facts.write_csv(tmp_path / f"{part}.tsv", separator="\t")
    assert (
        "only repeat, mirror or invert"
        in cli("train", tmp_path, "-o", tmp_path / "m", "--model", "DistMult", "--dim", 8).out
    )
    assert "60% of them only repeat" in cli("evaluate", tmp_path / "m", tmp_path).out
    leaky["test"][6:].write_csv(tmp_path / "fair.tsv", separator="\t")
    assert "only repeat" not in cli("evaluate", tmp_path / "m", tmp_path / "fair.tsv").out


def test_a_model_is_judged_by_pattern():
    facts = relatum.read("example:world").graph().to_frame().sample(fraction=1, shuffle=True, seed=0)
    world = relatum.read({"train": facts[500:], "test": facts[:500]})
    model = relatum.train(world, model="ComplEx", dim=64, epochs=20, valid=0, quiet=True)
    result = relatum.patterns(world, model)
    (symmetry,) = (p for p in result["patterns"] if (p["pattern"], p["relations"]) == ("symmetry", ["borders"]))
    assert symmetry["honoured"] > 0.8
    known = set(world.graph("train").to_frame().rows())
    mirrored = [(h, r, t) for h, r, t in world.graph("test").to_frame().rows() if r == "borders" and (t, r, h) in known]
    rest = frame(set(world.graph().to_frame().rows()) - set(mirrored))
    expected = model.evaluate({"train": rest, "test": frame(mirrored)})
    assert result["by_pattern"]["symmetry"]["ranked"] == expected.ranked
    assert result["by_pattern"]["symmetry"]["mrr"] == pytest.approx(expected.mrr)
    assert sum(its["ranked"] for its in result["by_pattern"].values()) >= len(world.graph("test"))


def test_a_model_that_mirrors_every_fact_breaks_anti_symmetry():
    random = np.random.default_rng(0)
    pairs = {
        tuple(random.permutation(pair))
        for pair in {tuple(sorted(random.choice(60, 2, replace=False))) for _ in range(400)}
    }
    facts, honoured = frame((f"e{a}", "beats", f"e{b}") for a, b in sorted(pairs)), {}
    for name in ("ComplEx", "DistMult"):
        model = relatum.train(facts, model=name, dim=400, epochs=20, valid=0, strength=0.001, quiet=True)
        if name == "DistMult":  # make two entities score 1, either way round, if a fact joins them
            embedding, (heads, _, tails) = (
                model._predictor.embedded.embedding,
                model._predictor.learned.facts.T.tolist(),
            )
            embedding.relation_rows.fill_(1)
            embedding.entity_rows.zero_()[heads + tails, [*range(len(heads))] * 2] = 1
        (pattern,) = relatum.patterns(facts, model)["patterns"]
        honoured[name] = pattern["honoured"]
    assert pattern["pattern"] == "anti-symmetry"
    assert honoured["ComplEx"] > 0.9 > 0.6 > honoured["DistMult"]


def test_the_command_prints_and_refuses(cli, model_file, write):
    result = cli("patterns", "example:world", "--model", model_file)
    assert "borders(x, y) => borders(y, x)" in result.out
    assert "honoured" in result.out
    assert cli("patterns", "example:world", "--json").json.keys() >= {"patterns", "leakage"}
    assert "knows the names in none" in cli("patterns", write("a\tb\tc\nc\tb\td\n"), "--model", model_file).err
    assert cli("patterns", "example:world", "--min-confidence", 70).status == 2


def test_names_cannot_drive_the_terminal_or_the_format(cli, write):
    rows = "".join(f"{x}{i}\t{{0}}\x1b[2J\t{y}{i}\n" for i in range(30) for x, y in ("ab", "ba"))
    assert "{0}\\x1b[2J(x, y) =>" in cli("patterns", write(rows)).out
