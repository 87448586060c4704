"""A block of float32 lanes, as a value in numba code.

A loop that adds into such values keeps them in vector registers, which numba's own vectoriser does only for
sums along the loop. LLVM splits a block into the registers that the processor has, so this is portable.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

LANES = 64 if "+avx512f" in get_host_cpu_features() else 16  # four blocks fill half of the registers
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_instruction: Any = intrinsic


class _Block(types.Type):
    def __init__(self) -> None:
        super().__init__(f"lanes{LANES}")


_BLOCK = _Block()
register_model(_Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


@_instruction
def load(_: Any, array: Any, place: Any) -> Any:
    """Read a block from a place in a contiguous float32 array, counted as if it were flat."""
    return _BLOCK(array, types.intp), lambda *at: at[1].load(_address(*at), align=4)


@_instruction
def store(_: Any, array: Any, place: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _BLOCK), emit


@_instruction
def spread(_: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _BLOCK(types.float32), emit


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *blocks: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(blocks))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, blocks, fastmath=["nnan", "nsz"] if name == "maxnum" else [])

    return call


def _unary(emit: Callable[..., Any]) -> Any:
    return _instruction(lambda _, block: (_BLOCK(_BLOCK), lambda _, builder, __, args: emit(builder, *args)))


def _binary(emit: Callable[..., Any]) -> Any:
    return _instruction(lambda _, a, b: (_BLOCK(_BLOCK, _BLOCK), lambda _, builder, __, args: emit(builder, *args)))


def _define(symbol: Any, method: str) -> None:
    operation = _binary(lambda builder, a, b: getattr(builder, method)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _BLOCK else None)


absolute, root, larger = _unary(_llvm("fabs")), _unary(_llvm("sqrt")), _binary(_llvm("maxnum"))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
