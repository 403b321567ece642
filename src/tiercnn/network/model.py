"""The whole network: word vectors, a tier over each sentence, a tier over each document, logits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.model_file import TierShape
from tiercnn.network.layers import Backward, Parameters, Tier, dropout, linear
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Documents

SENTENCE_OUTPUT = "sentences"  # a second output layer, on sentence vectors, that only training has


@dataclass(frozen=True)
class Training:
    """How a training pass differs from a plain one."""

    rng: np.random.Generator | None = None
    dropout: float = 0.0
    sentence_dropout: float = 0.0
    rounded: bool = False  # forward products are of bytes
    fixed_vectors: bool = False  # the word vectors' gradient is not needed
    # From each sentence's own logits to their gradient, which joins that from the tier above.
    sentence_gradient: Callable[[Floats], Floats] | None = None


_PLAIN = Training()


class Network:
    """Holds no weights: they are named arrays that each call is given."""

    def __init__(self, ops: CpuOps, shapes: Sequence[TierShape]) -> None:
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
        how: Training = _PLAIN,
    ) -> tuple[Floats, Backward]:
        """Paragraph vectors, and the way from their gradient to that of `vectors`."""
        ops, words = self.ops, (vectors, documents.tokens, documents.sentence_offsets)
        features, through_words = self.tiers[0].forward(
            ops, parameters, *words, how.fixed_vectors, how.rounded
        )  # (sentences, first tier's features)
        if len(self.tiers) == 1:
            return features, through_words
        features, through_dropout = dropout(features, how.sentence_dropout, how.rng)
        steps = [through_words, through_dropout]
        if how.sentence_gradient:
            logits, through_output = linear(ops, parameters, SENTENCE_OUTPUT, features)
            d_logits = how.sentence_gradient(logits)
            steps.append(lambda above, gradients: above + through_output(d_logits, gradients))
        sentences = features, np.arange(len(features), dtype=np.int32), documents.document_offsets
        features, through_sentences = self.tiers[1].forward(
            ops, parameters, *sentences, rounded=how.rounded
        )  # (documents, second tier's features)
        return features, _through([*steps, through_sentences])

    def forward(
        self, parameters: Parameters, vectors: Floats, documents: Documents, how: Training = _PLAIN
    ) -> tuple[Floats, Backward]:
        """As `features`, but on to the logits: (documents, labels)."""
        features, through_tiers = self.features(parameters, vectors, documents, how)
        features, through_dropout = dropout(features, how.dropout, how.rng)
        logits, through_output = linear(self.ops, parameters, "output", features)
        return logits, _through([through_tiers, through_dropout, through_output])


def _through(steps: list[Backward]) -> Backward:
    def backward(gradient: Floats, gradients: Parameters) -> Floats:
        for step in reversed(steps):
            gradient = step(gradient, gradients)
        return gradient

    return backward
