"""The first tier as a lookup table: each token's projection onto every filter slot, as int16.

A row is a function of its token and the stored scales alone, so what the table holds at any
moment never changes a result.
"""

from typing import TYPE_CHECKING

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.inference.tiers import LookedUp
from tiercnn.network.architecture import Tier
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.kernel import kernel
from tiercnn.ops.lanes import WIDE_SHORTS, aligned_empty, rounded_up
from tiercnn.ops.products import (
    ShortPanels,
    Shorts,
    multiply_in_shorts,
    nearest_whole,
    short_panels,
)
from tiercnn.ops.signature import FloatMatrix, ShortMatrix
from tiercnn.ops.threads import ProcessLock
from tiercnn.storage.tensor_file import Tensors

if TYPE_CHECKING:
    from tiercnn.ops.simd import smaller

TABLE_BYTES = 128 << 20

_LARGEST_SUM = 32_700  # below 2**15 by more than the widest window's rounding
_ROWS_AT_ONCE, _ROWS_IN_CACHE = 1024, 48
_MANY_TOKENS = 1_000_000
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


class _Rows:
    """The table's storage. A filled row never changes, so reading needs no lock."""

    def __init__(self, vocabulary: int, capacity: int, columns: int) -> None:
        self.values: Array = aligned_empty(capacity, columns, np.int16)  # paged in as it fills
        self.row_of_token = np.full(vocabulary, -1, np.int32)
        self.used = 0


class Table:
    def __init__(
        self, vectors: Array, tensors: Tensors, tier: Tier, most_bytes: int = TABLE_BYTES
    ) -> None:
        shape, weight, self._scales = tier.shape, tensors[tier.weight], tensors["table.scales"]
        self._vectors = vectors.view(np.int16)
        # Each slot is padded to whole vectors: AVX2 cannot load part of one of int16.
        padded = rounded_up(shape.filters, WIDE_SHORTS)
        slots = np.zeros((sum(shape.widths), padded, weight.shape[1]), np.float32)
        in_steps = weight / self._scales[shape.feature_of_column, None]
        slots[:, : shape.filters] = in_steps.reshape(len(slots), shape.filters, -1)
        self._weight = short_panels(slots.reshape(-1, weight.shape[1]))
        # Threads that meet a new token at once each fill a row for it.
        self._capacity = min(2 * len(vectors), most_bytes // (2 * self._weight.outputs))
        self._rows = _Rows(len(vectors), self._capacity, self._weight.outputs)
        self._lock = ProcessLock()

    def look_up(self, tokens: Ids, offsets: Offsets) -> LookedUp:
        rows = self._rows
        if len(tokens) > _MANY_TOKENS:  # slower, but it makes no copy of them
            is_used = np.zeros(len(self._vectors), bool)
            is_used[tokens] = True
            used = np.flatnonzero(is_used).astype(np.int32)
            rows = self._filled(rows, used, used[rows.row_of_token[used] < 0])
            return LookedUp(rows.values, self._scales, rows.row_of_token[tokens], offsets)
        index = rows.row_of_token.take(tokens)
        if len(index) and index[index.argmin()] < 0:
            rows = self._filled(rows, tokens, _distinct(tokens[index < 0]))
            index = rows.row_of_token.take(tokens)
        return LookedUp(rows.values, self._scales, index, offsets)

    def _filled(self, rows: _Rows, tokens: Ids, missing: Ids) -> _Rows:
        with self._lock:
            if rows.used + len(missing) > len(rows.values):
                # Start afresh. Threads that still read the old rows keep them alive.
                missing = _distinct(tokens)
                capacity = max(self._capacity, len(missing))
                rows = self._rows = _Rows(len(self._vectors), capacity, self._weight.outputs)
            first = rows.used
            rows.used = stop = first + len(missing)
        vectors = np.empty((min(len(missing), _ROWS_IN_CACHE), self._vectors.shape[1]), np.float32)
        projected = np.empty((len(vectors), self._weight.outputs), np.float32)
        scratch = vectors, Shorts.like(vectors), projected
        fill_rows(self._vectors, _HALVES, missing, self._weight, *scratch, rows.values[first:stop])
        rows.row_of_token[missing] = np.arange(first, stop)  # last: now they may be read
        return rows


def _distinct(tokens: Ids) -> Ids:
    """In order. `np.unique` takes longer, and imports numpy.ma."""
    tokens = np.sort(tokens)
    return np.append(tokens[:1], tokens[1:][tokens[1:] != tokens[:-1]])


@kernel
def fill_rows(
    halves: ShortMatrix,  # the bits of the word vectors
    floats: Floats,
    tokens: Ids,
    weight: ShortPanels,
    vectors: FloatMatrix,  # scratch, with the next two
    rounded: Shorts,
    projected: FloatMatrix,
    out: ShortMatrix,
) -> None:
    for block in range(0, len(tokens), _ROWS_IN_CACHE):
        count = smaller(len(tokens) - block, _ROWS_IN_CACHE)
        for i in range(count):
            token = np.uintp(tokens[block + i])
            for k in range(vectors.shape[1]):
                vectors[i, k] = floats[np.uint16(halves[token, k])]
        multiply_in_shorts(vectors, count, rounded, weight, projected)
        for i in range(count):
            for k in range(out.shape[1]):
                out[np.uintp(block + i), k] = nearest_whole(projected[i, k])
