"""Kernel ridge regression over several views of the texts.

It serves every task, and the model without some rows follows in closed form from the model with
them, so cross-validation costs almost nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.teachers.texts import UNSPACED

Views = dict[str, Array]  # each (texts, depth), with rows of unit length

_PENALTY = 0.1
SHARPNESS = 1.5  # a dense view's kernel is exp(sharpness * (cosine - 1))
_NEIGHBOURS, _HOPS, _OWN_SHARE = 10, 3, 0.2
_ROWS_AT_ONCE = 500
# A word, or else one character, as in Thai, Japanese and Chinese, which have no spaces.
_TOKEN = rf"[^\W{UNSPACED}]+|\S"


def centred(vectors: Floats, among: slice) -> Floats:
    """Unit vectors, without what all texts `among` them have in common."""
    return unit_length(vectors - vectors[among].mean(axis=0))


def word_counts(texts: Sequence[str]) -> Array:
    """Sparse TF-IDF of words and word pairs. A mark before the text makes its opening a pair."""
    counter = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=_TOKEN)
    counts: Array = counter.fit_transform(f"^ {text}" for text in texts).astype(np.float32)
    return counts


def smoothed_by_neighbours(vectors: Floats, among: slice) -> Floats:
    """Each vector drawn towards its nearest texts `among` them, and so towards its cluster."""
    others, nearest = vectors[among], []
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        cosines = vectors[first : first + _ROWS_AT_ONCE] @ others.T
        nearest.append(np.argpartition(cosines, -_NEIGHBOURS)[:, -_NEIGHBOURS:].copy())
    columns, starts = np.concatenate(nearest).ravel(), np.arange(len(vectors) + 1) * _NEIGHBOURS
    shares = np.full(len(columns), (1 - _OWN_SHARE) / _NEIGHBOURS, np.float32)
    graph = sparse.csr_array((shares, columns, starts), (len(vectors), len(others)))
    result = vectors
    for _ in range(_HOPS):
        result = unit_length(_OWN_SHARE * vectors + graph @ result[among])
    return result


def kernel(views: Views, shares: Mapping[str, float], fitted: int, rows: int) -> Floats:
    """(rows, fitted): the similarity of the first `rows` texts to the first `fitted`."""
    total = np.zeros((rows, fitted), np.float32)
    for name, share in shares.items():
        for first in range(0, rows, _ROWS_AT_ONCE):
            part = slice(first, min(first + _ROWS_AT_ONCE, rows))
            dots: Any = views[name][part] @ views[name][:fitted].T
            alike = dots.toarray() if sparse.issparse(dots) else np.exp(SHARPNESS * (dots - 1))
            total[part] += share / sum(shares.values()) * alike
    return total


class Ridge:
    def __init__(self, kernel: Floats, targets: Floats, weights: Floats) -> None:
        """`kernel` is (texts, fitted rows), and those rows come first among the texts."""
        self._kernel = kernel
        square = kernel[: len(targets)].astype(np.float64, order="F")  # so as to invert in place
        square[np.diag_indices(len(square))] += _PENALTY / weights.astype(np.float64)
        self._inverse = linalg.inv(square, overwrite_a=True)
        self._dual = self._inverse @ (targets - targets.mean())

    def scores(self, left_out: Array, rows: int | None = None) -> Floats:
        """(rows, labels), from the model that is fitted without the rows `left_out`."""
        columns = self._inverse[:, left_out]
        dual = self._dual - columns @ np.linalg.solve(columns[left_out], self._dual[left_out])
        return np.asarray(self._kernel[:rows] @ dual.astype(np.float32))
