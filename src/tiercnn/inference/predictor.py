"""The network with fixed weights, on the calling thread: one compiled call from bytes to logits."""

import os
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.inference.table import TABLE_BYTES, Filling, Projection, Rows, look_up
from tiercnn.inference.tiers import Scratch, Tiers, through_tiers
from tiercnn.ops.kernel import kernel, packed
from tiercnn.ops.products import FloatPanels, float_panels
from tiercnn.ops.signature import Bytes, FloatMatrix, IdMatrix
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.boundaries import cut_sentences
from tiercnn.text.documents import Documents
from tiercnn.text.tokenizer import CACHED_WORDS
from tiercnn.text.word_cache import FULL, WordCache, Words, encode_words, fill_gaps, joined
from tiercnn.text.word_pieces import NO_PIECES

if TYPE_CHECKING:
    from tiercnn.ops.simd_product import multiply

_MOST_BYTES = 250_000  # that one call tokenises; more is tokenised in parts first
_NO_ROWS = -2
_NO_BYTES = np.empty(0, np.uint8)
_NO_WORDS = WordCache(1, _NO_BYTES, NO_PIECES).words


class Network(NamedTuple):
    kinds: Bytes  # of the tokens
    projection: Projection
    tiers: Tiers
    output: FloatPanels
    bias: Floats


class Work(NamedTuple):
    """What a call writes on its way. One thread has it at a time."""

    tokens: Ids
    sentences: Offsets
    documents: Offsets
    rows: Ids  # of the table, for each token
    gaps: IdMatrix
    filling: Filling
    scratch: Scratch


class Answers(NamedTuple):
    vectors: Floats  # (texts, features)
    logits: Floats  # (texts, labels)


@kernel
def predict(
    data: Bytes,  # `joined` texts. If it is empty, `work` holds their documents already.
    learnt: int,  # the gaps of a call that stopped at them, to go on from there
    words: Words,
    work: Work,
    table: Rows,
    network: Network,
    vectors: FloatMatrix,  # out, with `logits`
    logits: FloatMatrix,
) -> int:
    """0, or why it stopped: the count of `work.gaps`, FULL for the words, or _NO_ROWS."""
    tokens, sentences, documents, rows, gaps, filling, scratch = work
    texts, is_split = len(vectors), int(len(network.tiers.second.widths) > 0)
    if len(data):
        offsets = documents if is_split else sentences
        if not learnt:
            left_out = encode_words(data, is_split, words, tokens, offsets, gaps)
            if left_out:
                return left_out
        fill_gaps(words, tokens, offsets, texts, gaps, learnt)
        if is_split:
            cut_sentences(network.kinds, tokens, documents, texts, sentences)
        for text in range(0 if is_split else texts + 1):
            documents[text] = text
    if not look_up(table, network.projection, filling, tokens, sentences[documents[texts]], rows):
        return _NO_ROWS
    through_tiers(table.values, rows, sentences, documents, network.tiers, scratch, vectors)
    multiply(vectors, network.bias, len(logits), network.output, logits)
    for text in range(len(logits)):
        for label in range(len(network.bias)):
            logits[text, label] += network.bias[label]
    return 0


class Predictor:
    def __init__(
        self, stored: StoredModel, table_bytes: int = TABLE_BYTES, cached_words: int = CACHED_WORDS
    ) -> None:
        tensors, tiers = stored.tensors, stored.architecture.tiers
        self.encoder, self._tiers = stored.encoder(cached_words), len(tiers)
        self._features, self._labels = tiers[-1].shape.features, len(tensors["output.bias"])
        self._network = network = Network(
            _NO_BYTES if self.encoder.kinds is None else self.encoder.kinds,
            Projection.of(stored.word_vectors, tensors, tiers[0]),
            Tiers.of(tiers, tensors),
            float_panels(tensors["output.weight"]),
            tensors["output.bias"],
        )
        self._whole = packed(network)
        self._first_tier = packed(network._replace(tiers=Tiers.of(tiers[:1], tensors)))
        self._capacity = network.projection.capacity(table_bytes)
        self._table = packed(Rows.empty(network.projection, self._capacity))
        self._reads_bytes = self._tiers == 1 or self.encoder.kinds is not None
        # On loan while in use, as word caches are. Each is there as it is, and packed.
        self._works: deque[tuple[Work, Work]] = deque(maxlen=2 * (os.cpu_count() or 1))

    def answers(self, texts: Sequence[str]) -> Answers:
        vectors = np.empty((len(texts), self._features), np.float32)
        logits = np.empty((len(texts), self._labels), np.float32)
        work, packed_work = loan = self._borrow()
        if not (self._reads_bytes and self._from_bytes(texts, work, packed_work, vectors, logits)):
            documents = self.encoder.for_tiers(texts, self._tiers)
            self._from_documents(documents, work, self._whole, vectors, logits)
        self._works.append(loan)
        return Answers(vectors, logits)

    def sentence_vectors(self, tokens: Ids, offsets: Offsets) -> Floats:
        """(sentences, features of the first tier)"""
        vectors = np.empty((len(offsets) - 1, len(self._network.tiers.scales)), np.float32)
        documents, loan = Documents(tokens, offsets, np.arange(len(offsets))), self._borrow()
        self._from_documents(documents, loan[0], self._first_tier, vectors, vectors[:0])
        self._works.append(loan)
        return vectors

    def _from_bytes(
        self, texts: Sequence[str], work: Work, packed_work: Work, vectors: Floats, logits: Floats
    ) -> bool:
        """False if the texts need more room than there is, or cannot be read word by word."""
        if sum(map(len, texts)) > _MOST_BYTES:
            return False
        tokenizer, data = self.encoder.tokenizer, joined(list(map(str.strip, texts)))
        if len(data) > _MOST_BYTES or not (cache := tokenizer.lend(texts)):
            return False
        others = packed_work, self._table, self._whole, vectors, logits
        stop = predict(data, 0, cache.words, *others)
        if stop > 0 and cache.learn(work.gaps[:stop], tokenizer.ask_library) <= _MOST_BYTES:
            stop = predict(data, stop, cache.words, *others)
        if stop != FULL:
            tokenizer.take_back(cache)
        return stop == 0

    def _from_documents(
        self, documents: Documents, work: Work, network: Network, vectors: Floats, logits: Floats
    ) -> None:
        tokens, table = documents.tokens, self._table
        rows = np.empty_like(tokens)
        work = Work(tokens, *documents.levels, rows, work.gaps, work.filling, work.scratch)
        while predict(_NO_BYTES, 0, _NO_WORDS, work, table, network, vectors, logits) == _NO_ROWS:
            # Start afresh. Threads that still read the old rows keep them alive.
            projection = self._network.projection
            is_used = np.zeros(len(projection.halves), bool)
            is_used[tokens] = True
            table = packed(Rows.empty(projection, max(self._capacity, int(is_used.sum()))))
            self._table = table

    def _borrow(self) -> tuple[Work, Work]:
        try:
            return self._works.pop()
        except IndexError:
            # For a token a byte, and as many again in gaps. Unwritten pages take no memory.
            tokens, rows = (np.empty(2 * _MOST_BYTES, np.int32) for _ in range(2))
            sentences, documents = (np.zeros(2 * _MOST_BYTES, np.int64) for _ in range(2))
            scratch = Filling.of(self._network.projection), Scratch.of(self._network.tiers)
            gaps = np.empty((_MOST_BYTES, 3), np.int32)
            work = Work(tokens, sentences, documents, rows, gaps, *scratch)
            return work, packed(work)
