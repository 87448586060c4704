"""The training step's fast paths against plain torch and autograd."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
from formulas import FORMULAS, as_complex, random_embedding
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.nn.functional import logsigmoid, relu
from torch.testing import assert_close

from relatum.data.graph import Graph
from relatum.data.names import Names
from relatum.embeddings import compiled, portable, step, table
from relatum.embeddings.device_sampling import DeviceSampler
from relatum.embeddings.kernels import Kernel, product
from relatum.embeddings.models import MODELS
from relatum.embeddings.sampling import Sampler
from relatum.embeddings.settings import CHOICES, Wishes
from relatum.runtime.threads import Team, for_each

CPU = torch.device("cpu")
SEEDS = st.integers(0, 2**31)
PRECISIONS = st.sampled_from([torch.float32, torch.bfloat16])


def graph_with(facts, entities, relations):
    def names(count):
        return Names(pl.Series([f"{code:04}" for code in range(count)]), pl.Series([None] * count, dtype=pl.String))

    return Graph.of(names(entities), names(relations), facts)


def random_graph(random, count, entities, relations):
    return graph_with(random.integers([entities, relations, entities], size=(count, 3)), entities, relations)


def sampler_of(graph, longest_run=1, types=None, **wishes):
    return Sampler(graph, Wishes(**wishes).settings_for(graph), longest_run, types)


def negatives_of(sampler, batch):
    """Give each query's row, and the entities that it must score low."""
    barred = sampler.barred(batch, slice(None))
    for i, query in enumerate(sampler._graph.queries()[batch.queries.numpy()].tolist()):
        usable = (batch.offsets > portable.NEVER / 2) & (~barred[i] if len(barred) else True)
        yield query, set(batch.candidates[usable].tolist())


@given(sizes=st.tuples(*[st.integers(1, 40)] * 3), transposed=st.tuples(st.booleans(), st.booleans()), seed=SEEDS)
def test_the_product_takes_any_layout(sizes, transposed, seed):
    torch.manual_seed(seed)
    left, right = (
        torch.randn(s[::-1]).T if t else torch.randn(s) for s, t in zip((sizes[:2], sizes[1:]), transposed, strict=True)
    )
    assert_close(product(left, right), (left.double() @ right.double()).float(), atol=1e-4, rtol=1e-4)


@settings(max_examples=200)
@given(
    seed=SEEDS, size=st.integers(1, 70), spread=st.sampled_from([0.01, 3, 300]), precision=PRECISIONS,
    kind=st.integers(0, 2), temperature=st.sampled_from([0, 0.5]), run=st.sampled_from([1, 3]),
    bars=st.sampled_from([0, 6]),
)  # fmt: skip
def test_the_compiled_losses_equal_torch(seed, size, spread, precision, kind, temperature, run, bars):
    torch.manual_seed(seed)
    fast = ((torch.randn(6, size) - 1) * spread).to(precision)
    plain, targets, offsets = fast.clone(), torch.randint(size, (6,)), torch.rand(size) * 5
    offsets[torch.rand(size) < 0.2] = portable.NEVER
    rest = targets, offsets, torch.rand(bars, size) < 0.3, run, portable.Loss(kind, 1.3, temperature)
    compiled.slopes(fast, *rest)
    portable.slopes(plain, *rest)
    assert_close(fast, plain, atol=3e-5, rtol=1e-2 if precision == torch.bfloat16 else 2e-4)


