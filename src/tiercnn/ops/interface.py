"""What the network asks of a device.

Ids and offsets are NumPy arrays, since batches are assembled on the host. Weights and what is
computed from them stay on the device. Those are typed as `Floats` throughout, and between these
primitives get only what NumPy and PyTorch spell alike: see `arrays.library_of`.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets

# From the gradient of the maxima, and whether that of the vectors is wanted, to the gradients of
# the weight and of the vectors (empty if not wanted).
ThroughWindows = Callable[[Floats, bool], tuple[Floats, Floats]]


class RowUpdate(NamedTuple):
    weights: Floats
    rows: Ids | None  # to which the gradient's rows belong; None: all
    gradient: Floats
    memory: list[Floats]  # the rule's own arrays, in the order of its kernel in `rows.py`
    constants: list[float]


class Ops(Protocol):
    def put(self, array: Array) -> Array:
        """The host's array on the device. The two may share memory."""

    def gather(self, matrix: Floats, chosen: Ids) -> Floats:
        """A copy of those rows. `matrix` may be on the host."""

    def matmul(self, inputs: Floats, weight: Floats) -> Floats:
        """inputs (rows, depth) @ weight (outputs, depth).T"""

    def best_windows(
        self, vectors: Floats, weight: Floats, index: Ids, offsets: Offsets, widths: Ids, int8: bool
    ) -> tuple[Floats, ThroughWindows]:
        """Each filter's best window in each item (the first, in a tie), as `windows.py` defines."""

    def by_rows(self, work: Callable[..., object], *arrays: Floats) -> None:
        """work(*arrays), perhaps on some rows at a time. It changes them in place."""

    def dropout_mask(self, shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Floats:
        """0 with probability `rate`, and else 1 / (1 - rate). The state of `rng` decides."""

    def update_rows(self, rule: str, updates: list[RowUpdate]) -> None:
        """Apply an optimiser's rule in place."""
