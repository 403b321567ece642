"""Documents as token ids, and the encoder that makes them from texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, filter_ragged, offsets_of
from tiercnn.text.sentences import split_sentences, well_formed
from tiercnn.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Documents:
    """Tokens within sentences within documents. For one tier, a document is one "sentence"."""

    tokens: Ids
    sentence_offsets: Offsets  # into tokens
    document_offsets: Offsets  # into sentences

    def __len__(self) -> int:
        return len(self.document_offsets) - 1

    @property
    def levels(self) -> tuple[Offsets, Offsets]:
        """The offsets over which each tier pools, from the bottom up."""
        return self.sentence_offsets, self.document_offsets


@dataclass(frozen=True)
class Encoder:
    tokenizer: Tokenizer
    language: str

    def whole(self, texts: Sequence[str]) -> Documents:
        """Each text as a single sentence."""
        tokens, offsets = self.tokenizer.encode([well_formed(text).strip() for text in texts])
        return Documents(tokens, offsets, np.arange(len(offsets)))

    def in_sentences(self, texts: Sequence[str]) -> tuple[Documents, Array]:
        """The texts by sentence, and a mask of the splitter's pieces that have a token."""
        pieces = [split_sentences(well_formed(text).strip(), self.language) for text in texts]
        return self.in_pieces(pieces)

    def in_pieces(self, pieces: list[list[str]]) -> tuple[Documents, Array]:
        """As `in_sentences`, for texts that are split already."""
        tokens, offsets = self.tokenizer.encode(list(chain.from_iterable(pieces)))
        kept = offsets[1:] > offsets[:-1]
        document_offsets = filter_ragged(offsets_of(list(map(len, pieces))), kept)
        return Documents(tokens, np.append(offsets[:-1][kept], len(tokens)), document_offsets), kept

    def for_tiers(self, texts: Sequence[str], tiers: int) -> Documents:
        return self.whole(texts) if tiers == 1 else self.in_sentences(texts)[0]


def chunks(texts: Iterable[str], most_texts: int, most_characters: int) -> Iterator[list[str]]:
    """Consecutive groups of texts, each closed on reaching either limit."""
    chunk: list[str] = []
    characters = 0
    for text in texts:
        chunk.append(text)
        characters += len(text)
        if len(chunk) == most_texts or characters >= most_characters:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
