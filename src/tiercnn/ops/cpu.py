"""The primitives on the CPU: each allocates its result and shares a kernel among threads.

Every output element has one owner and one order of operations, so the number of threads never
changes a result.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets
from tiercnn.ops import instructions, products, rows, sparse, windows
from tiercnn.ops.interface import RowUpdate, ThroughWindows
from tiercnn.ops.lanes import WIDE_FLOATS, aligned_empty
from tiercnn.ops.sparse import Sparse
from tiercnn.ops.threads import Pool
from tiercnn.ops.windows import Block, Spaced

# Waking a thread costs about as much as this many multiply-adds of a matrix product.
_LEAST_SHARE = 1_500_000
_MEMORY_COST = 20  # of one number that is read from memory and used once, in the same unit

Task = Callable[[], None]


def training_kernels(rule: str, int8: bool) -> list[Any]:
    """Those that a training step runs, in order."""
    rounds = int8 and instructions.chosen().bytes_pay
    in_bytes = [products.round_to_bytes, products.multiply_bytes] if rounds else []
    forward = [rows.gather, *in_bytes, windows.window_max, products.multiply_floats]
    backward = [windows.sum_by_winner, sparse.transpose, sparse.multiply_in_strip]
    return [*forward, *backward, getattr(rows, rule)]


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

    def matmul(self, inputs: Floats, weight: Floats) -> Floats:
        """inputs (rows, depth) @ weight (outputs, depth).T"""
        inputs, panels = np.ascontiguousarray(inputs), products.float_panels(weight)
        out = aligned_empty(len(inputs), len(weight))

        def work(first: int, stop: int) -> None:
            products.multiply_floats(inputs[first:stop], panels, out[first:stop])

        self._pool.run(self._even_shares(work, len(inputs), inputs.size * len(weight)))
        return out

    def best_windows(
        self, vectors: Floats, weight: Floats, index: Ids, offsets: Offsets, widths: Ids, int8: bool
    ) -> tuple[Floats, ThroughWindows]:
        batch = Spaced.of(index, offsets, widths, len(vectors))
        in_bytes = int8 and instructions.chosen().bytes_pay
        maxima, winners = self.convolve_max(vectors, weight, batch, widths, in_bytes)

        def backward(d_maxima: Floats, wants_vectors: bool) -> tuple[Floats, Floats]:
            entries = self.winning_entries(d_maxima, winners, batch, widths)
            return self.convolve_max_backward(entries, vectors, weight if wants_vectors else None)

        return maxima, backward

    def convolve_max(
        self, vectors: Floats, weight: Floats, batch: Spaced, widths: Ids, in_bytes: bool = False
    ) -> tuple[Floats, Ids]:
        """Each filter's best window in each item, and where in the item that window starts."""
        filters = len(weight) // int(widths.sum())
        blocks, chosen = windows.blocks(tuple(widths.tolist()), filters)
        if in_bytes:
            multiply, panels = self._product_of_bytes(vectors, weight, chosen)
        else:
            multiply = partial(products.multiply_floats, vectors)
            panels = products.float_panels(weight[chosen])
        maxima = aligned_empty(len(batch.starts), filters * len(widths))
        winners = aligned_empty(len(maxima), maxima.shape[1], np.int32)

        def work(block: Block) -> None:
            columns = block.width * WIDE_FLOATS
            projected = aligned_empty(len(vectors) + 1, columns)
            projected[-1] = 0
            multiply(products.columns_of(panels, block.column, block.column + columns), projected)
            windows.window_max(projected, batch, block, maxima, winners)

        # Long tasks first, as widths usually rise.
        tasks = [partial(work, block) for block in reversed(blocks)]
        self._pool.run(tasks, self._share_count(vectors.size * len(weight)))
        return maxima, winners

    def _product_of_bytes(
        self, vectors: Floats, weight: Floats, chosen: Ids
    ) -> tuple[Callable[..., None], Any]:
        """The product, given the rounded vectors, and the panels of weight[chosen]."""
        rounded, scales = products.room_for_rounded(vectors.shape, np.int8)

        def round_some(first: int, stop: int) -> None:
            products.round_inputs(vectors[first:stop], rounded[first:stop], scales[first:stop])

        cost = vectors.size * _MEMORY_COST
        tasks: list[Callable[[], Any]] = [partial(products.byte_panels, weight, chosen)]
        tasks += self._even_shares(round_some, len(vectors), cost)
        panels = self._pool.run(tasks, self._share_count(cost))[0]
        return partial(products.multiply_bytes, rounded, scales), panels

    def winning_entries(self, gradient: Floats, winners: Ids, batch: Spaced, widths: Ids) -> Sparse:
        """From the gradient of the maxima, that of (weight @ vectors.T): zero but for winners."""
        filters = gradient.shape[1] // len(widths)
        starts = np.arange(filters * int(widths.sum())) * len(gradient)
        room = len(starts) * len(gradient)
        entries = Sparse(starts, starts.copy(), np.empty(room, np.int32), np.empty(room, "f4"))
        gradient = np.ascontiguousarray(gradient)

        def work(first: int, stop: int) -> None:
            scratch = windows.Scratch.of(batch)
            windows.sum_by_winner(gradient, winners, batch, widths, entries, scratch, first, stop)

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
            transposed = entries.transposed(len(vectors))
            self._pool.run(self._sparse_shares(transposed, weight, d_vectors))

        self._pool.run([through_vectors, *tasks])  # the transposition is serial, so it starts first
        return d_weight, d_vectors

    def by_rows(self, work: Callable[..., object], *arrays: Floats) -> None:
        def share(first: int, stop: int) -> None:
            with np.errstate(all="ignore"):  # it does not pass to other threads
                work(*(array[first:stop] for array in arrays))

        self._pool.run(self._even_shares(share, len(arrays[0]), arrays[0].size * _MEMORY_COST // 4))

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

    def _share_count(self, cost: int) -> int:
        return max(1, min(self._pool.threads, cost // _LEAST_SHARE))

    def _even_shares(self, work: Callable[..., None], count: int, cost: int) -> list[Task]:
        shares = self._share_count(cost)
        bounds = [count * share // shares for share in range(shares + 1)]
        return [partial(work, first, stop) for first, stop in pairwise(bounds)]

    def _sparse_shares(self, matrix: Sparse, dense: Floats, out: Floats) -> list[Task]:
        """Split a sparse product into tasks: by column strip, and then by equal entry counts."""
        work = partial(matrix.multiply_strip, dense, out)
        filled = (matrix.stops - matrix.starts).cumsum()
        strips, total = range(0, dense.shape[1], sparse.STRIP), int(filled[-1:].sum())
        shares = -(-self._share_count(3 * total * dense.shape[1]) // len(strips))
        cuts = [int(filled.searchsorted(total * k // shares)) for k in range(1, shares)]
        row_ranges = list(pairwise([0, *cuts, len(out)]))
        return [partial(work, left, *bounds) for left in strips for bounds in row_ranges]
