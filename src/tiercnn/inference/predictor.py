"""The network with fixed weights, on the calling thread: texts to vectors to logits."""

from collections.abc import Sequence

import numpy as np

from tiercnn.arrays import Array, Floats, Offsets
from tiercnn.errors import TiercnnError
from tiercnn.inference.table import TABLE_BYTES, Table
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.network.architecture import Tier
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import StoredModel
from tiercnn.storage.tensor_file import Tensors
from tiercnn.text.documents import Encoder
from tiercnn.text.sentences import sentence_spans
from tiercnn.text.tokenizer import CACHED_WORDS, Tokenizer


class PackedTier:
    """A tier over vectors, whose weight is laid out once for many products."""

    def __init__(self, ops: CpuOps, tensors: Tensors, tier: Tier) -> None:
        self._ops, self._activation = ops, ACTIVATIONS[tier.shape.activation]
        self._weight, self._bias = ops.pack(tensors[tier.weight]), tensors[tier.bias]
        self._widths = np.array(tier.shape.widths, np.int32)

    def features(self, vectors: Floats, offsets: Offsets) -> Floats:
        projected = self._ops.matmul(vectors, self._weight)
        in_order = np.arange(len(vectors), dtype=np.int32)
        maxima = self._ops.window_max(projected, in_order, offsets, self._widths)
        return self._activation.apply(maxima + self._bias)


class Predictor:
    def __init__(
        self, stored: StoredModel, table_bytes: int = TABLE_BYTES, cached_words: int = CACHED_WORDS
    ) -> None:
        self._ops, tensors = CpuOps(), stored.tensors
        tokenizer = Tokenizer(stored.tokenizer_definition, cached_words)
        if tokenizer.size > len(tensors["words.vectors"]):
            raise TiercnnError("The model has more tokens than word vectors. Train it anew.")
        self.encoder = Encoder(tokenizer, stored.manifest.language)
        bottom, *upper = stored.architecture.tiers
        self._table = Table(stored.word_vectors, tensors, bottom, table_bytes)
        self._tiers: list[Table | PackedTier] = [self._table]
        self._tiers += [PackedTier(self._ops, tensors, tier) for tier in upper]
        self._output, self._bias = self._ops.pack(tensors["output.weight"]), tensors["output.bias"]

    def document_vectors(self, texts: Sequence[str]) -> Floats:
        documents = self.encoder.for_tiers(texts, len(self._tiers))
        inputs: Array = documents.tokens
        for tier, offsets in zip(self._tiers, documents.levels, strict=False):
            inputs = tier.features(inputs, offsets)
        return inputs

    def sentence_vectors(self, texts: Sequence[str]) -> tuple[Floats, Array]:
        """A vector for each sentence, and its (text's position, start, end)."""
        documents, kept = self.encoder.in_sentences(texts)
        places = [
            (row, *span)
            for row, text in enumerate(texts)
            for span in sentence_spans(text, self.encoder.language)
        ]
        vectors = self._table.features(documents.tokens, documents.sentence_offsets)
        return vectors, np.array(places, np.int64).reshape(-1, 3)[kept]

    def logits(self, texts: Sequence[str]) -> Floats:
        return self._ops.matmul(self.document_vectors(texts), self._output) + self._bias
