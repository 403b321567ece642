"""Layers. Each forward function returns its output and its backward function.

A backward pass takes the gradient of the output and returns that of the input. It puts its
weights' gradients into the dictionary that it is given.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.network.architecture import Tier
from tiercnn.ops.interface import Ops

Parameters = dict[str, Floats]
Backward = Callable[[Floats, Parameters], Floats]


@dataclass(frozen=True)
class Mode:
    """How a pass that trains or explains differs from a plain one."""

    rng: np.random.Generator | None = None
    dropout: float = 0.0
    sentence_dropout: float = 0.0
    rounded: bool = False  # forward products are of bytes
    fixed_vectors: bool = False  # the word vectors' gradient is not needed
    # From each sentence's own logits to their gradient, which joins that from the tier above.
    sentence_gradient: Callable[[Floats], Floats] | None = None
    # Go back through an activation by output / input. For ReLU that is its slope.
    secant_slopes: bool = False
    masks: dict[str, Floats] = field(default_factory=dict)  # a second pass drops the same features


PLAIN = Mode()


def convolution(
    ops: Ops,
    parameters: Parameters,
    tier: Tier,
    vectors: Floats,  # (distinct vectors, depth)
    index: Ids,  # (positions,): the row of `vectors` at each
    offsets: Offsets,  # (items + 1,)
    mode: Mode = PLAIN,
    fixed_input: bool = False,  # then the input's gradient is not computed, and is empty
) -> tuple[Floats, Backward]:
    widths, activation = np.array(tier.shape.widths, np.int32), ACTIVATIONS[tier.shape.activation]
    maxima, through_windows = ops.best_windows(
        vectors, parameters[tier.weight], index, offsets, widths, mode.rounded
    )
    sums = maxima + parameters[tier.bias]
    features = activation.apply(sums)  # (items, features)

    def backward(d_features: Floats, gradients: Parameters) -> Floats:
        secant = mode.secant_slopes
        slopes = features / (sums + (sums == 0)) if secant else activation.slope(features)
        d_maxima = d_features * slopes
        gradients[tier.weight], d_vectors = through_windows(d_maxima, not fixed_input)
        gradients[tier.bias] = d_maxima.sum(axis=0)
        return d_vectors

    return features, backward


def linear(ops: Ops, parameters: Parameters, name: str, inputs: Floats) -> tuple[Floats, Backward]:
    weight = parameters[f"{name}.weight"]  # (labels, features)

    def backward(d_logits: Floats, gradients: Parameters) -> Floats:
        gradients[f"{name}.weight"] = ops.matmul(d_logits.T, inputs.T)
        gradients[f"{name}.bias"] = d_logits.sum(axis=0)
        return ops.matmul(d_logits, weight.T)

    return ops.matmul(inputs, weight) + parameters[f"{name}.bias"], backward


def dropout(
    ops: Ops, name: str, inputs: Floats, rate: float, mode: Mode
) -> tuple[Floats, Backward]:
    """Inverted dropout. Without a generator, nothing is dropped."""
    if mode.rng is None or rate == 0:
        return inputs, lambda d_outputs, gradients: d_outputs
    if name not in mode.masks:
        mode.masks[name] = ops.dropout_mask(inputs.shape, rate, mode.rng)
    mask = mode.masks[name]
    return inputs * mask, lambda d_outputs, gradients: d_outputs * mask