@given(
    seed=SEEDS, penalty=st.sampled_from([(3, 2), (3, 1), (2, 1), (1, 1), (1.5, 1)]), pairs=st.integers(1, 20),
    parts=st.integers(1, 3), precision=PRECISIONS, adam=st.booleans(),
)  # fmt: skip
def test_the_compiled_update_equals_torch(seed, penalty, pairs, parts, precision, adam):
    torch.manual_seed(seed)
    dim, descent = 2 * pairs, portable.Descent(0.1, 0.05, *penalty, steps=7)
    start = torch.randn(20, dim), torch.rand(20, dim), torch.randn(20 * adam, dim)
    shared = torch.randperm(16)[:6], torch.randn(2, 8, dim).to(precision), torch.randint(3, (6,))
    gradient = portable.Gradient(torch.randint(12, (9,)), torch.randn(9, dim), *shared)
    fast, plain = ([tensor.clone() for tensor in start] for _ in range(2))
    for part in range(parts):
        compiled.descend(*fast, gradient, descent, part, parts)
    portable.descend(*plain, gradient, descent, 0, 1)
    assert_close(fast, plain, atol=1e-5, rtol=1e-4)
    assert torch.equal(fast[0][16:], start[0][16:])


def test_adam_is_torchs_sparse_adam():
    torch.manual_seed(0)
    ours = table.Table(torch.randn(9, 4), 1, "adam")
    theirs = ours.weights.clone().requires_grad_()
    optimiser, none = torch.optim.SparseAdam([theirs], 0.1), torch.empty(0, dtype=torch.int64)
    for steps in range(1, 6):
        rows, terms = torch.randint(9, (5,)), torch.randn(5, 4)
        gradient = portable.Gradient(rows, terms, none, terms[None, :0], none)
        ours.update(gradient, portable.Descent(0.1, 0, 2, 1, steps), 0, 1)
        theirs.grad = torch.sparse_coo_tensor(rows[None], terms, theirs.shape, check_invariants=True)
        optimiser.step()
    assert_close(ours.weights, theirs.detach(), atol=1e-4, rtol=1e-4)


def stated_loss(embedding, chosen, sampler, batch):
    """The loss as docs/embeddings.md states it, one query at a time."""
    model, entities, total = embedding.model, embedding.entity_rows, 0
    offsets = {
        e: shift for e, shift in zip(batch.candidates.tolist(), batch.offsets.tolist(), strict=True) if shift > -1e20
    }
    queries = list(negatives_of(sampler, batch))
    for i, ((anchor, direction, answer), negatives) in enumerate(queries):
        rows, first = (entities[anchor], embedding.relation_rows[direction]), i - i % sampler.run
        certain = set() if sampler.apart else {query[2] for query, _ in queries[first : first + sampler.run]}
        listed = [answer, *(negatives if sampler.apart else negatives - {answer})]
        scores = torch.stack([FORMULAS[model.name](*rows, entities[e], **embedding.shared) for e in listed])
        shifts = torch.tensor([0 if e in certain else offsets[e] for e in listed[1:]])
        own, others, weights = scores[0], scores[1:], (chosen.temperature * scores[1:].detach() + shifts).softmax(0)
        if chosen.loss == "softmax":
            total += torch.cat([scores[:1], others + shifts]).logsumexp(0) - own
        elif chosen.loss == "margin":
            total += (weights * relu(chosen.margin - own + others)).sum()
        else:
            total -= logsigmoid(own + chosen.margin) + (weights * logsigmoid(-others - chosen.margin)).sum()
        factors = [rows[0], entities[answer], *[rows[1]] * model.tables(6).relation.penalised]
        if chosen.regulariser == "dura":
            query = model.query(rows[0][None], rows[1][None], **embedding.shared)
            total += chosen.strength * (query.square().sum() + torch.stack(factors[:2]).square().sum() / 2)
        else:
            paired = chosen.regulariser == "n3" and model.reals_per_coordinate == 2
            total += chosen.strength * sum(
                ((as_complex(f) if paired else f).abs() ** chosen.power).sum() for f in factors
            )
    return total


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=14)
@given(
    seed=SEEDS, loss=st.sampled_from(CHOICES["loss"]), sampling=st.sampled_from(CHOICES["sampling"]),
    regulariser=st.sampled_from(CHOICES["regulariser"]), filtered=st.booleans(), threads=st.integers(1, 3),
    operations=st.sampled_from([compiled, portable]),
)  # fmt: skip
def test_a_step_is_adagrad_on_the_stated_loss(name, seed, loss, sampling, regulariser, filtered, threads, operations):
    model, random = MODELS[name], np.random.default_rng(seed)
    assume((loss, sampling) != ("softmax", "adversarial") and (regulariser != "dura" or model.kernel is Kernel.DOT))
    graph, negatives = random_graph(random, 11, 7, 1), None if sampling == "all" else 3
    wishes = Wishes(
        name, dim=6, loss=loss, sampling=sampling, negatives=negatives, regulariser=regulariser, filtered=filtered
    )
    chosen = replace(wishes.settings_for(graph), margin=1.5, strength=0.05 * (regulariser != "none"), dropout=0)
    kind = Sampler if operations is compiled else partial(DeviceSampler, device=CPU)
    sampler, embedding = kind(graph, chosen, model.longest_run, None), random_embedding(name, 7, 2, 6, seed)
    (batch,) = sampler.epoch(random)
    tables = {key: table.Table(rows.clone(), 1, "adagrad") for key, rows in embedding.weights.items()}
    with pytest.MonkeyPatch.context() as patch, Team(threads) as team:
        patch.setattr(step, "operations", lambda device: operations)
        patch.setattr(step, "GRAIN", 0)
        for each in tables.values():
            each.squares += 1  # from zero, the first step would show only the gradient's sign
            each._operations = operations
        step.Step(model, tables, chosen, sampler, torch.float32, team, random)(batch, 0.1, chosen.strength, 1)

    weights = [rows.requires_grad_() for rows in embedding.weights.values()]
    stated_loss(embedding, chosen, sampler, batch).backward()
    torch.optim.Adagrad(weights, 0.1, initial_accumulator_value=1).step()
    assert_close([each.weights for each in tables.values()], [rows.detach() for rows in weights], atol=2e-4, rtol=1e-4)


