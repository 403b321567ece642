"""Documents as token ids, and the encoder that makes them from texts."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, filter_ragged
from tiercnn.text.sentences import each_sentence, split_sentences, well_formed
from tiercnn.text.tokenizer import Tokenizer

# More than this is tokenised in parts. It is above any ordinary chunk of texts.
_PIECES_AT_ONCE, _CHARACTERS_AT_ONCE = 50_000, 250_000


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

    texts: Iterable[str]  # some may be blank; those of long documents are made as they are read
    offsets: Sequence[int]  # of each document's, once `texts` has been read


@dataclass(frozen=True)
class Encoder:
    tokenizer: Tokenizer
    language: str

    def split(self, texts: Sequence[str], tiers: int) -> Pieces:
        texts = [well_formed(text).strip() for text in texts]
        if tiers == 1:
            return Pieces(texts, range(len(texts) + 1))
        pieces, offsets = [], [0]
        if max(map(len, texts), default=0) > _CHARACTERS_AT_ONCE:
            return Pieces(self._as_they_are_read(texts, offsets), offsets)
        for text in texts:
            pieces += split_sentences(text, self.language)
            offsets.append(len(pieces))
        return Pieces(pieces, offsets)

    def _as_they_are_read(self, texts: Sequence[str], offsets: list[int]) -> Iterator[str]:
        for text in texts:
            offsets.append(offsets[-1])
            for piece in each_sentence(text, self.language):
                offsets[-1] += 1
                yield piece

    def tokens(self, texts: Iterable[str]) -> tuple[Ids, Offsets]:
        """As the tokenizer's `encode`, with no more memory for long texts than their ids take."""
        if isinstance(texts, list) and sum(map(len, texts)) <= _CHARACTERS_AT_ONCE:
            return self.tokenizer.encode(texts)
        tokens, offsets = array("i"), array("q", [0])
        for *others, last in chunks(texts, _PIECES_AT_ONCE, _CHARACTERS_AT_ONCE):
            parts = _parts(last)  # only a chunk's last text can be over the limit
            ids, ends = self.tokenizer.encode([*others, next(parts)])
            offsets.frombytes((ends[1:] + len(tokens)).tobytes())
            tokens.frombytes(ids.tobytes())
            for part in parts:
                tokens.frombytes(self.tokenizer.encode([part])[0].tobytes())
            offsets[-1] = len(tokens)
        return np.frombuffer(tokens, np.int32), np.frombuffer(offsets, np.int64)

    def whole(self, texts: Sequence[str]) -> Documents:
        """Each text as a single sentence."""
        tokens, offsets = self.tokens(self.split(texts, 1).texts)
        return Documents(tokens, offsets, np.arange(len(offsets)))

    def in_sentences(self, texts: Sequence[str]) -> tuple[Documents, Array]:
        """The texts by sentence, and a mask of the splitter's pieces that have a token."""
        return self.in_pieces(self.split(texts, 2))

    def in_pieces(self, pieces: Pieces) -> tuple[Documents, Array]:
        """As `in_sentences`, for texts that are split already."""
        tokens, offsets = self.tokens(pieces.texts)
        kept, documents = offsets[1:] > offsets[:-1], np.array(pieces.offsets, np.int64)
        if np.count_nonzero(kept) < len(kept):
            offsets, documents = offsets[np.append(kept, True)], filter_ragged(documents, kept)
        return Documents(tokens, offsets, documents), kept

    def for_tiers(self, texts: Sequence[str], tiers: int) -> Documents:
        return self.whole(texts) if tiers == 1 else self.in_sentences(texts)[0]


def _parts(text: str) -> Iterator[str]:
    """Cut before a space or line break, where no token changes, if there is one within reach."""
    start = 0
    while len(text) - start > _CHARACTERS_AT_ONCE:
        reach = start + _CHARACTERS_AT_ONCE
        cuts = (text.rfind(space, start + 1, reach) for space in " \n")
        stop = next((cut for cut in cuts if cut > 0), reach)
        yield text[start:stop]
        start = stop
    yield text[start:]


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
