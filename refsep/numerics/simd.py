"""Portable float32 vectors for Numba kernels, with `+`, `-` and `*`.

LLVM vectorises only innermost loops, so it cannot keep a tile of sums in registers across a loop
of run-time length. These types express that directly; LLVM maps them to the processor's registers.
An index counts elements from the start of a C-contiguous array and is not bounds-checked. A width
must be a compile-time constant.

Numba's cache does not track this file: delete the `__pycache__` directories after editing it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

CACHE_LINE_BYTES = 64

_INT32 = ir.IntType(32)
# Untyped, because callers omit the `typing_context` parameter.
_define_intrinsic: Any = intrinsic(prefer_literal=True)


def make_aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros that start on a cache line. A load across two lines costs double."""
    byte_count = 4 * math.prod(shape)
    buffer = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, np.float32, buffer, -buffer.ctypes.data % CACHE_LINE_BYTES)


def make_aligned_copy(array: np.ndarray) -> np.ndarray:
    """Return a C-contiguous float32 copy of `array` that starts on a cache line."""
    copy = make_aligned_zeros(array.shape)
    copy[...] = array
    return copy


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _get_pointer(context: Any, builder: Any, array: Any, arguments: Any, vector: Vector) -> Any:
    if array.dtype != types.float32 or array.layout != "C":
        raise TypeError(f"array must be C-contiguous float32, got {array}")
    data = context.make_array(array)(context, builder, arguments[0]).data
    pointer_type = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointer_type)


def _select_lanes(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INT32, len(lanes))(lanes))


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    empty = ir.VectorType(ir.FloatType(), width)(ir.Undefined)
    return _select_lanes(builder, builder.insert_element(empty, value, _INT32(0)), [0] * width)


@_define_intrinsic
def load_vector(typing_context: Any, array: Any, index: Any, width: Any) -> Any:
    """Return `array.flat[index : index + width]`."""
    vector = Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, arguments, vector), align=4)

    return vector(array, types.intp, width), generate


@_define_intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `array.flat[index:]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, array, arguments, vector)
        builder.store(arguments[2], pointer, align=4)

    return types.none(array, types.intp, vector), generate


@_define_intrinsic
def prefetch_vector(typing_context: Any, array: Any, index: Any, width: Any) -> Any:
    """Start loading `array.flat[index : index + width]` into the cache. Any `index` is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, array, arguments, Vector(1))
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *3 * [_INT32]])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for offset in range(0, 4 * width.literal_value, CACHE_LINE_BYTES):
            # The flags mean: for reading, into all cache levels, as data.
            flags = _INT32(0), _INT32(3), _INT32(1)
            builder.call(prefetch, [builder.gep(address, [_INT32(offset)]), *flags])

    return types.none(array, types.intp, width), generate


@_define_intrinsic
def make_zero_vector(typing_context: Any, width: Any) -> Any:
    vector = Vector(width.literal_value)
    return vector(width), lambda context, *_: context.get_value_type(vector)(None)


@_define_intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of a vector whose width is a power of two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        while (half := value.type.count // 2) > 0:
            low = _select_lanes(builder, value, list(range(half)))
            value = builder.fadd(low, _select_lanes(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, _INT32(0))

    return types.float32(vector), generate


@_define_intrinsic
def deinterleave_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the even and the odd lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = list(range(vector.width))
        halves = [_select_lanes(builder, arguments[0], lanes[parity::2]) for parity in (0, 1)]
        return cgutils.pack_array(builder, halves)

    return types.UniTuple(Vector(vector.width // 2), 2)(vector), generate


@_define_intrinsic
def repeat_lanes(typing_context: Any, vector: Any) -> Any:
    """Return a vector of twice the width, with each lane twice in succession."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _select_lanes(builder, arguments[0], [lane // 2 for lane in range(2 * vector.width)])

    return Vector(2 * vector.width)(vector), generate


def _register_operator(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    """The right operand is a vector of the same width, or a scalar that is broadcast."""

    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        is_scalar = not isinstance(right, Vector)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, second = arguments
            second = _broadcast(builder, second, left.width) if is_scalar else second
            return getattr(builder, instruction)(first, second, flags=["contract"])

        return left(left, types.float32 if is_scalar else left), generate

    def select_implementation(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None

    for function in operators:
        overload(function)(select_implementation)


_register_operator("fadd", operator.add, operator.iadd)
_register_operator("fsub", operator.sub, operator.isub)
_register_operator("fmul", operator.mul, operator.imul)
