"""The overlaps of two sets of profiles: as an exact matrix, or as factors whose size is linear in the data."""

import numpy as np
from scipy.sparse import csc_array

from relatum.latent.profiles import Profile
from relatum.runtime.compiling import jit

_DENSE_SHARE = 1 / 8  # an element held by more is compared with every item, in vector registers
_RANK, _KNOTS = 4, 128


def exact_overlaps(rows: Profile, columns: Profile, dtype: type) -> np.ndarray:
    postings = _postings(columns, rows)
    common = np.flatnonzero(np.diff(postings.indptr) > _DENSE_SHARE * len(columns))
    slots = np.full(postings.shape[1], -1, np.int32)
    slots[common] = np.arange(len(common))
    keys = [key for key in rows.numbers if key in columns.numbers]
    ours, theirs = (np.array([p.numbers[key] for key in keys]).reshape(len(keys), len(p)) for p in (rows, columns))
    result: np.ndarray = np.empty((len(rows), len(columns)), dtype)
    dense = np.ascontiguousarray(postings[:, common].T.toarray())
    _overlaps(*sparse_parts(rows.bags), *sparse_parts(postings), slots, dense, ours, theirs, rows.ceiling, result)
    return result


class FactoredOverlaps:
    """Multiplies by the matrix of overlaps without forming it.

    2pq / (p + q) is sqrt(pq) times a smooth function of log(p / q), so four features of p times four of q come within
    about 1% of it. The sums of |x - y| are exact, by running totals over the sorted numbers.
    """

    def __init__(self, rows: Profile, columns: Profile) -> None:
        self._rows, self._ceiling = len(rows), rows.ceiling
        theirs = _postings(columns, rows)
        ours = theirs if rows is columns else _postings(rows, columns)
        features = _features([theirs.data] if rows is columns else [theirs.data, ours.data])
        self._sides = (*sparse_parts(theirs)[:2], features[0], *sparse_parts(ours)[:2], features[-1])
        self._numbers = [
            (*_ascending(columns.numbers[key]), *_ascending(values))
            for key, values in rows.numbers.items()
            if key in columns.numbers
        ]

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(vectors, np.float32)
        result = np.zeros((self._rows, vectors.shape[1]), np.float32)
        _multiply_bags(*self._sides, vectors, result)
        for numbers in self._numbers:
            _multiply_numbers(*numbers, self._ceiling, vectors, result)
        return result


def sparse_parts(matrix: csc_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give a compressed matrix's arrays in fixed types, so that each kernel is compiled once."""
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, float)


def _postings(profile: Profile, other: Profile) -> csc_array:
    postings = profile.bags.tocsc()
    postings.resize((len(profile), max(profile.bags.shape[1], other.bags.shape[1])))
    return postings


def _ascending(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
    return order, values[order]


def _features(frequencies: list[np.ndarray]) -> list[np.ndarray]:
    """Take the leading eigenfunctions of the kernel, on a grid weighted by where the frequencies lie."""
    logs = [np.log(values) for values in frequencies]
    grid = np.linspace(min(values.min(initial=-1) for values in logs), 0, _KNOTS)
    knots = [np.rint((values - grid[0]) / (grid[1] - grid[0])).astype(np.intp) for values in logs]
    mass = np.bincount(knots[0], np.sqrt(frequencies[0]), _KNOTS)
    root = np.sqrt(mass / max(mass.sum(), 1e-9) + 1e-4)
    values, functions = np.linalg.eigh(root[:, None] / np.cosh((grid[:, None] - grid) / 2) * root)
    table = functions[:, -_RANK:] / root[:, None] * np.sqrt(values[-_RANK:].clip(0))
    table = (table / np.linalg.norm(table, axis=1, keepdims=True)).astype(np.float32)  # so p meets p exactly
    return [table[at] * np.sqrt(p, dtype=np.float32)[:, None] for at, p in zip(knots, frequencies, strict=True)]


@jit(error_model="numpy")
def _overlaps(starts, elements, shares, posting_starts, holders, held, slots, dense, ours, theirs, ceiling, result):  # type: ignore[no-untyped-def]
    """Fill `result`. An element's holders are in `dense[slots[element]]` if it has a slot, or else in its postings."""
    line = np.zeros(result.shape[1])
    for row in range(len(result)):
        for entry in range(starts[row], starts[row + 1]):
            element, p = elements[entry], shares[entry]
            if slots[element] >= 0:
                others = dense[slots[element]]
                for column in range(len(line)):
                    line[column] += 2 * p * others[column] / (p + others[column])
            else:
                for at in range(posting_starts[element], posting_starts[element + 1]):
                    line[holders[at]] += 2 * p * held[at] / (p + held[at])
        for number in range(len(ours)):
            x, others = ours[number, row], theirs[number]
            for column in range(len(line) if x == x else 0):
                closeness = ceiling - abs(x - others[column])
                line[column] += closeness if closeness == closeness else 0.0
        for column in range(len(line)):
            result[row, column], line[column] = line[column], 0.0


@jit(fastmath=True)
def _multiply_bags(starts, holders, features, row_starts, row_holders, row_features, vectors, result):  # type: ignore[no-untyped-def]
    """For each element, gather its holders' vectors under each feature, and spread the totals over its rows."""
    width = vectors.shape[1]
    totals = np.empty((_RANK, width), np.float32)
    t0, t1, t2, t3 = totals[0], totals[1], totals[2], totals[3]
    for element in range(len(starts) - 1):
        if starts[element] == starts[element + 1] or row_starts[element] == row_starts[element + 1]:
            continue
        totals[:] = 0
        for at in range(starts[element], starts[element + 1]):
            f0, f1, f2, f3 = features[at, 0], features[at, 1], features[at, 2], features[at, 3]
            vector = vectors[holders[at]]
            for j in range(width):
                value = vector[j]
                t0[j] += f0 * value
                t1[j] += f1 * value
                t2[j] += f2 * value
                t3[j] += f3 * value
        for at in range(row_starts[element], row_starts[element + 1]):
            f0, f1, f2, f3 = row_features[at, 0], row_features[at, 1], row_features[at, 2], row_features[at, 3]
            line = result[row_holders[at]]
            for j in range(width):
                line[j] += f0 * t0[j] + f1 * t1[j] + f2 * t2[j] + f3 * t3[j]


@jit(fastmath=True)
def _multiply_numbers(holders, values, row_holders, row_values, ceiling, vectors, result):  # type: ignore[no-untyped-def]
    """Add the sum of (ceiling - |x - y|) * vector. Both sides ascend, so each y changes sign once."""
    width = vectors.shape[1]
    total, signed, moment = np.zeros(width), np.zeros(width), np.zeros(width)
    for at in range(len(holders)):
        for j in range(width):
            total[j] += vectors[holders[at], j]
            moment[j] -= values[at] * vectors[holders[at], j]
    signed -= total
    passed = 0
    for at in range(len(row_holders)):
        while passed < len(holders) and values[passed] < row_values[at]:
            for j in range(width):
                signed[j] += 2 * vectors[holders[passed], j]
                moment[j] += 2 * values[passed] * vectors[holders[passed], j]
            passed += 1
        for j in range(width):
            result[row_holders[at], j] += ceiling * total[j] - (row_values[at] * signed[j] - moment[j])
