"""The published score of one fact, from its three rows."""

import numpy as np
import torch
from torch.nn.functional import conv2d, relu

from relatum.embeddings.embedding import Embedding
from relatum.embeddings.models import MODELS


def as_complex(rows):
    return torch.complex(rows[..., ::2], rows[..., 1::2])


def from_box(point, centre, half):
    w, gap = 2 * half.abs() + 1, (point - centre).abs()
    return torch.where(gap <= half.abs(), gap / w, gap * w - (w - 1) * (w - 1 / w) / 2).sum()


def box(h, r, t):
    centres, halves = r.view(2, -1, 2)
    return -from_box(h[::2] + t[1::2], centres[:, 1], halves[:, 1]) - from_box(
        t[::2] + h[1::2], centres[:, 0], halves[:, 0]
    )


def convolved(h, r, t, filters, filter_biases, projection, lift):
    width = {2: 1, 6: 2, 12: 3}[len(h)]
    image = torch.stack([torch.cat([h[:-1], torch.zeros(1)]).view(-1, width), r.view(-1, width)], 1).view(1, -1, width)
    features = relu(conv2d(image, filters, filter_biases, padding=1)).permute(1, 2, 0).flatten()
    return relu(projection @ features + lift) @ t[:-1] + (t[-1] - lift @ t[:-1])


FORMULAS = {
    "TransE": lambda h, r, t: -(h + r - t).norm(),
    "TransE-L1": lambda h, r, t: -(h + r - t).norm(1),
    "RotatE": lambda h, r, t: -(as_complex(h) * (1j * r).exp() - as_complex(t)).abs().sum(),
    "BoxE": box,
    "DistMult": lambda h, r, t: (h * r * t).sum(),
    "ComplEx": lambda h, r, t: (as_complex(h) * as_complex(r) * as_complex(t).conj()).sum().real,
    "SimplE": lambda h, r, t: (h[::2] * r[::2] * t[1::2] + t[::2] * r[1::2] * h[1::2]).sum() / 2,
    "RESCAL": lambda h, r, t: h @ r.view(len(h), -1) @ t,
    "TuckER": lambda h, r, t, core: torch.einsum("jik,i,j,k", core.view(len(r), len(h), -1), h, r, t),
    "ConvE": convolved,
}


def random_embedding(name, entities, directions, dim, seed=0, spread=0.5):
    random, layout = np.random.default_rng(seed), MODELS[name].tables(dim)

    def drawn(weights, rows=None):
        return weights._replace(spread=spread, mean=0).drawn(random, rows)

    shared = {key: drawn(weights) for key, weights in layout.shared.items()}
    return Embedding(MODELS[name], drawn(layout.entity, entities), drawn(layout.relation, directions), shared)
