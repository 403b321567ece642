"""The sizes of the vectors that kernels work with, and arrays that are laid out for them."""

from typing import Any

import numpy as np

from tiercnn.arrays import Array

VECTOR_BYTES = 64  # and a cache line's
LANES = VECTOR_BYTES // 4  # of float32
# For pooling: as many lanes as AVX2's registers hold of a window's sum, the best and its place.
WIDE_FLOATS, WIDE_SHORTS = 32, 128


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(rows: int, columns: int, dtype: Any = np.float32) -> Array:
    """A matrix that starts on a cache line, so that no vector load straddles two."""
    if rows * columns < 1 << 14:  # too small to repay the trouble
        return np.empty((rows, columns), dtype)
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    aligned: Array = memory[start : start + size].view(dtype).reshape(rows, columns)
    return aligned
