"""Documents as token ids, and the encoder that makes them from texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, filter_ragged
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


class Pieces(NamedTuple):
    """Texts that are split for a first tier, and not yet tokenised."""

    texts: list[str]  # some may be blank
    offsets: Sequence[int]  # of each document's


@dataclass(frozen=True)
class Encoder:
    tokenizer: Tokenizer
    language: str

    def split(self, texts: Sequence[str], tiers: int) -> Pieces:
        texts = [well_formed(text).strip() for text in texts]
        if tiers == 1:
            return Pieces(texts, range(len(texts) + 1))
        pieces, offsets = [], [0]
        for text in texts:
            pieces += split_sentences(text, self.language)
            offsets.append(len(pieces))
        return Pieces(pieces, offsets)

    def whole(self, texts: Sequence[str]) -> Documents:
        """Each text as a single sentence."""
        tokens, offsets = self.tokenizer.encode(self.split(texts, 1).texts)
        return Documents(tokens, offsets, np.arange(len(offsets)))

    def in_sentences(self, texts: Sequence[str]) -> tuple[Documents, Array]:
        """The texts by sentence, and a mask of the splitter's pieces that have a token."""
        return self.in_pieces(self.split(texts, 2))

    def in_pieces(self, pieces: Pieces) -> tuple[Documents, Array]:
        """As `in_sentences`, for texts that are split already."""
        tokens, offsets = self.tokenizer.encode(pieces.texts)
        kept, documents = offsets[1:] > offsets[:-1], np.array(pieces.offsets, np.int64)
        if np.count_nonzero(kept) < len(kept):
            offsets, documents = offsets[np.append(kept, True)], filter_ragged(documents, kept)
        return Documents(tokens, offsets, documents), kept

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
