"""Sparse matrices: the gradients that go back through winning windows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.ops.kernel import kernel
from tiercnn.ops.lanes import LANES, aligned_empty
from tiercnn.ops.signature import FloatMatrix

if TYPE_CHECKING:
    from tiercnn.ops.simd import load, multiply_add, splat, store

STRIP = 4 * LANES  # so many columns of the dense side fit the L2 cache


class Sparse(NamedTuple):
    """Row i of this matrix has the columns and values from starts[i] to stops[i]."""

    starts: Offsets
    stops: Offsets
    columns: Ids
    values: Floats

    def transposed(self, column_count: int) -> "Sparse":
        total, starts = int((self.stops - self.starts).sum()), np.zeros(column_count, np.int64)
        out = Sparse(starts, starts.copy(), np.empty(total, np.int32), np.empty(total, np.float32))
        transpose(self, out)
        return out

    def multiply_strip(self, dense: Floats, out: Floats, left: int, first: int, stop: int) -> None:
        """Rows first:stop of out = self @ dense, in the STRIP columns from `left` on."""
        multiply_in_strip(self, dense, aligned_empty(len(dense), STRIP), out, left, first, stop)


@kernel
def transpose(sparse: Sparse, out: Sparse) -> None:
    """A counting sort. `out.stops` must be zero."""
    starts, stops, columns, values = sparse
    new_starts, cursors, new_columns, new_values = out
    for row in range(len(starts)):
        for entry in range(np.uintp(starts[row]), np.uintp(stops[row])):
            cursors[np.uintp(columns[entry])] += 1
    total = 0
    for row in range(len(cursors)):
        new_starts[row], cursors[row], total = total, total, total + cursors[row]
    for row in range(len(starts)):
        for entry in range(np.uintp(starts[row]), np.uintp(stops[row])):
            column = np.uintp(columns[entry])
            cursor = np.uintp(cursors[column])
            new_columns[cursor], new_values[cursor] = row, values[entry]
            cursors[column] += 1


@kernel
def multiply_in_strip(
    sparse: Sparse,
    dense: FloatMatrix,
    strip: FloatMatrix,  # scratch. A copy's rows do not compete for the same sets of the cache
    out: FloatMatrix,
    left: int,
    first: int,
    stop: int,
) -> None:
    starts, stops, columns, values = sparse
    count = dense.shape[1] - left
    for row in range(len(dense)):
        for lane in range(0, STRIP, LANES):
            store(strip, row, lane, LANES, load(dense, row, left + lane, count - lane))
    for row in range(first, stop):
        sum0 = sum1 = sum2 = sum3 = splat(np.float32(0))
        for entry in range(np.uintp(starts[row]), np.uintp(stops[row])):
            source, value = columns[entry], splat(values[entry])
            sum0 = multiply_add(value, load(strip, source, 0, LANES), sum0)
            sum1 = multiply_add(value, load(strip, source, LANES, LANES), sum1)
            sum2 = multiply_add(value, load(strip, source, 2 * LANES, LANES), sum2)
            sum3 = multiply_add(value, load(strip, source, 3 * LANES, LANES), sum3)
        store(out, row, left, count, sum0)
        store(out, row, left + LANES, count - LANES, sum1)
        store(out, row, left + 2 * LANES, count - 2 * LANES, sum2)
        store(out, row, left + 3 * LANES, count - 3 * LANES, sum3)
