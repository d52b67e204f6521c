"""Explicit SIMD vectors for numba.

LLVM vectorises maxima and sums by itself only under fast-math, which lets it reorder additions, so that a
seed would no longer fix the bits. Here each lane is one plane and adds its terms in the order written.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

CPU_FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in CPU_FEATURES else 8

_INT32 = ir.IntType(32)


class Vector(types.Type):
    """`LANES` float32 or int32 values in a register."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _operation(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What numba expects of an intrinsic: its signature, and a function that writes its instructions."""
    return result(*operands), lambda context, builder, _, values: emit(context, builder, *values)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, target: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), target.as_pointer())


def _compare(builder: Any, operator: str, a: Any, b: Any) -> Any:
    compare = builder.icmp_signed if a.type.element == _INT32 else builder.fcmp_ordered
    return compare(operator, a, b)


def _permute(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, LANES), lanes))


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector at a flat offset of a contiguous array."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, values: Any, at: Any) -> Any:
        target = context.get_value_type(vector)
        return builder.load(_address(context, builder, array, values, at, target), align=4)

    return _operation(vector, (array, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, values: Any, at: Any, lanes: Any) -> None:
        builder.store(lanes, _address(context, builder, array, values, at, lanes.type), align=4)

    return _operation(types.void, (array, types.intp, Vector(array.dtype)), emit)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading a cache line. Any offset is safe."""

    def emit(context: Any, builder: Any, values: Any, at: Any) -> None:
        address = _address(context, builder, array, values, at, ir.IntType(8))
        read, keep_close, data_cache = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep_close, data_cache])

    return _operation(types.void, (array, types.intp), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
        return _permute(builder, builder.insert_element(empty, scalar, _INT32(0)), [0] * LANES)

    return _operation(Vector(value), (value,), emit)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once on any processor that has the instruction."""

    def emit(context: Any, builder: Any, *terms: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", terms[0].type, list(terms))

    return _operation(a, (a, a, a), emit)


@intrinsic
def where_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
        return builder.select(_compare(builder, "==", left, right), yes, no)

    return _operation(then, (a, a, then, then), emit)


def _extremes(operator: str) -> tuple[Any, Any]:
    """The lane-wise and the across-lanes extreme under a comparison."""

    def pick(context: Any, builder: Any, a: Any, b: Any) -> Any:
        return builder.select(_compare(builder, operator, a, b), a, b)

    def fold(context: Any, builder: Any, lanes: Any) -> Any:
        half = LANES // 2
        while half:
            lanes = pick(context, builder, lanes, _permute(builder, lanes, [i ^ half for i in range(LANES)]))
            half //= 2
        return builder.extract_element(lanes, _INT32(0))

    def lane_wise(_: Any, a: Any, b: Any) -> Any:
        return _operation(a, (a, a), pick)

    def across_lanes(_: Any, vector: Any) -> Any:
        return _operation(vector.dtype, (vector,), fold)

    return intrinsic(lane_wise), intrinsic(across_lanes)


maximum, largest = _extremes(">")
minimum, smallest = _extremes("<")
