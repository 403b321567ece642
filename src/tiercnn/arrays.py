"""Array types, and the ragged layout used throughout: item i owns offsets[i]:offsets[i + 1]."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Array = NDArray[Any]


def library_of(array: Any) -> Any:
    """The array's module: NumPy, or PyTorch for a tensor. Both take `axis` and `keepdims`."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def on_host(array: Any) -> Array:
    fetched: Array = array if isinstance(array, np.ndarray) else array.cpu().numpy()
    return fetched


def offsets_of(lengths: Array | Sequence[int]) -> Offsets:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Array, lengths: Array) -> Offsets:
    """The positions in each span, one span after another."""
    taken = offsets_of(lengths)
    return np.repeat(starts - taken[:-1], lengths) + np.arange(taken[-1])


def take_ragged(offsets: Offsets, items: Array) -> tuple[Offsets, Offsets]:
    """The positions of the chosen items' elements, and those items' new offsets."""
    lengths = offsets[items + 1] - offsets[items]
    return spans(offsets[items], lengths), offsets_of(lengths)


def filter_ragged(offsets: Offsets, kept: Array) -> Offsets:
    """The offsets that remain when only the elements marked in `kept` do."""
    return offsets_of(kept)[offsets]


def unit_length(vectors: Floats) -> Floats:
    """Scale each row to length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)
