"""The distance kernels' loops for the CPU. None builds a queries x candidates x dim array.

They are serial, take contiguous float32 arrays, and check nothing. A score is minus a distance. A box's query has
the centres, then the half-widths.
"""

from typing import Any

import numpy as np
from numba import njit

from relatum.embeddings.lanes import LANES, absolute, larger, load, root, spread, store
from relatum.runtime.compiling import jit

L1, L2, MODULUS, BOX = range(4)
TINY = 1e-12  # under square roots, so that a distance of zero has a gradient
Array = np.ndarray
f32 = np.float32
_FAST = {"contract", "reassoc", "nsz", "arcp", "afn"}  # a NaN must reach the ranker, which reports it
_loop: Any = jit(fastmath=_FAST, error_model="numpy")
_inline: Any = njit(inline="always", fastmath=_FAST, error_model="numpy")


@_loop
def all_pairs(kind: int, queries: Array, candidates: Array, scores: Array) -> None:
    """Fill (queries, candidates) scores, for any kind but L2.

    A tile of candidates is transposed, so that a lane is a candidate and no sum runs across lanes. It stays in the
    cache while all the queries pass, four at a time, with their sums in registers.
    """
    count, dim = candidates.shape
    if kind == BOX:
        queries = _box_terms(queries)
    room = np.zeros((dim + 5) * LANES, f32)
    aligned = room[-np.intp(room.ctypes.data) % 64 // 4 :]
    sums, tile = aligned[: 4 * LANES], aligned[4 * LANES :]
    for first in range(0, count, LANES):
        size = min(LANES, count - first)
        for start in range(0, dim, 16):
            for lane in range(size):
                for k in range(start, min(start + 16, dim)):
                    tile[np.uintp(k * LANES + lane)] = candidates[np.uintp(first + lane), np.uintp(k)]
        for i in range(0, len(queries), 4):
            if kind == L1:  # a constant kind leaves no branch in the inner loop
                _four_queries(L1, queries, i, tile, dim, sums)
            elif kind == MODULUS:
                _four_queries(MODULUS, queries, i, tile, dim, sums)
            else:
                _four_queries(BOX, queries, i, tile, dim, sums)
            for row in range(min(4, len(queries) - i)):
                if size == LANES:
                    store(scores, (i + row) * count + first, load(sums, row * LANES))
                else:
                    scores[i + row, first:] = sums[row * LANES : row * LANES + size]


@_inline
def _four_queries(kind: int, queries: Array, first: int, tile: Array, dim: int, sums: Array) -> None:
    last, zero = len(queries) - 1, spread(0)
    q0, q1, q2, q3 = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    s0 = s1 = s2 = s3 = zero
    for k in range(dim // 2 if kind == MODULUS else dim):
        s0 = _less_term(kind, s0, queries, q0, tile, k)
        s1 = _less_term(kind, s1, queries, q1, tile, k)
        s2 = _less_term(kind, s2, queries, q2, tile, k)
        s3 = _less_term(kind, s3, queries, q3, tile, k)
    store(sums, 0, s0)
    store(sums, LANES, s1)
    store(sums, 2 * LANES, s2)
    store(sums, 3 * LANES, s3)


@_inline
def _less_term(kind: int, total: Any, queries: Array, i: int, tile: Array, k: int) -> Any:
    """Take coordinate k's share of the distance from query i off each candidate's total."""
    if kind == L1:
        return total - absolute(load(tile, k * LANES) - _at(queries, i, k))
    if kind == MODULUS:
        real = load(tile, 2 * k * LANES) - _at(queries, i, 2 * k)
        imaginary = load(tile, (2 * k + 1) * LANES) - _at(queries, i, 2 * k + 1)
        return total - root(real * real + imaginary * imaginary)
    gap = absolute(load(tile, k * LANES) - _at(queries, i, 4 * k))
    outside = gap * _at(queries, i, 4 * k + 2) - _at(queries, i, 4 * k + 3)
    return total - larger(gap * _at(queries, i, 4 * k + 1), outside)


@_inline
def _at(queries: Array, i: int, k: int) -> Any:
    return spread(queries[np.uintp(i), np.uintp(k)])  # unsigned indexes need no test for a negative one


@_inline
def _box_lines(half: Any) -> tuple[Any, Any, Any]:
    """A box's distance is the larger of two lines in the gap. Give both slopes, and the outer line's drop."""
    steep = f32(2) * half + f32(1)
    gentle = f32(1) / steep
    return gentle, steep, half * (steep - gentle)


@_loop
def _box_terms(queries: Array) -> Array:
    dim = queries.shape[1] // 2
    terms = np.empty((len(queries), 4 * dim), f32)
    for i in range(len(queries)):
        centres, halves, row = queries[i, :dim], queries[i, dim:], terms[i]
        for k in range(dim):
            row[4 * k] = centres[k]
            row[4 * k + 1], row[4 * k + 2], row[4 * k + 3] = _box_lines(halves[k])
    return terms


@_loop
def from_products(products: Array, queries: Array, candidates: Array) -> None:
    """Turn inner products into L2 scores."""
    squares = np.empty(len(candidates), f32)
    for j in range(len(candidates)):
        squares[j] = _square(candidates[j])
    for i in range(len(queries)):
        own, row = _square(queries[i]), products[i]
        for j in range(len(row)):
            square = own + squares[j] - f32(2) * row[j]
            row[j] = -np.sqrt(f32(0) if square < 0 else square)


@_inline
def _square(row: Array) -> Any:
    total = f32(0)
    for k in range(len(row)):
        total += row[k] * row[k]
    return total


@_loop
def some_pairs(kind: int, queries: Array, of_queries: Array, candidates: Array, of_candidates: Array) -> Array:
    scores = np.empty(len(of_queries), f32)
    for pair in range(len(scores)):
        scores[pair] = -_distance(kind, queries[of_queries[pair]], candidates[of_candidates[pair]])
    return scores


@_inline
def _distance(kind: int, query: Array, row: Array) -> Any:
    total, dim = f32(0), len(row)
    if kind == L1:
        for k in range(dim):
            total += abs(row[k] - query[k])
    elif kind == L2:
        for k in range(dim):
            total += (row[k] - query[k]) * (row[k] - query[k])
        total = np.sqrt(total + f32(TINY))
    elif kind == MODULUS:
        for k in range(dim // 2):
            real, imaginary = row[2 * k] - query[2 * k], row[2 * k + 1] - query[2 * k + 1]
            total += np.sqrt(real * real + imaginary * imaginary)
    else:
        halves = query[dim:]
        for k in range(dim):
            gap, (gentle, steep, drop) = abs(row[k] - query[k]), _box_lines(halves[k])
            total += gap * gentle if gap <= halves[k] else gap * steep - drop
    return total


@_loop
def backward(
    kind: int, queries: Array, candidates: Array, slopes: Array, grain: float, of_queries: Array, of_candidates: Array
) -> None:
    """Add to the two gradients, visiting only the pairs that have a slope.

    A slope smaller than `grain` is rounded at random to that size or to zero, which keeps its mean. A query's slopes
    sum to about 1 in size, so few pairs are left, however many candidates there are.
    """
    rounded, places = np.empty(len(candidates), f32), np.empty(len(candidates) + 1, np.uint32)
    for i in range(len(queries)):
        row, bits, count = slopes[i], slopes[i].view(np.uint32), 0
        for j in range(len(row)):  # the slope's own last bits are the source of chance
            mixed = np.uint32(np.uint32(bits[j] + np.uint32(j + i * 40503)) * np.uint32(0x9E3779B1))
            mixed = np.uint32(np.uint32(mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B))
            kept = abs(row[j]) > f32(np.int32(mixed >> 8)) * f32(f32(grain) * f32(2.0**-24))
            rounded[j] = np.copysign(max(abs(row[j]), f32(grain)), row[j]) if kept else f32(0)
        for j in range(len(row)):
            places[np.uintp(count)] = j
            count += rounded[j] != 0
        for j in places[:count]:
            _add_gradients(kind, queries[i], candidates[j], rounded[j], of_queries[i], of_candidates[j])


@_loop
def backward_alongside(
    kind: int, queries: Array, candidates: Array, slopes: Array, of_queries: Array, of_candidates: Array
) -> None:
    """Likewise, where query i met candidate i alone."""
    for i in range(len(queries)):
        _add_gradients(kind, queries[i], candidates[i], slopes[i], of_queries[i], of_candidates[i])


@_inline
def _add_gradients(kind: int, query: Array, row: Array, slope: Any, of_query: Array, of_row: Array) -> None:
    dim = len(row)
    if kind == L1:
        for k in range(dim):
            pull = slope if row[k] > query[k] else -slope
            of_query[k] += pull
            of_row[k] -= pull
    elif kind == L2:
        scale = slope / _distance(L2, query, row)
        for k in range(dim):
            pull = scale * (row[k] - query[k])
            of_query[k] += pull
            of_row[k] -= pull
    elif kind == MODULUS:
        for k in range(dim // 2):
            real, imaginary = row[2 * k] - query[2 * k], row[2 * k + 1] - query[2 * k + 1]
            scale = slope / np.sqrt(real * real + imaginary * imaginary + f32(TINY))
            of_query[2 * k] += scale * real
            of_query[2 * k + 1] += scale * imaginary
            of_row[2 * k] -= scale * real
            of_row[2 * k + 1] -= scale * imaginary
    else:
        halves, of_halves = query[dim:], of_query[dim:]
        for k in range(dim):
            gap, half = abs(row[k] - query[k]), halves[k]
            gentle, steep, _ = _box_lines(half)
            inward = f32(-2) * gentle * gentle  # the gentle line's slope, differentiated in the half-width
            outer = f32(2) * (gap - half) + half * inward - (steep - gentle)
            pull = (slope if row[k] > query[k] else -slope) * (gentle if gap <= half else steep)
            of_query[k] += pull
            of_row[k] -= pull
            of_halves[k] -= slope * (gap * inward if gap <= half else outer)
