"""Activations. None ever falls, so the maximum may be taken before it rather than after."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # from the output


ACTIVATIONS = {
    "relu": Activation(lambda x: np.maximum(x, 0), lambda y: y > 0),
    "tanh": Activation(np.tanh, lambda y: 1 - y * y),
    "hard-tanh": Activation(lambda x: np.clip(x, -1, 1), lambda y: np.abs(y) < 1),
}


def softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Array = raised / raised.sum(axis=1, keepdims=True)
    return probabilities


def sigmoid(logits: Array) -> Array:
    probabilities: Array = np.exp(-np.logaddexp(0, -logits))
    return probabilities
