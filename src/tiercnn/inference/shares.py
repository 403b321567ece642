"""Splitting a label's score into a bias and a share for each token.

Once the winning windows are fixed the network is linear, so each input's share is its gradient
times its value. The layers' biases are inputs like any other. The top tier reads a document a
block at a time, and only the inputs that won there are gone back through, so memory stays small.
"""

from collections.abc import Callable

import numpy as np

from tiercnn.arrays import Array, Floats, take_ragged
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.network.architecture import TierShape
from tiercnn.network.layers import Backward, Mode, Parameters, convolution
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.documents import Documents

_WINDOWS_AT_ONCE = 1024
_SENTENCES_AT_ONCE = 16  # on the way back, where each token has a row of its own

Inputs = Callable[[Array], Floats]  # from positions in the document to their vectors


def token_shares(
    stored: StoredModel, document: Documents, column: int
) -> tuple[float, float, Array]:
    """The score of one document for the label in `column`, its bias, and each token's share."""
    ops, tensors, tiers = CpuOps(), stored.tensors, stored.architecture.tiers
    bottom, top = tiers[0], tiers[-1]

    def words(places: Array) -> Floats:
        return np.asarray(stored.word_vectors[document.tokens[places]], np.float32)

    def first_tier(vectors: Floats, index: Array, offsets: Array) -> tuple[Floats, Backward]:
        mode = Mode(secant_slopes=True)
        return convolution(ops, tensors, bottom, vectors, index.astype(np.int32), offsets, mode)

    def sentences(chosen: Array) -> Floats:
        places, offsets = take_ragged(document.sentence_offsets, chosen)
        _, first, index = np.unique(document.tokens[places], return_index=True, return_inverse=True)
        return first_tier(words(places[first]), index, offsets)[0]

    inputs = words if len(tiers) == 1 else sentences
    count = int(document.levels[len(tiers) - 1][-1])
    maxima, starts = _best_windows(ops, top.shape, tensors[top.weight], inputs, count)
    sums = maxima + tensors[top.bias]
    features = ACTIVATIONS[top.shape.activation].apply(sums)

    direction = np.zeros((1, len(tensors["output.bias"])), np.float32)
    direction[0, column] = 1
    direction = stored.task.centred(direction)[0]
    d_features = np.einsum("i,ij->j", direction, tensors["output.weight"])
    bias = _dot(direction, tensors["output.bias"])
    score = bias + _dot(d_features, features)
    d_maxima = d_features * features / (sums + (sums == 0))
    bias += _dot(d_maxima, tensors[top.bias])
    winners, d_inputs = _gradients(ops, top.shape, tensors[top.weight], d_maxima, starts, count)

    shares = np.zeros(len(document.tokens))
    if len(tiers) == 1:
        shares[winners] = np.einsum("ij,ij->i", d_inputs, words(winners), dtype=np.float64)
    for first in range(0, len(winners) * (len(tiers) - 1), _SENTENCES_AT_ONCE):
        some = slice(first, first + _SENTENCES_AT_ONCE)
        places, offsets = take_ragged(document.sentence_offsets, winners[some])
        vectors, gradients = words(places), Parameters()
        backward = first_tier(vectors, np.arange(len(places)), offsets)[1]
        d_vectors = backward(d_inputs[some], gradients)
        shares[places] = np.einsum("ij,ij->i", d_vectors, vectors, dtype=np.float64)
        bias += _dot(gradients[bottom.bias], tensors[bottom.bias])
    unit = stored.task.share_unit(stored.calibration)
    return unit * score, unit * bias, unit * shares


def _dot(left: Floats, right: Floats) -> float:
    return float(np.sum(left * right, dtype=np.float64))


def _best_windows(
    ops: CpuOps, shape: TierShape, weight: Floats, inputs: Inputs, count: int
) -> tuple[Floats, Array]:
    """Each filter's best score over `count` inputs, and where its first such window starts."""
    maxima = np.full((len(shape.widths), shape.filters), -np.inf if count else 0, np.float32)
    starts, reach = np.zeros(maxima.shape, np.int64), max(shape.widths) - 1
    for first in range(-reach, count if count else -reach, _WINDOWS_AT_ONCE):
        windows = min(count - first, _WINDOWS_AT_ONCE)
        places = np.arange(max(first, 0), min(first + windows + reach, count))
        projected = np.zeros((windows + reach, len(weight)), np.float32)  # zero past the ends
        projected[places - first] = ops.matmul(inputs(places), weight)
        slots = iter(np.split(projected, sum(shape.widths), axis=1))
        for group, width in enumerate(shape.widths):
            scores = np.sum([next(slots)[slot : slot + windows] for slot in range(width)], axis=0)
            scores[: max(1 - width - first, 0)] = -np.inf  # wholly before the document
            best = scores.max(axis=0)
            is_better = best > maxima[group]
            starts[group, is_better] = first + scores.argmax(axis=0)[is_better]
            maxima[group] = np.maximum(best, maxima[group])
    return maxima.ravel(), starts.ravel()


def _gradients(
    ops: CpuOps, shape: TierShape, weight: Floats, d_maxima: Floats, starts: Array, count: int
) -> tuple[Array, Floats]:
    """The positions that lie in a winning window, and the gradient of the input at each."""
    slot = np.concatenate([np.arange(width) for width in shape.widths]).repeat(shape.filters)
    places = starts[shape.feature_of_column] + slot
    rows = np.flatnonzero((places >= 0) & (places < count))
    winners, index = np.unique(places[rows], return_inverse=True)
    d_projected = np.zeros((len(winners), len(weight)), np.float32)
    d_projected[index, rows] = d_maxima[shape.feature_of_column[rows]]
    return winners, ops.matmul(d_projected, weight.T)
