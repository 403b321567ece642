"""Vectors for kernels, which LLVM maps to whatever registers the processor has.

numba vectorises plain loops but cannot hold a tile of sums in registers across one, and that is
most of the speed of a matrix product. numba's cache watches only a kernel's own file: after
editing this one, delete the `__pycache__` folder beside it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

VECTOR_BYTES = 64
LANES = VECTOR_BYTES // 4  # of float32
# For pooling: as many lanes as AVX2's registers hold of a window's sum, the best and its place.
WIDE_FLOATS, WIDE_SHORTS = 32, 128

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


def _suffix(vector: Vector) -> str:
    kind = "f" if isinstance(vector.dtype, types.Float) else "i"
    return f"v{vector.lanes}{kind}{vector.dtype.bitwidth}"


def _access(context: Any, builder: Any, matrix: Any, vector: Vector, arguments: Any) -> Any:
    """For (matrix, row, column, count): the address, whether all lanes count, and which do."""
    value, row, column, count = arguments[:4]
    array = context.make_array(matrix)(context, builder, value)
    element = cgutils.get_item_pointer(context, builder, matrix, array, [row, column])
    address = builder.bitcast(element, context.get_value_type(vector).as_pointer())
    whole = builder.icmp_signed(">=", count, count.type(vector.lanes))
    lanes = ir.Constant(ir.VectorType(_INT32, vector.lanes), list(range(vector.lanes)))
    limit = repeat(builder, builder.trunc(count, _INT32), vector.lanes)
    return address, whole, builder.icmp_signed("<", lanes, limit)


def _is_row_major(matrix: Any) -> bool:
    return isinstance(matrix, types.Array) and matrix.ndim == 2 and matrix.layout == "C"


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """One vector from matrix[row, column:]. Lanes past `count` are zero, and are not read."""
    return _loader(matrix, Vector(matrix.dtype))


@intrinsic
def load_wide(typing: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    return _loader(matrix, _wide(matrix.dtype))


def _loader(matrix: Any, vector: Vector) -> Any:
    if not _is_row_major(matrix):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask = _access(context, builder, matrix, vector, arguments)
        shape = context.get_value_type(vector)
        result = cgutils.alloca_once(builder, shape)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=1), result)
            with masked:
                operands = [address, _INT32(1), mask, ir.Constant(shape, None)]
                name = f"llvm.masked.load.{_suffix(vector)}.p0"
                builder.store(call(builder, name, shape, operands), result)
        return builder.load(result)

    return vector(matrix, types.intp, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, count: Any, vector: Any) -> Any:
    """Write at most `count` lanes to matrix[row, column:]."""
    if not _is_row_major(matrix) or matrix.dtype != vector.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask = _access(context, builder, matrix, vector, arguments)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(arguments[4], address, align=1)
            with masked:
                operands = [arguments[4], address, _INT32(1), mask]
                call(builder, f"llvm.masked.store.{_suffix(vector)}.p0", ir.VoidType(), operands)
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, types.intp, vector), emit


@intrinsic
def prefetch_wide(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring what `load_wide` would read into the cache. Any address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, matrix, array, list(arguments[1:]))
        for lane in range(0, _wide(matrix.dtype).lanes, Vector(matrix.dtype).lanes):
            to_read_and_keep = [_INT32(0), _INT32(3), _INT32(1)]
            address = builder.gep(first, [_INT32(lane)])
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
        return call(builder, f"llvm.fmuladd.{_suffix(total)}", arguments[0].type, list(arguments))

    return total(total, total, total), emit


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """In each lane, `chosen` if left > right, else `otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_float = isinstance(left.dtype, types.Float)
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        return builder.select(compare(">", *arguments[:2]), *arguments[2:])

    return chosen(left, left, chosen, chosen), emit
