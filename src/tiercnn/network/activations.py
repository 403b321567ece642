"""Activations. None ever falls, so the maximum may be taken before it rather than after."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array, library_of


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # from the output


ACTIVATIONS = {
    "relu": Activation(lambda x: x.clip(0, None), lambda y: y > 0),
    "tanh": Activation(lambda x: library_of(x).tanh(x), lambda y: 1 - y * y),
    "hard-tanh": Activation(lambda x: x.clip(-1, 1), lambda y: abs(y) < 1),
}


def softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Array = raised / raised.sum(axis=1, keepdims=True)
    return probabilities


def softplus(logits: Array) -> Array:
    xp = library_of(logits)
    smooth: Array = xp.logaddexp(xp.zeros_like(logits), logits)
    return smooth


def sigmoid(logits: Array) -> Array:
    probabilities: Array = library_of(logits).exp(-softplus(-logits))
    return probabilities
