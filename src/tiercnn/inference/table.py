"""The first tier as a lookup table: each token's projection onto every filter slot, as int16.

A row is a function of its token and the stored scales alone, so what the table holds at any
moment never changes a result.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.network.architecture import Tier
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.kernel import inlined
from tiercnn.ops.lanes import WIDE_SHORTS, aligned_empty, rounded_up
from tiercnn.ops.products import (
    ShortPanels,
    Shorts,
    multiply_in_shorts,
    nearest_whole,
    short_panels,
)
from tiercnn.ops.signature import FloatMatrix, ShortMatrix
from tiercnn.storage.tensor_file import Tensors

if TYPE_CHECKING:
    from tiercnn.ops.simd import finish_writes, prefetch, take_next

TABLE_BYTES = 128 << 20

_LARGEST_SUM = 32_700  # below 2**15 by more than the widest window's rounding
_ROWS_AT_ONCE, _ROWS_IN_CACHE = 1024, 48
with np.errstate(invalid="ignore"):  # some are NaN
    _HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)  # by their bits


def table_scales(ops: CpuOps, vectors: Array, tensors: Tensors, tier: Tier) -> Floats:
    """For each filter, the smallest step at which no window of any tokens overflows int16."""
    weight, peaks = tensors[tier.weight], np.zeros(tier.shape.columns, np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        projected = ops.matmul(vectors[start : start + _ROWS_AT_ONCE].astype(np.float32), weight)
        peaks = np.maximum(peaks, np.abs(projected).max(axis=0))
    largest = np.bincount(tier.shape.feature_of_column, peaks)
    return (np.maximum(largest, 1e-12) / _LARGEST_SUM).astype(np.float32)


class Rows(NamedTuple):
    """The table's storage, which all threads share. A filled row never changes."""

    values: ShortMatrix  # each slot is padded to a multiple of WIDE_SHORTS; paged in as it fills
    row_of_token: Ids  # or -1
    used: Offsets  # one number

    @classmethod
    def empty(cls, projection: "Projection", capacity: int) -> "Rows":
        values = aligned_empty(capacity, projection.weight.outputs, np.int16)
        return cls(values, np.full(len(projection.halves), -1, np.int32), np.zeros(1, np.int64))


class Projection(NamedTuple):
    """What the rows are made from."""

    halves: ShortMatrix  # the bits of the word vectors
    floats: Floats  # by those bits
    weight: ShortPanels  # in steps of the table

    @classmethod
    def of(cls, vectors: Array, tensors: Tensors, tier: Tier) -> "Projection":
        shape, weight = tier.shape, tensors[tier.weight]
        # Each slot is padded to whole vectors: AVX2 cannot load part of one of int16.
        padded = rounded_up(shape.filters, WIDE_SHORTS)
        slots = np.zeros((sum(shape.widths), padded, weight.shape[1]), np.float32)
        in_steps = weight / tensors["table.scales"][shape.feature_of_column, None]
        slots[:, : shape.filters] = in_steps.reshape(len(slots), shape.filters, -1)
        panels = short_panels(slots.reshape(-1, weight.shape[1]))
        return cls(np.ascontiguousarray(vectors).view(np.int16), _HALVES, panels)

    def capacity(self, most_bytes: int) -> int:
        """In rows. Threads that meet a new token at once each fill one for it."""
        return min(2 * len(self.halves), most_bytes // (2 * self.weight.outputs))


class Filling(NamedTuple):
    """A thread's scratch for the tokens whose rows it is filling."""

    tokens: Ids
    rows: Ids
    vectors: FloatMatrix
    rounded: Shorts
    projected: FloatMatrix

    @classmethod
    def of(cls, projection: Projection) -> "Filling":
        vectors = aligned_empty(_ROWS_IN_CACHE, projection.halves.shape[1])
        projected = aligned_empty(_ROWS_IN_CACHE, projection.weight.outputs)
        tokens, rows = np.empty((2, _ROWS_IN_CACHE), np.int32)
        return cls(tokens, rows, vectors, Shorts.like(vectors), projected)


@inlined
def look_up(
    table: Rows, projection: Projection, filling: Filling, tokens: Ids, count: int, out: Ids
) -> bool:
    """The row of each of tokens[:count], which is filled if it is new. False if none is free."""
    values, row_of_token, used = table
    halves, floats, weight = projection
    new_tokens, new_rows, vectors, rounded, projected = filling
    place = 0
    while place < count:
        waiting = 0
        while place < count and waiting < _ROWS_IN_CACHE:
            token = tokens[np.uintp(place)]
            row = row_of_token[np.uintp(token)]
            if row < 0:
                for i in range(waiting):
                    row = new_rows[i] if new_tokens[i] == token else row
                if row < 0:
                    row = np.int32(take_next(used))
                    if row >= len(values):
                        return False
                    new_tokens[waiting], new_rows[waiting], waiting = token, row, waiting + 1
                    for k in range(0, halves.shape[1], 32):
                        prefetch(halves, token, k)
            out[np.uintp(place)], place = row, place + 1
        for i in range(waiting):
            source = np.uintp(new_tokens[i])
            for k in range(vectors.shape[1]):
                vectors[i, k] = floats[np.uint16(halves[source, k])]
        multiply_in_shorts(vectors, waiting, rounded, weight, projected)
        for i in range(waiting):
            target = np.uintp(new_rows[i])
            for k in range(values.shape[1]):
                values[target, k] = nearest_whole(projected[i, k])
        finish_writes()
        for i in range(waiting):
            row_of_token[new_tokens[i]] = new_rows[i]
    return True
