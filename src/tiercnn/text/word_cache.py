"""Remembers the token ids of words, so that the tokenizer library sees each word once.

A hash table over UTF-8 bytes, in plain arrays: a dictionary of Python strings costs several times
as much a word (benchmarks/own_parts.py), and holds the GIL.
"""

from collections.abc import Callable

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets
from tiercnn.ops.compiler import kernel

# What a byte does to the word being read.
LETTER, SPACE, OWN_WORD, TEXT_END = range(4)
TEXT_END_BYTE = 0xFF  # never occurs in UTF-8

_BYTES_A_WORD = 16  # room for the average word

EncodeWords = Callable[[list[str]], tuple[Ids, Offsets]]


class WordCache:
    """Not safe for two threads at once."""

    def __init__(self, capacity: int) -> None:
        self._count = 0
        self._slots = np.zeros(1 << (2 * capacity).bit_length(), np.int32)  # a word's number + 1
        self._spellings = np.empty(capacity * _BYTES_A_WORD, np.uint8)
        self._spelling_offsets = np.zeros(capacity + 1, np.int64)
        self._ids = np.empty(capacity, np.int32)
        self._id_offsets = np.zeros(capacity + 1, np.int64)

    def encode(
        self, data: Array, roles: Array, texts: int, encode_words: EncodeWords
    ) -> tuple[Ids, Offsets] | None:
        """Ids of the texts in `data`, each closed by TEXT_END_BYTE. None: full, and now useless."""
        words, offsets = np.empty(len(data), np.int32), np.zeros(texts + 1, np.int64)
        table = self._slots, self._spellings, self._spelling_offsets
        count = _find_words(data, roles, *table, self._count, words, offsets)
        if count < 0:
            return None
        if count > self._count:
            self._learn(count, encode_words)
        return _expand(words, offsets, self._ids, self._id_offsets), offsets

    def _learn(self, count: int, encode_words: EncodeWords) -> None:
        bounds = self._spelling_offsets[self._count : count + 1]
        spellings = self._spellings[bounds[0] : bounds[-1]]
        spaced = np.insert(spellings, bounds[1:-1] - bounds[0], ord(" "))
        ids, offsets = encode_words(spaced.tobytes().decode().split(" "))
        used = self._id_offsets[self._count]
        if used + len(ids) > len(self._ids):
            self._ids = np.resize(self._ids, 2 * (used + len(ids)))
        self._ids[used : used + len(ids)] = ids
        self._id_offsets[self._count : count + 1] = used + offsets
        self._count = count


@kernel
def _find_words(
    data: Array,
    roles: Array,
    slots: Ids,
    spellings: Array,
    spelling_offsets: Offsets,
    count: int,
    words: Ids,  # out: each word's number; new words take the numbers from `count` on
    offsets: Offsets,  # out: each text's share of `words`
) -> int:
    """The new count of known words, or -1 if they do not fit."""
    found = text = position = 0
    while position < len(data):
        start, role = position, roles[data[np.uintp(position)]]
        position += 1
        if role == TEXT_END:
            text += 1
            offsets[text] = found
        if role in (SPACE, TEXT_END):
            continue
        mixed = np.uint64(data[np.uintp(start)])
        while role == LETTER and roles[data[np.uintp(position)]] == LETTER:
            mixed = mixed * np.uint64(0x100000001B3) + np.uint64(data[np.uintp(position)])
            position += 1
        length = position - start
        slot = np.intp((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33))
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            word = slots[np.uintp(slot)] - 1
            if word < 0:
                end = spelling_offsets[count]
                if count + 1 == len(spelling_offsets) or end + length > len(spellings):
                    return -1
                for i in range(length):
                    spellings[end + i] = data[start + i]
                word, count = count, count + 1
                spelling_offsets[count], slots[slot] = end + length, count
                break
            known = spelling_offsets[np.uintp(word)]
            if spelling_offsets[np.uintp(word + 1)] - known == length:
                i = 0
                while i < length and spellings[np.uintp(known + i)] == data[np.uintp(start + i)]:
                    i += 1
                if i == length:
                    break
        words[np.uintp(found)] = word
        found += 1
    return count


@kernel
def _expand(words: Ids, offsets: Offsets, ids: Ids, id_offsets: Offsets) -> Ids:
    """The words' ids. `offsets` is rewritten from counting words to counting ids."""
    total = 0
    for i in range(offsets[-1]):
        total += id_offsets[np.uintp(words[i] + 1)] - id_offsets[np.uintp(words[i])]
    tokens = np.empty(total, np.int32)
    written = first = 0
    for text in range(1, len(offsets)):
        for i in range(np.uintp(first), np.uintp(offsets[text])):
            for k in range(id_offsets[np.uintp(words[i])], id_offsets[np.uintp(words[i] + 1)]):
                tokens[np.uintp(written)] = ids[np.uintp(k)]
                written += 1
        first, offsets[text] = offsets[text], written
    return tokens
