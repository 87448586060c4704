"""The L1, modulus and box kernels in Triton, for a GPU. No queries x candidates x dim tensor is ever stored.

A program takes a tile of the result, and keeps its sums in registers. The numbers of `distances.py` name the kinds.
"""

import triton
import triton.language as tl
from torch import Tensor

from relatum.embeddings import distances

_MODULUS, _BOX, _TINY = (
    tl.constexpr(distances.MODULUS),
    tl.constexpr(distances.BOX),
    tl.constexpr(float(distances.TINY)),
)
FORWARD, BACKWARD = {"ROWS": 64, "COLUMNS": 64}, {"ROWS": 32, "PLACES": 64}


def all_pairs(kind: int, queries: Tensor, candidates: Tensor) -> Tensor:
    scores, places = queries.new_empty(len(queries), len(candidates)), _places(kind, candidates)
    grid = triton.cdiv(len(queries), FORWARD["ROWS"]), triton.cdiv(len(candidates), FORWARD["COLUMNS"])
    # The loop runs along the coordinates, so each one's values should lie together.
    columns = queries.T.contiguous(), candidates.T.contiguous()
    _forward[grid](*columns, scores, len(queries), len(candidates), places, kind, **FORWARD)
    return scores


def backward(kind: int, queries: Tensor, candidates: Tensor, slopes: Tensor, candidate_gradient: Tensor) -> Tensor:
    """Fill `candidate_gradient`, and return the queries'. Each has a pass of its own, so no sum needs an atomic."""
    query_gradient, places = queries.new_empty(queries.shape), _places(kind, candidates)
    for gradient, pulls, of_queries in ((query_gradient, slopes.T, True), (candidate_gradient, slopes, False)):
        grid = triton.cdiv(len(gradient), BACKWARD["ROWS"]), triton.cdiv(places, BACKWARD["PLACES"])
        given = queries.contiguous(), candidates.contiguous(), pulls.contiguous()
        _backward[grid](*given, gradient, len(gradient), len(pulls), places, kind, of_queries, **BACKWARD)
    return query_gradient


def _places(kind: int, candidates: Tensor) -> int:
    return candidates.shape[1] // (2 if kind == distances.MODULUS else 1)


@triton.jit
def _offsets(place: tl.tensor, places: tl.tensor, KIND: tl.constexpr, OF_QUERY: tl.constexpr) -> tl.tuple:
    """Give where a coordinate's one or two numbers lie in a row, and the row's width."""
    if KIND == _MODULUS:
        first, second, width = 2 * place, 2 * place + 1, 2 * places
    elif KIND == _BOX and OF_QUERY:
        first, second, width = place, place + places, 2 * places
    else:
        first, second, width = place, place, places
    return first, second, width


@triton.jit
def _term(a: tl.tensor, b: tl.tensor, x: tl.tensor, y: tl.tensor, KIND: tl.constexpr) -> tl.tuple:
    """Give one coordinate's distance from (a, b) to (x, y), and its slopes in x and in b."""
    gap = x - a
    sign = tl.where(gap > 0, 1.0, 0.0) - tl.where(gap < 0, 1.0, 0.0)
    if KIND == _MODULUS:
        square = gap * gap + (y - b) * (y - b) + _TINY
        inverse = tl.rsqrt(square)
        distance, in_x, in_b = square * inverse, gap * inverse, (b - y) * inverse
    elif KIND == _BOX:
        size, steep = tl.abs(gap), 2 * b + 1
        inside, flat = size <= b, 1 / steep
        distance = tl.where(inside, size * flat, size * steep - b * (steep - flat))
        in_x = sign * tl.where(inside, flat, steep)
        in_b = tl.where(inside, -2 * size * flat * flat, 2 * size - steep + flat - 2 * b * (1 + flat * flat))
    else:
        distance, in_x, in_b = tl.abs(gap), sign, 0 * sign
    return distance, in_x, in_b


@triton.jit
def _forward(
    queries: tl.tensor,
    candidates: tl.tensor,
    scores: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    places: tl.tensor,
    KIND: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`queries` and `candidates` are transposed."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.full((ROWS, COLUMNS), 0, tl.float32)
    for place in range(places):
        first, second, _ = _offsets(place, places, KIND, True)
        a = tl.load(queries + first * height + rows, rows < height, 0.0)
        b = tl.load(queries + second * height + rows, rows < height, 0.0)
        first, second, _ = _offsets(place, places, KIND, False)
        x = tl.load(candidates + first * width + columns, columns < width, 0.0)
        y = tl.load(candidates + second * width + columns, columns < width, 0.0)
        total -= _term(a, b, x, y, KIND)[0]
    tl.store(scores + rows.to(tl.int64) * width + columns, total, (rows < height) & (columns < width))


@triton.jit
def _backward(
    queries: tl.tensor,
    candidates: tl.tensor,
    pulls: tl.tensor,
    gradient: tl.tensor,
    count: tl.tensor,
    others: tl.tensor,
    places: tl.tensor,
    KIND: tl.constexpr,
    OF_QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    PLACES: tl.constexpr,
) -> None:
    """Give the gradient in the `count` rows of one side. `pulls` has a row of slopes for each of the other side."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    place = tl.program_id(1) * PLACES + tl.arange(0, PLACES)[None, :]
    within = (rows < count) & (place < places)
    first, second, width = _offsets(place, places, KIND, OF_QUERIES)
    their_first, their_second, their_width = _offsets(place, places, KIND, not OF_QUERIES)
    if OF_QUERIES:
        own, other = queries, candidates
    else:
        own, other = candidates, queries
    u, v = tl.load(own + rows * width + first, within, 0.0), tl.load(own + rows * width + second, within, 0.0)
    in_u, in_v = tl.full((ROWS, PLACES), 0, tl.float32), tl.full((ROWS, PLACES), 0, tl.float32)
    for _ in range(others):
        pull = tl.load(pulls + rows, rows < count, 0.0)
        s, t = tl.load(other + their_first, place < places, 0.0), tl.load(other + their_second, place < places, 0.0)
        if OF_QUERIES:
            slopes = _term(u, v, s, t, KIND)
            in_u, in_v = in_u + pull * slopes[1], in_v - pull * slopes[2]
        else:
            slopes = _term(s, t, u, v, KIND)
            in_u, in_v = in_u - pull * slopes[1], in_v + pull * slopes[2]
        pulls, other = pulls + count, other + their_width
    tl.store(gradient + rows * width + first, in_u, within)
    if KIND == _MODULUS or (KIND == _BOX and OF_QUERIES):
        tl.store(gradient + rows * width + second, in_v, within)
