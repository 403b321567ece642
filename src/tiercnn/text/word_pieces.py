"""BERT's WordPiece for words of ASCII letters and digits, which its normaliser can only lower.

The library takes several times as long for each new word (benchmarks/own_parts.py), and holds the
GIL meanwhile.
"""

import string
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tiercnn.arrays import Ids
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.ops.signature import Bytes, IdMatrix

if TYPE_CHECKING:
    from tiercnn.ops.simd import larger

END = 0xFF  # closes a spelling, and never occurs in UTF-8

_MOST_BYTES = 1 << 22  # of all the pieces, so that a node and a letter fit one int32
_ROOT = -1


class WordPieces(NamedTuple):
    """A trie in a hash table. A node is its slot's number."""

    letters: Bytes  # how each byte is read; 0: a word with it is left to the library
    nodes: IdMatrix  # (parent << 8 | letter, or 0 if free; a piece's id + 1, or 0 if none ends)
    continued: int  # the node of "##"
    unknown: int
    longest: int  # a longer word is unknown


NO_PIECES = WordPieces(np.zeros(256, np.uint8), np.zeros((1, 2), np.int32), 0, 0, 0)


def word_pieces(definition: dict[str, Any]) -> WordPieces:
    """The pieces of a tokenizer.json, or NO_PIECES if it is not BERT's kind."""
    if not _suits(definition):
        return NO_PIECES
    model, plain = definition["model"], string.ascii_letters + string.digits
    vocabulary, letters = model["vocab"], np.zeros(256, np.uint8)
    spellings = bytes([END]).join([*map(str.encode, vocabulary), b"##", b""])
    if len(spellings) > _MOST_BYTES or b"\0" in spellings:
        return NO_PIECES
    read_as = plain.lower() if definition["normalizer"]["lowercase"] else plain
    letters[list(plain.encode())] = list(read_as.encode())
    nodes = np.zeros((1 << len(spellings).bit_length(), 2), np.int32)
    ids = np.fromiter([*vocabulary.values(), 0], np.uint32).view(np.int32)  # none is negative
    continued = _enter(nodes, np.frombuffer(spellings, np.uint8), ids)
    longest = min(model["max_input_chars_per_word"], 2**31)
    return WordPieces(letters, nodes, continued, vocabulary[model["unk_token"]], longest)


def _suits(definition: dict[str, Any]) -> bool:
    model, added = definition["model"], definition.get("added_tokens") or []
    return (
        model.get("type") == "WordPiece"
        and model.get("continuing_subword_prefix") == "##"
        and model.get("unk_token") in model["vocab"]
        and (definition.get("normalizer") or {}).get("type") == "BertNormalizer"
        and definition["pre_tokenizer"]["type"] == "BertPreTokenizer"
        and not any(_may_be_plain(token) for token in added)
    )


def _may_be_plain(token: dict[str, Any]) -> bool:
    """Whether an added token could match within a word of ASCII letters and digits."""
    is_raw = not token.get("normalized", True) and not token["content"].isascii()
    return not (is_raw or set(token["content"]) & set(string.punctuation))


@inlined
def _child(nodes: IdMatrix, parent: int, letter: int) -> int:
    """Its slot, which is free if there is no such child."""
    key, last = parent << 8 | letter, len(nodes) - 1
    slot = key * 0x9E3779B97F4A7C1 >> 32 & last
    while nodes[np.uintp(slot), 0] != key and nodes[np.uintp(slot), 0] != 0:
        slot = (slot + 1) & last
    return slot


@kernel
def _enter(nodes: IdMatrix, spellings: Bytes, ids: Ids) -> int:
    """Add the pieces, and give the last one's node."""
    place = node = 0
    for piece in range(len(ids)):
        node = _ROOT
        while spellings[place] != END:
            child = _child(nodes, node, spellings[place])
            nodes[child, 0] = node << 8 | spellings[place]
            node, place = child, place + 1
        if node != _ROOT:
            nodes[node, 1] = ids[piece] + 1
        place += 1
    return node


@inlined
def cut_word(pieces: WordPieces, data: Bytes, start: int, end: int, out: Ids, written: int) -> int:
    """Write the ids of data[start:end] from out[written] on. Their count; -1 if it is not plain.

    The longest known piece is taken again and again. If none fits, the whole word is unknown.
    """
    letters, nodes, continued, unknown, longest = pieces
    count, place, node, known = 0, start, _ROOT, end - start <= longest
    while place < end and letters[data[np.uintp(place)]] != 0:
        place += 1
    if place < end:
        count, start, known = -1, end, True
    while known and start < end:
        place, found = start, 0  # the end of the longest piece << 32, plus its id + 1
        while place < end:
            node = _child(nodes, node, letters[data[np.uintp(place)]])
            place = place + 1 if nodes[np.uintp(node), 0] != 0 else end
            piece = nodes[np.uintp(node), 1]
            found = larger(found, (place << 32 | piece) & -piece >> 63)
        out[written + count], start, known = np.int32(found) - 1, found >> 32, found != 0
        count, node = count + 1, continued
    if not known:
        out[written], count = unknown, 1
    return count
