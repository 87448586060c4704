"""Each model and kernel against its plain formula, and each through training, saving and predicting."""

import numpy as np
import pytest
import torch
from formulas import FORMULAS, random_embedding
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import relatum
from relatum import InputError, Kernel, Model, Tables, Weights
from relatum.cli.options import EMBEDDINGS
from relatum.embeddings.model import DEFINED
from relatum.embeddings.models import MODELS

KERNELS = "DOT", "L1", "L2", "MODULUS", "BOX"
QUICK = {"dim": 32, "epochs": 10, "quiet": True}


def operands(name, queries, candidates, dim):
    rows = torch.randn(queries, dim)
    return torch.cat([rows, torch.rand(queries, dim) * 2], 1) if name == "BOX" else rows, torch.randn(candidates, dim)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dim", [2, 12])
def test_each_model_is_its_formula(name, dim):
    embedding = random_embedding(name, 7, 4, dim)
    anchors, directions = np.array([3, 0, 6, 6, 1]), np.array([1, 1, 0, 3, 1])
    asked = zip(embedding.entity_rows[anchors], embedding.relation_rows[directions], strict=True)
    expected = [[FORMULAS[name](h, r, t, **embedding.shared) for t in embedding.entity_rows] for h, r in asked]
    assert_close(torch.from_numpy(embedding.scores(anchors, directions)), torch.tensor(expected), atol=1e-4, rtol=1e-4)


def test_the_help_names_every_model():
    assert EMBEDDINGS.replace(" or", ",").split(", ") == list(MODELS)


@pytest.mark.parametrize("name", KERNELS)
@settings(max_examples=30)
@given(sizes=st.tuples(st.integers(1, 11), st.integers(1, 150), st.integers(1, 40)), seed=st.integers(0, 2**31))
def test_a_kernel_equals_plain_torch_forward_and_backward(name, sizes, seed):
    torch.manual_seed(seed)
    kernel, (count, size, half) = getattr(Kernel, name), sizes
    queries, candidates = operands(name, count, size, 2 * half)
    slopes = torch.randn(count, size) * (torch.rand(count, size) < 0.7)
    inputs = queries.double().requires_grad_(), candidates.double().requires_grad_()
    plain = kernel.formula(inputs[0][:, None], inputs[1])
    of_candidates, places = torch.full_like(candidates, np.nan), torch.randint(size, (count,))

    def check(fast, expected):
        assert_close(fast, expected.float(), atol=1e-3, rtol=1e-4)

    check(kernel.scores(queries, candidates), plain)
    expected = torch.autograd.grad(plain, inputs, slopes.double(), retain_graph=True)
    check(kernel.backward(queries, candidates, slopes, of_candidates), expected[0])
    check(of_candidates, expected[1])

    answers, of_queries = candidates[places], torch.ones_like(queries)
    check(kernel.alongside(queries, answers), plain[range(count), places])
    expected = torch.autograd.grad(plain[range(count), places], inputs, slopes[:, 0].double())
    kernel.backward_alongside(queries, answers, slopes[:, 0].contiguous(), of_queries)
    check(of_queries - 1, expected[0])
    check(torch.zeros_like(candidates).index_add_(0, places, answers), expected[1])


@pytest.mark.filterwarnings("ignore:Input #")
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernels_backward_matches_finite_differences_of_its_forward(name):
    kernel = getattr(Kernel, name)

    class Scores(torch.autograd.Function):
        @staticmethod
        def forward(context, queries, candidates):
            context.inputs = queries.detach(), candidates.detach()
            return kernel.scores(*context.inputs)

        @staticmethod
        def backward(context, slopes):
            gradient = torch.empty_like(context.inputs[1])
            return kernel.backward(*context.inputs, slopes.contiguous(), gradient), gradient

    torch.manual_seed(1)
    inputs = [rows.requires_grad_() for rows in operands(name, 3, 4, 4)]
    assert torch.autograd.gradcheck(Scores.apply, inputs, eps=1e-3, atol=1e-2, rtol=1e-2)


def test_rounding_small_slopes_keeps_their_mean():
    torch.manual_seed(0)
    queries, candidates = torch.zeros(4000, 2), torch.ones(200, 2)
    for slopes in (torch.rand(4000, 200) / 100, torch.full((4000, 200), 0.005)):
        of_candidates = torch.empty_like(candidates)
        of_queries = Kernel.L1.backward(queries, candidates, slopes, of_candidates, grain=0.125)
        assert torch.equal(of_queries * 8, (of_queries * 8).round())
        assert of_queries.mean() == pytest.approx(1, abs=0.02)
        assert of_queries.std() < 0.4
        assert_close(-of_candidates[:, 0], slopes.sum(0), atol=0, rtol=0.3)


@pytest.mark.parametrize("name", KERNELS)
def test_a_nan_reaches_the_scores(name):
    queries, candidates = operands(name, 2, 3, 4)
    candidates[1, 2] = np.nan
    assert getattr(Kernel, name).scores(queries, candidates).isnan().any(0).tolist() == [False, True, False]


