"""Matrix products of floats or of rounded numbers, in a fixed order of operations.

An output row depends on its own input row alone: not on the rows beside it or on the number of
threads, as it would with BLAS. benchmarks/own_parts.py compares the speed of the two.

To be rounded, each row is scaled to a length whose square fits the sums, so no dot product
overflows, and each is exact on any processor. Partial sums may wrap round, which does no harm.
A result's error, over the two rows' lengths multiplied, is about 0.002 with int8, far less than
dropout's noise, and 0.00001 with int16.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, Ids
from tiercnn.ops import instructions
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.ops.lanes import LANES, aligned_empty, rounded_up
from tiercnn.ops.signature import ByteMatrix, FloatMatrix, ShortMatrix

if TYPE_CHECKING:
    from tiercnn.ops.simd import larger, largest_lane, load, multiply_add, splat, sum_of_lanes
    from tiercnn.ops.simd_product import multiply

GROUP = 4  # a rounded row is padded to a multiple of the most numbers that any lane takes
_LONGEST_BYTES, _LONGEST_SHORTS = 181, 46_340  # the roots of 2**15 and 2**31
_LARGEST_BYTE, _LARGEST_SHORT = 127, 32_767
_LARGEST_WEIGHT = 63  # so that two products of bytes never saturate: 2 * 255 * 63 < 2**15
_TO_WHOLE = np.float32(1.5 * 2**23)
_OVERHANG = 2 * LANES  # the most columns that a tile has
_NO_SUMS = np.empty(0, np.int32)


class FloatPanels(NamedTuple):
    """A weight, laid out for products. A panel has a tile's columns, interleaved by group."""

    values: FloatMatrix  # a row a panel
    starts: Ids  # of each column's sum: they take the inputs' zero point out again
    scales: Floats  # of each column


class ShortPanels(NamedTuple):
    values: ShortMatrix
    starts: Ids
    scales: Floats

    @property
    def outputs(self) -> int:
        return len(self.scales) - _OVERHANG


class BytePanels(NamedTuple):
    values: ByteMatrix
    starts: Ids
    scales: Floats


class Shorts(NamedTuple):
    """A matrix whose rows are rounded: values * scales[:, None]."""

    values: ShortMatrix
    scales: Floats

    @classmethod
    def like(cls, matrix: Floats) -> "Shorts":
        return cls(*room_for_rounded(matrix.shape, np.int16))


def _interleaved(rows: Array) -> Array:
    arithmetic = instructions.chosen().of(rows.itemsize)
    groups = rows.view(f"u{rows.itemsize * arithmetic.group}")
    columns, depth = arithmetic.columns, groups.shape[1]
    whole, rest = divmod(len(rows), columns)
    panels = aligned_empty(whole + (rest > 0), depth * columns, groups.dtype)
    by_column = panels.reshape(len(panels), depth, columns).transpose(0, 2, 1)
    by_column[:whole] = groups[: whole * columns].reshape(whole, columns, depth)
    by_column[whole:] = 0
    by_column[whole:, :rest] = groups[whole * columns :]
    return panels.view(rows.dtype)


def _padded(values: Array) -> Array:
    """With room for any tile that overhangs the end."""
    return np.concatenate([values, np.zeros(_OVERHANG, values.dtype)])


def float_panels(weight: Floats) -> FloatPanels:
    return FloatPanels(_interleaved(weight), _NO_SUMS, np.empty(0, np.float32))


def short_panels(weight: Floats) -> ShortPanels:
    rounded, scales = room_for_rounded(weight.shape, np.int16)
    _round_to_shorts(np.ascontiguousarray(weight), rounded, scales)
    return ShortPanels(_interleaved(rounded), _NO_SUMS, _padded(scales))


def byte_panels(weight: Floats, chosen: Ids) -> BytePanels:
    """The panels of weight[chosen]."""
    rounded, scales = room_for_rounded(weight.shape, np.int8)
    round_to_bytes(weight, _LARGEST_WEIGHT, 0, rounded, scales, sums := np.empty(len(weight), "i4"))
    starts = sums * -instructions.chosen().int8.zero_point
    values = _interleaved(rounded.take(chosen, axis=0))
    return BytePanels(values, _padded(starts[chosen]), _padded(scales[chosen]))


