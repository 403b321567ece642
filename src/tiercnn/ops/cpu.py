"""The primitives on the CPU: each allocates its result and shares a kernel among threads.

Every output element has one owner and one order of operations, so the number of threads never
changes a result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.ops import byte_products, products, rows, windows
from tiercnn.ops.interface import RowUpdate, ThroughWindows
from tiercnn.ops.products import aligned_empty
from tiercnn.ops.simd import LANES
from tiercnn.ops.threads import Pool

# Waking a thread costs about as much as this many multiply-adds of a matrix product.
_LEAST_SHARE = 1_500_000
_MEMORY_COST = 20  # of one number that is read from memory and used once, in the same unit
_FILTERS_A_TASK = 2 * LANES
_NOT_ROUNDED = np.empty((0, 0), np.int16), np.empty(0, np.float32)

Task = Callable[[], None]


@dataclass(frozen=True)
class Packed:
    """A fixed weight matrix, laid out once for many products."""

    panels: Floats
    outputs: int


class Sparse(NamedTuple):
    """Row i of this matrix has the columns and values from starts[i] to stops[i]."""

    starts: Offsets
    stops: Offsets
    columns: Ids
    values: Floats

    def transposed(self, column_count: int) -> "Sparse":
        return Sparse(*windows.transpose_entries(*self, column_count))


class CpuOps:
    def __init__(self, threads: int = 1) -> None:
        self._pool = Pool(threads)

    def put(self, array: Array) -> Array:
        return array

    def gather(self, matrix: Floats, chosen: Ids) -> Floats:
        out = aligned_empty(len(chosen), matrix.shape[1])
        work = partial(rows.gather, matrix, chosen, out)
        self._pool.run(self._even_shares(work, len(out), out.size * _MEMORY_COST))
        return out

    def pack(self, weight: Floats) -> Packed:
        panels = aligned_empty(-(-len(weight) // LANES) * weight.shape[1], LANES)
        every_row = np.arange(len(weight), dtype=np.int32)
        products.pack_panels(np.ascontiguousarray(weight), every_row, panels)
        return Packed(panels, len(weight))

    def matmul(self, inputs: Floats, weight: Floats | Packed) -> Floats:
        """inputs (rows, depth) @ weight (outputs, depth).T"""
        packed = weight if isinstance(weight, Packed) else self.pack(weight)
        out = aligned_empty(len(inputs), packed.outputs)
        work = partial(products.multiply_panels, np.ascontiguousarray(inputs), packed.panels, out)
        panel_count = -(-packed.outputs // LANES)
        self._pool.run(self._even_shares(work, panel_count, inputs.size * packed.outputs))
        return out

    def window_max(self, projected: Array, index: Ids, offsets: Offsets, widths: Ids) -> Array:
        """Each filter's best window in each item, from vectors that are already projected."""
        features = projected.shape[1] // int(widths.sum()) * len(widths)
        maxima = aligned_empty(len(offsets) - 1, features, projected.dtype.type)
        windows.window_max(projected, index, offsets, widths, maxima, None)
        return maxima

    def best_windows(
        self, vectors: Floats, weight: Floats, index: Ids, offsets: Offsets, widths: Ids, int8: bool
    ) -> tuple[Floats, ThroughWindows]:
        maxima, winners = self.convolve_max(vectors, weight, index, offsets, widths, int8)

        def backward(d_maxima: Floats, wants_vectors: bool) -> tuple[Floats, Floats]:
            entries = self.winning_entries(d_maxima, winners, index, offsets, widths)
            return self.convolve_max_backward(entries, vectors, weight if wants_vectors else None)

        return maxima, backward

    def convolve_max(
        self,
        vectors: Floats,
        weight: Floats,
        index: Ids,
        offsets: Offsets,
        widths: Ids,
        rounded: bool = False,
    ) -> tuple[Floats, Ids]:
        """Each filter's best window in each item, and where in the item that window starts.

        `rounded` allows a quicker product, of vectors and weights that are rounded to bytes.
        """
        pairs, scales = self._in_bytes(vectors) if rounded else _NOT_ROUNDED
        inputs = vectors, pairs, scales
        filters = len(weight) // int(widths.sum())
        maxima = np.empty((len(offsets) - 1, filters * len(widths)), np.float32)
        winners = np.empty(maxima.shape, np.int32)
        work = partial(
            windows.convolve_max, *inputs, weight, index, offsets, widths, maxima, winners
        )
        tasks = [
            partial(work, group, first, min(first + _FILTERS_A_TASK, filters))
            for group in reversed(range(len(widths)))  # long tasks first, as widths usually rise
            for first in range(0, filters, _FILTERS_A_TASK)
        ]
        self._pool.run(tasks, self._share_count(vectors.size * len(weight)))
        return maxima, winners

    def winning_entries(
        self, gradient: Floats, winners: Ids, index: Ids, offsets: Offsets, widths: Ids
    ) -> Sparse:
        """From the gradient of the maxima, that of (weight @ vectors.T): zero but for winners."""
        filters = gradient.shape[1] // len(widths)
        starts = np.arange(filters * int(widths.sum())) * len(gradient)
        room = len(starts) * len(gradient)
        entries = Sparse(starts, starts.copy(), np.empty(room, np.int32), np.empty(room, "f4"))
        if len(index):
            batch = np.ascontiguousarray(gradient), winners, index, offsets, widths
            work = partial(windows.winning_entries, *batch, *entries)
            self._pool.run(self._even_shares(work, filters, 2 * room * _MEMORY_COST))
        return entries

    def convolve_max_backward(
        self, entries: Sparse, vectors: Floats, weight: Floats | None
    ) -> tuple[Floats, Floats]:
        """The gradients of the weight and of the vectors. Without `weight`, the second is empty."""
        d_weight = aligned_empty(len(entries.starts), vectors.shape[1])
        tasks = self._sparse_shares(entries, vectors, d_weight)
        if weight is None:
            self._pool.run(tasks)
            return d_weight, vectors[:0]
        d_vectors = aligned_empty(*vectors.shape)

        def through_vectors() -> None:
            self._pool.run(self._sparse_shares(entries.transposed(len(vectors)), weight, d_vectors))

        self._pool.run([through_vectors, *tasks])  # the transposition is serial, so it starts first
        return d_weight, d_vectors

    def dropout_mask(self, shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Floats:
        # Four 16-bit draws from each raw one: floats would cost more than all the rest of dropout.
        size = math.prod(shape)
        draws = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
        mask: Floats = (draws >= int(rate * 65536)).reshape(shape) * np.float32(1 / (1 - rate))
        return mask

    def update_rows(self, rule: str, updates: list[RowUpdate]) -> None:
        tasks: list[Task] = []
        largest_first = sorted(updates, key=lambda update: -update.gradient.size)
        for weights, chosen, gradient, memory, constants in largest_first:
            chosen = np.arange(len(weights), dtype=np.int32) if chosen is None else chosen
            arrays = weights, chosen, gradient, *memory, np.array(constants, np.float32)
            work = partial(getattr(rows, rule), *arrays)
            tasks += self._even_shares(work, len(gradient), gradient.size * 2 * _MEMORY_COST)
        self._pool.run(tasks)

    def _in_bytes(self, vectors: Floats) -> tuple[Array, Floats]:
        pairs = np.empty((len(vectors), -(-vectors.shape[1] // 2)), np.int16)
        scales = np.empty(len(vectors), np.float32)
        work = partial(byte_products.round_inputs, vectors, pairs.view(np.uint8), scales)
        self._pool.run(self._even_shares(work, len(vectors), vectors.size * _MEMORY_COST))
        return pairs, scales

    def _share_count(self, cost: int) -> int:
        return max(1, min(self._pool.threads, cost // _LEAST_SHARE))

    def _even_shares(self, work: Callable[..., None], count: int, cost: int) -> list[Task]:
        shares = self._share_count(cost)
        bounds = [count * share // shares for share in range(shares + 1)]
        return [partial(work, first, stop) for first, stop in pairwise(bounds)]

    def _sparse_shares(self, sparse: Sparse, dense: Floats, out: Floats) -> list[Task]:
        """Split a sparse product into tasks: by column strip, and then by equal entry counts."""
        work = partial(products.multiply_sparse, *sparse, dense, out)
        filled = (sparse.stops - sparse.starts).cumsum()
        strips, total = range(0, dense.shape[1], products.STRIP), int(filled[-1:].sum())
        shares = -(-self._share_count(3 * total * dense.shape[1]) // len(strips))
        cuts = [int(filled.searchsorted(total * k // shares)) for k in range(1, shares)]
        row_ranges = list(pairwise([0, *cuts, len(out)]))
        return [partial(work, left, *bounds) for left in strips for bounds in row_ranges]
