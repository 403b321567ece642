"""Vectors for kernels, which LLVM maps to whatever registers the processor has.

numba vectorises plain loops but cannot hold a tile of sums in registers across one, and that is
most of the speed of pooling and of products. Only the compiler imports this module.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from tiercnn.ops.lanes import VECTOR_BYTES, WIDE_FLOATS, WIDE_SHORTS
from tiercnn.ops.numba_private import cgutils

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_register_model: Callable[[type], Callable[[type], type]] = extending.register_model
_Type: Any = types.Type
_PrimitiveModel: Any = extending.models.PrimitiveModel
_INT32 = ir.IntType(32)


class Vector(_Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int = 0) -> None:
        self.dtype = dtype
        self.lanes = lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"tiercnn.Vector({dtype}, {self.lanes})")


def _wide(dtype: Any) -> Vector:
    return Vector(dtype, WIDE_SHORTS if dtype.bitwidth == 16 else WIDE_FLOATS)


@_register_model(Vector)
class _VectorModel(_PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, lanes), None))


def call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(shape: Any) -> str:
    return f"v{shape.count}{shape.element.intrinsic_name}"


def _first_lanes(builder: Any, shape: Any, count: Any) -> tuple[Any, Any]:
    """Whether `count` covers all lanes, and a mask of those that it does."""
    whole = builder.icmp_signed(">=", count, count.type(shape.count))
    lanes = ir.Constant(ir.VectorType(_INT32, shape.count), list(range(shape.count)))
    limit = repeat(builder, builder.trunc(count, _INT32), shape.count)
    return whole, builder.icmp_signed("<", lanes, limit)


def vector_at(builder: Any, numbers: Any, place: Any, lanes: int) -> Any:
    """Load numbers[place : place + lanes]."""
    shape = ir.VectorType(numbers.type.pointee, lanes)
    return builder.load(builder.bitcast(builder.gep(numbers, [place]), shape.as_pointer()), align=1)


def store_some(builder: Any, address: Any, count: Any, vector: Any) -> None:
    address = builder.bitcast(address, vector.type.as_pointer())
    whole, mask = _first_lanes(builder, vector.type, count)
    with builder.if_else(whole, likely=True) as (plain, masked):
        with plain:
            builder.store(vector, address, align=1)
        with masked:
            name = f"llvm.masked.store.{_suffix(vector.type)}.p0"
            call(builder, name, ir.VoidType(), [vector, address, _INT32(1), mask])


def _address(context: Any, builder: Any, matrix: Any, arguments: Any) -> Any:
    """Of matrix[row, column], for the arguments (matrix, row, column, ...)."""
    array = context.make_array(matrix)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, matrix, array, list(arguments[1:3]))


def _is_row_major(matrix: Any) -> bool:
    return isinstance(matrix, types.Array) and matrix.ndim == 2 and matrix.layout == "C"


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """One vector from matrix[row, column:]. Lanes past `count` are zero, and are not read."""
    if not _is_row_major(matrix):
        return None
    vector = Vector(matrix.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = context.get_value_type(vector)
        address = _address(context, builder, matrix, arguments)
        address = builder.bitcast(address, shape.as_pointer())
        whole, mask = _first_lanes(builder, shape, arguments[3])
        result = cgutils.alloca_once(builder, shape)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=1), result)
            with masked:
                operands = [address, _INT32(1), mask, ir.Constant(shape, None)]
                name = f"llvm.masked.load.{_suffix(shape)}.p0"
                builder.store(call(builder, name, shape, operands), result)
        return builder.load(result)

    return vector(matrix, types.intp, types.intp, types.intp), emit


@intrinsic
def load_wide(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """One whole wide vector from matrix[row, column:]."""
    if not _is_row_major(matrix):
        return None
    vector = _wide(matrix.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, matrix, arguments)
        return vector_at(builder, address, _INT32(0), vector.lanes)

    return vector(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, count: Any, vector: Any) -> Any:
    """Write at most `count` lanes to matrix[row, column:]."""
    if not _is_row_major(matrix) or matrix.dtype != vector.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        store_some(builder, _address(context, builder, matrix, arguments), *arguments[3:])
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, types.intp, vector), emit


@intrinsic
def eight_bytes(typing: Any, data: Any, place: Any) -> Any:
    """data[place : place + 8] as one int64, the first byte lowest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        return builder.bitcast(vector_at(builder, array.data, arguments[1], 8), ir.IntType(64))

    return types.int64(data, types.intp), emit


@intrinsic
def take_next(typing: Any, counter: Any) -> Any:
    """counter[0], which goes up by one. No two threads get the same number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, address.type.pointee(1), "monotonic")

    return counter.dtype(counter), emit


@intrinsic
def finish_writes(typing: Any) -> Any:
    """A thread that sees a later write of this one sees all the earlier ones too."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring matrix[row, column] into the cache. Any address is harmless."""
    return _prefetcher(matrix, 1)


@intrinsic
def prefetch_wide(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    return _prefetcher(matrix, _wide(matrix.dtype).lanes)


def _prefetcher(matrix: Any, lanes: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, matrix, arguments)
        for lane in range(0, lanes, Vector(matrix.dtype).lanes):
            to_read_and_keep = [_INT32(0), _INT32(3), _INT32(1)]
            address = builder.bitcast(builder.gep(first, [_INT32(lane)]), cgutils.voidptr_t)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *to_read_and_keep])
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp), emit


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return _splatter(scalar, Vector(scalar))


@intrinsic
def splat_wide(typing: Any, scalar: Any) -> Any:
    return _splatter(scalar, _wide(scalar))


def _splatter(scalar: Any, vector: Vector) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return repeat(builder, arguments[0], vector.lanes)

    return vector(scalar), emit


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return (builder.fadd if isinstance(left.dtype, types.Float) else builder.add)(*arguments)

    return left(left, left), emit


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, total: Any) -> Any:
    """left * right + total, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = arguments[0].type
        return call(builder, f"llvm.fmuladd.{_suffix(shape)}", shape, list(arguments))

    return total(total, total, total), emit


def _is_greater(builder: Any, kind: Any, left: Any, right: Any) -> Any:
    is_float = isinstance(getattr(kind, "dtype", kind), types.Float)
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)(">", left, right)


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """In each lane, `chosen` if left > right, else `otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_is_greater(builder, left, *arguments[:2]), *arguments[2:])

    return chosen(left, left, chosen, chosen), emit


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """Of vectors, or of signed numbers: numba would compile a function for each `max`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_is_greater(builder, left, *arguments), *arguments)

    return left(left, left), emit


@intrinsic
def smaller(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_is_greater(builder, left, *arguments), *reversed(arguments))

    return left(left, left), emit


@intrinsic
def sum_of_lanes(typing: Any, floats: Any, start: Any) -> Any:
    """`start` plus each lane in turn."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.{_suffix(arguments[0].type)}"
        return call(builder, name, arguments[1].type, list(reversed(arguments)))

    return floats.dtype(floats, floats.dtype), emit


@intrinsic
def largest_lane(typing: Any, floats: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = arguments[0].type
        return call(builder, f"llvm.vector.reduce.fmax.{_suffix(shape)}", shape.element, arguments)

    return floats.dtype(floats), emit
