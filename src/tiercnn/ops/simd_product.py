"""The matrix product for kernels, in the tiles and instructions that suit the processor."""

from typing import Any

from llvmlite import ir
from numba import types

from tiercnn.ops.instructions import Arithmetic
from tiercnn.ops.numba_private import cgutils
from tiercnn.ops.simd import call, intrinsic, repeat, store_some, vector_at

_TILE_ROWS = 6  # with 2 registers of sums each, they fill 12 of AVX2's 16
_BLOCK_ROWS = 120  # this many input rows stay in the L2 cache while the panels pass by
_INT32, _INT64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()


@intrinsic
def multiply(typing: Any, inputs: Any, scales: Any, rows: Any, panels: Any, out: Any) -> Any:
    """out[:rows] = inputs[:rows] @ weight.T, as float32, for the `products.Panels` of a weight.

    Sums of whole numbers are multiplied by their column's scale, and then by their row's.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [*arguments[:2], *cgutils.unpack_tuple(builder, arguments[3]), arguments[4]]
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip([inputs, scales, *panels, out], values, strict=True)
        ]
        bits, instructions = inputs.dtype.bitwidth, context.active_code_library.codegen.instructions
        _Product(builder, instructions.of(bits // 8), bits, *arrays).emit(arguments[2])
        return context.get_dummy_value()

    return types.none(inputs, scales, types.intp, panels, out), emit


class _Product:
    def __init__(self, builder: Any, arithmetic: Arithmetic, bits: int, *arrays: Any) -> None:
        self.builder, self.arithmetic, self.is_float = builder, arithmetic, bits == 32
        self.inputs, self.row_scales, self.panels, self.starts, self.scales, self.out = arrays
        self.lanes = arithmetic.columns // arithmetic.registers
        self.number = _FLOAT if self.is_float else ir.IntType(bits)
        self.group = _FLOAT if self.is_float else ir.IntType(bits * arithmetic.group)
        total = _FLOAT if self.is_float else ir.IntType(8 * arithmetic.sum_bytes)
        self.sums = ir.VectorType(total, self.lanes)

    def emit(self, rows: Any) -> None:
        builder, outputs = self.builder, self._width(self.out)
        with self._loop(_INT64(0), rows, _BLOCK_ROWS) as (block, _):
            stop = self._least(builder.add(block, _INT64(_BLOCK_ROWS)), rows)
            with (
                self._loop(_INT64(0), outputs, self.arithmetic.columns) as (column, panel),
                self._loop(block, stop, _TILE_ROWS) as (first, _),
            ):
                self._store(self._tile(first, stop, panel, column), first, stop, column)

    def _tile(self, first: Any, stop: Any, panel: Any, column: Any) -> Any:
        """The address of a tile's sums. One that overhangs the end repeats the last row."""
        builder, arithmetic = self.builder, self.arithmetic
        last, registers = builder.sub(stop, _INT64(1)), range(arithmetic.registers)
        rows = [self._least(builder.add(first, _INT64(i)), last) for i in range(_TILE_ROWS)]
        inputs = [self._row(self.inputs, row) for row in rows]
        weights = self._row(self.panels, panel)
        starts = [ir.Constant(self.sums, None)] * len(registers)
        if arithmetic.zero_point:
            places = (builder.add(column, _INT64(i * self.lanes)) for i in registers)
            starts = [vector_at(builder, self.starts.data, x, self.lanes) for x in places]
            starts = [builder.trunc(start, self.sums) for start in starts]
        totals = [cgutils.alloca_once_value(builder, x) for _ in rows for x in starts]

        depth = builder.udiv(self._width(self.inputs), _INT64(arithmetic.group))
        with self._loop(_INT64(0), depth, 1) as (k, _):
            step = builder.gep(weights, [builder.mul(k, _INT64(arithmetic.columns))])
            loaded = [
                vector_at(builder, step, _INT64(i * self.lanes), self.lanes) for i in registers
            ]
            remaining = iter(totals)
            for row in inputs:
                repeated = repeat(builder, builder.load(builder.gep(row, [k]), align=1), self.lanes)
                for weight, total in zip(loaded, remaining, strict=False):
                    builder.store(self._multiply_add(repeated, weight, builder.load(total)), total)

        tile = cgutils.alloca_once(builder, self.sums, len(totals))
        for i, total in enumerate(totals):
            builder.store(builder.load(total), builder.gep(tile, [_INT64(i)]))
        return builder.bitcast(tile, self.sums.element.as_pointer())

    def _multiply_add(self, inputs: Any, weights: Any, total: Any) -> Any:
        builder, name, sums = self.builder, self.arithmetic.instruction, self.sums
        if self.is_float:
            return call(builder, f"llvm.fmuladd.v{self.lanes}f32", sums, [inputs, weights, total])
        if not name:
            product = builder.mul(builder.sext(inputs, sums), builder.sext(weights, sums))
            return builder.add(total, product)
        numbers = ir.VectorType(self.number, self.lanes * self.arithmetic.group)
        # VNNI takes each group as one number.
        operands = [x if "vpdp" in name else builder.bitcast(x, numbers) for x in (inputs, weights)]
        if "pmadd" in name:
            return builder.add(total, call(builder, f"llvm.{name}", sums, operands))
        return call(builder, f"llvm.{name}", sums, [total, *operands])

    def _store(self, tile: Any, first: Any, stop: Any, column: Any) -> None:
        builder, columns = self.builder, self.arithmetic.columns
        stop = self._least(builder.add(first, _INT64(_TILE_ROWS)), stop)
        with self._loop(first, stop, 1) as (row, number):
            values = vector_at(builder, tile, builder.mul(number, _INT64(columns)), columns)
            if not self.is_float:
                values = builder.sitofp(values, ir.VectorType(_FLOAT, columns))
                values = builder.fmul(values, vector_at(builder, self.scales.data, column, columns))
                scale = builder.load(builder.gep(self.row_scales.data, [row]))
                values = builder.fmul(values, repeat(builder, scale, columns))
            width = self._width(self.out)
            address = builder.gep(self.out.data, [builder.add(builder.mul(row, width), column)])
            store_some(builder, address, builder.sub(width, column), values)

    def _loop(self, start: Any, stop: Any, step: int) -> Any:
        return cgutils.for_range_slice(self.builder, start, stop, _INT64(step))

    def _least(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", left, right), left, right)

    def _width(self, matrix: Any) -> Any:
        return self.builder.extract_value(matrix.shape, 1)

    def _row(self, matrix: Any, row: Any) -> Any:
        """Its address, as that of groups of numbers."""
        first = self.builder.gep(matrix.data, [self.builder.mul(row, self._width(matrix))])
        return self.builder.bitcast(first, self.group.as_pointer())
