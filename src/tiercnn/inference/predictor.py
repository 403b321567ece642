"""The network with fixed weights, on the calling thread: texts to vectors to logits."""

from collections.abc import Sequence

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError
from tiercnn.inference.table import TABLE_BYTES, Table
from tiercnn.model_file import StoredModel
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.ops.cpu import CpuOps
from tiercnn.text.documents import Encoder
from tiercnn.text.sentences import sentence_spans
from tiercnn.text.tokenizer import CACHED_WORDS, Tokenizer


class Predictor:
    def __init__(
        self, stored: StoredModel, table_bytes: int = TABLE_BYTES, cached_words: int = CACHED_WORDS
    ) -> None:
        self._tensors, self._tiers = tensors, tiers = stored.tensors, stored.manifest.tiers
        self._ops = CpuOps()
        tokenizer = Tokenizer(stored.tokenizer_definition, cached_words)
        if tokenizer.size > len(tensors["words.vectors"]):
            raise TiercnnError("The model has more tokens than word vectors. Train it anew.")
        self.encoder = Encoder(tokenizer, stored.manifest.language)
        vectors, scales = stored.word_vectors, tensors["table.scales"]
        weight, bias = tensors["tier1.weight"], tensors["tier1.bias"]
        self._table = Table(vectors, weight, bias, scales, tiers[0], table_bytes)
        self._output = self._ops.pack(tensors["output.weight"])
        if len(tiers) == 2:
            self._second_weight = self._ops.pack(tensors["tier2.weight"])
            self._second_widths = np.array(tiers[1].widths, np.int32)

    def document_vectors(self, texts: Sequence[str]) -> Floats:
        documents = self.encoder.for_tiers(texts, len(self._tiers))
        features = self._table.features(documents.tokens, documents.sentence_offsets)
        if len(self._tiers) == 1:
            return features
        projected = self._ops.matmul(features, self._second_weight)
        in_order = np.arange(len(features), dtype=np.int32)
        offsets = documents.document_offsets
        maxima = self._ops.window_max(projected, in_order, offsets, self._second_widths)
        return ACTIVATIONS[self._tiers[1].activation].apply(maxima + self._tensors["tier2.bias"])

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
        products = self._ops.matmul(self.document_vectors(texts), self._output)
        return products + self._tensors["output.bias"]