def test_dropout_keeps_the_mean_and_changes_with_each_step():
    dropout, rows, seen = step.Dropout(0.25, 4000, np.random.default_rng(0), CPU), torch.ones(50, 40), []
    for _ in range(2):
        dropout.advance()
        seen += [dropout(rows, shard, 0) for shard in (slice(0, 50), slice(50, 100))]
    assert len({dropped.numpy().tobytes() for dropped in seen}) == 4
    assert (torch.cat(seen) == 0).float().mean() == pytest.approx(0.25, abs=0.03)
    assert torch.cat(seen).mean() == pytest.approx(1, abs=0.04)


@given(
    seed=SEEDS, batch=st.integers(2, 140), size=st.sampled_from([50, 300]), negatives=st.sampled_from([45, 0, 9]),
    longest=st.sampled_from([1, 8]),
)  # fmt: skip
def test_an_epoch_asks_each_query_once_but_to_fill_a_run(seed, batch, size, negatives, longest):
    random = np.random.default_rng(seed)
    graph, asked = random_graph(random, size, 45, 3), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("relatum.embeddings.sampling._SHUFFLED_AT_ONCE", 170)
        sampler = sampler_of(graph, longest, batch=batch, negatives=negatives)
    for each in sampler.epoch(random):
        count, directions = len(each.uses), each.relations.repeat_interleave(sampler.run)
        assert len(each.own) <= min(batch, sampler.most_queries)
        assert len(set(each.candidates[:count].tolist())) == count == (45 if negatives == 45 else count)
        assert each.uses.tolist() == each.targets.bincount(minlength=count).tolist()
        assert (each.offsets[count:] < -1e20).all()
        asked += map(tuple, torch.stack([each.own, directions, each.candidates[each.targets]], 1).tolist())
    assert set(asked) == set(map(tuple, graph.queries().tolist()))
    assert len(asked) <= 2 * len(graph) + 6 * (sampler.run - 1)


def test_on_a_sparse_graph_each_anchor_is_a_candidate():
    random = np.random.default_rng(0)
    for batch in sampler_of(random_graph(random, 200, 500, 3), batch=20, negatives=4).epoch(random):
        assert set(batch.own.tolist()) <= set(batch.candidates[: len(batch.uses)].tolist())


