"""The maximum over an item's windows, and the way back through the windows that won.

`projected` has a row for each distinct input vector and a column for each (width, slot, filter),
in that order. Position p of the batch holds the vector in row `index[p]`. A window of width w may
start from w - 1 places before its item to the item's last place; slots outside the item add zero.
"""

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.ops.byte_products import multiply_rounded
from tiercnn.ops.compiler import kernel
from tiercnn.ops.products import multiply_panels, pack_panels
from tiercnn.ops.simd import (
    LANES,
    WIDE_FLOATS,
    WIDE_SHORTS,
    add,
    load_wide,
    prefetch_wide,
    splat_wide,
    store,
    where_greater,
)

_LOOK_AHEAD = 12  # tokens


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
    lanes = WIDE_SHORTS if projected.itemsize == 2 else WIDE_FLOATS
    zero = splat_wide(projected.dtype.type(0))
    for item in range(len(maxima)):
        start, length = offsets[item], offsets[item + 1] - offsets[item]
        base = 0  # this width's first column
        for group in range(len(widths)):
            width = np.intp(widths[group])
            for lane in range(0, filters, lanes):
                count, column = filters - lane, base + lane
                best = zero
                winner = splat_wide(np.int32(0))
                for window in range(1 - width, length if length else 1 - width):
                    total = zero
                    for slot in range(max(0, -window), min(width, length - window)):
                        row = index[np.uintp(start + window + slot)]
                        place = column + slot * filters
                        total = add(total, load_wide(projected, row, place, count))
                        if winners is None:  # the lookup table, which is far larger than the cache
                            later = min(start + window + slot + _LOOK_AHEAD, len(index) - 1)
                            prefetch_wide(projected, index[np.uintp(later)], place)
                    if window == 1 - width:
                        best, winner = total, splat_wide(np.int32(window))
                    if winners is not None:
                        winner = where_greater(total, best, splat_wide(np.int32(window)), winner)
                    best = where_greater(total, best, total, best)
                store(maxima, item, group * filters + lane, count, best)
                if winners is not None:
                    store(winners, item, group * filters + lane, count, winner)
            base += width * filters


@kernel
def convolve_max(
    vectors: Floats,
    pairs: Array,  # with `scales`, the vectors rounded to bytes; empty for a float product
    scales: Floats,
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
    if len(pairs) == 0:
        panel_count = -(-columns // LANES)
        panels = np.empty((panel_count * depth, LANES), np.float32)
        pack_panels(weight, chosen, panels)
        projected = np.empty((len(vectors), columns), np.float32)
        multiply_panels(vectors, panels, projected, 0, panel_count)
    else:
        projected = multiply_rounded(pairs, scales, weight, chosen)
    best, places = np.empty((items, count), np.float32), np.empty((items, count), np.int32)
    window_max(projected, index, offsets, widths[group : group + 1], best, places)
    for item in range(items):
        for lane in range(count):
            maxima[item, group * filters + first + lane] = best[item, lane]
            winners[item, group * filters + first + lane] = places[item, lane]


@kernel
def winning_entries(
    gradient: Floats,  # (items, features), as is `winners`
    winners: Ids,
    index: Ids,
    offsets: Offsets,
    widths: Ids,
    starts: Offsets,  # of each column's room for an entry an item
    stops: Offsets,  # out, with the next two: the gradient of `projected`, transposed
    rows: Ids,
    values: Floats,
    first: int,
    stop: int,
) -> None:
    """Sum the gradients of filters first:stop by winning vector, into sparse entries.

    Loops write every time, and advance only if it counts: branches here are unpredictable.
    """
    items, filters = len(gradient), gradient.shape[1] // len(widths)
    nowhere = index.max() + 1  # takes what lies outside an item
    sums, marks = np.zeros(nowhere + 1, np.float32), np.full(nowhere + 1, -1, np.int32)
    active, shares = np.empty((items + 1, 3), np.int64), np.empty(items + 1, np.float32)
    found = np.empty(items + 1, np.int32)
    for group in range(len(widths)):
        base = widths[:group].sum() * filters
        for lane in range(first, stop):
            feature, count = np.uintp(group * filters + lane), np.uintp(0)
            for item in range(items):
                active[count, 0], active[count, 1] = winners[item, feature], offsets[item]
                active[count, 2], shares[count] = offsets[item + 1], gradient[item, feature]
                count += np.uintp(gradient[item, feature] != 0)
            for slot in range(widths[group]):
                column, entries = base + slot * filters + lane, np.uintp(0)
                marks[nowhere] = column
                for i in range(count):
                    place = active[i, 1] + active[i, 0] + slot
                    inside = (place >= active[i, 1]) & (place < active[i, 2])
                    row = np.uintp(nowhere + (index[np.uintp(place * inside)] - nowhere) * inside)
                    sums[row] += shares[i]
                    found[entries] = row
                    entries += np.uintp(marks[row] != column)
                    marks[row] = column
                start = np.uintp(starts[column])
                for i in range(entries):
                    row = np.uintp(found[i])
                    rows[start + i], values[start + i], sums[row] = row, sums[row], 0
                stops[column] = start + entries


@kernel
def transpose_entries(
    starts: Offsets, stops: Offsets, rows: Ids, values: Floats, row_count: int
) -> tuple[Offsets, Offsets, Ids, Floats]:
    """Transpose a sparse matrix by a counting sort."""
    counts = np.zeros(row_count, np.int64)
    for column in range(len(starts)):
        for entry in range(np.uintp(starts[column]), np.uintp(stops[column])):
            counts[np.uintp(rows[entry])] += 1
    new_starts, total = np.empty(row_count, np.int64), 0
    for row in range(row_count):
        new_starts[row], counts[row], total = total, total, total + counts[row]
    columns, moved, new_stops = np.empty(total, np.int32), np.empty(total, np.float32), counts
    for column in range(len(starts)):
        for entry in range(np.uintp(starts[column]), np.uintp(stops[column])):
            cursor = np.uintp(new_stops[np.uintp(rows[entry])])
            columns[cursor], moved[cursor] = column, values[entry]
            new_stops[np.uintp(rows[entry])] += 1
    return new_starts, new_stops, columns, moved
