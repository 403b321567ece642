"""Layers. Each is a forward pass that hands back its own backward pass.

A backward pass takes the gradient of the output and returns that of the input. It puts its
weights' gradients into the dictionary that it is given.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.model_file import TierShape
from tiercnn.network.activations import ACTIVATIONS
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
    chords: bool = False


PLAIN = Mode()


@dataclass(frozen=True)
class Tier:
    """Convolution, max-pooling and activation: a ragged batch of vectors to one vector an item."""

    name: str
    shape: TierShape

    def initial(self, depth: int, rng: np.random.Generator) -> Parameters:
        widths, filters = np.array(self.shape.widths), self.shape.filters
        limits = np.repeat(1 / np.sqrt(widths * depth), widths * filters)[:, None]
        weight = rng.uniform(-1, 1, (self.shape.columns, depth)) * limits
        return {
            f"{self.name}.weight": weight.astype(np.float32),
            f"{self.name}.bias": np.zeros(self.shape.features, np.float32),
        }

    def forward(
        self,
        ops: Ops,
        parameters: Parameters,
        vectors: Floats,  # (distinct vectors, depth)
        index: Ids,  # (positions,): the row of `vectors` at each
        offsets: Offsets,  # (items + 1,)
        mode: Mode = PLAIN,
        fixed_input: bool = False,  # then the input's gradient is not computed, and is empty
    ) -> tuple[Floats, Backward]:
        weight, widths = parameters[f"{self.name}.weight"], np.array(self.shape.widths, np.int32)
        activation = ACTIVATIONS[self.shape.activation]
        maxima, through_windows = ops.best_windows(
            vectors, weight, index, offsets, widths, mode.rounded
        )
        sums = maxima + parameters[f"{self.name}.bias"]
        features = activation.apply(sums)  # (items, features)

        def backward(d_features: Floats, gradients: Parameters) -> Floats:
            slope = features / (sums + (sums == 0)) if mode.chords else activation.slope(features)
            d_maxima = d_features * slope
            d_weight, d_vectors = through_windows(d_maxima, not fixed_input)
            gradients[f"{self.name}.weight"] = d_weight
            gradients[f"{self.name}.bias"] = d_maxima.sum(axis=0)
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
    ops: Ops, inputs: Floats, rate: float, rng: np.random.Generator | None
) -> tuple[Floats, Backward]:
    """Without a generator, nothing is dropped."""
    if rng is None or rate == 0:
        return inputs, lambda d_outputs, gradients: d_outputs
    mask = ops.dropout_mask(inputs.shape, rate, rng)
    return inputs * mask, lambda d_outputs, gradients: d_outputs * mask
