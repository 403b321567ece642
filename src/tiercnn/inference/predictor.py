"""The network with fixed weights, on the calling thread: texts to vectors to logits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError
from tiercnn.inference.table import TABLE_BYTES, Table, fill_rows
from tiercnn.inference.tiers import (
    Filters,
    one_tier,
    through_one_tier,
    through_two_tiers,
    two_tiers,
)
from tiercnn.ops.products import float_panels, multiply_floats, short_panels
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.documents import Encoder, Pieces
from tiercnn.text.tokenizer import CACHED_WORDS, Tokenizer


def largest_kernels(stored: StoredModel) -> list[Any]:
    """Those of a prediction that come after tokenising, in order."""
    return [fill_rows, through_two_tiers if len(stored.manifest.tiers) > 1 else through_one_tier]


class Predictor:
    def __init__(
        self, stored: StoredModel, table_bytes: int = TABLE_BYTES, cached_words: int = CACHED_WORDS
    ) -> None:
        tensors, (bottom, *upper) = stored.tensors, stored.architecture.tiers
        tokenizer = Tokenizer(stored.tokenizer_definition, cached_words, is_checked=True)
        if tokenizer.size > len(tensors["words.vectors"]):
            raise TiercnnError("The model has more tokens than word vectors. Train it anew.")
        self.encoder = Encoder(tokenizer, stored.manifest.language)
        self._table = Table(stored.word_vectors, tensors, bottom, table_bytes)
        self._filters = Filters.of(bottom, tensors)
        self._upper = [(Filters.of(x, tensors), short_panels(tensors[x.weight])) for x in upper]
        self._output, self._bias = float_panels(tensors["output.weight"]), tensors["output.bias"]

    def split(self, texts: Sequence[str]) -> Pieces:
        """The texts as the first tier reads them. This holds the GIL throughout."""
        return self.encoder.split(texts, 1 + len(self._upper))

    def prepared(self, pieces: Pieces) -> Callable[[], Floats]:
        """Tokenise and look up. What is returned gives the documents' vectors, free of the GIL."""
        if not self._upper:
            tokens, offsets = self.encoder.tokens(pieces.texts)
            return partial(one_tier, self._table.look_up(tokens, offsets), self._filters)
        documents, _ = self.encoder.in_pieces(pieces)
        batch = self._table.look_up(documents.tokens, documents.sentence_offsets)
        return partial(two_tiers, batch, self._filters, documents.document_offsets, *self._upper[0])

    def sentence_vectors(self, sentences: list[str]) -> tuple[Floats, Array]:
        """A vector for each sentence that has a token, and a mask of those."""
        documents, kept = self.encoder.in_pieces(Pieces(sentences, [0, len(sentences)]))
        batch = self._table.look_up(documents.tokens, documents.sentence_offsets)
        return one_tier(batch, self._filters), kept

    def logits(self, vectors: Floats) -> Floats:
        out = np.empty((len(vectors), len(self._bias)), np.float32)
        multiply_floats(vectors, self._output, out)
        out += self._bias
        return out
