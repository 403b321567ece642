"""Token ids exactly as the `tokenizers` library gives them, with its answers remembered by word."""

import os
import re
import string
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, offsets_of
from tiercnn.errors import TiercnnError
from tiercnn.text import word_cache
from tiercnn.text.word_cache import WordCache
from tiercnn.text.word_pieces import END, NO_PIECES, word_pieces

CACHED_WORDS = 250_000
BLANK_LINE = re.compile(r"\n[ \t\r]*\n")

# With only these steps, nothing on one side of a space affects the tokens on the other.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled"}
_SPACE_SPLITTERS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


def library_tokenizer(definition: str) -> Any:
    """The library's own encoder for the text of a tokenizer.json."""
    import tokenizers

    try:
        tokenizer: Any = tokenizers.Tokenizer.from_str(definition)
        # From version 1 of the library, encoding needs this step.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # the library raises a bare Exception
        raise TiercnnError(f"The tokenizer cannot be read: {error}") from error


class Tokenizer:
    """Texts to token ids; safe across threads and `fork`. Padding and truncation must be off."""

    def __init__(
        self, definition: str, cached_words: int = CACHED_WORDS, is_checked: bool = False
    ) -> None:
        """`is_checked`: the library has read this definition before, as it has a model's."""
        self._definition, self._cached_words = definition, cached_words
        # It takes a twentieth of a second to load, and most English texts never need it.
        self._library = None if is_checked else library_tokenizer(definition)
        try:
            parsed = msgspec.json.decode(definition)
            self.size = _size(parsed)
            self.unknown_id = _unknown_id(parsed["model"])
            self._roles = _byte_roles(parsed)
            self._pieces = NO_PIECES if self._roles is None else word_pieces(parsed)
            self._joined_space = _joined_space_pattern(parsed)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            library_tokenizer(definition)  # names the fault
            raise
        # A cache is out on loan while it is used. So threads need no lock, and an interruption or
        # a fork never finds one half-written.
        self._caches: deque[WordCache] = deque(maxlen=2 * (os.cpu_count() or 1))

    def encode(self, texts: Sequence[str], breaks: bool = False) -> tuple[Ids, Offsets]:
        """Ragged ids of well-formed texts, with no special tokens added.

        With `breaks`, a blank line gives `word_cache.BREAK`, once or more.
        """
        if not (cache := self.lend(texts)):
            return self._by_paragraph(texts) if breaks else self.ask_library(texts)
        data = word_cache.joined(texts)
        while (encoded := cache.encode(data, len(texts), breaks, self.ask_library)) is None:
            cache = self._new_cache(max(self._cached_words, len(data)))
        self.take_back(cache)
        return encoded

    def lend(self, texts: Sequence[str]) -> WordCache | None:
        """A cache for the caller alone. None if these texts cannot be tokenised word by word."""
        if self._roles is None or (self._joined_space and any(map(self._joined_space, texts))):
            return None
        try:
            return self._caches.pop()
        except IndexError:
            return self._new_cache(self._cached_words)

    def take_back(self, cache: WordCache) -> None:
        self._caches.append(cache)

    def _new_cache(self, words: int) -> WordCache:
        assert self._roles is not None
        return WordCache(words, self._roles, self._pieces)

    def _by_paragraph(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        split = list(map(BLANK_LINE.split, texts))
        ids, offsets = self.ask_library(list(chain.from_iterable(split)))
        firsts = offsets_of(list(map(len, split)))  # each text's first paragraph
        ends = np.delete(offsets, firsts)  # of the paragraphs that a blank line follows
        before = firsts - np.arange(len(firsts))  # the breaks before each text
        return np.insert(ids, ends, word_cache.BREAK), offsets[firsts] + before

    def ask_library(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        # One at a time: a batch would start the library's own threads.
        self._library = self._library or library_tokenizer(self._definition)
        encode = self._library.encode
        ids = [encode(text, add_special_tokens=False).ids for text in texts]
        offsets = offsets_of(np.fromiter(map(len, ids), np.int64, len(ids)))
        return np.fromiter(chain.from_iterable(ids), np.int32, offsets[-1]), offsets


def spellings(definition: str) -> dict[int, tuple[str, bool]]:
    """For each token of a tokenizer.json: its text without marks, and whether it starts a word."""
    parsed = msgspec.json.decode(definition)
    ids = parsed["model"]["vocab"]
    if not isinstance(ids, dict):
        ids = {token: number for number, (token, _) in enumerate(ids)}
    ids |= {token["content"]: token["id"] for token in parsed.get("added_tokens") or []}
    # SentencePiece and byte-level BPE mark the pieces that start a word, and WordPiece the others.
    opening, found = next((mark for mark in "▁Ġ" if {mark, f"{mark}a"} <= ids.keys()), ""), {}
    for token, number in ids.items():
        is_first = token.startswith(opening) and not token.startswith("##")
        found[number] = token.removeprefix(opening if is_first else "##"), is_first
    return found


def _size(definition: dict[str, Any]) -> int:
    """One more than the largest id."""
    vocabulary = definition["model"]["vocab"]
    ids = vocabulary.values() if isinstance(vocabulary, dict) else [len(vocabulary) - 1]
    added = [token["id"] for token in definition.get("added_tokens") or []]
    return int(max(chain([-1], ids, added))) + 1


def _unknown_id(model: dict[str, Any]) -> int | None:
    found: int | None = model.get("unk_id")
    return model["vocab"].get(model["unk_token"]) if model.get("unk_token") else found


def _steps(component: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    if component is None:
        return []
    return list(component[key]) if component["type"] == "Sequence" else [component]


def _normalizers(definition: dict[str, Any]) -> set[str]:
    return {step["type"] for step in _steps(definition.get("normalizer"), "normalizers")}


def _joined_space_pattern(definition: dict[str, Any]) -> Callable[[str], object] | None:
    """Matches a space and combining mark, which SentencePiece reads as one character."""
    if "Precompiled" not in _normalizers(definition):
        return None
    import regex

    pattern = regex.compile(r" [\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]|\p{GCB=Prepend} ")
    return lambda text: not text.isascii() and pattern.search(text)


def _byte_roles(definition: dict[str, Any]) -> Array | None:
    """Where a text can be cut into words without changing its tokens. None if nowhere."""
    normalizers = _normalizers(definition)
    splitters = _steps(definition.get("pre_tokenizer"), "pretokenizers")
    added = definition.get("added_tokens") or []
    in_added_tokens = set("".join(token["content"] for token in added))
    if (
        not normalizers <= _LOCAL_NORMALIZERS
        or definition.get("piece_normalizer")
        or not splitters
        or splitters[0]["type"] not in _SPACE_SPLITTERS
        or any(step.get("prepend_scheme") == "first" for step in splitters)
        or in_added_tokens & {" ", "\n"}
    ):
        return None
    roles = np.full(256, word_cache.LETTER, np.uint8)
    roles[ord(" ")] = word_cache.SPACE
    roles[[END, ord("\n")]] = word_cache.OWN_WORD
    is_bert = splitters[0]["type"] == "BertPreTokenizer" and normalizers <= {"BertNormalizer"}
    if is_bert and not any(token.get("single_word") for token in added):
        # BERT isolates punctuation, so "late," need not be a new word beside "late".
        marks = set(string.punctuation) - in_added_tokens
        roles[[ord(mark) for mark in marks]] = word_cache.OWN_WORD
        roles[[ord(space) for space in set("\t\r") - in_added_tokens]] = word_cache.SPACE
    return roles
