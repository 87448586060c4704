"""The GPU path. All but the last tests run without one: on the CPU, in Triton's interpreter, or on empty tensors."""

import importlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from test_engine import CPU, SEEDS, negatives_of, random_graph
from torch.testing import assert_close

import relatum
from relatum.embeddings import distances, kernels, portable, step, table, trainer
from relatum.embeddings.device_sampling import DeviceSampler
from relatum.embeddings.kernels import Kernel
from relatum.embeddings.models import MODELS
from relatum.embeddings.sampling import Sampler
from relatum.embeddings.settings import CHOICES, Wishes

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DISTANCES = "L1", "L2", "MODULUS", "BOX"


@pytest.fixture
def fused(monkeypatch):
    """Import the Triton kernels afresh, since the interpreter is chosen as they are defined."""
    pytest.importorskip("triton")

    def load(interpreted):
        monkeypatch.setenv("TRITON_INTERPRET", str(int(interpreted)))
        sys.modules.pop("relatum.embeddings.fused", None)
        return importlib.import_module("relatum.embeddings.fused")

    yield load
    sys.modules.pop("relatum.embeddings.fused", None)


def check_against_the_formula(name, device):
    torch.manual_seed(0)
    kernel, candidates = getattr(Kernel, name), torch.randn(70, 134, device=device, requires_grad=True)
    queries = torch.randn(35, 134, device=device)
    queries = (torch.cat([queries, torch.rand_like(queries)], 1) if name == "BOX" else queries).requires_grad_()
    wanted, slopes = kernel.formula(queries[:, None], candidates), torch.randn(35, 70, device=device)
    given, gradient = (queries.detach(), candidates.detach()), torch.empty_like(candidates)
    assert_close(kernel.scores_elsewhere(*given), wanted.detach(), atol=1e-3, rtol=1e-4)
    found = kernel.backward_elsewhere(*given, slopes, gradient), gradient
    assert_close(found, torch.autograd.grad(wanted, (queries, candidates), slopes), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", DISTANCES)
def test_the_fused_kernels_equal_their_formulas(fused, name):
    fused(interpreted=True)
    check_against_the_formula(name, CPU)


@pytest.mark.parametrize("name", DISTANCES)
def test_a_querys_own_answer_is_scored_off_the_cpu_as_on_it(name, monkeypatch):
    torch.manual_seed(0)
    kernel, queries, answers = getattr(Kernel, name), torch.rand(5, 12 if name == "BOX" else 6), torch.randn(5, 6)

    def results():
        of_answers, of_queries = answers.clone(), queries.clone()
        kernel.backward_alongside(queries, of_answers, answers[:, 0].clone(), of_queries)
        return kernel.alongside(queries, answers), of_answers, of_queries

    compiled = results()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    assert_close(results(), compiled, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [distances.L1, distances.MODULUS, distances.BOX])
def test_the_fused_kernels_compile_for_an_h100(fused, monkeypatch, tmp_path, kind):
    module = fused(interpreted=False)
    import triton
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    for kernel, pointers, constants in (
        (module._forward, 3, module.FORWARD),
        *((module._backward, 4, module.BACKWARD | {"OF_QUERIES": side}) for side in (True, False)),
    ):
        constants = constants | {"KIND": kind}
        types = ["*fp32"] * pointers + ["i32"] * 3 + ["constexpr"] * len(constants)
        source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), constants)
        assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


@given(
    seed=SEEDS, sampling=st.sampled_from(CHOICES["sampling"]), filtered=st.booleans(), longest=st.sampled_from([1, 4]),
    entities=st.sampled_from([20, 150]),
)  # fmt: skip
def test_batches_made_on_the_device_are_the_hosts(seed, sampling, filtered, longest, entities):
    graph = random_graph(np.random.default_rng(seed), 120, entities, 2)
    negatives = None if sampling == "all" else 9
    chosen = Wishes(loss="margin", sampling=sampling, filtered=filtered, batch=64, negatives=negatives).settings_for(
        graph
    )
    types = np.arange(entities) % 7
    host, ours = Sampler(graph, chosen, longest, types), DeviceSampler(graph, chosen, longest, types, CPU)
    for batch, planned in zip(
        ours.epoch(np.random.default_rng(seed)), host.epoch(np.random.default_rng(seed)), strict=True
    ):
        same_draws = SimpleNamespace(integers=lambda high, size, drawn=batch.drawn: drawn.numpy())
        wanted = host._batch(planned.queries.numpy().reshape(-1, host.run), same_draws)
        assert list(negatives_of(ours, batch)) == list(negatives_of(host, wanted))
        assert_close((batch.own, batch.relations), (wanted.own, wanted.relations))
        for each in (batch, wanted):
            assert host.apart or each.candidates[each.targets].tolist() == graph.queries()[each.queries, 2].tolist()
            assert each.uses.sum() == len(each.queries) * (not host.apart)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "wishes", [{}, {"sampling": "uniform", "loss": "margin", "optimiser": "adam"}, {"sampling": "typed"}]
)
def test_an_epoch_never_waits_for_its_device(monkeypatch, name, wishes):
    """Tensors on the meta device have no values, so to read one fails. So does meeting one that is on the CPU."""

    class Shapes:
        def all_pairs(kind, queries, candidates):
            return queries.new_empty(len(queries), len(candidates))

        def backward(kind, queries, *_):
            return torch.empty_like(queries)

    updated, descend = [], portable.descend
    monkeypatch.setattr(trainer, "training_precision", lambda device: torch.float32)
    monkeypatch.setattr(kernels, "_fused", lambda: Shapes)
    monkeypatch.setattr(portable, "descend", lambda *given: updated.append(given[0].device.type) or descend(*given))
    graph = random_graph(np.random.default_rng(0), 6, 40, 2)
    chosen = Wishes(name, dim=6, negatives=5, dropout=0.1, **wishes).settings_for(graph)
    learner = trainer.Trainer(40, 4, chosen, 0, 2, torch.device("meta"))
    learner.run_epoch(learner.sampler(graph), 0, range(1))
    assert set(updated) == {"meta"}


def test_the_gpus_operations_train_as_well_on_the_cpu(world, model, monkeypatch):
    for module in (table, step):
        monkeypatch.setattr(module, "operations", lambda device: portable)
    monkeypatch.setattr(trainer, "Sampler", lambda *given: DeviceSampler(*given[:-1], CPU))
    trained = relatum.train(world, model="ComplEx", dim=64, epochs=20, quiet=True)
    assert trained.valid.mrr == pytest.approx(model.valid.mrr, abs=0.03)


@needs_cuda
@pytest.mark.parametrize("name", DISTANCES)
def test_the_fused_kernels_on_a_gpu(name):
    check_against_the_formula(name, "cuda")


@needs_cuda
@pytest.mark.parametrize("name", ["ComplEx", "RotatE", "TuckER"])
def test_a_model_trained_on_a_gpu_opens_on_the_cpu(world, tmp_path, name):
    options = {"model": name, "dim": 64, "epochs": 20, "quiet": True}
    relatum.train(world, tmp_path / "model", device="cuda", **options)
    opened = relatum.load(tmp_path / "model")
    assert opened.evaluate(world).mrr == pytest.approx(relatum.train(world, **options).evaluate(world).mrr, abs=0.05)
    assert opened.evaluate(world, device="cuda").mrr == pytest.approx(opened.evaluate(world).mrr, abs=1e-3)
