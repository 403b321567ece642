"""BERT's WordPiece for words of ASCII letters and digits, which its normaliser can only lower.

The library takes several times as long for each new word (benchmarks/own_parts.py), and holds the
GIL meanwhile.
"""

import string
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, offsets_of
from tiercnn.ops.compiler import inlined, kernel

_CONTINUES = ord("#")  # stands for the prefix "##"; no plain word holds it


def _may_be_plain(token: dict[str, Any]) -> bool:
    """Whether an added token could match within a word of ASCII letters and digits."""
    is_raw = not token.get("normalized", True) and not token["content"].isascii()
    return not (is_raw or set(token["content"]) & set(string.punctuation))


class WordPieces:
    def __init__(self, definition: dict[str, Any]) -> None:
        """The definition must be one that `suits`."""
        model = definition["model"]
        self._unknown = model["vocab"][model["unk_token"]]
        self._longest = min(model["max_input_chars_per_word"], 2**31)
        plain = string.ascii_letters + string.digits
        read_as = plain.lower() if definition["normalizer"]["lowercase"] else plain
        self._letters = np.zeros(256, np.uint8)  # 0: the word is not plain
        self._letters[list(plain.encode())] = list(read_as.encode())
        pieces = {
            piece.replace("##", "#"): number
            for piece, number in model["vocab"].items()
            if piece.isascii() and piece.removeprefix("##").isalnum()
        }
        self._spellings = np.frombuffer("".join(pieces).encode(), np.uint8)
        self._offsets = offsets_of(list(map(len, pieces)))
        self._ids = np.array(list(pieces.values()), np.int32)
        self._slots = np.zeros(1 << (2 * len(pieces)).bit_length(), np.int32)
        _enter(self._slots, self._spellings, self._offsets)

    @staticmethod
    def suits(definition: dict[str, Any]) -> bool:
        model, added = definition["model"], definition.get("added_tokens") or []
        return (
            model.get("type") == "WordPiece"
            and model.get("continuing_subword_prefix") == "##"
            and model.get("unk_token") in model["vocab"]
            and (definition.get("normalizer") or {}).get("type") == "BertNormalizer"
            and definition["pre_tokenizer"]["type"] == "BertPreTokenizer"
            and not any(_may_be_plain(token) for token in added)
        )

    def encode(self, words: Array, offsets: Offsets) -> tuple[Ids, Array]:
        """The ids of ragged words, and each word's count of them: 0 for one that is not plain."""
        vocabulary = self._slots, self._spellings, self._offsets, self._ids
        return _cut(self._letters[words], offsets, *vocabulary, self._unknown, self._longest)


@inlined
def _slot(
    slots: Ids, spellings: Array, offsets: Offsets, text: Array, start: int, stop: int
) -> int:
    """Where the hash table has text[start:stop], or would put it. A slot holds a piece + 1."""
    mixed = np.uint64(0)
    for place in range(start, stop):
        mixed = (mixed + np.uint64(text[place])) * np.uint64(0x9E3779B97F4A7C15)
    slot = int(np.intp(mixed >> np.uint64(33))) & (len(slots) - 1)
    while slots[slot]:
        known, k = offsets[slots[slot] - 1], 0
        if offsets[slots[slot]] - known == stop - start:
            while start + k < stop and spellings[known + k] == text[start + k]:
                k += 1
            if start + k == stop:
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _enter(slots: Ids, spellings: Array, offsets: Offsets) -> None:
    for piece in range(len(offsets) - 1):
        start, stop = offsets[piece], offsets[piece + 1]
        slots[_slot(slots, spellings, offsets, spellings, start, stop)] = piece + 1


@kernel
def _cut(
    letters: Array,  # overwritten
    words: Offsets,
    slots: Ids,
    spellings: Array,
    offsets: Offsets,
    ids: Ids,
    unknown: int,
    longest: int,
) -> tuple[Ids, Array]:
    """Take the longest known piece again and again. If none fits, the whole word is unknown."""
    found, counts = np.empty(len(letters), np.int32), np.zeros(len(words) - 1, np.int64)
    written = 0
    for word in range(len(counts)):
        start, end, first = words[word], words[word + 1], written
        plain = True
        for place in range(start, end):
            plain &= letters[place] != 0
        if not plain:
            continue
        stop = end if end - start <= longest else start
        while stop > start:
            slot = slots[_slot(slots, spellings, offsets, letters, start, stop)]
            if not slot:
                stop -= 1
                continue
            found[written] = ids[slot - 1]
            written += 1
            if stop == end:
                break
            start, stop = stop - 1, end
            letters[start] = _CONTINUES  # in place of the last letter that was taken
        if stop == start:
            found[first], written = unknown, first + 1
        counts[word] = written - first
    return found[:written], counts
