"""The maximum over an item's windows, and the way back through the windows that won.

A weight has a row for each (width, slot, filter), in that order. Position p of the batch holds the
vector in row `index[p]`. A window of width w may start from w - 1 places before its item to the
item's last place; slots outside the item add zero.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.ops.kernel import kernel
from tiercnn.ops.lanes import WIDE_FLOATS
from tiercnn.ops.signature import FloatMatrix, IdMatrix
from tiercnn.ops.sparse import Sparse

if TYPE_CHECKING:
    from tiercnn.ops.simd import add, larger, load_wide, splat_wide, store, where_greater


class Spaced(NamedTuple):
    """A batch with gaps round its items, so that no slot of a window needs a test."""

    rows: Ids  # in a gap: `outside`
    starts: Offsets  # of each item in `rows`
    lengths: Offsets
    outside: int  # the row after the last vector's

    @classmethod
    def of(cls, index: Ids, offsets: Offsets, widths: Ids, vectors: int) -> "Spaced":
        # One more than a window needs, for the winner of an empty item to lie in.
        gap, lengths = int(widths.max()), offsets[1:] - offsets[:-1]
        shifts = np.arange(1, len(offsets)) * gap
        spaced = np.full(len(index) + len(offsets) * gap, vectors, np.int32)
        spaced[np.arange(len(index)) + shifts.repeat(lengths)] = index
        return cls(spaced, offsets[:-1] + shifts, lengths, vectors)


class Block(NamedTuple):
    """Up to WIDE_FLOATS filters of one width. Their projection stays in the L2 cache."""

    width: int
    feature: int  # of the first filter
    filters: int
    column: int  # where its slots begin among the rows that `blocks` chooses


@lru_cache
def blocks(widths: tuple[int, ...], filters: int) -> tuple[list[Block], Ids]:
    """A tier's blocks, and their rows of its weight: WIDE_FLOATS for each slot."""
    found: list[Block] = []
    rows: list[int] = []
    for group, width in enumerate(widths):
        for first in range(0, filters, WIDE_FLOATS):
            count = min(filters - first, WIDE_FLOATS)
            found.append(Block(width, group * filters + first, count, len(rows)))
            for slot in range(sum(widths[:group]), sum(widths[: group + 1])):
                rows += [slot * filters + first + lane % count for lane in range(WIDE_FLOATS)]
    return found, np.array(rows, np.int32)


@kernel
def window_max(
    projected: FloatMatrix,  # (vectors + 1, width * WIDE_FLOATS); the last row is zero
    batch: Spaced,
    block: Block,
    maxima: FloatMatrix,  # out, the block's columns of (items, features); 0 for an empty item
    winners: IdMatrix,  # out, likewise: where in its item the first best window starts
) -> None:
    index, starts, lengths, _ = batch
    width, zero, lowest = block.width, splat_wide(np.float32(0)), splat_wide(np.float32(-np.inf))
    for item in range(len(starts)):
        start, length = starts[item], lengths[item]
        best, winner = lowest if length else zero, splat_wide(np.int32(1 - width))
        for window in range(1 - width, length if length else 1 - width):
            total = load_wide(projected, index[np.uintp(start + window)], 0)
            for slot in range(1, width):
                row = index[np.uintp(start + window + slot)]
                total = add(total, load_wide(projected, row, slot * WIDE_FLOATS))
            winner = where_greater(total, best, splat_wide(np.int32(window)), winner)
            best = larger(total, best)
        store(maxima, item, block.feature, block.filters, best)
        store(winners, item, block.feature, block.filters, winner)


class Scratch(NamedTuple):
    sums: Floats  # by vector
    marks: Ids  # the last column, from 1, in which each vector won
    places: Ids  # of one filter's winners that have a gradient
    shares: Floats  # their gradients
    distinct: Ids  # the vectors in one slot of those

    @classmethod
    def of(cls, batch: Spaced) -> "Scratch":
        by_vector = (np.zeros(batch.outside + 1, kind) for kind in ("f4", "i4"))
        by_item = (np.empty(len(batch.starts) + 1, kind) for kind in ("i4", "f4", "i4"))
        return cls(*by_vector, *by_item)


@kernel
def sum_by_winner(
    gradient: FloatMatrix,  # (items, features), as is `winners`
    winners: IdMatrix,
    batch: Spaced,
    widths: Ids,
    entries: Sparse,  # out: the gradient of (weight @ vectors.T), with room for an entry an item
    scratch: Scratch,
    first: int,
    stop: int,
) -> None:
    """Sum the gradients of filters first:stop by winning vector, into sparse entries.

    Loops write every time, and advance only if it counts: branches here are unpredictable.
    """
    index, item_starts, _, outside = batch
    starts, stops, rows, values = entries
    sums, marks, places, shares, distinct = scratch
    filters, base = gradient.shape[1] // len(widths), 0
    for group in range(len(widths)):
        for lane in range(first, stop):
            feature, count = np.uintp(group * filters + lane), np.uintp(0)
            for item in range(len(gradient)):
                share = gradient[item, feature]
                places[count], shares[count] = item_starts[item] + winners[item, feature], share
                count += np.uintp(share != 0)
            for slot in range(widths[group]):
                column, found = base + slot * filters + lane, np.uintp(0)
                marks[outside] = column + 1
                for i in range(count):
                    row = np.uintp(index[np.uintp(places[i] + slot)])
                    sums[row] += shares[i]
                    distinct[found] = row
                    found += np.uintp(marks[row] != column + 1)
                    marks[row] = column + 1
                start = np.uintp(starts[column])
                for i in range(found):
                    row = np.uintp(distinct[i])
                    rows[start + i], values[start + i], sums[row] = row, sums[row], 0
                stops[column] = start + found
        base += widths[group] * filters
