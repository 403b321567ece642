"""Both tiers on looked-up tokens, a few sentences at a time, so long documents need no memory."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.network.architecture import Tier
from tiercnn.ops.kernel import inlined
from tiercnn.ops.lanes import LANES, WIDE_SHORTS, aligned_empty
from tiercnn.ops.products import ShortPanels, Shorts, multiply_in_shorts, short_panels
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


class Tiers(NamedTuple):
    scales: Floats  # of the table's steps, for each feature of the first tier
    first: Filters
    second: Filters  # without widths, if there is one tier
    weight: ShortPanels  # of the second

    @classmethod
    def of(cls, tiers: Sequence[Tier], tensors: Tensors) -> "Tiers":
        filters, scales = [Filters.of(tier, tensors) for tier in tiers], tensors["table.scales"]
        if len(tiers) > 1:
            return cls(scales, filters[0], filters[1], short_panels(tensors[tiers[1].weight]))
        absent = filters[0]._replace(widths=filters[0].widths[:0])
        return cls(scales, filters[0], absent, short_panels(np.zeros((1, 1), np.float32)))


class Scratch(NamedTuple):
    steps: ShortMatrix
    vectors: FloatMatrix  # of some sentences
    rounded: Shorts
    projected: FloatMatrix  # its last row has the sums of the windows that are not yet whole

    @classmethod
    def of(cls, tiers: Tiers) -> "Scratch":
        vectors = aligned_empty(_SENTENCES_AT_ONCE, len(tiers.scales))
        projected = aligned_empty(_SENTENCES_AT_ONCE + 1, tiers.weight.outputs)
        return cls(np.empty((1, WIDE_SHORTS), np.int16), vectors, Shorts.like(vectors), projected)


@inlined
def _activate(filters: Filters, out: Floats, row: int) -> None:
    bias, lowest, highest = filters.bias, np.float32(filters.lowest), np.float32(filters.highest)
    for k in range(len(bias)):
        out[row, k] = smaller(larger(out[row, k] + bias[k], lowest), highest)
    for k in range(len(bias) * filters.has_tanh):
        out[row, k] = math.tanh(out[row, k])


@inlined
def _first_tier(
    rows: ShortMatrix,  # the table
    index: Ids,  # each token's row
    start: int,  # with `stop`, the sentence's tokens
    stop: int,
    tiers: Tiers,
    steps: ShortMatrix,
    out: Floats,
    row: int,
) -> None:
    """One sentence's features, to out[row]."""
    scales, filters = tiers.scales, tiers.first
    widths = filters.widths
    count = len(scales) // len(widths)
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


@inlined
def through_tiers(
    table: ShortMatrix,
    index: Ids,  # each token's row of the table
    offsets: Offsets,  # of the sentences' tokens
    documents: Offsets,  # of their sentences; with one tier, each has one
    tiers: Tiers,
    scratch: Scratch,
    out: FloatMatrix,  # (documents, features)
) -> None:
    (steps, vectors, rounded, projected), upper, weight = scratch, tiers.second, tiers.weight
    widths, document, sums = upper.widths, 0, _SENTENCES_AT_ONCE
    count, total_sentences = out.shape[1] // larger(len(widths), 1), documents[len(out)]
    for block in range(0, total_sentences, _SENTENCES_AT_ONCE):
        sentences = smaller(total_sentences - block, _SENTENCES_AT_ONCE)
        target, first = (vectors, 0) if len(widths) else (out, block)
        for i in range(sentences):
            start, stop = offsets[block + i], offsets[block + i + 1]
            _first_tier(table, index, start, stop, tiers, steps, target, first + i)
        if not len(widths):
            continue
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
    for row in range(len(out) if len(widths) else 0):
        for k in range(out.shape[1] * (documents[row] == documents[row + 1])):
            out[row, k] = 0
        _activate(upper, out, row)
