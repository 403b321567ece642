"""A batch: documents whose tokens are numbered within it, so that each is projected once."""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets
from tiercnn.ops.compiler import kernel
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
        arrays = corpus.tokens, corpus.sentence_offsets, corpus.document_offsets
        assembled = _assemble(*arrays, rows, token_dropout, key)
        return cls(assembled[0], Documents(*assembled[1:]))


@kernel
def _mix(number: np.uint64) -> np.uint64:
    """The SplitMix64 hash."""
    number = (number ^ (number >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ (number >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return number ^ (number >> np.uint64(31))


@kernel
def _assemble(
    tokens: Ids, sentences: Offsets, documents: Offsets, rows: Array, dropout: float, key: int
) -> tuple[Ids, Ids, Offsets, Offsets]:
    """Gather and renumber the rows' tokens. In NumPy this took a twentieth of a short step."""
    sentence_count = token_count = 0
    for row in rows:
        sentence_count += documents[row + 1] - documents[row]
        token_count += sentences[documents[row + 1]] - sentences[documents[row]]
    size = 2
    while size < 2 * token_count:
        size *= 2
    slots = np.zeros(size, np.int32)  # a hash table from a token to its number + 1
    distinct, index = np.empty(token_count, np.int32), np.empty(token_count, np.int32)
    sentence_offsets = np.zeros(sentence_count + 1, np.int64)
    document_offsets = np.zeros(len(rows) + 1, np.int64)
    draw = np.uint64(key)
    found = written = closed = 0
    for number, row in enumerate(rows):
        for sentence in range(documents[row], documents[row + 1]):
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
        document_offsets[number + 1] = closed
    return distinct[:found], index[:written], sentence_offsets, document_offsets
