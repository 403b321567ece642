"""A batch: documents whose tokens are numbered within it, so that each is projected once."""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, offsets_of
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.text.documents import Documents


@dataclass(frozen=True)
class Batch:
    distinct_tokens: Ids  # in the order in which they first appear
    documents: Documents  # its tokens index `distinct_tokens`

    @classmethod
    def of(
        cls, corpus: Documents, rows: Array, token_dropout: float = 0.0, key: int = 0
    ) -> "Batch":
        """Each token is deleted with that probability. `key` decides which."""
        rows = np.asarray(rows, np.int64)
        sentences, documents = corpus.sentence_offsets, corpus.document_offsets
        first, stop = documents[rows], documents[rows + 1]
        tokens = int((sentences[stop] - sentences[first]).sum())
        slots, distinct = np.zeros(2 << tokens.bit_length(), np.int32), np.empty(tokens, np.int32)
        counted = offsets_of(stop - first)
        index, offsets = np.empty(tokens, np.int32), np.zeros(counted[-1] + 1, np.int64)
        source = corpus.tokens, sentences, first, stop
        found = _assemble(*source, token_dropout, key, slots, distinct, index, offsets)
        return cls(distinct[:found], Documents(index[: offsets[-1]], offsets, counted))


@inlined
def _mix(number: np.uint64) -> np.uint64:
    """The SplitMix64 hash."""
    number = (number ^ (number >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ (number >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return number ^ (number >> np.uint64(31))


@kernel
def _assemble(
    tokens: Ids,
    sentences: Offsets,
    first: Offsets,  # with `stop`, each document's sentences
    stop: Offsets,
    dropout: float,
    key: int,
    slots: Ids,  # zeros, for a hash table from a token to its number + 1
    distinct: Ids,  # out, with the next two
    index: Ids,
    sentence_offsets: Offsets,
) -> int:
    """Gather, renumber and count tokens. In NumPy this took a twentieth of a short step."""
    draw, size = np.uint64(key), len(slots)
    found = written = closed = 0
    for row in range(len(first)):
        for sentence in range(first[row], stop[row]):
            for place in range(sentences[sentence], sentences[sentence + 1]):
                draw += np.uint64(0x9E3779B97F4A7C15)
                if _mix(draw) < dropout * 2.0**64:
                    continue
                token = tokens[place]
                slot = np.intp(_mix(np.uint64(token)) & np.uint64(size - 1))
                while slots[slot] and distinct[slots[slot] - 1] != token:
                    slot = (slot + 1) & (size - 1)
                if not slots[slot]:
                    distinct[found] = token
                    found += 1
                    slots[slot] = found
                index[written] = slots[slot] - 1
                written += 1
            closed += 1
            sentence_offsets[closed] = written
    return found
