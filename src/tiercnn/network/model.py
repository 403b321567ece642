"""The whole network: word vectors, a tier over each sentence, a tier over each document, logits."""

from collections.abc import Sequence

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.model_file import TierShape
from tiercnn.network.layers import Backward, Parameters, Tier, dropout, linear
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Documents


class Network:
    """Holds no weights: they are named arrays that each call is given."""

    def __init__(
        self,
        ops: CpuOps,
        shapes: Sequence[TierShape],
        dropout: float = 0.0,
        sentence_dropout: float = 0.0,
    ) -> None:
        self.ops = ops
        self.tiers = [Tier(f"tier{number}", shape) for number, shape in enumerate(shapes, 1)]
        self.dropout, self.sentence_dropout = dropout, sentence_dropout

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
        rng: np.random.Generator | None = None,  # for dropout, in training
        fixed_vectors: bool = False,
    ) -> tuple[Floats, Backward]:
        """Paragraph vectors, and the way from their gradient to that of `vectors`."""
        ops, words = self.ops, (vectors, documents.tokens, documents.sentence_offsets)
        features, through_words = self.tiers[0].forward(ops, parameters, *words, fixed_vectors)
        steps = [through_words]  # features: (sentences, first tier's features)
        if len(self.tiers) == 2:
            features, through_dropout = dropout(features, self.sentence_dropout, rng)
            in_order = np.arange(len(features), dtype=np.int32)
            sentences = features, in_order, documents.document_offsets
            features, through_sentences = self.tiers[1].forward(ops, parameters, *sentences)
            steps += [through_dropout, through_sentences]  # features: (documents, second tier's)
        return features, _through(steps)

    def forward(
        self,
        parameters: Parameters,
        vectors: Floats,
        documents: Documents,
        rng: np.random.Generator | None = None,
        fixed_vectors: bool = False,
    ) -> tuple[Floats, Backward]:
        """As `features`, but on to the logits: (documents, labels)."""
        features, through_tiers = self.features(parameters, vectors, documents, rng, fixed_vectors)
        features, through_dropout = dropout(features, self.dropout, rng)
        logits, through_output = linear(self.ops, parameters, features)
        return logits, _through([through_tiers, through_dropout, through_output])


def _through(steps: list[Backward]) -> Backward:
    def backward(gradient: Floats, gradients: Parameters) -> Floats:
        for step in reversed(steps):
            gradient = step(gradient, gradients)
        return gradient

    return backward
