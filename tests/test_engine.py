"""The fast paths against plain torch and autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from relatum.data.graph import queries_of
from relatum.embeddings import compiled, portable, step, table
from relatum.embeddings.kernels import product
from relatum.embeddings.models import MODELS
from relatum.embeddings.sampling import Sampler
from relatum.runtime.threads import Team, for_each

CPU = torch.device("cpu")
SEEDS = st.integers(0, 2**31)
PRECISIONS = st.sampled_from([torch.float32, torch.bfloat16])


def as_complex(rows):
    return torch.complex(rows[..., ::2], rows[..., 1::2])


FORMULAS = {
    "DistMult": lambda h, r, t: (h * r * t).sum(-1),
    "ComplEx": lambda h, r, t: (as_complex(h) * as_complex(r) * as_complex(t).conj()).sum(-1).real,
}


def random_facts(random, count, entities, relations):
    return random.integers([entities, relations, entities], size=(count, 3)).astype(np.int32)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_is_its_formula(name):
    heads, relations, tails = torch.randn(3, 5, 12, generator=torch.Generator().manual_seed(0))
    model = MODELS[name]
    expected = FORMULAS[name](heads[:, None], relations[:, None], tails)
    assert_close(model.kernel.scores(model.query(heads, relations), tails), expected)


@given(sizes=st.tuples(*[st.integers(1, 40)] * 3), transposed=st.tuples(st.booleans(), st.booleans()), seed=SEEDS)
def test_the_product_takes_any_layout(sizes, transposed, seed):
    torch.manual_seed(seed)
    left, right = (
        torch.randn(s[::-1]).T if t else torch.randn(s) for s, t in zip((sizes[:2], sizes[1:]), transposed, strict=True)
    )
    assert_close(product(left, right), (left.double() @ right.double()).float(), atol=1e-4, rtol=1e-4)


@given(seed=SEEDS, size=st.integers(1, 70), spread=st.sampled_from([0.01, 3, 300]), precision=PRECISIONS)
def test_the_compiled_softmax_equals_torch(seed, size, spread, precision):
    torch.manual_seed(seed)
    fast = ((torch.randn(5, size) - 1) * spread).to(precision)
    plain, targets, offsets = fast.clone(), torch.randint(size, (5,)), torch.rand(size) * 5
    offsets[torch.rand(size) < 0.2] = -1e30
    compiled.softmax_slopes(fast, targets, offsets)
    portable.softmax_slopes(plain, targets, offsets)
    assert_close(fast, plain, atol=3e-5, rtol=1e-2 if precision == torch.bfloat16 else 1e-4)


@given(seed=SEEDS, width=st.integers(1, 2), pairs=st.integers(1, 20), parts=st.integers(1, 3), precision=PRECISIONS)
def test_the_compiled_update_equals_torch(seed, width, pairs, parts, precision):
    torch.manual_seed(seed)
    dim = 2 * pairs
    start, shared = (torch.randn(20, dim), torch.rand(20, dim)), torch.randn(2, 8, dim).to(precision)
    gradient = portable.Gradient(
        torch.randint(12, (9,)), torch.randn(9, dim), torch.randperm(16)[:6], shared, torch.randint(3, (6,))
    )
    fast, plain = ([tensor.clone() for tensor in start] for _ in range(2))
    for part in range(parts):
        compiled.adagrad(*fast, gradient, 0.1, 0.05, width, part, parts)
    portable.adagrad(*plain, gradient, 0.1, 0.05, width, 0, 1)
    assert_close(fast, plain, atol=1e-5, rtol=1e-4)
    assert torch.equal(fast[0][16:], start[0][16:])


@settings(max_examples=40)
@given(
    seed=SEEDS,
    name=st.sampled_from(list(MODELS)),
    negatives=st.sampled_from([None, 0, 7]),
    threads=st.integers(1, 3),
    operations=st.sampled_from([compiled, portable]),
)
def test_a_step_is_adagrad_on_the_stated_loss(seed, name, negatives, threads, operations):
    torch.manual_seed(seed)
    random, model, n3, rate = np.random.default_rng(seed), MODELS[name], 0.05, 0.1
    sampler = Sampler(random_facts(random, 6, 40, 2), 40, 12, negatives)
    (batch,) = sampler.epoch(random, CPU)
    entities, relations = (torch.randn(rows, 6, requires_grad=True) for rows in (40, 4))

    pool = batch.candidates[: len(batch.uses)]
    factors = entities[batch.anchors], relations[batch.relations], entities[pool[batch.targets]]
    logits = FORMULAS[name](factors[0][:, None], factors[1][:, None], entities[pool])
    logits = logits + batch.offsets[: len(pool)] * (1 - torch.nn.functional.one_hot(batch.targets, len(pool)))
    moduli = [(as_complex(rows) if name == "ComplEx" else rows).abs() for rows in factors]
    (
        torch.nn.functional.cross_entropy(logits, batch.targets, reduction="sum")
        + n3 * sum((m**3).sum() for m in moduli)
    ).backward()

    with pytest.MonkeyPatch.context() as patch, Team(threads) as team:
        for module in (table, step):
            patch.setattr(module, "operations", lambda device: operations)
        tables = [table.Table(rows.detach().clone(), model.reals_per_coordinate) for rows in (entities, relations)]
        for each in tables:
            each.squares += 1  # from zero, the first step would show only the gradient's sign
        step.Step(model, *tables, sampler, torch.float32, team)(batch, rate, n3)
    torch.optim.Adagrad([entities, relations], rate, initial_accumulator_value=1).step()
    assert_close([each.weights for each in tables], [entities.detach(), relations.detach()], atol=1e-4, rtol=1e-4)


def test_a_step_keeps_to_its_device(monkeypatch):
    """Tensors on the meta device have no values, and refuse to meet one that was left on the CPU."""
    updated = []
    monkeypatch.setattr(portable, "adagrad", lambda weights, squares, gradient, *_: updated.extend(gradient))
    random, meta = np.random.default_rng(0), torch.device("meta")
    sampler = Sampler(random_facts(random, 6, 40, 2), 40, 12, 5)
    tables = [table.Table(torch.empty(rows, 6, device=meta), 2) for rows in (40, 4)]
    with Team(1) as team:
        step.Step(MODELS["ComplEx"], *tables, sampler, torch.bfloat16, team)(
            next(sampler.epoch(random, meta)), 0.1, 0.1
        )
    assert {tensor.device for tensor in updated} == {meta}


@given(seed=SEEDS, batch=st.integers(1, 120), size=st.sampled_from([50, 300]), negatives=st.sampled_from([None, 0, 9]))
def test_an_epoch_asks_each_query_once(seed, batch, size, negatives):
    random = np.random.default_rng(seed)
    facts, asked = random_facts(random, size, 45, 3), []
    for each in Sampler(facts, 45, batch, negatives).epoch(random, CPU):
        count = len(each.uses)
        assert len(each.anchors) <= batch
        assert len(set(each.candidates[:count].tolist())) == count == (45 if negatives is None else count)
        assert each.uses.tolist() == each.targets.bincount(minlength=count).tolist()
        assert (each.offsets[count:] < -1e20).all()
        asked += torch.stack([each.anchors, each.relations, each.candidates[each.targets]], 1).tolist()
    assert sorted(asked) == sorted(queries_of(facts).tolist())


def test_on_a_sparse_graph_each_anchor_is_a_candidate():
    random = np.random.default_rng(0)
    for batch in Sampler(random_facts(random, 200, 500, 3), 500, 20, 4).epoch(random, CPU):
        assert set(batch.anchors.tolist()) <= set(batch.candidates[: len(batch.uses)].tolist())


def test_the_offsets_undo_each_entitys_chance_of_being_drawn():
    random = np.random.default_rng(0)
    facts = random_facts(random, 20_000, 30, 1) ** 3 // 900
    sampler, weight = Sampler(facts, 30, 8, 6), torch.zeros(30)
    for batch in sampler.epoch(random, CPU):
        weight.index_add_(0, batch.candidates, batch.offsets.exp())
    assert_close(weight / sampler.steps, torch.ones(30), atol=0.1, rtol=0)


def test_a_workers_error_reaches_the_caller():
    with Team(3) as team, pytest.raises(ZeroDivisionError):
        team.run(lambda part: 1 / (part - 2))
    with pytest.raises(ZeroDivisionError):
        for_each(lambda item: 1 / item, [(3,), (2,), (0,), (1,)], threads=2)