def columns_of(panels: Any, first: int, stop: int) -> Any:
    """Some columns' panels. Both ends must be multiples of 32, which every tile divides."""
    columns = instructions.chosen().of(panels.values.itemsize).columns
    values = panels.values[first // columns : stop // columns]
    return type(panels)(values, panels.starts[first:], panels.scales[first:])


def room_for_rounded(shape: tuple[int, ...], dtype: type) -> tuple[Array, Floats]:
    """For a matrix's rounded rows, and the scale of each."""
    return np.empty((shape[0], rounded_up(shape[1], GROUP)), dtype), np.empty(shape[0], np.float32)


def round_inputs(inputs: Floats, out: Array, scales: Floats) -> None:
    """To the bytes that `multiply_bytes` takes."""
    zero = instructions.chosen().int8.zero_point
    round_to_bytes(inputs, _LARGEST_BYTE, zero, out, scales, _NO_SUMS)


@inlined
def nearest_whole(number: np.float32) -> np.int32:
    """For numbers within 2**22. `rint` would be a call, on a processor without SSE4."""
    return np.int32(number + _TO_WHOLE - _TO_WHOLE)


@inlined
def _round_rows(
    matrix: Floats, rows: int, longest: int, largest: int, zero: int, out: Array, scales: Floats
) -> None:
    """matrix[:rows] ≈ (out - zero) * scales, within both limits even if all is rounded outward."""
    depth, nothing = matrix.shape[1], splat(np.float32(0))
    limit = longest - np.sqrt(np.float64(depth)) / 2
    for row in range(rows):
        total = peak = nothing
        for k in range(0, depth, LANES):
            values = load(matrix, row, k, depth - k)
            total = multiply_add(values, values, total)
            peak = larger(multiply_add(values, values, nothing), peak)
        tiny = np.float32(1e-30)
        by_length = limit / np.sqrt(sum_of_lanes(total, tiny))
        by_peak = largest / np.sqrt(larger(largest_lane(peak), tiny))
        factor = np.float32(by_peak if by_peak < by_length else by_length)
        scales[row] = 1 / factor
        for k in range(depth):
            out[row, k] = nearest_whole(matrix[row, k] * factor) + zero
        for k in range(np.uintp(depth), np.uintp(out.shape[1])):
            out[row, k] = 0


@inlined
def multiply_in_shorts(
    inputs: Floats, rows: int, scratch: Shorts, panels: ShortPanels, out: Floats
) -> None:
    """out[:rows] = inputs[:rows] @ weight.T"""
    rounded, scales = scratch
    _round_rows(inputs, rows, _LONGEST_SHORTS, _LARGEST_SHORT, 0, rounded, scales)
    multiply(rounded, scales, rows, panels, out)


@kernel
def round_to_bytes(
    matrix: FloatMatrix, largest: int, zero: int, out: ByteMatrix, scales: Floats, sums: Ids
) -> None:
    _round_rows(matrix, len(matrix), _LONGEST_BYTES, largest, zero, out, scales)
    for row in range(len(sums)):
        total = np.int32(0)
        for k in range(out.shape[1]):
            total = np.int32(total + out[row, k])
        sums[row] = total


@kernel
def _round_to_shorts(matrix: FloatMatrix, out: ShortMatrix, scales: Floats) -> None:
    _round_rows(matrix, len(matrix), _LONGEST_SHORTS, _LARGEST_SHORT, 0, out, scales)


@kernel
def multiply_floats(inputs: FloatMatrix, panels: FloatPanels, out: FloatMatrix) -> None:
    """out = inputs @ weight.T"""
    multiply(inputs, panels.scales, len(inputs), panels, out)


@kernel
def multiply_bytes(
    inputs: ByteMatrix, scales: Floats, panels: BytePanels, out: FloatMatrix
) -> None:
    multiply(inputs, scales, len(inputs), panels, out)
