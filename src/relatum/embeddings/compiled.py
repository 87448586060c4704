"""The training step's passes over memory, fused into numba loops for the CPU.

`portable.py` states the same operations in torch. The loops are serial and check nothing. numba has no bfloat16, so
such arrays arrive as their uint16 bits.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload
from torch import Tensor

from relatum.embeddings.portable import (
    EPSILON,
    MARGIN,
    MEAN_DECAY,
    NEVER,
    SOFTMAX,
    SQUARE_DECAY,
    Descent,
    Gradient,
    Loss,
    adam_rate,
)
from relatum.runtime.compiling import jit

Array = np.ndarray
f32 = np.float32
_loop: Any = jit(fastmath=True, error_model="numpy")
_instruction: Any = intrinsic


def gather(table: Tensor, rows: Tensor, out: Tensor) -> None:
    _gather(_bits(table), rows.numpy(), _bits(out))


def slopes(scores: Tensor, targets: Tensor, offsets: Tensor, barred: Tensor, run: int, loss: Loss) -> None:
    arrays = _bits(scores), targets.numpy(), offsets.numpy(), barred.view(torch.uint8).numpy()
    _slopes(*arrays, run, loss.kind, f32(loss.margin), f32(loss.temperature))


def add_up(gradient: Gradient, totals: Tensor) -> None:
    _add_up(*map(_bits, gradient), _bits(totals))


def descend(
    weights: Tensor, squares: Tensor, means: Tensor, gradient: Gradient, descent: Descent, part: int, parts: int
) -> None:
    rate, pull = adam_rate(descent) if len(means) else descent.rate, descent.power * descent.strength
    _descend(
        weights.numpy(), squares.numpy(), means.numpy(), *map(_bits, gradient), f32(rate), f32(pull),
        f32(descent.power), descent.width == 2, part, parts,
    )  # fmt: skip


def _bits(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@_instruction
def _reinterpret(_: Any, value: Any) -> Any:
    """Read a float32's bits as an int32, or the reverse."""
    other = types.int32 if value == types.float32 else types.float32
    return other(value), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(other))


@_instruction
def _prefetch(_: Any, row: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(row)(context, builder, args[0]).data, [args[1]])
        word, byte_pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
        builder.call(call, [builder.bitcast(address, byte_pointer), word(0), word(3), word(1)])

    return types.void(row, index), emit


def _load(row: Array, index: int) -> Any:
    """Read a float32 from a float32 or bfloat16 row. Compiled code only."""


def _store(row: Array, index: int, value: Any) -> None:
    """Write a float32 to a float32 or bfloat16 row. Compiled code only."""


@overload(_load)
def _load_for(row, index):  # type: ignore[no-untyped-def]
    if row.dtype == types.uint16:
        return lambda row, index: _reinterpret(np.int32(np.int32(row[index]) << 16))
    return lambda row, index: row[index]


@overload(_store)
def _store_for(row, index, value):  # type: ignore[no-untyped-def]
    def rounded(row, index, value):  # type: ignore[no-untyped-def]
        row[index] = np.int32(_reinterpret(value) + 0x8000) >> 16

    def exact(row, index, value):  # type: ignore[no-untyped-def]
        row[index] = value

    return rounded if row.dtype == types.uint16 else exact


