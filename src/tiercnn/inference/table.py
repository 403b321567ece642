"""The first tier as a lookup table: each token's projection onto every filter slot, as int16.

A row is a function of its token and the stored scales alone, so what the table holds at any
moment never changes a result.
"""

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.network.architecture import Tier, TierShape
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.products import aligned_empty
from tiercnn.ops.rows import rescale
from tiercnn.ops.simd import WIDE_SHORTS
from tiercnn.ops.threads import ProcessLock
from tiercnn.storage.tensor_file import Tensors

TABLE_BYTES = 128 << 20

_LARGEST_SUM = 32_700  # below 2**15 by more than the widest window's rounding
_ROWS_AT_ONCE = 1024


def _feature_of_column(shape: TierShape) -> Array:
    features = np.arange(shape.features).reshape(len(shape.widths), shape.filters)
    return np.repeat(features, shape.widths, axis=0).ravel()


def table_scales(ops: CpuOps, vectors: Array, tensors: Tensors, tier: Tier) -> Floats:
    """For each filter, the smallest step at which no window of any tokens overflows int16."""
    packed, peaks = ops.pack(tensors[tier.weight]), np.zeros(tier.shape.columns, np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        projected = ops.matmul(vectors[start : start + _ROWS_AT_ONCE].astype(np.float32), packed)
        peaks = np.maximum(peaks, np.abs(projected).max(axis=0))
    largest = np.bincount(_feature_of_column(tier.shape), peaks)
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
        self._ops, shape = CpuOps(), tier.shape
        weight, scales = tensors[tier.weight], tensors["table.scales"]
        self._vectors, self._bias = vectors, tensors[tier.bias].reshape(-1, shape.filters)
        self._scales = scales.reshape(-1, shape.filters)
        self._activation = shape.activation
        self._widths = np.array(shape.widths, np.int32)
        # Each slot is padded to whole vectors: AVX2 cannot load part of one of int16.
        self._padded = -(-shape.filters // WIDE_SHORTS) * WIDE_SHORTS
        slots = np.zeros((sum(shape.widths), self._padded, weight.shape[1]), np.float32)
        in_steps = weight / scales[_feature_of_column(shape), None]
        slots[:, : shape.filters] = in_steps.reshape(len(slots), shape.filters, -1)
        self._weight = self._ops.pack(slots.reshape(-1, weight.shape[1]))
        self._capacity = min(len(vectors), most_bytes // (2 * self._weight.outputs))
        self._rows = _Rows(len(vectors), self._capacity, self._weight.outputs)
        self._lock = ProcessLock()

    def features(self, tokens: Ids, offsets: Offsets) -> Floats:
        """The first tier's output: (items, features)."""
        rows = self._rows
        index = rows.row_of_token.take(tokens)
        if len(index) and index.min() < 0:
            with self._lock:
                rows = self._fill(tokens)
            index = rows.row_of_token.take(tokens)
        steps = self._ops.window_max(rows.values, index, offsets, self._widths)
        groups, is_relu = len(self._widths), self._activation == "relu"
        floor = np.float32(0 if is_relu else -np.inf)  # saves a pass over the largest array
        maxima = np.empty((len(steps), *self._scales.shape), np.float32)
        rescale(
            steps.reshape(len(steps), groups, self._padded), self._scales, self._bias, floor, maxima
        )
        flat = maxima.reshape(len(steps), self._scales.size)
        return flat if is_relu else ACTIVATIONS[self._activation].apply(flat)

    def _fill(self, tokens: Ids) -> _Rows:
        rows = self._rows
        missing = np.unique(tokens[rows.row_of_token.take(tokens) < 0])
        if rows.used + len(missing) > len(rows.values):
            # Start afresh. Threads that still read the old rows keep them alive.
            missing = np.unique(tokens)
            capacity = max(self._capacity, len(missing))
            rows = self._rows = _Rows(len(self._vectors), capacity, self._weight.outputs)
        for start in range(0, len(missing), _ROWS_AT_ONCE):
            chosen = missing[start : start + _ROWS_AT_ONCE]
            projected = self._ops.matmul(self._vectors[chosen].astype(np.float32), self._weight)
            first, rows.used = rows.used, rows.used + len(chosen)
            rows.values[first : rows.used] = np.rint(projected, out=projected)
            rows.row_of_token[chosen] = np.arange(first, rows.used)  # last: now they may be read
        return rows
