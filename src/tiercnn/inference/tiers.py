"""Kernels that take a batch through the tiers in one call, a few sentences at a time.

So its memory does not grow with a document's length, and it needs the GIL back only at the end.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.network.architecture import Tier
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.ops.lanes import LANES, WIDE_SHORTS
from tiercnn.ops.products import ShortPanels, Shorts, multiply_in_shorts
from tiercnn.ops.signature import FloatMatrix, ShortMatrix
from tiercnn.storage.tensor_file import Tensors

if TYPE_CHECKING:
    from tiercnn.ops.simd import (
        add,
        larger,
        load,
        load_wide,
        prefetch_wide,
        smaller,
        splat,
        splat_wide,
        store,
    )

_LOOK_AHEAD = 12  # tokens
_SENTENCES_AT_ONCE = 48
# Each activation as a range to clip to, and whether tanh follows.
_RANGES = {
    "relu": (0.0, math.inf, 0),
    "hard-tanh": (-1.0, 1.0, 0),
    "tanh": (-math.inf, math.inf, 1),
}


class Filters(NamedTuple):
    """All of a tier but its weight."""

    widths: Ids
    bias: Floats
    lowest: float
    highest: float
    has_tanh: int

    @classmethod
    def of(cls, tier: Tier, tensors: Tensors) -> "Filters":
        widths = np.array(tier.shape.widths, np.int32)
        return cls(widths, tensors[tier.bias], *_RANGES[tier.shape.activation])


class LookedUp(NamedTuple):
    """A batch's sentences, as rows of the table."""

    table: ShortMatrix  # each slot is padded to a multiple of WIDE_SHORTS
    scales: Floats  # (features,)
    rows: Ids  # of each token
    offsets: Offsets


def one_tier(batch: LookedUp, filters: Filters) -> Floats:
    """(sentences, features)"""
    out = np.empty((len(batch.offsets) - 1, len(filters.bias)), np.float32)
    through_one_tier(batch, filters, np.empty((1, WIDE_SHORTS), np.int16), out)
    return out


def two_tiers(
    batch: LookedUp, filters: Filters, documents: Offsets, upper: Filters, weight: ShortPanels
) -> Floats:
    """(documents, features of the upper tier)"""
    out = np.zeros((len(documents) - 1, len(upper.bias)), np.float32)
    vectors = np.empty((_SENTENCES_AT_ONCE, len(filters.bias)), np.float32)
    projected = np.empty((_SENTENCES_AT_ONCE + 1, weight.outputs), np.float32)
    scratch = np.empty((1, WIDE_SHORTS), np.int16), vectors, Shorts.like(vectors), projected
    through_two_tiers(batch, filters, documents, upper, weight, *scratch, out)
    return out


@inlined
def _activate(filters: Filters, out: Floats, row: int) -> None:
    bias, lowest, highest = filters.bias, np.float32(filters.lowest), np.float32(filters.highest)
    for k in range(len(bias)):
        out[row, k] = smaller(larger(out[row, k] + bias[k], lowest), highest)
    for k in range(len(bias) * filters.has_tanh):
        out[row, k] = math.tanh(out[row, k])


@inlined
def _first_tier(
    batch: LookedUp, sentence: int, filters: Filters, steps: ShortMatrix, out: Floats, row: int
) -> None:
    """One sentence's features, to out[row]. `steps` is scratch."""
    (rows, scales, index, offsets), widths = batch, filters.widths
    start, stop, count = offsets[sentence], offsets[sentence + 1], len(scales) // len(widths)
    padded, base, zero = -(-count // WIDE_SHORTS) * WIDE_SHORTS, 0, splat_wide(np.int16(0))
    for group in range(len(widths)):
        width = np.intp(widths[group])
        for lane in range(0, count, WIDE_SHORTS):
            best = splat_wide(np.int16(-32768 if stop > start else 0))
            for window in range(start + 1 - width if stop > start else stop, stop):
                total = zero
                for place in range(larger(window, start), smaller(window + width, stop)):
                    column = base + (place - window) * padded + lane
                    total = add(total, load_wide(rows, index[np.uintp(place)], column))
                    # The table is far larger than the cache.
                    later = smaller(place + _LOOK_AHEAD, len(index) - 1)
                    prefetch_wide(rows, index[np.uintp(later)], column)
                best = larger(total, best)
            store(steps, 0, 0, WIDE_SHORTS, best)
            first = np.uintp(group * count + lane)
            for k in range(np.uintp(smaller(count - lane, WIDE_SHORTS))):
                out[row, first + k] = np.float32(steps[0, k]) * scales[first + k]
        base += int(width) * padded
    _activate(filters, out, row)


@kernel
def through_one_tier(
    batch: LookedUp, filters: Filters, steps: ShortMatrix, out: FloatMatrix
) -> None:
    for sentence in range(len(out)):
        _first_tier(batch, sentence, filters, steps, out, sentence)


@kernel
def through_two_tiers(
    batch: LookedUp,
    filters: Filters,
    documents: Offsets,
    upper: Filters,
    weight: ShortPanels,
    steps: ShortMatrix,
    vectors: FloatMatrix,
    rounded: Shorts,
    projected: FloatMatrix,  # its last row has the sums of the windows that are not yet whole
    out: FloatMatrix,  # zeros
) -> None:
    widths, document, sums = upper.widths, 0, _SENTENCES_AT_ONCE
    count = out.shape[1] // len(widths)
    for block in range(0, documents[len(out)], _SENTENCES_AT_ONCE):
        sentences = smaller(documents[len(out)] - block, _SENTENCES_AT_ONCE)
        for i in range(sentences):
            _first_tier(batch, block + i, filters, steps, vectors, i)
        multiply_in_shorts(vectors, sentences, rounded, weight, projected)
        for i in range(sentences):
            while documents[document + 1] <= block + i:
                document += 1
            is_first = block + i == documents[document]
            is_last, base = block + i + 1 == documents[document + 1], 0
            for group in range(len(widths)):
                width = widths[group]
                for lane in range(0, count, LANES):
                    left, feature = count - lane, group * count + lane
                    best = load(out, document, feature, left)
                    best = splat(np.float32(-np.inf)) if is_first else best
                    for slot in range(width - 1, -1, -1):
                        column = base + slot * count + lane
                        total = load(projected, i, column, left)
                        if slot > 0 and not is_first:
                            total = add(load(projected, sums, column - count, left), total)
                        store(projected, sums, column, left, total)
                        if slot == width - 1 or is_last:
                            best = larger(total, best)
                    store(out, document, feature, left, best)
                base += width * count
    for row in range(len(out)):
        _activate(upper, out, row)
