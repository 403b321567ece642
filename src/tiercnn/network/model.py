"""The whole network: word vectors, a tier over each sentence, a tier over each document, logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Floats, Ids
from tiercnn.model_file import TierShape
from tiercnn.network.layers import Backward, Parameters, Tier, dropout, linear
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Documents


@dataclass(frozen=True)
class Batch:
    """Documents whose tokens are numbered within the batch, so that each is projected once."""

    word_rows: Ids  # (distinct tokens,): their rows in the word matrix
    documents: Documents  # its tokens index `word_rows`

    @classmethod
    def of(cls, documents: Documents, row_of_token: Ids | None = None) -> "Batch":
        distinct, index = np.unique(documents.tokens, return_inverse=True)
        offsets = documents.sentence_offsets, documents.document_offsets
        rows = distinct if row_of_token is None else row_of_token[distinct]
        return cls(rows, Documents(index.astype(np.int32), *offsets))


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

    def forward(
        self,
        parameters: Parameters,
        vectors: Floats,  # (distinct tokens, depth)
        documents: Documents,  # its tokens index `vectors`
        rng: np.random.Generator | None = None,  # for dropout, in training
        fixed_vectors: bool = False,
    ) -> tuple[Floats, Backward]:
        """Logits (documents, labels), and the way from their gradient to that of `vectors`."""
        ops, words = self.ops, (vectors, documents.tokens, documents.sentence_offsets)
        features, through_words = self.tiers[0].forward(ops, parameters, *words, fixed_vectors)
        steps = [through_words]  # features: (sentences, first tier's features)
        if len(self.tiers) == 2:
            features, through_dropout = dropout(features, self.sentence_dropout, rng)
            in_order = np.arange(len(features), dtype=np.int32)
            sentences = features, in_order, documents.document_offsets
            features, through_sentences = self.tiers[1].forward(ops, parameters, *sentences)
            steps += [through_dropout, through_sentences]  # features: (documents, second tier's)
        features, through_dropout = dropout(features, self.dropout, rng)
        logits, through_output = linear(ops, parameters, features)
        steps += [through_dropout, through_output]

        def backward(gradient: Floats, gradients: Parameters) -> Floats:
            for step in reversed(steps):
                gradient = step(gradient, gradients)
            return gradient

        return logits, backward
