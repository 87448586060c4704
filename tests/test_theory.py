"""A construction or a counterexample for every cell of the theory table. docs/capacity.md has the arguments."""

import itertools
import math

import numpy as np
import pytest
import torch
from formulas import random_embedding
from scipy.optimize import linprog
from torch.testing import assert_close

from relatum.analysis import theory
from relatum.analysis.fitting import Textbook
from relatum.analysis.puzzles import arbitrary_truth
from relatum.embeddings.models import MODELS

X, Y, Z = R, S, T = range(3)
BODIES_AND_HEADS = {
    "symmetry": ([(X, R, Y)], (Y, R, X)),
    "anti-symmetry": ([(X, R, Y)], (Y, R, X)),
    "inversion": ([(X, R, Y)], (Y, S, X)),
    "composition": ([(X, R, Y), (Y, S, Z)], (X, T, Z)),
    "hierarchy": ([(X, R, Y)], (X, S, Y)),
    "intersection": ([(X, R, Y), (X, S, Y)], (X, T, Y)),
    "mutual-exclusion": ([(X, R, Y)], (X, S, Y)),
}
FORBIDDING = "anti-symmetry", "mutual-exclusion"
SAMPLES = 40_000


def cells(verdict):
    return [(name, kind) for name, row in theory.PATTERNS.items() for kind, its in row.items() if its == verdict]


def scorer(name, entities, relations, shared=None):
    """`entities` is (3, samples, dim): many choices of the vectors of x, y and z."""
    form = Textbook(MODELS[name], entities.flatten(0, 1), relations, shared or {}, torch.zeros(()))
    each = np.arange(entities.shape[1])
    return lambda h, r, t: form.leads(np.stack([h * len(each) + each, r + 0 * each, t * len(each) + each], 1))


def bilinear(symmetric, skew):
    """A bilinear score is linear in the relation's row, which a symmetric and a skew-symmetric row span here."""
    u, v = np.array(symmetric), np.array(skew)
    rows = {
        "symmetry": [u], "anti-symmetry": [v], "inversion": [u + v, u - v], "hierarchy": [u + v, 2 * (u + v)],
        "intersection": [u + v, u - v, u], "mutual-exclusion": [u + v, -u - v],
    }  # fmt: skip
    return 0.25, rows


def shifts(*, apart, near):
    return {
        "anti-symmetry": [apart], "inversion": [apart, -apart], "composition": [near, apart, near + apart],
        "intersection": [near, -near, 0 * near], "mutual-exclusion": [apart, -apart],
    }  # fmt: skip


def boxes(tail, head, half=0.0):
    return np.array([tail, head, half, half])


CONSTRUCTIONS = {  # at two numbers for each entity: the threshold, and the rows of r, s and t
    "TransE": (-0.5, shifts(apart=np.array([0.6, 0]), near=np.array([0, 0.3]))),
    "TransE-L1": (-0.5, shifts(apart=np.array([0.6, 0]), near=np.array([0, 0.3]))),
    "RotatE": (-0.5, shifts(apart=np.array([1.5]), near=np.array([0.3])) | {"symmetry": [[math.pi]]}),
    "BoxE": (-0.4, {
        "symmetry": [boxes(0.5, 0.5)], "anti-symmetry": [boxes(0.5, -0.5)], "inversion": [boxes(0, 1), boxes(1, 0)],
        "hierarchy": [boxes(0, 1), boxes(0, 1, half=1)], "intersection": [boxes(0, 0.3), boxes(0, -0.3), boxes(0, 0)],
        "mutual-exclusion": [boxes(0, 0.5), boxes(0, -0.5)],
    }),
    "DistMult": bilinear([1, 0], [0, 1]),
    "ComplEx": bilinear([1, 0], [0, 1]),
    "SimplE": bilinear([1, 1], [1, -1]),
    "RESCAL": bilinear([1, 0, 0, 1], [0, 1, -1, 0]),
    "TuckER": bilinear([1, 0], [0, 1]),
    "ConvE": (0.25, {"intersection": [[0, 1, 0], [0, 0, 1], [0, 0.5, 0.5]]}),
}  # fmt: skip