@_loop
def _warm(row: Array) -> None:
    """Start loading a row that is needed soon: rows lie at random places, which the hardware cannot foresee."""
    for index in range(0, min(len(row), 1024), 64 // row.itemsize):
        _prefetch(row, index)


@_loop
def _gather(table: Array, rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        _warm(table[rows[min(i + 2, len(rows) - 1)]])
        source, target = table[rows[i]], out[i]
        for k in range(len(source)):
            _store(target, k, _load(source, k))


@_loop
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0 to five digits, in a form that vectorises. Below -30 it is 0, which avoids slow denormals."""
    power = max(x, f32(-30)) * f32(1.442695041)
    whole = np.floor(power)
    f = power - whole
    fraction = f32(1) + f * (f32(0.6930440) + f * (f32(0.2412826) + f * (f32(0.0522406) + f * f32(0.0134266))))
    result = _reinterpret(np.int32(_reinterpret(fraction) + np.int32(np.int32(whole) << 23)))
    return result if x > f32(-30) else f32(0)


@_loop
def _ordered(bits: Any) -> Any:
    """Map a float32's bits to an int32 of the same order, and back. Only an integer maximum vectorises."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@_loop
def _slopes(
    scores: Array, targets: Array, offsets: Array, barred: Array, run: int, kind: int, margin: Any, temperature: Any
) -> None:
    size = scores.shape[1]
    work, masked, shifts = np.empty(size, f32), np.empty(size, f32), offsets.copy()
    for first in range(0, len(scores), run):
        for target in targets[first : first + run]:
            shifts[target] = 0
        for i in range(first, first + run):
            row, target, its = scores[i], targets[i], shifts
            if len(barred):
                bars, its = barred[i], masked
                for j in range(size):
                    masked[j] = shifts[j] + f32(NEVER) * f32(bars[j])
            its[target] = 0 if kind == SOFTMAX else NEVER
            total = _weigh(row, its, f32(1) if kind == SOFTMAX else temperature, work)
            its[target] = 0
            scale = f32(1) / total if total else f32(0)
            if kind == SOFTMAX:
                work[target] -= total
                for j in range(size):
                    _store(row, j, work[j] * scale)
            else:
                _pairwise(row, target, work, scale, kind, margin)
        for target in targets[first : first + run]:
            shifts[target] = offsets[target]


@_loop
def _weigh(row: Array, shifts: Array, temperature: Any, weights: Array) -> Any:
    """Write a softmax's weights, and return their sum. It is 0 if the query has no candidate."""
    highest = np.int32(-(2**31))
    for j in range(len(row)):
        logit = temperature * _load(row, j) + shifts[j]
        weights[j] = logit
        highest = max(highest, _ordered(_reinterpret(logit)))
    peak, total = max(_reinterpret(_ordered(highest)), f32(NEVER / 2)), f32(0)
    for j in range(len(row)):
        weight = _exp(weights[j] - peak)
        weights[j] = weight
        total += weight
    return total


@_loop
def _pairwise(row: Array, target: int, weights: Array, scale: Any, kind: int, margin: Any) -> None:
    own, pull = _load(row, target), f32(0)
    if kind == MARGIN:
        for j in range(len(row)):
            push = weights[j] * scale if margin - own + _load(row, j) > 0 else f32(0)
            pull += push
            _store(row, j, push)
    else:
        pull = _sigmoid(-own - margin)
        for j in range(len(row)):
            _store(row, j, weights[j] * scale * _sigmoid(_load(row, j) + margin))
    _store(row, target, -pull)


@_loop
def _sigmoid(x: Any) -> Any:
    small = _exp(-abs(x))
    return (f32(1) if x > 0 else small) / (f32(1) + small)


@_loop
def _chain(rows: Array, part: int, parts: int) -> tuple[Array, Array]:
    """Link the places of each row that `part` owns: give each row's first place, and each place's next or -1."""
    mask = 1
    while mask < 2 * len(rows):
        mask = 2 * mask + 1
    buckets = np.full(mask + 1, -1, np.int32)  # open addressing; holds a row's latest place
    firsts, nexts, count = np.empty(len(rows), np.int32), np.full(len(rows), -1, np.int32), 0
    for place, row in enumerate(rows):
        if row % parts != part:
            continue
        bucket = (row * 0x9E3779B1 >> 8) & mask
        while buckets[bucket] >= 0 and rows[buckets[bucket]] != row:
            bucket = (bucket + 1) & mask
        if buckets[bucket] < 0:
            firsts[count] = place
            count += 1
        else:
            nexts[buckets[bucket]] = place
        buckets[bucket] = place
    return firsts[:count], nexts


@_loop
def _add(total: Array, row: Array) -> None:
    for k in range(len(total)):
        total[k] += _load(row, k)


@_loop
def _sum_row(total: Array, place: int, nexts: Array, own: Array, shared: Array, uses: Array) -> int:
    """Sum the terms of the row that first stands at `place`, and count its uses."""
    total[:], count = 0, 0
    while place >= 0:
        if place < len(uses):
            count += uses[place]
            for shard in range(len(shared)):
                _add(total, shared[shard, place])
        else:
            count += 1
            _add(total, own[place - len(uses)])
        place = nexts[place]
    return count


@_loop
def _add_up(own_rows: Array, own: Array, shared_rows: Array, shared: Array, uses: Array, totals: Array) -> None:
    rows = np.concatenate((shared_rows, own_rows))
    firsts, nexts = _chain(rows, 0, 1)
    total = np.empty(totals.shape[1], f32)
    if len(firsts) < len(totals):
        totals[:] = 0
    for place in firsts:
        _sum_row(total, place, nexts, own, shared, uses)
        target = totals[rows[place]]
        for k in range(len(total)):
            _store(target, k, total[k])


@_loop
def _add_penalty(total: Array, row: Array, pull: Any, power: Any, paired: bool) -> None:
    """Only N3 takes the moduli of pairs."""
    if paired:
        for k in range(len(row) // 2):
            real, imaginary = row[2 * k], row[2 * k + 1]
            scale = pull * np.sqrt(real * real + imaginary * imaginary)
            total[2 * k] += scale * real
            total[2 * k + 1] += scale * imaginary
    elif power == 3:
        for k in range(len(row)):
            total[k] += pull * abs(row[k]) * row[k]
    elif power == 2:
        for k in range(len(row)):
            total[k] += pull * row[k]
    elif power == 1:
        for k in range(len(row)):
            total[k] += pull * np.sign(row[k])
    else:
        for k in range(len(row)):
            total[k] += pull * np.copysign(abs(row[k]) ** (power - f32(1)), row[k])


@_loop
def _descend(
    weights: Array, squares: Array, means: Array, own_rows: Array, own: Array, shared_rows: Array, shared: Array,
    uses: Array, rate: Any, pull: Any, power: Any, paired: bool, part: int, parts: int,
) -> None:  # fmt: skip
    """Only rows with `row % parts == part` are written, so the parts may run at once."""
    rows = np.concatenate((shared_rows, own_rows))
    firsts, nexts = _chain(rows, part, parts)
    total = np.empty(weights.shape[1], f32)
    for i, place in enumerate(firsts):
        soon = firsts[min(i + 1, len(firsts) - 1)]
        _warm(weights[rows[soon]])
        _warm(squares[rows[soon]])
        if soon < len(shared_rows):
            for shard in range(len(shared)):
                _warm(shared[shard, soon])
        else:
            _warm(own[soon - len(shared_rows)])
        row, count = rows[place], _sum_row(total, place, nexts, own, shared, uses)
        weight, square = weights[row], squares[row]
        if count and pull:
            _add_penalty(total, weight, pull * f32(count), power, paired)
        if len(means):
            mean = means[row]
            for k in range(len(total)):
                moved = mean[k] + f32(1 - MEAN_DECAY) * (total[k] - mean[k])
                mean[k] = moved if abs(moved) > f32(EPSILON) else f32(0)  # denormals are slow
                square[k] += f32(1 - SQUARE_DECAY) * (total[k] * total[k] - square[k])
                weight[k] -= rate * moved / np.sqrt(square[k] + f32(EPSILON))
        else:
            for k in range(len(total)):
                square[k] += total[k] * total[k]
                weight[k] -= rate * total[k] / np.sqrt(square[k] + f32(EPSILON))
