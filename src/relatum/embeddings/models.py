"""The built-in models. docs/embeddings.md gives each one's representation, score and loss."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from relatum.embeddings.kernels import Kernel
from relatum.embeddings.model import DEFINED, Model, Recipe, Tables, Weights
from relatum.runtime.errors import InputError, choose


class TransE(Model):
    """Bordes et al., 2013: score = -|h + r - t|, in the L2 norm."""

    kernel = Kernel.L2
    recipe = Recipe(dim=0.5, learning_rate=0.75, regulariser="lp", strength=0.02, aim=0.95)

    def tables(self, dim: int) -> Tables:
        return Tables(entity=Weights(dim), relation=Weights(dim, penalised=False))

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return anchor + relation


class TransEL1(TransE, name="TransE-L1"):
    """The same, in the L1 norm."""

    kernel = Kernel.L1
    recipe = Recipe(dim=0.5, learning_rate=0.4, regulariser="lp", strength=8)


class RotatE(Model):
    """Sun et al., 2019: score = -sum_k |h_k exp(i r_k) - t_k|. Entity rows hold (real, imaginary) pairs."""

    kernel = Kernel.MODULUS
    recipe = Recipe(epochs=1.25, regulariser="lp", strength=5, aim=0.95)
    reals_per_coordinate = 2

    def tables(self, dim: int) -> Tables:
        return Tables(entity=Weights(dim), relation=Weights(dim // 2, spread=math.pi, pace=2, penalised=False))

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return _real(_complex(anchor) * torch.complex(relation.cos(), relation.sin()))


class BoxE(Model):
    """Abboud et al., 2020: score = -distance(h + bump_t, head box) - distance(t + bump_h, tail box).

    An entity's row has (position, bump) pairs. A relation's has the (tail, head) boxes' centres, then half-widths.
    """

    kernel = Kernel.BOX
    recipe = Recipe(dim=0.5, epochs=1.25, learning_rate=0.3, regulariser="lp", strength=12)
    reals_per_coordinate = 2

    def tables(self, dim: int) -> Tables:
        return Tables(entity=Weights(dim), relation=Weights((2, dim), pace=0.2, penalised=False))

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        centres, halves = relation.chunk(2, 1)
        return torch.cat([centres - _swapped(anchor), halves.abs()], 1)


class DistMult(Model):
    """Yang et al., 2015: score = sum_k h_k r_k t_k."""

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return anchor * relation


class ComplEx(Model):
    """Trouillon et al., 2016: score = Re(sum_k h_k r_k conj(t_k)). Rows hold (real, imaginary) pairs."""

    reals_per_coordinate = 2

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return _real(_complex(anchor) * _complex(relation))


class SimplE(Model):
    """Kazemi and Poole, 2018: score = (<h_head, r, t_tail> + <t_head, r_inverse, h_tail>) / 2.

    An entity's row has (head, tail) pairs, and a relation's (r, r_inverse) pairs.
    """

    recipe = Recipe(dim=2, epochs=1.5, learning_rate=0.45, regulariser="dura", strength=1.5, aim=0.97)
    reals_per_coordinate = 2

    def tables(self, dim: int) -> Tables:
        return Tables(entity=Weights(dim), relation=Weights(dim, pace=1.5))

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return _swapped(anchor * relation) / 2


class RESCAL(Model):
    """Nickel et al., 2011: score = h' M_r t."""

    recipe = Recipe(dim=0.25, regulariser="dura", strength=1.5)
    longest_run = 8

    def tables(self, dim: int) -> Tables:
        matrix = Weights((dim, dim), spread=0.01, mean=np.eye(dim, dtype=np.float32) / 2, pace=0.1, penalised=False)
        return Tables(entity=Weights(dim), relation=matrix)

    def query(self, anchor: Tensor, relation: Tensor) -> Tensor:
        return _mapped(anchor, relation)