@pytest.mark.parametrize("name", MODELS)
def test_each_model_learns_and_is_the_same_after_saving(name, world, tmp_path):
    model = relatum.train(world, tmp_path / "model", model=name.lower(), **QUICK)
    loaded, query = relatum.load(tmp_path / "model"), {"head": "Norway", "relation": "speaks", "explain": True}
    assert model.valid.mrr > 2 * model.valid.baseline.mrr
    assert loaded.predict(**query).equals(model.predict(**query))
    assert 0 < loaded.predict(**query)["probability"][0] < 1
    assert loaded.vectors().width == 2 + 32


@pytest.mark.parametrize(
    "options",
    [
        {"model": "TransE", "loss": "margin", "sampling": "bernoulli", "regulariser": "none"},
        {"model": "RotatE", "loss": "self-adversarial", "optimiser": "adam"},
        {"model": "BoxE", "loss": "margin", "sampling": "adversarial", "temperature": 2},
        {"model": "DistMult", "loss": "bce", "sampling": "uniform", "regulariser": "lp", "power": 1.5},
        {"model": "ComplEx", "sampling": "typed", "regulariser": "dura", "dropout": 0.1},
        {"model": "RESCAL", "sampling": "all", "filtered": True, "optimiser": "Adam"},
    ],
    ids=lambda options: options["model"],
)
def test_other_recipes_learn_with_their_defaults(world, options):
    valid = relatum.train(world, **options, **QUICK | {"epochs": 20}).valid
    assert valid.mrr > 2 * valid.baseline.mrr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 1}, "--margin cannot act on the softmax"),
        ({"sampling": "adversarial"}, "weights negatives by their scores already"),
        ({"loss": "bce", "temperature": 1}, "--temperature weights adversarial"),
        ({"sampling": "all", "negatives": 5}, "--negatives cannot act"),
        ({"sampling": "uniform", "negatives": 0}, "--negatives must be a whole number from 1"),
        ({"sampling": "typed", "negatives": 10_000}, "typed cannot act"),
        ({"batch": 1, "negatives": 0}, "needs --negatives"),
        ({"power": 1}, "--power is that of Lp"),
        ({"regulariser": "none", "strength": 0.1}, "--strength needs a regulariser"),
        ({"model": "TransE", "regulariser": "dura"}, "scores by a distance"),
        ({"loss": "hinge"}, "--loss must be one of softmax, margin"),
        ({"dropout": 1}, "--dropout must be a number from 0 to 0.95"),
        ({"filtered": "no"}, "filtered must be True or False"),
        ({"model": "rules", "filtered": False}, "--filtered acts on an embedding"),
        ({"model": "RESCAL", "dim": 16_384}, "Lower --dim"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(world, options, message):
    with pytest.raises(InputError, match=message):
        relatum.train(world, **options)


def test_the_command_passes_every_setting_on(cli, tmp_path):
    given = {
        "loss": "bce", "margin": 1.5, "sampling": "adversarial", "temperature": 0.5, "optimiser": "adam",
        "regulariser": "lp", "power": 1.0, "strength": 0.001, "dropout": 0.25, "dim": 8, "epochs": 1,
    }  # fmt: skip
    flags = [word for name, value in given.items() for word in (f"--{name}", value)]
    result = cli("train", "example:world", "-o", tmp_path / "m", "--model", "SimplE", "--no-filtered", "--json", *flags)
    assert result.json["settings"].items() >= (given | {"filtered": False, "model": "SimplE"}).items()


def test_a_users_model_trains_saves_and_loads_by_its_name(world, tmp_path, monkeypatch):
    class Stretch(Model):
        kernel = Kernel.L1
        recipe = MODELS["TransE-L1"].recipe

        def tables(self, dim):
            return Tables(Weights(dim), Weights(dim), shared={"stretch": Weights(dim, mean=1, pace=0.1)})

        def query(self, anchor, relation, stretch):
            return anchor * stretch + relation

    model = relatum.train(world, tmp_path / "model", model=Stretch, **QUICK)
    assert model.valid.mrr > 2 * model.valid.baseline.mrr
    assert relatum.load(tmp_path / "model").evaluate(world) == model.evaluate(world)
    monkeypatch.delitem(DEFINED, "Stretch")
    with pytest.raises(InputError, match=r"'Stretch' model.*import it"):
        relatum.load(tmp_path / "model")


def test_a_users_mistakes_are_named(world):
    class Narrow(Model):
        kernel = Kernel.L1

        def query(self, anchor, relation):
            return anchor[:, 1:]

    class Empty(Model): ...

    class Clash(Narrow, name="transe"): ...

    stateful = Narrow()
    stateful.scale = 5
    for kind, message in (
        (stateful, "own attributes"),
        (Narrow, r"shape \(2, 32\)"),
        (Empty(), "needs a method query"),
        (Clash, "another name"),
    ):
        with pytest.raises(InputError, match=message):
            relatum.train(world, model=kind, **QUICK)
