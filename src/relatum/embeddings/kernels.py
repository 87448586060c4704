"""Kernels compare queries with candidates. They hold nearly all the arithmetic of training and ranking."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from relatum.embeddings import distances
from relatum.runtime.compiling import jit
from relatum.runtime.extras import imported

# On AMD processors oneDNN's float32 product is twice as fast as MKL's, which `torch.mm` would use.
_ONEDNN_FLOAT32 = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_NEAREST = 1e-3  # a distance that comes from products is mere rounding below this


class Kernel(ABC):
    """A model names one of DOT, L1, L2, MODULUS and BOX. A higher score is always better."""

    DOT: ClassVar["Kernel"]
    L1: ClassVar["Kernel"]
    L2: ClassVar["Kernel"]
    MODULUS: ClassVar["Kernel"]  # the sum of the moduli of (real, imaginary) pairs
    BOX: ClassVar["Kernel"]  # a query has the centres, then the half-widths, which must not be negative

    @abstractmethod
    def formula(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score in plain torch, along the last axis."""

    @abstractmethod
    def scores(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Map q and c rows to (q, c) scores."""

    @abstractmethod
    def paired(
        self, queries: Tensor, of_queries: np.ndarray, candidates: Tensor, of_candidates: np.ndarray
    ) -> np.ndarray:
        """Score queries[of_queries[i]] against candidates[of_candidates[i]] alone, for each i, on the CPU."""

    @abstractmethod
    def backward(
        self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor, grain: float = 0
    ) -> Tensor:
        """Given the loss's (q, c) slopes in the scores, fill `candidate_gradient` and return the queries' gradient.

        Slopes smaller than `grain` may be rounded at random.
        """

    @abstractmethod
    def backward_alongside(self, queries: Tensor, candidates: Tensor, slopes: Tensor, query_gradient: Tensor) -> None:
        """Where query i met candidate i alone: add to `query_gradient`, and replace the candidates by theirs."""

    def alongside(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Score query i against candidate i."""
        if not queries.is_cpu:
            return self.formula(queries, candidates)
        places = np.arange(len(queries))
        return torch.from_numpy(self.paired(queries, places, candidates, places))


class Dot(Kernel):
    """The inner product: one matrix product forward, and two backward."""

    def formula(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return (queries * candidates).sum(-1)

    def scores(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return product(queries, candidates.T)

    def paired(
        self, queries: Tensor, of_queries: np.ndarray, candidates: Tensor, of_candidates: np.ndarray
    ) -> np.ndarray:
        return np.asarray(_paired_dots(queries.numpy(), of_queries, candidates.numpy(), of_candidates))

    def backward(
        self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor, grain: float = 0
    ) -> Tensor:
        product(slopes.T, queries, out=candidate_gradient)
        return product(slopes, candidates)

    def backward_alongside(self, queries: Tensor, candidates: Tensor, slopes: Tensor, query_gradient: Tensor) -> None:
        query_gradient.addcmul_(candidates, slopes[:, None])
        torch.mul(queries, slopes[:, None], out=candidates)


class Distance(Kernel):
    """Minus a distance, in float32: compiled loops on the CPU, and fused kernels or products on a GPU."""

    def __init__(self, kind: int, distance: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._kind, self._distance = kind, distance

    def formula(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return -self._distance(queries, candidates)

    def scores(self, queries: Tensor, candidates: Tensor) -> Tensor:
        if not queries.is_cpu:
            return self.scores_elsewhere(queries, candidates)
        if self._kind == distances.L2:
            scores = product(queries, candidates.T)
            distances.from_products(scores.numpy(), queries.numpy(), candidates.numpy())
        else:
            scores = queries.new_empty(len(queries), len(candidates))
            distances.all_pairs(self._kind, queries.numpy(), candidates.numpy(), scores.numpy())
        return scores

    def paired(
        self, queries: Tensor, of_queries: np.ndarray, candidates: Tensor, of_candidates: np.ndarray
    ) -> np.ndarray:
        codes = of_queries.astype(np.int64, copy=False), of_candidates.astype(np.int64, copy=False)
        return np.asarray(distances.some_pairs(self._kind, queries.numpy(), codes[0], candidates.numpy(), codes[1]))

    def backward(
        self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor, grain: float = 0
    ) -> Tensor:
        if not queries.is_cpu:
            return self.backward_elsewhere(queries, candidates, slopes, candidate_gradient)
        given, gradients = (queries, candidates, slopes), (torch.zeros_like(queries), candidate_gradient.zero_())
        distances.backward(self._kind, *_arrays(*given), float(grain), *_arrays(*gradients))
        return gradients[0]

    def scores_elsewhere(self, queries: Tensor, candidates: Tensor) -> Tensor:
        if self._kind != distances.L2:
            scores: Tensor = _fused().all_pairs(self._kind, queries, candidates)
            return scores
        lengths = queries.square().sum(1, keepdim=True) + candidates.square().sum(1)
        return -(lengths.addmm_(queries, candidates.T, alpha=-2).clamp_(min=0) + distances.TINY).sqrt_()

    def backward_elsewhere(
        self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor
    ) -> Tensor:
        if self._kind != distances.L2:
            gradient: Tensor = _fused().backward(self._kind, queries, candidates, slopes, candidate_gradient)
            return gradient
        pulls = slopes / self.scores_elsewhere(queries, candidates).clamp_(max=-_NEAREST)
        candidate_gradient.copy_(pulls.sum(0)[:, None] * candidates - pulls.T @ queries)
        return pulls.sum(1)[:, None] * queries - pulls @ candidates

    def backward_alongside(self, queries: Tensor, candidates: Tensor, slopes: Tensor, query_gradient: Tensor) -> None:
        if queries.is_cpu:
            gradient = torch.zeros_like(candidates)
            distances.backward_alongside(self._kind, *_arrays(queries, candidates, slopes, query_gradient, gradient))
        else:
            more, gradient = self._plain_gradients(queries, candidates, slopes)
            query_gradient += more
        candidates.copy_(gradient)

    def _plain_gradients(self, queries: Tensor, candidates: Tensor, slopes: Tensor) -> tuple[Tensor, ...]:
        inputs = queries.detach().requires_grad_(), candidates.detach().requires_grad_()
        return torch.autograd.grad(self.formula(*inputs), inputs, slopes)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + distances.TINY).sqrt()


def _box(queries: Tensor, candidates: Tensor) -> Tensor:
    centres, halves = queries.chunk(2, -1)
    gaps, steep = (candidates - centres).abs(), 2 * halves + 1
    return torch.where(gaps <= halves, gaps / steep, gaps * steep - halves * (steep - 1 / steep)).sum(-1)


Kernel.DOT = Dot()
Kernel.L1 = Distance(distances.L1, lambda queries, rows: (rows - queries).abs().sum(-1))
Kernel.L2 = Distance(distances.L2, lambda queries, rows: _length(rows - queries))
Kernel.MODULUS = Distance(
    distances.MODULUS, lambda queries, rows: _length((rows - queries).unflatten(-1, (-1, 2))).sum(-1)
)
Kernel.BOX = Distance(distances.BOX, _box)


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Return `left @ right` by the fastest route."""
    if _ONEDNN_FLOAT32 and left.dtype == torch.float32 and left.is_cpu:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
        return result if out is None else out.copy_(result)
    return torch.mm(left, right, out=out)


def _fused() -> Any:
    imported("triton", "gpu", "A distance model on a GPU")
    return import_module("relatum.embeddings.fused")


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.numpy() for tensor in tensors]


@jit(fastmath=True)
def _paired_dots(left: np.ndarray, of_left: np.ndarray, right: np.ndarray, of_right: np.ndarray) -> np.ndarray:
    dots = np.empty(len(of_left), np.float32)
    for pair in range(len(dots)):
        first, second, total = left[of_left[pair]], right[of_right[pair]], np.float32(0)
        for place in range(len(first)):
            total += first[place] * second[place]
        dots[pair] = total
    return dots
