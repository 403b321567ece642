"""Documents as token ids, and the encoder that makes them from texts."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, filter_ragged
from tiercnn.ops.signature import Bytes
from tiercnn.text.boundaries import in_sentences
from tiercnn.text.sentences import (
    UP_TO_LAST_SPACE,
    each_sentence,
    placed_sentences,
    span_of,
    well_formed,
)
from tiercnn.text.tokenizer import BLANK_LINE, Tokenizer

if TYPE_CHECKING:
    from tiercnn.text.alignment import Word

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


class Located(NamedTuple):
    """One text in sentences. A sentence from sentencex may have no tokens."""

    document: Documents
    spans: Array  # (sentences, 2): start and end in the text, without outer white space


@dataclass(frozen=True)
class Encoder:
    tokenizer: Tokenizer
    language: str  # for sentencex
    kinds: Bytes | None = None  # of the tokens. With them the rule finds sentences, not sentencex.

    def for_tiers(self, texts: Sequence[str], tiers: int) -> Documents:
        return self.whole(texts) if tiers == 1 else self.in_sentences(texts)

    def whole(self, texts: Sequence[str]) -> Documents:
        """Each text as a single sentence."""
        tokens, offsets = self.tokens(_stripped(texts))
        return Documents(tokens, offsets, np.arange(len(offsets)))

    def in_sentences(self, texts: Sequence[str]) -> Documents:
        """Every sentence has a token."""
        if self.kinds is not None:
            return Documents(*in_sentences(self.kinds, *self.tokens(_stripped(texts), breaks=True)))
        counts = [0]

        def pieces() -> Iterator[str]:
            for text in _stripped(texts):
                counts.append(counts[-1])
                for piece in each_sentence(text, self.language):
                    counts[-1] += 1
                    yield piece

        tokens, offsets = self.tokens(pieces())
        kept = offsets[1:] > offsets[:-1]
        documents = filter_ragged(np.array(counts, np.int64), kept)
        return Documents(tokens, offsets[np.append(kept, True)], documents)

    def tokens(self, texts: Iterable[str], breaks: bool = False) -> tuple[Ids, Offsets]:
        """As the tokenizer's `encode`, with no more memory for long texts than their ids take."""
        encode = partial(self.tokenizer.encode, breaks=breaks)
        if isinstance(texts, list) and sum(map(len, texts)) <= _CHARACTERS_AT_ONCE:
            return encode(texts)
        tokens, offsets = array("i"), array("q", [0])
        for *others, last in chunks(texts, _PIECES_AT_ONCE, _CHARACTERS_AT_ONCE):
            parts = _parts(last)  # only a chunk's last text can be over the limit
            ids, ends = encode([*others, next(parts)])
            offsets.frombytes((ends[1:] + len(tokens)).tobytes())
            tokens.frombytes(ids.tobytes())
            for part in parts:
                tokens.frombytes(encode([part])[0].tobytes())
            offsets[-1] = len(tokens)
        return np.frombuffer(tokens, np.int32), np.frombuffer(offsets, np.int64)

    def words(self, text: str, tiers: int) -> Iterator["Word"]:
        """A text's words in order, which share out the tokens that so many tiers read."""
        from tiercnn.text.alignment import words_of

        position, [plain] = len(text) - len(text.lstrip()), _stripped([text])
        pieces, has_breaks = _parts(plain), tiers > 1 and self.kinds is not None
        if has_breaks:
            pieces = (x for part in pieces for x in re.split(f"({BLANK_LINE.pattern})", part))
        elif tiers > 1:
            pieces = each_sentence(plain, self.language)
        for piece in pieces:
            if not (has_breaks and BLANK_LINE.fullmatch(piece)):
                ids = self.tokenizer.encode([piece])[0]
                for start, end, count in words_of(self.tokenizer, piece, ids):
                    yield position + start, position + end, count
            position += len(piece)

    def located(self, text: str) -> Located:
        if self.kinds is None:
            placed = [x for x in placed_sentences(text, self.language) if x[1].strip()]
            tokens, offsets = self.tokens([piece for _, piece in placed])
            document = Documents(tokens, offsets, np.array([0, len(placed)]))
        else:
            document = self.in_sentences([text])
            starts = self._places(text, document.sentence_offsets[:-1].tolist())
            placed = [(start, text[start:stop]) for start, stop in pairwise([*starts, len(text)])]
        return Located(document, np.array([span_of(*x) for x in placed], int).reshape(-1, 2))

    def _places(self, text: str, firsts: list[int]) -> Iterator[int]:
        """Where the sentences with these first tokens start."""
        words = self.words(text, 2)
        start = end = before = taken = 0
        for first in firsts:
            while first and taken <= first:
                before, (start, end, count) = end, next(words)
                taken += count
            # A mark that gives no token goes with the word that it opens.
            space = UP_TO_LAST_SPACE.match(text, before, start)
            yield space.end() if space else start


def _stripped(texts: Sequence[str]) -> list[str]:
    return [well_formed(text).strip() for text in texts]


def _parts(text: str) -> Iterator[str]:
    """Cut before white space, where no token changes, if there is any within reach."""
    start = 0
    while len(text) - start > _CHARACTERS_AT_ONCE:
        part = text[start : start + _CHARACTERS_AT_ONCE]
        last = max(part.rfind(" "), part.rfind("\n"), 0)
        part = part[:last].rstrip(" \t\r\n") or part  # so that a blank line stays whole
        yield part
        start += len(part)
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
