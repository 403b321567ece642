"""The primitives on the CPU: each allocates its result and shares a kernel among threads.

Every output element has one owner and one order of operations, so the number of threads never
changes a result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.ops import products, rows, windows
from tiercnn.ops.products import aligned_empty
from tiercnn.ops.simd import LANES
from tiercnn.ops.threads import Pool

# Waking a thread costs about as much as this many multiply-adds of a matrix product.
_LEAST_SHARE = 1_500_000
_MEMORY_COST = 20  # of one number that is read from memory and used once, in the same unit
_FILTERS_A_TASK = 2 * LANES

Task = Callable[[], None]


@dataclass(frozen=True)
class Packed:
    """A fixed weight matrix, laid out once for many products."""

    panels: Floats
    outputs: int


class Sparse(NamedTuple):
    """A matrix in CSR form. The last two arrays may have spare room at their ends."""

    starts: Offsets
    columns: Ids
    values: Floats

    @classmethod
    def empty(cls, rows: int, room: int) -> "Sparse":
        return cls(
            np.zeros(rows + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        )

    def transposed(self, column_count: int) -> "Sparse":
        flipped = Sparse.empty(column_count + 1, self.starts[-1])
        windows.transpose_entries(*self, *flipped)
        return flipped._replace(starts=flipped.starts[:-1])


class CpuOps:
    def __init__(self, threads: int = 1) -> None:
        self._pool = Pool(threads)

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

    def convolve_max(
        self, vectors: Floats, weight: Floats, index: Ids, offsets: Offsets, widths: Ids
    ) -> tuple[Floats, Ids]:
        """Each filter's best window in each item, and where in the item that window starts."""
        filters = len(weight) // int(widths.sum())
        maxima = np.empty((len(offsets) - 1, filters * len(widths)), np.float32)
        winners = np.empty(maxima.shape, np.int32)
        work = partial(
            windows.convolve_max, vectors, weight, index, offsets, widths, maxima, winners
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
        columns = gradient.shape[1] // len(widths) * int(widths.sum())
        entries = Sparse.empty(columns, len(gradient) * columns + 1)
        if len(index):
            gradient, winners = np.ascontiguousarray(gradient.T), np.ascontiguousarray(winners.T)
            windows.winning_entries(gradient, winners, index, offsets, widths, *entries)
        return entries

    def convolve_max_backward(
        self, entries: Sparse, vectors: Floats, weight: Floats | None
    ) -> tuple[Floats, Floats]:
        """The gradients of the weight and of the vectors. Without `weight`, the second is empty."""
        d_weight = aligned_empty(len(entries.starts) - 1, vectors.shape[1])
        tasks = self._sparse_shares(entries, vectors, d_weight)
        if weight is None:
            self._pool.run(tasks)
            return d_weight, vectors[:0]
        d_vectors = aligned_empty(*vectors.shape)

        def through_vectors() -> None:
            self._pool.run(self._sparse_shares(entries.transposed(len(vectors)), weight, d_vectors))

        self._pool.run([through_vectors, *tasks])  # the transposition is serial, so it starts first
        return d_weight, d_vectors

    def update_rows(self, rule: str, updates: list[tuple[Array, ...]]) -> None:
        """Apply an optimiser's kernel in place to each (weights, rows, gradient, *state)."""
        tasks: list[Task] = []
        for update in sorted(updates, key=lambda update: -update[2].size):
            work, gradient = partial(getattr(rows, rule), *update), update[2]
            tasks += self._even_shares(work, len(gradient), gradient.size * 2 * _MEMORY_COST)
        self._pool.run(tasks)

    def _share_count(self, cost: int) -> int:
        return max(1, min(self._pool.threads, cost // _LEAST_SHARE))

    def _even_shares(self, work: Callable[..., None], count: int, cost: int) -> list[Task]:
        shares = self._share_count(cost)
        bounds = [count * share // shares for share in range(shares + 1)]
        return [partial(work, first, stop) for first, stop in pairwise(bounds)]

    def _sparse_shares(self, sparse: Sparse, dense: Floats, out: Floats) -> list[Task]:
        """A task a strip. For more threads than that, rows are cut at equal numbers of entries."""
        work = partial(products.multiply_sparse, *sparse, dense, out)
        strips, total = range(0, dense.shape[1], products.STRIP), int(sparse.starts[-1])
        shares = -(-self._share_count(3 * total * dense.shape[1]) // len(strips))
        cuts = [int(sparse.starts.searchsorted(total * k // shares)) for k in range(1, shares)]
        row_ranges = list(pairwise([0, *cuts, len(out)]))
        return [partial(work, left, *bounds) for left in strips for bounds in row_ranges]
