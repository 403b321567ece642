"""Remembers the token ids of words, so that each word is tokenised once.

A hash table over UTF-8 bytes, in plain arrays: a dictionary of Python strings costs several times
as much a word (benchmarks/own_parts.py), and holds the GIL. The kernel avoids branches that depend
on a word's length, which the processor cannot predict.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tiercnn.arrays import Ids, Offsets
from tiercnn.ops.kernel import inlined, kernel, packed
from tiercnn.ops.lanes import aligned_empty
from tiercnn.ops.signature import Bytes, IdMatrix, LongMatrix
from tiercnn.text.sentences import well_formed
from tiercnn.text.word_pieces import END, WordPieces, cut_word

if TYPE_CHECKING:
    from tiercnn.ops.simd import eight_bytes, larger, prefetch, smaller

# What a byte does to the word being read.
LETTER, SPACE, OWN_WORD = range(3)
BREAK = -1  # in place of a token id, for a blank line
FULL = -1

_BYTES_A_WORD = 16  # room for the average word
_KEY_BYTES = 15  # a word's key is its first bytes and its length, in two 64-bit halves
_KEY_MASKS = np.tril(np.full((_KEY_BYTES + 1, 16), 255, np.uint8), -1).view(np.int64)  # by length
_BLOCK = 1024  # bytes that are cut into words before those are looked up
_END_BYTE = bytes([END])
_NEWLINE, _BLANK, _TAB, _RETURN = b"\n \t\r"
_MIXER = np.int64(0x9E3779B97F4A7C15 - 2**64)

# A word's entry has its key, and then these. A count of -1 waits for the library.
_COUNT, _FIRST_ID, _IDS_AT, _SPELLING_AT = range(4, 8)
_WORDS, _SPELLED, _IDS = range(3)  # what is used of the table's room

EncodeWords = Callable[[list[str]], tuple[Ids, Offsets]]


def joined(texts: Sequence[str]) -> Bytes:
    """UTF-8 with END after each text, and spaces at the end for a key's reading to run into."""
    try:
        return np.frombuffer(_END_BYTE.join([*map(str.encode, texts), b" " * 16]), np.uint8)
    except UnicodeEncodeError:
        return joined(list(map(well_formed, texts)))


class Words(NamedTuple):
    roles: Bytes  # of each byte
    pieces: WordPieces
    slots: Ids  # a word's number + 1
    entries: IdMatrix  # (words, 8)
    keys: LongMatrix  # the same memory
    spellings: Bytes  # each closed by END
    ids: Ids
    used: Offsets
    bounds: Offsets  # scratch, for each word of a block: its start << 32, plus its end
    sought: LongMatrix  # likewise: its key and its first slot


class WordCache:
    """A hash table from a word's bytes to its token ids. Not thread-safe."""

    def __init__(self, capacity: int, roles: Bytes, pieces: WordPieces) -> None:
        entries = aligned_empty(capacity, 8, np.int32)
        self._table = Words(
            roles,
            pieces,
            np.zeros(2 << capacity.bit_length(), np.int32),
            entries,
            entries.view(np.int64),
            np.empty(capacity * _BYTES_A_WORD, np.uint8),
            np.empty(capacity * _BYTES_A_WORD, np.int32),
            np.zeros(3, np.int64),
            np.empty(_BLOCK + 1, np.int64),
            np.empty((_BLOCK, 3), np.int64),
        )
        self.words = packed(self._table)

    def encode(
        self, data: Bytes, texts: int, breaks: bool, others: EncodeWords
    ) -> tuple[Ids, Offsets] | None:
        """Ids of `joined` texts. None if the cache is full, and then it must not be used again."""
        tokens, offsets = np.empty(len(data), np.int32), np.zeros(texts + 1, np.int64)
        gaps = np.empty((len(data), 3), np.int32)
        count = _encode(data, breaks, self.words, tokens, offsets, gaps)
        if count == FULL:
            return None
        if count:
            tokens = np.resize(tokens, offsets[-1] + self.learn(gaps[:count], others))
            _fill(self.words, tokens, offsets, texts, gaps, count)
        return tokens[: offsets[-1]], offsets

    def learn(self, gaps: IdMatrix, others: EncodeWords) -> int:
        """Ask for the ids of the words that wait for them. Returns the tokens of all the gaps."""
        _, _, _, entries, _, spellings, ids, used, *_ = self._table
        words = gaps[:, 2]
        if waiting := sorted(set(words[entries[words, _COUNT] < 0].tolist())):
            starts = entries[waiting, _SPELLING_AT]
            spelled = spellings[starts[0] : used[_SPELLED]].tobytes()
            places = (starts - starts[0]).tolist()
            found, offsets = others([spelled[x : spelled.index(END, x)].decode() for x in places])
            first, stop = used[_IDS], used[_IDS] + len(found)
            if stop >= len(ids):
                self._table = self._table._replace(ids=(ids := np.resize(ids, 2 * stop)))
                self.words = packed(self._table)
            ids[first:stop], used[_IDS], at = found, stop, first + offsets[:-1]
            learnt = np.array([offsets[1:] - offsets[:-1], ids[at], at])
            entries[waiting, _COUNT:_SPELLING_AT] = learnt.T
        return int(entries[words, _COUNT].sum())


@kernel
def _fill(
    words: Words, tokens: Ids, offsets: Offsets, texts: int, gaps: IdMatrix, count: int
) -> None:
    fill_gaps(words, tokens, offsets, texts, gaps, count)


