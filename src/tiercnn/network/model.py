"""The whole network: word vectors, a tier over each sentence, a tier over each document, logits."""

from collections.abc import Sequence

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.model_file import TierShape
from tiercnn.network.layers import PLAIN, Backward, Mode, Parameters, Tier, dropout, linear
from tiercnn.ops.interface import Ops
from tiercnn.text.documents import Documents

SENTENCE_OUTPUT = "sentences"  # a second output layer, on sentence vectors, that only training has


class Network:
    """Holds no weights: they are named arrays that each call is given."""

    def __init__(self, ops: Ops, shapes: Sequence[TierShape]) -> None:
        self.ops = ops
        self.tiers = [Tier(f"tier{number}", shape) for number, shape in enumerate(shapes, 1)]

    def initial(self, depth: int, labels: int, rng: np.random.Generator) -> Parameters:
        parameters: Parameters = {}
        for tier in self.tiers:
            parameters |= tier.initial(depth, rng)
            depth = tier.shape.features
        weight = rng.uniform(-1, 1, (labels, depth)) / np.sqrt(depth)
        parameters["output.weight"] = weight.astype(np.float32)
        parameters["output.bias"] = np.zeros(labels, np.float32)
        return parameters

    def features(
        self,
        parameters: Parameters,
        vectors: Floats,  # (distinct tokens, depth)
        documents: Documents,  # its tokens index `vectors`
        mode: Mode = PLAIN,
    ) -> tuple[Floats, Backward]:
        """Paragraph vectors, and the way from their gradient to that of `vectors`."""
        ops, words = self.ops, (vectors, documents.tokens, documents.sentence_offsets)
        features, through_words = self.tiers[0].forward(
            ops, parameters, *words, mode, mode.fixed_vectors
        )  # (sentences, first tier's features)
        if len(self.tiers) == 1:
            return features, through_words
        features, through_dropout = dropout(ops, features, mode.sentence_dropout, mode.rng)
        steps = [through_words, through_dropout]
        if mode.sentence_gradient:
            logits, through_output = linear(ops, parameters, SENTENCE_OUTPUT, features)
            d_logits = mode.sentence_gradient(logits)
            steps.append(lambda above, gradients: above + through_output(d_logits, gradients))
        sentences = features, np.arange(len(features), dtype=np.int32), documents.document_offsets
        features, through_sentences = self.tiers[1].forward(
            ops, parameters, *sentences, mode
        )  # (documents, second tier's features)
        return features, _through([*steps, through_sentences])

    def forward(
        self, parameters: Parameters, vectors: Floats, documents: Documents, mode: Mode = PLAIN
    ) -> tuple[Floats, Backward]:
        """As `features`, but on to the logits: (documents, labels)."""
        features, through_tiers = self.features(parameters, vectors, documents, mode)
        features, through_dropout = dropout(self.ops, features, mode.dropout, mode.rng)
        logits, through_output = linear(self.ops, parameters, "output", features)
        return logits, _through([through_tiers, through_dropout, through_output])


def _through(steps: list[Backward]) -> Backward:
    def backward(gradient: Floats, gradients: Parameters) -> Floats:
        for step in reversed(steps):
            gradient = step(gradient, gradients)
        return gradient

    return backward
