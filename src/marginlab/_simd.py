"""Explicit SIMD vectors for numba.

LLVM vectorises maxima and sums by itself only under fast-math, which lets it reorder additions, so that a
seed would no longer fix the bits. Here each lane adds its terms in the order written. The number of lanes is
any power of two: LLVM spreads a vector over as many of the processor's registers as it needs.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_INT32 = ir.IntType(32)


class Vector(types.Type):
    """float32 or int32 values in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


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
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    return _permute(builder, builder.insert_element(empty, scalar, _INT32(0)), [0] * lanes)


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def loader(lanes: int) -> Any:
    """Makes `load(array, offset)`: the vector at a flat offset of a contiguous array."""

    def load(_: Any, array: Any, offset: Any) -> Any:
        vector = Vector(array.dtype, lanes)

        def emit(context: Any, builder: Any, values: Any, at: Any) -> Any:
            target = context.get_value_type(vector)
            return builder.load(_address(context, builder, array, values, at, target), align=4)

        return _operation(vector, (array, types.intp), emit)

    return intrinsic(load)


def splatter(lanes: int) -> Any:
    """Makes `splat(value)`: one value in every lane."""

    def splat(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, scalar: Any) -> Any:
            return _repeat(builder, scalar, lanes)

        return _operation(Vector(value, lanes), (value,), emit)

    return intrinsic(splat)


@intrinsic
def splat_like(_: Any, vector: Any, value: Any) -> Any:
    """One value in as many lanes as `vector` has."""

    def emit(context: Any, builder: Any, _: Any, scalar: Any) -> Any:
        return _repeat(builder, scalar, vector.lanes)

    return _operation(Vector(value, vector.lanes), (vector, value), emit)


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """The value at a flat offset, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, values: Any, at: Any) -> Any:
        return builder.load(_address(context, builder, array, values, at, context.get_data_type(array.dtype)))

    return _operation(array.dtype, (array, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write at a flat offset. An array of bytes takes the lowest byte of each integer."""
    narrow = (array.dtype, vector.dtype) == (types.uint8, types.int32)

    def emit(context: Any, builder: Any, values: Any, at: Any, lanes: Any) -> None:
        if narrow:
            lanes = builder.trunc(lanes, ir.VectorType(ir.IntType(8), vector.lanes))
        address = _address(context, builder, array, values, at, lanes.type)
        builder.store(lanes, address, align=1 if narrow else 4)

    stored = vector if narrow else Vector(array.dtype, vector.lanes)
    return _operation(types.void, (array, types.intp, stored), emit)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading a cache line. Any offset is safe."""

    def emit(context: Any, builder: Any, values: Any, at: Any) -> None:
        address = _address(context, builder, array, values, at, ir.IntType(8))
        read, keep_close, data_cache = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep_close, data_cache])

    return _operation(types.void, (array, types.intp), emit)


def _arithmetic(instruction: str) -> Any:
    def operate(_: Any, a: Any, b: Any) -> Any:
        return _operation(a, (a, a), lambda context, builder, *terms: getattr(builder, instruction)(*terms))

    return intrinsic(operate)


add, subtract, multiply = map(_arithmetic, ("fadd", "fsub", "fmul"))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once on any processor that has the instruction."""

    def emit(context: Any, builder: Any, *terms: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{a.lanes}f32", terms[0].type, list(terms))

    return _operation(a, (a, a, a), emit)


def _choice(operator: str) -> Any:
    """Lane by lane, `then` where a and b compare so, and `otherwise` elsewhere and for NaN."""

    def where(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        def emit(context: Any, builder: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
            return builder.select(_compare(builder, operator, left, right), yes, no)

        return _operation(then, (a, a, then, then), emit)

    return intrinsic(where)


where_equal, where_greater = _choice("=="), _choice(">")


@intrinsic
def nonzero_lanes(_: Any, vector: Any) -> Any:
    """A number whose bit i is set unless lane i of these floats is zero."""

    def emit(context: Any, builder: Any, lanes: Any) -> Any:
        flags = builder.fcmp_unordered("!=", lanes, ir.Constant(lanes.type, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return _operation(types.int64, (vector,), emit)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return _operation(bits, (bits,), lambda context, builder, value: builder.cttz(value, cgutils.true_bit))


def _extremes(operator: str) -> tuple[Any, Any]:
    """The lane-wise and the across-lanes extreme under a comparison."""

    def pick(context: Any, builder: Any, a: Any, b: Any) -> Any:
        return builder.select(_compare(builder, operator, a, b), a, b)

    def fold(context: Any, builder: Any, lanes: Any) -> Any:
        count = lanes.type.count
        half = count // 2
        while half:
            lanes = pick(context, builder, lanes, _permute(builder, lanes, [i ^ half for i in range(count)]))
            half //= 2
        return builder.extract_element(lanes, _INT32(0))

    def lane_wise(_: Any, a: Any, b: Any) -> Any:
        return _operation(a, (a, a), pick)

    def across_lanes(_: Any, vector: Any) -> Any:
        return _operation(vector.dtype, (vector,), fold)

    return intrinsic(lane_wise), intrinsic(across_lanes)


maximum, largest = _extremes(">")
minimum, smallest = _extremes("<")
