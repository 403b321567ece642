"""A matrix product with both sides rounded to bytes, for the forward pass of training.

Each row is scaled to a length of at most 181, so that no dot product leaves int16 (181² < 2**15).
Partial sums may wrap round, which does no harm. A result's error is about 0.2% of the two rows'
lengths multiplied: far less than dropout's noise.
"""

import numpy as np

from tiercnn.arrays import Array, Floats, Ids
from tiercnn.ops.compiler import inlined, kernel
from tiercnn.ops.products import BLOCK_ROWS, TILE_ROWS
from tiercnn.ops.simd import LANES, load, load_wide, multiply_add, splat, store, where_greater
from tiercnn.ops.simd_bytes import PAIR_LANES, multiply_add_pairs, scaled_floats

_ZERO_POINT = 128  # inputs are unsigned, as the instruction wants one side to be
_LARGEST_INPUT = 127
_LARGEST_WEIGHT = 63  # so that two products never saturate: 2 * 255 * 63 < 2**15


@inlined
def _steps_a_unit(matrix: Floats, row: int, largest: int, scratch: Floats) -> np.float32:
    """The factor that fits a row within both limits, even if every number is rounded outward."""
    depth = matrix.shape[1]
    zero = total = peak = splat(np.float32(0))
    for k in range(0, depth, LANES):
        values = load(matrix, row, k, depth - k)
        squares = multiply_add(values, values, zero)
        total, peak = (
            multiply_add(values, values, total),
            where_greater(squares, peak, squares, peak),
        )
    store(scratch, 0, 0, LANES, total)
    store(scratch, 1, 0, LANES, peak)
    square_sum = square_peak = np.float32(1e-30)
    for lane in range(LANES):
        square_sum, square_peak = square_sum + scratch[0, lane], max(square_peak, scratch[1, lane])
    longest = 181 - np.sqrt(depth) / 2
    return np.float32(min(longest / np.sqrt(square_sum), largest / np.sqrt(square_peak)))


@kernel
def round_inputs(inputs: Floats, out: Array, scales: Floats, first: int, stop: int) -> None:
    """inputs ≈ (out - 128) * scales, by row. `out` is uint8, and may have one column more."""
    scratch = np.empty((2, LANES), np.float32)
    for row in range(first, stop):
        factor = _steps_a_unit(inputs, row, _LARGEST_INPUT, scratch)
        scales[row] = 1 / factor
        for k in range(inputs.shape[1]):
            steps = np.int32(np.rint(inputs[np.uintp(row), k] * factor))
            out[np.uintp(row), k] = np.uint8(steps + _ZERO_POINT)


@kernel
def multiply_rounded(pairs: Array, scales: Floats, weight: Floats, chosen: Ids) -> Floats:
    """inputs @ weight[chosen].T, where `pairs` is the int16 view of `round_inputs`' bytes."""
    rows, depth = pairs.shape
    count = -(-len(chosen) // PAIR_LANES)
    panels = np.zeros((count * depth, PAIR_LANES), np.int16)
    starts = np.zeros((count, PAIR_LANES), np.int16)  # these take the zero point out again
    weight_scales = np.zeros((count, PAIR_LANES), np.float32)
    scratch, rounded = np.empty((2, LANES), np.float32), np.zeros(2 * depth, np.int8)
    rounded_pairs = rounded.view(np.int16)
    for column, row in enumerate(chosen):
        panel, lane = np.uintp(column // PAIR_LANES), np.uintp(column % PAIR_LANES)
        factor, total = _steps_a_unit(weight, row, _LARGEST_WEIGHT, scratch), np.int32(0)
        for k in range(weight.shape[1]):
            steps = np.int32(np.rint(weight[np.uintp(row), k] * factor))
            rounded[k], total = np.int8(steps), np.int32(total + steps)
        for k in range(depth):
            panels[np.uintp(column // PAIR_LANES * depth + k), lane] = rounded_pairs[k]
        starts[panel, lane], weight_scales[panel, lane] = np.int16(-_ZERO_POINT * total), 1 / factor
    out = np.empty((rows, len(chosen)), np.float32)
    _multiply_panels(pairs, scales, panels, starts, weight_scales, out)
    return out


@kernel
def _multiply_panels(
    pairs: Array, scales: Floats, panels: Array, starts: Array, weight_scales: Floats, out: Floats
) -> None:
    rows, depth = pairs.shape
    for block in range(0, rows, BLOCK_ROWS):
        for panel in range(len(starts)):
            column = panel * PAIR_LANES
            count = out.shape[1] - column
            for row0 in range(block, min(block + BLOCK_ROWS, rows), TILE_ROWS):
                row1 = np.uintp(min(row0 + 1, rows - 1))
                row2 = np.uintp(min(row0 + 2, rows - 1))
                row3 = np.uintp(min(row0 + 3, rows - 1))
                row4 = np.uintp(min(row0 + 4, rows - 1))
                row5 = np.uintp(min(row0 + 5, rows - 1))
                sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = load(starts, panel, 0, PAIR_LANES)
                for k in range(depth):
                    weights = load(panels, panel * depth + k, 0, PAIR_LANES)
                    sum0 = multiply_add_pairs(splat(pairs[np.uintp(row0), k]), weights, sum0)
                    sum1 = multiply_add_pairs(splat(pairs[row1, k]), weights, sum1)
                    sum2 = multiply_add_pairs(splat(pairs[row2, k]), weights, sum2)
                    sum3 = multiply_add_pairs(splat(pairs[row3, k]), weights, sum3)
                    sum4 = multiply_add_pairs(splat(pairs[row4, k]), weights, sum4)
                    sum5 = multiply_add_pairs(splat(pairs[row5, k]), weights, sum5)
                by_lane = load_wide(weight_scales, panel, 0, PAIR_LANES)
                store(out, row0, column, count, scaled_floats(sum0, by_lane, scales[row0]))
                store(out, row1, column, count, scaled_floats(sum1, by_lane, scales[row1]))
                store(out, row2, column, count, scaled_floats(sum2, by_lane, scales[row2]))
                store(out, row3, column, count, scaled_floats(sum3, by_lane, scales[row3]))
                store(out, row4, column, count, scaled_floats(sum4, by_lane, scales[row4]))
                store(out, row5, column, count, scaled_floats(sum5, by_lane, scales[row5]))
