"""The kernels of a BERT encoder's forward pass. A row is a token, and no text is padded."""

from typing import TYPE_CHECKING

import numpy as np

from tiercnn.arrays import Floats, Offsets
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.ops.lanes import LANES
from tiercnn.ops.products import ShortPanels, Shorts, multiply_in_shorts
from tiercnn.ops.signature import FloatMatrix

if TYPE_CHECKING:
    from tiercnn.ops.simd import (
        add,
        larger,
        load,
        multiply_add,
        smaller,
        splat,
        store,
        sum_of_lanes,
    )

# erf(x) = 1 - (1 + a1 x + ... + a6 x^6) ** -16, within 3e-7 (Abramowitz and Stegun, 7.1.28).
_ERF_TERMS = 4.30638e-5, 2.765672e-4, 1.520143e-4, 0.0092705272, 0.0422820123, 0.0705230784, 1
_ERF = tuple(map(np.float32, _ERF_TERMS))
_EXP = tuple(map(np.float32, [1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1]))  # Taylor's series


@kernel
def dense(
    inputs: FloatMatrix, scratch: Shorts, panels: ShortPanels, bias: Floats, out: FloatMatrix
) -> None:
    """out = inputs @ weight.T + bias"""
    multiply_in_shorts(inputs, len(inputs), scratch, panels, out)
    for row in range(len(out)):
        for k in range(len(bias)):
            out[row, k] += bias[k]


@inlined
def _power_of_polynomial(c: tuple[np.float32, ...], x: np.float32) -> np.float32:
    """The 16th power. Unlike a call of `exp` or `erf`, this is compiled to vector instructions."""
    value = (((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]
    for _ in range(4):
        value *= value
    return value


@kernel
def gelu(values: Floats) -> None:
    for k in range(len(values)):
        x = values[k]
        size = smaller(larger(x, -x), np.float32(8))
        tail = np.float32(0.5) / _power_of_polynomial(_ERF, size * np.float32(0.5**0.5))
        values[k] = larger(x, np.float32(0)) - size * tail


@kernel
def add_and_normalise(
    states: FloatMatrix, update: FloatMatrix, gain: Floats, shift: Floats, epsilon: float
) -> None:
    """states = LayerNorm(states + update)"""
    depth, zero = states.shape[1], np.float32(0)
    for row in range(len(states)):
        sums = squares = splat(zero)
        for k in range(0, depth, LANES):
            values = add(load(states, row, k, depth - k), load(update, row, k, depth - k))
            store(states, row, k, depth - k, values)
            sums, squares = add(sums, values), multiply_add(values, values, squares)
        mean = sum_of_lanes(sums, zero) / np.float32(depth)
        variance = larger(sum_of_lanes(squares, zero) / np.float32(depth) - mean * mean, zero)
        factor = np.float32(1 / np.sqrt(variance + epsilon))
        for k in range(depth):
            states[row, k] = (states[row, k] - mean) * factor * gain[k] + shift[k]


@inlined
def _combine(
    weights: Floats, start: int, steps: tuple[int, int], rows: Floats, terms: int, out: Floats
) -> None:
    """out[i] = the sum over j < terms of weights[start + (i, j) . steps] * rows[j]"""
    last = len(out) - 1
    for i in range(0, len(out), 4):  # four sums at once hide the latency of each
        i1, i2, i3 = smaller(i + 1, last), smaller(i + 2, last), smaller(i + 3, last)
        sum0 = sum1 = sum2 = sum3 = splat(np.float32(0))
        for j in range(terms):
            row, place = load(rows, j, 0, LANES), start + j * steps[1]
            sum0 = multiply_add(splat(weights[np.uintp(place + i * steps[0])]), row, sum0)
            sum1 = multiply_add(splat(weights[np.uintp(place + i1 * steps[0])]), row, sum1)
            sum2 = multiply_add(splat(weights[np.uintp(place + i2 * steps[0])]), row, sum2)
            sum3 = multiply_add(splat(weights[np.uintp(place + i3 * steps[0])]), row, sum3)
        store(out, i, 0, LANES, sum0)
        store(out, i1, 0, LANES, sum1)
        store(out, i2, 0, LANES, sum2)
        store(out, i3, 0, LANES, sum3)


@inlined
def _exponentiate(scores: Floats, flat: Floats, totals: Floats) -> None:
    """The numerators of each lane's softmax, in place. totals[0] gets the denominators."""
    best, minus = load(scores, 0, 0, LANES), splat(np.float32(-1))
    for j in range(len(scores)):
        best = larger(load(scores, j, 0, LANES), best)
    for j in range(len(scores)):
        store(scores, j, 0, LANES, multiply_add(best, minus, load(scores, j, 0, LANES)))
    for k in range(len(scores) * LANES):
        flat[k] = _power_of_polynomial(_EXP, larger(flat[k], np.float32(-20)) * np.float32(1 / 16))
    total = splat(np.float32(0))
    for j in range(len(scores)):
        total = add(total, load(scores, j, 0, LANES))
    store(totals, 0, 0, LANES, total)


@kernel
def _attend(
    projected: Floats,
    offsets: Offsets,
    head: FloatMatrix,
    scores: FloatMatrix,
    flat_scores: Floats,
    totals: FloatMatrix,
    out: FloatMatrix,
) -> None:
    """Each lane is a query, so that a softmax never has to sum across lanes."""
    depth, size = out.shape[1], len(head)
    width, scale = 3 * depth, np.float32(1 / np.sqrt(size))
    for text in range(len(offsets) - 1):
        first, stop = offsets[text], offsets[text + 1]
        own = scores[: stop - first]
        for column in range(0, depth, size):
            keys = first * width + depth + column
            for query in range(first, stop, LANES):
                queries = smaller(stop - query, LANES)
                for lane in range(LANES):
                    start = (query + smaller(lane, queries - 1)) * width + column
                    for k in range(size):
                        head[k, lane] = projected[np.uintp(start + k)] * scale
                _combine(projected, keys, (width, 1), head, size, own)
                _exponentiate(own, flat_scores, totals)
                _combine(projected, keys + depth, (1, width), own, len(own), head)
                for lane in range(queries):
                    share = np.float32(1) / totals[0, lane]
                    for k in range(size):
                        out[np.uintp(query + lane), np.uintp(column + k)] = head[k, lane] * share


def attend(projected: Floats, offsets: Offsets, heads: int) -> Floats:
    """Self-attention within each text. A row of `projected` is a query, a key and a value."""
    out = np.empty((len(projected), projected.shape[1] // 3), np.float32)
    rows = out.shape[1] // heads, np.diff(offsets).max(), 1
    head, scores, totals = (np.empty((count, LANES), np.float32) for count in rows)
    _attend(projected.ravel(), offsets, head, scores, scores.ravel(), totals, out)
    return out
