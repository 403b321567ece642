"""The maximum over an item's windows, and the way back through the windows that won.

`projected` has a row for each distinct input vector and a column for each (width, slot, filter),
in that order. Position p of the batch holds the vector in row `index[p]`. A window of width w may
start from w - 1 places before its item to the item's last place; slots outside the item add zero.
"""

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.ops.compiler import kernel
from tiercnn.ops.products import multiply_panels, pack_panels
from tiercnn.ops.simd import LANES, VECTOR_BYTES, add, load, splat, store, where_greater


@kernel
def window_max(
    projected: Array,  # (rows, sum(widths) * filters), float32 or int16
    index: Ids,
    offsets: Offsets,
    widths: Ids,
    maxima: Array,  # out: (items, len(widths) * filters); 0 for an empty item
    winners: Ids | None,  # out, likewise: where in its item the first best window starts
) -> None:
    filters = maxima.shape[1] // len(widths)
    lanes = VECTOR_BYTES // projected.itemsize
    zero = splat(projected.dtype.type(0))
    for item in range(len(maxima)):
        start, length = offsets[item], offsets[item + 1] - offsets[item]
        base = 0  # this width's first column
        for group in range(len(widths)):
            width = np.intp(widths[group])
            for lane in range(0, filters, lanes):
                count, column = filters - lane, base + lane
                best = zero
                winner = splat(np.int32(0))
                for window in range(1 - width, length if length else 1 - width):
                    total = zero
                    for slot in range(max(0, -window), min(width, length - window)):
                        row = index[np.uintp(start + window + slot)]
                        total = add(total, load(projected, row, column + slot * filters, count))
                    if window == 1 - width:
                        best, winner = total, splat(np.int32(window))
                    if winners is not None:
                        winner = where_greater(total, best, splat(np.int32(window)), winner)
                    best = where_greater(total, best, total, best)
                store(maxima, item, group * filters + lane, count, best)
                if winners is not None:
                    store(winners, item, group * filters + lane, count, winner)
            base += width * filters


@kernel
def convolve_max(
    vectors: Floats,
    weight: Floats,  # (sum(widths) * filters, depth)
    index: Ids,
    offsets: Offsets,
    widths: Ids,
    maxima: Floats,
    winners: Ids,
    group: int,
    first: int,
    stop: int,
) -> None:
    """`window_max` of vectors @ weight.T, for filters first:stop of one width.

    A few filters' projection stays in the L2 cache; all of it would go out to memory and back.
    """
    filters, count = maxima.shape[1] // len(widths), stop - first
    base, depth, items = widths[:group].sum() * filters, weight.shape[1], len(maxima)
    columns = widths[group] * count
    chosen = np.empty(columns, np.int32)
    for column in range(columns):
        chosen[column] = base + column // count * filters + first + column % count
    panel_count = -(-columns // LANES)
    panels = np.empty((panel_count * depth, LANES), np.float32)
    pack_panels(weight, chosen, panels)
    projected = np.empty((len(vectors), columns), np.float32)
    multiply_panels(vectors, panels, projected, 0, panel_count)
    best, places = np.empty((items, count), np.float32), np.empty((items, count), np.int32)
    window_max(projected, index, offsets, widths[group : group + 1], best, places)
    for item in range(items):
        for lane in range(count):
            maxima[item, group * filters + first + lane] = best[item, lane]
            winners[item, group * filters + first + lane] = places[item, lane]


@kernel
def winning_entries(
    gradient: Floats,  # (features, items): transposed, as is `winners`, to be read in order
    winners: Ids,
    index: Ids,
    offsets: Offsets,
    widths: Ids,
    starts: Offsets,  # out: the gradient of `projected`, transposed, in CSR form
    rows: Ids,
    values: Floats,
) -> None:
    features, items = gradient.shape
    filters = features // len(widths)
    column = 0
    entry = np.uintp(0)
    for group in range(len(widths)):
        for slot in range(widths[group]):
            for feature in range(group * filters, (group + 1) * filters):
                starts[column] = entry
                column += 1
                for item in range(items):
                    # Always write, and advance only if it counts: a branch here is unpredictable.
                    place = offsets[item] + winners[np.uintp(feature), item] + slot
                    inside = (place >= offsets[item]) & (place < offsets[item + 1])
                    value = gradient[np.uintp(feature), item]
                    rows[entry] = index[np.uintp(place * inside)]
                    values[entry] = value
                    entry += np.uintp(inside & (value != 0))
    starts[column] = entry


@kernel
def transpose_entries(
    starts: Offsets, rows: Ids, values: Floats, new_starts: Offsets, columns: Ids, moved: Floats
) -> None:
    """Transpose a CSR matrix by a counting sort. `new_starts` comes zeroed, one place too long."""
    for entry in range(starts[-1]):
        new_starts[np.uintp(rows[entry] + 2)] += 1
    for row in range(2, len(new_starts)):
        new_starts[row] += new_starts[row - 1]
    for column in range(len(starts) - 1):
        for entry in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
            cursor = np.uintp(rows[entry] + 1)
            columns[np.uintp(new_starts[cursor])] = column
            moved[np.uintp(new_starts[cursor])] = values[entry]
            new_starts[cursor] += 1