def shared_for(name):
    if name == "TuckER":
        return {"core": torch.tensor([[1.0, 0, 0, 1], [0, 1, -1, 0]])}
    if name != "ConvE":
        return {}
    # One filter copies the image, whose lines are h0, r0, h1, r1, 0, r2. The query is then (relu(h0) + r1, r2, 1).
    filters, projection = torch.zeros(4, 1, 3, 3), torch.zeros(2, 6, 4)
    filters[0, 0, 1, 1] = projection[0, 0, 0] = projection[0, 3, 0] = projection[1, 5, 0] = 1
    return {
        "filters": filters,
        "filter_biases": torch.zeros(4),
        "projection": projection.flatten(1),
        "lift": torch.zeros(2),
    }


@pytest.mark.parametrize(("name", "kind"), cells(theory.FORCED))
def test_these_parameters_force_the_rule_and_no_more(name, kind):
    torch.manual_seed(0)
    (threshold, rows), (body, head) = CONSTRUCTIONS[name], BODIES_AND_HEADS[kind]
    entities = torch.randn(3, SAMPLES, 3 if name == "ConvE" else 2) * torch.rand(SAMPLES, 1) * 2
    entities = entities / entities.norm(dim=2, keepdim=True) if name == "RotatE" else entities
    score = scorer(name, entities, torch.tensor(np.array(rows[kind]), dtype=torch.float32), shared_for(name))
    premises = torch.stack([score(*fact) > threshold for fact in body])
    conclusion = score(*head) > (2 * threshold if kind == "composition" else threshold)  # distances add
    assert 100 < premises.all(0).sum() < SAMPLES / 2
    assert (conclusion != (kind in FORBIDDING))[premises.all(0)].all()
    if kind == "inversion":
        assert torch.equal(conclusion, premises[0])
        assert not (score(Y, R, X) > threshold)[premises[0]].all()
    if kind == "hierarchy":
        assert not premises[0][conclusion].all()
    if kind in ("intersection", "composition"):
        assert not any(conclusion[premise].all() for premise in premises)


@pytest.mark.parametrize(("name", "kind"), cells(theory.RULED_OUT))
@pytest.mark.parametrize("dim", [2, 12])
def test_no_parameters_fit_a_ruled_out_pattern(name, kind, dim):
    torch.manual_seed(0)
    for seed in range(5):
        score = scorer(name, torch.randn(3, 2000, dim), random_embedding(name, 1, 1, dim, seed).relation_rows)
        if kind == "symmetry":  # so r(x, y) and r(y, x) make r(x, x) true
            assert (score(X, R, X) >= torch.minimum(score(X, R, Y), score(Y, R, X)) - 1e-5).all()
        else:  # so no relation holds in one direction alone
            assert_close(score(X, R, Y), score(Y, R, X))


def violations(name, kind, entities, relations, threshold):
    """Change the vectors of entities that may obey the rule, so that they break it."""
    x, y, z = entities
    if name == "ConvE":  # a tail's bias moves its score alone, and its sign swaps the order of two scores
        for sign, *biases in itertools.product((1, -1), *[(-1e3, 1e3)] * 2):
            changed = entities * sign ** torch.tensor([0, kind != "composition", 1])[:, None, None]
            changed[X, :, -1], changed[Y, :, -1] = biases
            yield changed
    elif kind == "hierarchy":  # go from r's centre to its edge, away from s
        away = relations[R] - relations[S]
        away = (away + math.pi) % (2 * math.pi) - math.pi if name == "RotatE" else away
        x = (x.view(len(x), -1, 2) / x.view(len(x), -1, 2).norm(dim=2, keepdim=True)).flatten(1)
        for step in np.geomspace(1e-3, 3, 200):
            yield torch.stack([x, MODELS[name].query(x, (relations[R] + step * away).expand(len(x), -1)), z])
    elif name == "BoxE":  # x and z move, and y's bump takes the move back in both facts of the body
        move, bump = torch.tensor([100.0, 0]).repeat(2), torch.tensor([0, 100.0]).repeat(2)
        yield torch.stack([x + move, y - bump, z + move])
    else:  # the body's scores stay, and the head's falls to nothing
        yield torch.stack([x / 100, y * 100, z / 100])