@pytest.mark.parametrize(("sampling", "longest"), [("batch", 1), ("batch", 4), ("uniform", 1)])
def test_the_offsets_undo_each_entitys_chance_of_being_drawn(sampling, longest):
    """Each relation has answers of its own, so that runs would bias a plain count."""
    random = np.random.default_rng(0)
    relations = random.integers(20, size=30_000)
    heads, tails = (random.random((2, 30_000)) ** 4 * 500 + 25 * relations).astype(int) % 500
    graph = graph_with(np.stack([heads, relations, tails], 1), 500, 20)
    sampler, weights = sampler_of(graph, longest, batch=64, negatives=60, sampling=sampling), []
    assert sampler.run == longest
    for batch in sampler.epoch(random):
        factors = batch.offsets.exp()
        if not sampler.apart:
            factors[batch.targets[:longest]] = 1
        weights.append(torch.zeros(500).index_add_(0, batch.candidates, factors))
    means = torch.stack(weights).mean(0)
    assert means.mean() == pytest.approx(1, abs=0.01)
    assert_close(means[::25], torch.ones(20), atol=0.25 if sampler.apart else 0.08, rtol=0)


@given(seed=SEEDS, sampling=st.sampled_from(["batch", "uniform", "bernoulli"]), entities=st.sampled_from([6, 900]))
def test_filtering_bars_exactly_the_known_facts(seed, sampling, entities):
    random = np.random.default_rng(seed)
    graph = graph_with(random.integers([4, 2, entities], size=(60, 3)), entities, 2)
    sampler, known = sampler_of(graph, loss="margin", sampling=sampling, negatives=5), graph.queries().tolist()
    for batch in sampler.epoch(random):
        pool = set(batch.candidates[: len(batch.uses)].tolist())
        for query, negatives in negatives_of(sampler, batch):
            assert negatives == pool - {answer for *asked, answer in known if asked == query[:2]}


@pytest.mark.parametrize("declared", [True, False])
def test_typed_negatives_fit_their_relation(declared):
    random = np.random.default_rng(0)
    relations = random.integers(3, size=90)
    heads, tails = random.integers(30, size=(2, 90)) + np.array([30 * relations, 30 * relations + 30])
    graph, types = graph_with(np.stack([heads, relations, tails], 1), 120, 3), np.arange(120) // (30 if declared else 1)
    sampler = sampler_of(graph, types=types if declared else None, sampling="typed", negatives=2)
    (batch,) = sampler.epoch(random)
    pool = batch.candidates[: len(batch.uses)].tolist()
    for (_, direction, _), negatives in negatives_of(sampler, batch):
        seen = {types[answer] for _, its, answer in graph.queries() if its == direction}
        assert negatives == {entity for entity in pool if types[entity] in seen} | set(batch.drawn.tolist())


def test_bernoulli_corrupts_the_side_that_has_fewer_true_answers():
    """Relation 0 gives each head nine tails, and relation 1 gives each tail nine heads."""
    many, random = np.arange(1800), np.random.default_rng(0)
    facts = np.concatenate([np.c_[many // 9, many * 0, many], np.c_[many, many * 0 + 1, many // 9]])
    batches = sampler_of(graph_with(facts, 1800, 2), sampling="bernoulli").epoch(random)
    counts = torch.cat([batch.relations for batch in batches]).bincount()
    assert counts.view(2, 2).sum(1).tolist() == [1800, 1800]
    assert (counts / 1800).tolist() == pytest.approx([0.1, 0.9, 0.9, 0.1], abs=0.03)


def test_a_workers_error_reaches_the_caller():
    with Team(3) as team, pytest.raises(ZeroDivisionError):
        team.run(lambda part: 1 / (part - 2))
    with pytest.raises(ZeroDivisionError):
        for_each(lambda item: 1 / item, [(3,), (2,), (0,), (1,)], threads=2)