@inlined
def fill_gaps(
    words: Words, tokens: Ids, offsets: Offsets, texts: int, gaps: IdMatrix, count: int
) -> None:
    """Put in the words that `encode_words` left out, from the last. `tokens` must have room."""
    entries, text, stop, added = words.entries, texts, offsets[texts], 0
    for gap in range(count):
        added += entries[gaps[gap, 2], _COUNT]
    for gap in range(count - 1, -1, -1):
        place, word = np.intp(gaps[gap, 0]), gaps[gap, 2]
        while text > gaps[gap, 1]:
            offsets[text], text = offsets[text] + added, text - 1
        for k in range(stop - 1, place - 1, -1):
            tokens[np.uintp(k + added)] = tokens[np.uintp(k)]
        stop, added = place, added - entries[word, _COUNT]
        for k in range(entries[word, _COUNT]):
            tokens[place + added + k] = words.ids[entries[word, _IDS_AT] + k]


@kernel
def _encode(
    data: Bytes, breaks: int, words: Words, tokens: Ids, offsets: Offsets, gaps: IdMatrix
) -> int:
    return encode_words(data, breaks, words, tokens, offsets, gaps)


@inlined
def encode_words(
    data: Bytes,
    breaks: int,  # whether a blank line gives BREAK
    words: Words,
    tokens: Ids,  # out, with the next two
    offsets: Offsets,
    gaps: IdMatrix,  # for each word that is left out: its place in `tokens`, its text, its number
) -> int:
    """Look each word up, adding new ones. The count of gaps, or FULL.

    A word is left out if it waits for the library, or has more ids than `tokens` has room for.
    """
    roles, pieces, slots, entries, keys, spellings, ids, used, bounds, sought = words
    size, role = len(data) - 16, roles[data[0]]
    begun = written = text = left_out = 0
    for block in range(0, size, _BLOCK):
        ended = np.uintp(0)
        for place in range(block + 1, smaller(block + _BLOCK, size) + 1):
            after = roles[data[np.uintp(place)]]
            bounds[ended] = begun << 32 | place
            ends = (role | after) != LETTER
            ended += np.uintp(ends & (role != SPACE))
            begun, role = place if ends else begun, after

        # Slots, and then entries, are fetched for all the words before any is waited for.
        for i in range(ended):
            start, length = bounds[i] >> 32, np.int32(bounds[i]) - (bounds[i] >> 32)
            kept = np.uintp(smaller(length, _KEY_BYTES))
            low = eight_bytes(data, start) & _KEY_MASKS[kept, 0]
            high = eight_bytes(data, start + 8) & _KEY_MASKS[kept, 1] | smaller(length, 127) << 56
            mixed = low * _MIXER + high
            k = _KEY_BYTES
            while k < length:
                mixed, k = mixed * _MIXER + data[np.uintp(start + k)], k + 1
            slot = (mixed ^ mixed >> 29) * _MIXER >> 33 & len(slots) - 1
            sought[i, 0], sought[i, 1], sought[i, 2] = low, high, slot
        for i in range(ended):
            prefetch(entries, slots[np.uintp(sought[i, 2])] - 1, 0)

        for i in range(ended):
            start, length = bounds[i] >> 32, np.int32(bounds[i]) - (bounds[i] >> 32)
            low, high, slot = sought[i, 0], sought[i, 1], sought[i, 2] - 1
            if low == END:
                text += 1
                offsets[text] = written
                continue
            if low == _NEWLINE and length == 1:
                k = start + 1
                while k < size and (data[k] == _BLANK or data[k] == _TAB or data[k] == _RETURN):
                    k += 1
                tokens[np.uintp(written)] = BREAK
                written += breaks & (data[k] == _NEWLINE)
                continue
            while True:
                slot = (slot + 1) & (len(slots) - 1)
                word = np.uintp(slots[np.uintp(slot)] - 1)
                if slots[np.uintp(slot)] == 0:
                    word, spelled, at = np.uintp(used[_WORDS]), used[_SPELLED], used[_IDS]
                    if (
                        used[_WORDS] == len(keys)
                        or spelled + length >= len(spellings)
                        or at + length > len(ids)
                    ):
                        return FULL
                    for k in range(np.uintp(length)):
                        spellings[np.uintp(spelled) + k] = data[np.uintp(start) + k]
                    spellings[spelled + length] = END
                    count = cut_word(pieces, data, start, start + length, ids, at)
                    keys[word, 0], keys[word, 1] = low, high
                    entries[word, _COUNT], entries[word, _FIRST_ID] = count, ids[at]
                    entries[word, _IDS_AT], entries[word, _SPELLING_AT] = at, spelled
                    slots[slot] = used[_WORDS] = used[_WORDS] + 1
                    used[_SPELLED], used[_IDS] = spelled + length + 1, at + larger(count, 0)
                    break
                if keys[word, 0] == low and keys[word, 1] == high:
                    if length <= _KEY_BYTES:
                        break
                    spelled, k = entries[word, _SPELLING_AT], _KEY_BYTES
                    while k < length and spellings[spelled + k] == data[start + k]:
                        k += 1
                    if k == length and spellings[spelled + k] == END:
                        break

            count = entries[word, _COUNT]
            tokens[np.uintp(written)] = entries[word, _FIRST_ID]  # overwritten if it has no id
            if count < 0 or count > length:
                gaps[left_out, 0], gaps[left_out, 1], gaps[left_out, 2] = written, text, word
                left_out, count = left_out + 1, 0
            k = 1
            while k < count:
                tokens[np.uintp(written + k)], k = ids[np.uintp(entries[word, _IDS_AT] + k)], k + 1
            written += count
    return left_out
