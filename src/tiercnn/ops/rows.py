"""Kernels on chosen rows of a matrix: reading them, and optimiser steps.

In each step, gradient[i] belongs to weights[rows[i]], and no row is named twice.
"""

import numpy as np

from tiercnn.arrays import Floats, Ids
from tiercnn.ops.kernel import kernel
from tiercnn.ops.signature import FloatMatrix

# State that decays below this becomes zero: arithmetic on denormal numbers is very slow.
_TINY = np.float32(1e-30)
_ZERO = np.float32(0)
_ONE = np.float32(1)


@kernel
def gather(matrix: FloatMatrix, rows: Ids, out: FloatMatrix, first: int, stop: int) -> None:
    for i in range(first, stop):
        row = np.uintp(rows[i])
        for k in range(out.shape[1]):
            out[np.uintp(i), k] = matrix[row, k]


@kernel
def adam(
    weights: FloatMatrix,
    rows: Ids,
    gradient: FloatMatrix,
    means: FloatMatrix,
    squares: FloatMatrix,
    constants: Floats,  # bias-corrected rate, the two decays, epsilon
    first: int,
    stop: int,
) -> None:
    rate, mean_decay, square_decay, epsilon = constants[0], constants[1], constants[2], constants[3]
    for i in range(first, stop):
        row = np.uintp(rows[i])
        for k in range(weights.shape[1]):
            g = gradient[np.uintp(i), k]
            mean = mean_decay * means[row, k] + (_ONE - mean_decay) * g
            square = square_decay * squares[row, k] + (_ONE - square_decay) * g * g
            means[row, k] = _ZERO if abs(mean) < _TINY else mean
            squares[row, k] = _ZERO if square < _TINY else square
            weights[row, k] -= rate * mean / (np.sqrt(square) + epsilon)


@kernel
def adagrad(
    weights: FloatMatrix,
    rows: Ids,
    gradient: FloatMatrix,
    squares: FloatMatrix,
    constants: Floats,  # rate, epsilon
    first: int,
    stop: int,
) -> None:
    rate, epsilon = constants[0], constants[1]
    for i in range(first, stop):
        row = np.uintp(rows[i])
        for k in range(weights.shape[1]):
            g = gradient[np.uintp(i), k]
            squares[row, k] += g * g
            weights[row, k] -= rate * g / (np.sqrt(squares[row, k]) + epsilon)


@kernel
def adadelta(
    weights: FloatMatrix,
    rows: Ids,
    gradient: FloatMatrix,
    squares: FloatMatrix,
    step_squares: FloatMatrix,
    missed_decay: Floats,  # for each of `rows`: the decay of the steps that did not touch it
    constants: Floats,  # rate, decay, epsilon
    first: int,
    stop: int,
) -> None:
    rate, decay, epsilon = constants[0], constants[1], constants[2]
    for i in range(first, stop):
        row, missed = np.uintp(rows[i]), missed_decay[i]
        for k in range(weights.shape[1]):
            g = gradient[np.uintp(i), k]
            square = decay * missed * squares[row, k] + (_ONE - decay) * g * g
            step_square = missed * step_squares[row, k]
            step = g * np.sqrt((step_square + epsilon) / (square + epsilon))
            step_square = decay * step_square + (_ONE - decay) * step * step
            squares[row, k] = _ZERO if square < _TINY else square
            step_squares[row, k] = _ZERO if step_square < _TINY else step_square
            weights[row, k] -= rate * step
