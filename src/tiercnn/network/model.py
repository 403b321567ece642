"""The network as training runs it: word vectors through each tier to logits, and back."""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.network.architecture import Architecture
from tiercnn.network.layers import PLAIN, Backward, Mode, Parameters, convolution, dropout, linear
from tiercnn.ops.interface import Ops
from tiercnn.text.documents import Documents

# Parameters that only training has.
WORDS = "words"  # the vectors of the tokens that the data holds
SENTENCE_OUTPUT = "sentences"  # a second output layer, on sentence vectors


def initial_parameters(
    architecture: Architecture, depth: int, outputs: int, rng: np.random.Generator
) -> Parameters:
    """Biases of zero, and weights that are uniform within 1 / sqrt(a unit's inputs)."""
    shapes = architecture.parameter_shapes(depth, outputs)
    parameters = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    for tier in architecture.tiers:
        weight, widths = parameters[tier.weight], np.array(tier.shape.widths)
        limits = np.repeat(1 / np.sqrt(widths * weight.shape[1]), widths * tier.shape.filters)
        weight[:] = rng.uniform(-1, 1, weight.shape) * limits[:, None]
    weight = parameters["output.weight"]
    weight[:] = rng.uniform(-1, 1, weight.shape) / np.sqrt(weight.shape[1])
    return parameters


@dataclass(frozen=True)
class Network:
    """The forward and backward passes. Weights are named arrays that each call is given."""

    ops: Ops
    architecture: Architecture

    def features(
        self,
        parameters: Parameters,
        vectors: Floats,  # (distinct tokens, depth)
        documents: Documents,  # its tokens index `vectors`
        mode: Mode = PLAIN,
    ) -> tuple[Floats, Backward]:
        """The top tier's features, and the backward pass from them to `vectors`."""
        index, fixed_input = documents.tokens, mode.fixed_vectors
        steps: list[Backward] = []
        for tier, offsets in zip(self.architecture.tiers, documents.levels, strict=False):
            if steps:  # `vectors` are now the sentences'
                vectors, backward = self._between_tiers(parameters, vectors, mode)
                steps.append(backward)
                index, fixed_input = np.arange(len(vectors), dtype=np.int32), False
            vectors, backward = convolution(
                self.ops, parameters, tier, vectors, index, offsets, mode, fixed_input
            )  # (items, features)
            steps.append(backward)
        return vectors, _chain(steps)

    def forward(
        self, parameters: Parameters, vectors: Floats, documents: Documents, mode: Mode = PLAIN
    ) -> tuple[Floats, Backward]:
        """As `features`, but on to the logits: (documents, labels)."""
        features, through_tiers = self.features(parameters, vectors, documents, mode)
        features, through_dropout = dropout(self.ops, "output", features, mode.dropout, mode)
        logits, through_output = linear(self.ops, parameters, "output", features)
        return logits, _chain([through_tiers, through_dropout, through_output])

    def _between_tiers(
        self, parameters: Parameters, sentences: Floats, mode: Mode
    ) -> tuple[Floats, Backward]:
        """Dropout, and the sentences' own loss, whose gradient joins that from above."""
        sentences, through_dropout = dropout(
            self.ops, SENTENCE_OUTPUT, sentences, mode.sentence_dropout, mode
        )
        if mode.sentence_gradient is None:
            return sentences, through_dropout
        logits, through_output = linear(self.ops, parameters, SENTENCE_OUTPUT, sentences)
        d_logits = mode.sentence_gradient(logits)
        return sentences, lambda above, gradients: through_dropout(
            above + through_output(d_logits, gradients), gradients
        )


def _chain(steps: list[Backward]) -> Backward:
    def backward(gradient: Floats, gradients: Parameters) -> Floats:
        for step in reversed(steps):
            gradient = step(gradient, gradients)
        return gradient

    return backward
