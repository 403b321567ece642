"""Remembers the token ids of words, so that each word is tokenised once.

A hash table over UTF-8 bytes, in plain arrays: a dictionary of Python strings costs several times
as much a word (benchmarks/own_parts.py), and holds the GIL. The kernels avoid branches that depend
on a word's length, which the processor cannot predict.
"""

from collections.abc import Callable

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets
from tiercnn.ops.compiler import kernel

# What a byte does to the word being read.
LETTER, SPACE, OWN_WORD, TEXT_END = range(4)
TEXT_END_BYTE = 0xFF  # never occurs in UTF-8

_BYTES_A_WORD = 16  # room for the average word
_KEY_BYTES = 15  # a word's key is its last bytes and its length, in two 64-bit halves
_BLOCK = 1024  # bytes that are cut into words before those are looked up

# From words, as UTF-8 bytes and their offsets, to their ids.
EncodeWords = Callable[[Array, Offsets], tuple[Ids, Offsets]]


class WordCache:
    """A hash table from a word's bytes to its token ids. Not thread-safe."""

    def __init__(self, capacity: int) -> None:
        self._count = 0
        self._slots = np.zeros(1 << (2 * capacity).bit_length(), np.int32)  # a word's number + 1
        self._keys = np.empty((capacity, 2), np.uint64)
        self._spellings = np.empty(capacity * _BYTES_A_WORD, np.uint8)
        self._spelling_offsets = np.zeros(capacity + 1, np.int64)
        self._ids = np.empty(capacity + 1, np.int32)
        self._id_offsets = np.zeros(capacity + 1, np.int64)

    def encode(
        self, data: Array, roles: Array, texts: int, encode_words: EncodeWords
    ) -> tuple[Ids, Offsets] | None:
        """Ids of the texts in `data`, each ended by TEXT_END_BYTE. None if the cache is full."""
        words, offsets = np.empty(len(data), np.int32), np.zeros(texts + 1, np.int64)
        table = self._slots, self._keys, self._spellings, self._spelling_offsets
        count = _find_words(data, roles, *table, self._count, words, offsets)
        if count < 0:
            return None
        if count > self._count:
            self._learn(count, encode_words)
        return _expand(words, offsets, self._ids, self._id_offsets), offsets

    def _learn(self, count: int, encode_words: EncodeWords) -> None:
        bounds = self._spelling_offsets[self._count : count + 1]
        ids, offsets = encode_words(self._spellings[bounds[0] : bounds[-1]], bounds - bounds[0])
        used = self._id_offsets[self._count]
        if used + len(ids) >= len(self._ids):
            self._ids = np.resize(self._ids, 2 * (used + len(ids)))
        self._ids[used : used + len(ids)] = ids
        self._id_offsets[self._count : count + 1] = used + offsets
        self._count = count


@kernel
def _find_words(
    data: Array,
    roles: Array,
    slots: Ids,
    keys: Array,
    spellings: Array,
    spelling_offsets: Offsets,
    count: int,
    words: Ids,  # out: each word's number; new words take the numbers from `count` on
    offsets: Offsets,  # out: each text's share of `words`
) -> int:
    """Look each word up, adding new ones. Returns the table's word count, or -1 if full."""
    cut = np.empty((_BLOCK + 1, 4), np.uint64)  # high and low bytes, length, end
    high = low = size = np.uint64(0)
    eight = np.uint64(8)
    found = text = 0
    for block in range(0, len(data), _BLOCK):
        ended = np.uintp(0)
        for place in range(block, min(block + _BLOCK, len(data))):
            byte, after = data[np.uintp(place)], data[np.uintp(min(place + 1, len(data) - 1))]
            high, low = high << eight | low >> np.uint64(56), low << eight | np.uint64(byte)
            size += np.uint64(1)
            cut[ended, 0], cut[ended, 1], cut[ended, 2], cut[ended, 3] = high, low, size, place
            goes_on = (roles[byte] | roles[after]) == LETTER
            ended += np.uintp((roles[byte] != SPACE) & (not goes_on))
            kept = np.uint64(0) - np.uint64(goes_on)
            high, low, size = high & kept, low & kept, size & kept

        for i in range(ended):
            length, start = np.intp(cut[i, 2]), np.intp(cut[i, 3]) + 1 - np.intp(cut[i, 2])
            first, second = cut[i, 0] << eight | np.uint64(np.minimum(length, 255)), cut[i, 1]
            if second == np.uint64(TEXT_END_BYTE):
                text += 1
                offsets[text] = found
                continue
            mixed = first * np.uint64(0x100000001B3) + second
            for k in range(length - _KEY_BYTES):
                mixed = mixed * np.uint64(0x100000001B3) + np.uint64(data[start + k])
            mixed ^= mixed >> np.uint64(29)
            slot = np.intp((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33))
            while True:
                slot = (slot + 1) & (len(slots) - 1)
                word = slots[np.uintp(slot)] - 1
                if word < 0:
                    end = spelling_offsets[count]
                    if count == len(keys) or end + length > len(spellings):
                        return -1
                    for k in range(length):
                        spellings[end + k] = data[start + k]
                    keys[count, 0], keys[count, 1] = first, second
                    word, count = count, count + 1
                    spelling_offsets[count], slots[slot] = end + length, count
                    break
                if keys[np.uintp(word), 0] != first or keys[np.uintp(word), 1] != second:
                    continue
                if length <= _KEY_BYTES:
                    break
                known, k = spelling_offsets[word], 0
                if spelling_offsets[word + 1] - known == length:
                    while k < length and spellings[known + k] == data[start + k]:
                        k += 1
                    if k == length:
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
    tokens = np.empty(total + 1, np.int32)
    written = first = 0
    for text in range(1, len(offsets)):
        for i in range(np.uintp(first), np.uintp(offsets[text])):
            start, stop = id_offsets[np.uintp(words[i])], id_offsets[np.uintp(words[i] + 1)]
            tokens[np.uintp(written)] = ids[np.uintp(start)]  # overwritten if the word has no id
            k = 1
            while k < stop - start:
                tokens[np.uintp(written + k)] = ids[np.uintp(start + k)]
                k += 1
            written += stop - start
        first, offsets[text] = offsets[text], written
    return tokens[:total]
