"""Token ids exactly as the `tokenizers` library gives them, with its answers remembered by word."""

import json
import string
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import tokenizers

from tiercnn.arrays import Array, Ids, Offsets, offsets_of
from tiercnn.errors import TiercnnError
from tiercnn.ops.threads import ProcessLock
from tiercnn.text import word_cache
from tiercnn.text.word_cache import WordCache
from tiercnn.text.word_pieces import WordPieces

CACHED_WORDS = 250_000

# With only these steps, nothing on one side of a space affects the tokens on the other.
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled"}
_SPACE_SPLITTERS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


def library_tokenizer(definition: str) -> Any:
    """The library's own encoder for the text of a tokenizer.json."""
    try:
        tokenizer: Any = tokenizers.Tokenizer.from_str(definition)
        # From version 1 of the library, encoding needs this step.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # the library raises a bare Exception
        raise TiercnnError(f"The tokenizer cannot be read: {error}") from error


class Tokenizer:
    """Texts to token ids; safe across threads and `fork`. Padding and truncation must be off."""

    def __init__(self, definition: str, cached_words: int = CACHED_WORDS) -> None:
        self._library = library_tokenizer(definition)
        parsed = json.loads(definition)
        self.size = _size(parsed)
        self.unknown_id = _unknown_id(parsed["model"])
        self._roles = _byte_roles(parsed)
        suits = self._roles is not None and WordPieces.suits(parsed)
        self._pieces = WordPieces(parsed) if suits else None
        self._joined_space = _joined_space_pattern(parsed)
        self._cached_words = cached_words
        self._cache: WordCache | None = None
        self._lock = ProcessLock()

    def encode(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        """Ragged ids of well-formed texts, with no special tokens added."""
        if self._roles is None or (self._joined_space and any(map(self._joined_space, texts))):
            return self._ask_library(texts)
        joined = bytes([word_cache.TEXT_END_BYTE]).join([*map(str.encode, texts), b""])
        request = np.frombuffer(joined, np.uint8), self._roles, len(texts), self._new_words
        with self._lock:
            # The cache is out on loan, so an interruption or a fork never finds it half-written.
            cache, self._cache = self._cache or WordCache(self._cached_words), None
            while (encoded := cache.encode(*request)) is None:
                cache = WordCache(max(self._cached_words, len(joined)))
            self._cache = cache
        return encoded

    def _new_words(self, data: Array, bounds: Offsets) -> tuple[Ids, Offsets]:
        ids, counts = np.empty(0, np.int32), np.zeros(len(bounds) - 1, np.int64)
        if self._pieces:
            ids, counts = self._pieces.encode(data, bounds)
        if len(others := np.flatnonzero(counts == 0)):
            spelled = data.tobytes()
            spans = zip(bounds[others].tolist(), bounds[others + 1].tolist(), strict=True)
            more, offsets = self._ask_library([spelled[a:b].decode() for a, b in spans])
            ids = np.insert(ids, np.repeat(counts.cumsum()[others], np.diff(offsets)), more)
            counts[others] = np.diff(offsets)
        return ids, offsets_of(counts)

    def _ask_library(self, texts: Sequence[str]) -> tuple[Ids, Offsets]:
        # One at a time: a batch would start the library's own threads.
        encode = self._library.encode
        ids = [encode(text, add_special_tokens=False).ids for text in texts]
        offsets = offsets_of(np.fromiter(map(len, ids), np.int64, len(ids)))
        return np.fromiter(chain.from_iterable(ids), np.int32, offsets[-1]), offsets


def _size(definition: dict[str, Any]) -> int:
    """One more than the largest id."""
    vocabulary = definition["model"]["vocab"]
    ids = vocabulary.values() if isinstance(vocabulary, dict) else [len(vocabulary) - 1]
    added = [token["id"] for token in definition.get("added_tokens") or []]
    return int(max([-1, *ids, *added])) + 1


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
        or " " in in_added_tokens
    ):
        return None
    roles = np.full(256, word_cache.LETTER, np.uint8)
    roles[ord(" ")] = word_cache.SPACE
    roles[word_cache.TEXT_END_BYTE] = word_cache.TEXT_END
    is_bert = splitters[0]["type"] == "BertPreTokenizer" and normalizers <= {"BertNormalizer"}
    if is_bert and not any(token.get("single_word") for token in added):
        # BERT isolates punctuation, so "late," need not be a new word beside "late".
        roles[[ord(mark) for mark in set(string.punctuation) - in_added_tokens]] = (
            word_cache.OWN_WORD
        )
        roles[[ord(space) for space in set("\t\n\r") - in_added_tokens]] = word_cache.SPACE
    return roles