@pytest.mark.parametrize(("name", "kind"), cells(theory.UNFORCED))
def test_whatever_the_parameters_some_entities_break_an_unforced_rule(name, kind):
    """One recipe serves all parameters. It never draws entities afresh, which would break random parameters anyway."""
    body, head = BODIES_AND_HEADS[kind]
    for seed in range(10):
        torch.manual_seed(seed)
        embedding, entities = random_embedding(name, 1, 3, 4, seed), torch.randn(3, 200, 4)
        relations, shared = embedding.relation_rows, dict(embedding.shared)
        if name == "ConvE":
            shared["lift"] = shared["lift"].abs() + 1  # a dead network makes all relations alike
        score = scorer(name, entities, relations, shared)
        weakest = torch.stack([score(*fact) for fact in body]).amin(0)
        entities, threshold = entities[:, weakest.argmax(), None], weakest.max() - 0.1 * weakest.max().abs()
        threshold = -0.1 if kind == "hierarchy" and name != "ConvE" else threshold
        broken = False
        for changed in violations(name, kind, entities, relations, threshold):
            score = scorer(name, changed, relations, shared)
            if name == "ConvE" and kind in (
                "composition",
                "hierarchy",
            ):  # one bias serves both facts, so it goes between them
                changed[head[2], :, -1] += threshold - (score(*body[-1]) + score(*head)) / 2
                score = scorer(name, changed, relations, shared)
            holds = all(score(*fact) > threshold for fact in body)
            broken |= holds and bool(score(*head) > threshold) == (kind in FORBIDDING)
        assert broken


@pytest.mark.parametrize("name", ["ComplEx", "SimplE", "RESCAL", "TuckER", "ConvE"])
def test_a_linear_solve_fits_any_ground_truth(name):
    """The scores are linear in the relations' rows or, while ConvE's last layer is active, in its projection."""
    facts, truths = arbitrary_truth(4, 2, np.random.default_rng(0))
    embedding = random_embedding(name, 4, 2, 24)
    shared = dict(embedding.shared, **({"lift": torch.full((23,), 50.0)} if name == "ConvE" else {}))
    form = Textbook(embedding.model, embedding.entity_rows, embedding.relation_rows, shared, torch.zeros(()))
    free = (shared["projection"] if name == "ConvE" else form.relations).zero_().requires_grad_()
    start = form.leads(facts)
    slopes = torch.stack([torch.autograd.grad(lead, free, retain_graph=True)[0].flatten() for lead in start])
    with torch.no_grad():
        free += (slopes.pinverse() @ (torch.from_numpy(truths).float() - 0.5 - start)).view(free.shape)
        assert (form.leads(facts) > 0).tolist() == truths.tolist()
    assert theory.FULLY_EXPRESSIVE[name]


@pytest.mark.parametrize("name", ["RotatE", "BoxE", "TransE-L1"])
def test_scaling_random_coordinates_fits_any_ground_truth_but_not_for_transe(name):
    """A coordinate's distance scales with its entities and boxes, so a linear programme picks the scales."""
    (facts, truths), count = arbitrary_truth(4, 2, np.random.default_rng(0)), 1500
    truths[[0, 1, 8]] = False, True, True  # r(a, b) and r(b, a), but not r(a, a)
    embedding, model = random_embedding(name, 4, 2, 2 * count, spread=2), MODELS[name]
    entities, relations = (
        embedding.entity_rows.view(4, count, 2),
        embedding.relation_rows.view(2, -1, count, 2 - (name == "RotatE")),
    )
    relations[:, 1:] = 0  # boxes of no width
    parts = [Textbook(model, entities[:, k], relations[:, :, k].flatten(1), {}, torch.zeros(())) for k in range(count)]
    distances, signs = -np.stack([part.leads(facts) for part in parts], 1), np.where(truths, 1, -1)
    solution = linprog(np.zeros(count), signs[:, None] * distances, 1000 * signs - 1)
    assert solution.success == theory.FULLY_EXPRESSIVE[name]
    if solution.success:
        scales = torch.tensor(solution.x, dtype=torch.float32)[:, None]
        relations = relations if name == "RotatE" else relations * scales
        form = Textbook(model, (entities * scales).flatten(1), relations.flatten(1), {}, torch.tensor(-1000.0))
        assert (form.leads(facts) > 0).tolist() == truths.tolist()


@pytest.mark.parametrize("name", ["TransE", "TransE-L1", "RotatE"])
def test_three_close_facts_keep_a_fourth_within_their_sum(name):
    torch.manual_seed(0)
    score = scorer(name, torch.randn(4, 5000, 4), random_embedding(name, 1, 1, 4).relation_rows)
    assert (score(0, R, 3) >= score(0, R, 2) + score(1, R, 2) + score(1, R, 3) - 1e-5).all()