class TuckER(Model):
    """Balazevic et al., 2019: score = sum_ijk W_jik h_i r_j t_k, with one core W."""

    recipe = Recipe(dim=0.375, epochs=1.25, regulariser="dura", strength=1.5)
    longest_run = 8

    def tables(self, dim: int) -> Tables:
        rank = min(dim, 64)
        diagonals = np.random.default_rng(0).standard_normal((rank, dim, 1), np.float32) * np.eye(dim, dtype=np.float32)
        core = Weights((rank, dim * dim), spread=0.003, mean=diagonals.reshape(rank, -1) / 2, pace=0.05)  # as DistMult
        return Tables(
            entity=Weights(dim), relation=Weights(rank, spread=0.1, pace=0.3, penalised=False), shared={"core": core}
        )

    def query(self, anchor: Tensor, relation: Tensor, core: Tensor) -> Tensor:
        return _mapped(anchor, relation @ core)


class ConvE(Model):
    """Dettmers et al., 2018: score = relu(W relu(conv([h; r])) + c) . t + b_t. An entity's last number is its bias.

    The image takes its lines from h and r in turn, so that every filter sees both.
    """

    recipe = Recipe(dim=0.5, epochs=1.25, regulariser="dura", strength=1.5)
    least_dim = 2
    channels = 4

    def tables(self, dim: int) -> Tables:
        features = self.channels * 2 * dim
        shared = {
            "filters": Weights((self.channels, 1, 3, 3), spread=1 / 3, pace=0.07),
            "filter_biases": Weights(self.channels, spread=0, pace=0.005),
            "projection": Weights((dim - 1, features), spread=features**-0.5, pace=0.003),
            "lift": Weights(dim - 1, spread=0, mean=0.5, pace=0.005),
        }
        return Tables(entity=Weights(dim), relation=Weights(dim, spread=0.2, penalised=False), shared=shared)

    def query(
        self, anchor: Tensor, relation: Tensor, filters: Tensor, filter_biases: Tensor, projection: Tensor, lift: Tensor
    ) -> Tensor:
        count, dim = anchor.shape
        width = max(side for side in range(1, math.isqrt(dim) + 1) if dim % side == 0)
        lines = [rows.reshape(count, -1, width) for rows in (functional.pad(anchor[:, :-1], (0, 1)), relation)]
        image, filters = torch.cat(lines, 2).view(count, 1, -1, width), filters.to(memory_format=torch.channels_last)
        features = functional.conv2d(image, filters, filter_biases, padding=1).permute(0, 2, 3, 1).flatten(1).relu()
        # Taking c off again only moves c . t into the bias, but it centres the queries, as batch norm would.
        return functional.pad(functional.linear(features, projection, lift).relu() - lift, (0, 1), value=1)


def _complex(rows: Tensor) -> Tensor:
    return torch.view_as_complex(rows.unflatten(1, (-1, 2)))


def _real(rows: Tensor) -> Tensor:
    return torch.view_as_real(rows).flatten(1)


def _swapped(pairs: Tensor) -> Tensor:
    return _real(_complex(pairs).conj() * 1j)  # much faster than `flip`


def _mapped(anchor: Tensor, matrices: Tensor) -> Tensor:
    """Multiply each run of anchors by its flat matrix."""
    dim = anchor.shape[1]
    return (anchor.view(len(matrices), -1, dim) @ matrices.view(-1, dim, dim)).flatten(0, 1)


MODELS: dict[str, Model] = {
    model.name: model() for model in (TransE, TransEL1, RotatE, BoxE, DistMult, ComplEx, SimplE, RESCAL, TuckER, ConvE)
}
_TAKEN = {"all", "auto", "rules", *map(str.casefold, MODELS)}


def model_name(wish: object, others: tuple[str, ...] = ()) -> str:
    """Take a model's name, one of `others`, or a subclass of `Model` or its instance."""
    kind = type(wish) if isinstance(wish, Model) else wish
    if isinstance(kind, str) and kind.casefold() not in _TAKEN:
        kind = DEFINED.get(kind, kind)
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        return choose("--model", str(wish), [*others, *MODELS])
    if kind.name.casefold() in _TAKEN and kind is not type(MODELS.get(kind.name)):
        raise InputError(f"A built-in model is called {kind.name} already. Give your class another name.")
    if isinstance(wish, Model) and vars(wish):
        raise InputError(f"A model file cannot hold this {kind.name}'s own attributes. Set them on a class instead.")
    if not hasattr(kind, "query"):
        raise InputError(f"{kind.__name__} needs a method query(self, anchor, relation).")
    DEFINED[kind.name] = kind
    return kind.name


def model_named(name: str) -> Model:
    return MODELS[name] if name in MODELS else DEFINED[name]()
