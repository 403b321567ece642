"""Matrix products in a fixed order of operations.

An output row depends on its own input row alone: not on the rows beside it or on the number of
threads, as it would with BLAS. benchmarks/own_parts.py compares the speed of the two.
"""

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.ops.compiler import kernel
from tiercnn.ops.simd import LANES, VECTOR_BYTES, load, multiply_add, splat, store

TILE_ROWS = 6  # 6 x 16 sums fill 12 of AVX2's 16 registers
BLOCK_ROWS = 120  # this many input rows stay in the L2 cache while the panels pass by
STRIP = 4 * LANES


def aligned_empty(rows: int, columns: int, dtype: type = np.float32) -> Floats:
    """A matrix that starts on a cache line, so that no vector load straddles two."""
    if rows * columns < 1 << 15:  # too small to repay the trouble
        return np.empty((rows, columns), dtype)
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    return memory[start : start + size].view(dtype).reshape(rows, columns)


@kernel
def pack_panels(weight: Floats, chosen: Ids, panels: Floats) -> None:
    """Transpose each 16 chosen rows of weight (.., depth) into `depth` rows of panels (.., 16)."""
    depth = weight.shape[1]
    for panel in range(len(panels) // depth):
        for lane in range(LANES):
            # Lanes past the last chosen row repeat it, and are never stored.
            row = np.uintp(chosen[min(panel * LANES + lane, len(chosen) - 1)])
            for k in range(depth):
                panels[np.uintp(panel * depth + k), lane] = weight[row, k]


@kernel
def multiply_panels(inputs: Floats, panels: Floats, out: Floats, first: int, stop: int) -> None:
    """Those panels' columns of out = inputs @ weight.T."""
    rows, depth = inputs.shape
    for block in range(0, rows, BLOCK_ROWS):
        for panel in range(first, stop):
            column = panel * LANES
            count = out.shape[1] - column
            for row0 in range(block, min(block + BLOCK_ROWS, rows), TILE_ROWS):
                # A tile that overhangs the end repeats the last row.
                row1 = np.uintp(min(row0 + 1, rows - 1))
                row2 = np.uintp(min(row0 + 2, rows - 1))
                row3 = np.uintp(min(row0 + 3, rows - 1))
                row4 = np.uintp(min(row0 + 4, rows - 1))
                row5 = np.uintp(min(row0 + 5, rows - 1))
                sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(np.float32(0))
                for k in range(depth):
                    weights = load(panels, panel * depth + k, 0, LANES)
                    sum0 = multiply_add(splat(inputs[np.uintp(row0), k]), weights, sum0)
                    sum1 = multiply_add(splat(inputs[row1, k]), weights, sum1)
                    sum2 = multiply_add(splat(inputs[row2, k]), weights, sum2)
                    sum3 = multiply_add(splat(inputs[row3, k]), weights, sum3)
                    sum4 = multiply_add(splat(inputs[row4, k]), weights, sum4)
                    sum5 = multiply_add(splat(inputs[row5, k]), weights, sum5)
                store(out, row0, column, count, sum0)
                store(out, row1, column, count, sum1)
                store(out, row2, column, count, sum2)
                store(out, row3, column, count, sum3)
                store(out, row4, column, count, sum4)
                store(out, row5, column, count, sum5)


@kernel
def multiply_sparse(
    starts: Offsets,
    stops: Offsets,
    sources: Ids,
    values: Floats,
    dense: Floats,
    out: Floats,
    left: int,
    first: int,
    stop: int,
) -> None:
    """Rows first:stop of out = sparse @ dense, in the STRIP columns from `left` on.

    One strip of `dense` fits the L2 cache.
    """
    count = dense.shape[1] - left
    # A copy starts on a cache line, and its rows do not compete for the same sets of the cache.
    memory = np.empty(len(dense) * STRIP + LANES, np.float32)
    skipped = -np.intp(memory.ctypes.data) % VECTOR_BYTES // 4
    strip = memory[skipped : skipped + len(dense) * STRIP].reshape(len(dense), STRIP)
    for row in range(len(dense)):
        for lane in range(0, min(count, STRIP), LANES):
            store(strip, row, lane, LANES, load(dense, row, left + lane, count - lane))
    for row in range(first, stop):
        entries = range(np.uintp(starts[row]), np.uintp(stops[row]))
        if count >= STRIP:
            sum0 = sum1 = sum2 = sum3 = splat(np.float32(0))
            for entry in entries:
                source, value = sources[entry], splat(values[entry])
                sum0 = multiply_add(value, load(strip, source, 0, LANES), sum0)
                sum1 = multiply_add(value, load(strip, source, LANES, LANES), sum1)
                sum2 = multiply_add(value, load(strip, source, 2 * LANES, LANES), sum2)
                sum3 = multiply_add(value, load(strip, source, 3 * LANES, LANES), sum3)
            store(out, row, left, LANES, sum0)
            store(out, row, left + LANES, LANES, sum1)
            store(out, row, left + 2 * LANES, LANES, sum2)
            store(out, row, left + 3 * LANES, LANES, sum3)
            continue
        for lane in range(0, count, LANES):
            total = splat(np.float32(0))
            for entry in entries:
                vector = load(strip, sources[entry], lane, LANES)
                total = multiply_add(splat(values[entry]), vector, total)
            store(out, row, left + lane, count - lane, total)
