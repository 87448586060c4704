"""Kernels compare every query with every candidate. They hold nearly all the arithmetic of training and ranking."""

from typing import Protocol

import numpy as np
import torch
from numba import njit
from torch import Tensor

# On AMD processors oneDNN's float32 product is twice as fast as MKL's, which `torch.mm` would use.
_ONEDNN_FLOAT32 = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()


class Kernel(Protocol):
    def scores(self, queries: Tensor, candidates: Tensor) -> Tensor:
        """Map (q, dim) and (c, dim) rows to (q, c) scores. Higher is better."""

    def paired(
        self, queries: Tensor, of_queries: np.ndarray, candidates: Tensor, of_candidates: np.ndarray
    ) -> np.ndarray:
        """Score queries[of_queries[i]] against candidates[of_candidates[i]] alone, for each i, on the CPU."""

    def backward(self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor) -> Tensor:
        """Given the loss's (q, c) slopes in the scores, fill `candidate_gradient` and return the queries' gradient."""


class Dot:
    """The inner product: one matrix product forward, and two backward."""

    def scores(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return product(queries, candidates.T)

    def paired(
        self, queries: Tensor, of_queries: np.ndarray, candidates: Tensor, of_candidates: np.ndarray
    ) -> np.ndarray:
        return np.asarray(_paired_dots(queries.numpy(), of_queries, candidates.numpy(), of_candidates))

    def backward(self, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor) -> Tensor:
        product(slopes.T, queries, out=candidate_gradient)
        return product(slopes, candidates)


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Return `left @ right` by the fastest route."""
    if _ONEDNN_FLOAT32 and left.dtype == torch.float32 and left.is_cpu:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
        return result if out is None else out.copy_(result)
    return torch.mm(left, right, out=out)


@njit(nogil=True, cache=True, fastmath=True)
def _paired_dots(left: np.ndarray, of_left: np.ndarray, right: np.ndarray, of_right: np.ndarray) -> np.ndarray:
    dots = np.empty(len(of_left), np.float32)
    for pair in range(len(dots)):
        first, second, total = left[of_left[pair]], right[of_right[pair]], np.float32(0)
        for place in range(len(first)):
            total += first[place] * second[place]
        dots[pair] = total
    return dots
