"""Sentence boundaries by a rule on token ids. docs/architecture.md states the rule.

A model stores each token's kind, so the lists here may change. The rule itself is part of a stored
model's meaning, and `integrations/onnx_sentences.py` repeats it.
"""

import re
from itertools import pairwise

import numpy as np

from tiercnn.arrays import Ids, Offsets
from tiercnn.ops.kernel import inlined, kernel
from tiercnn.ops.signature import Bytes
from tiercnn.text.tokenizer import spellings
from tiercnn.text.word_cache import BREAK

# The bits of a token's kind.
END = 1  # an end mark
PERIOD = 2  # a lone full stop, which may not be one
CLOSER = 4  # a closing bracket or quote, or an apostrophe
QUOTE = 8  # a straight quote: every second one closes
SHORTENED = 16  # an abbreviation or an initial
NUMBER = 32
BEFORE_NUMBER = 64  # a number, or an abbreviation such as "no" that a number follows
CONTINUES = 128  # it cannot start a sentence

MOST_TOKENS = 512  # of a sentence, which bounds the memory of an explanation

_END_MARKS = ".!?。！？｡．؟۔।॥։።။។‼⁇⁈⁉"
_CLOSERS = ")]}'’”»›」』）】》〉〕］"
_ENDS = re.compile(f'[{_END_MARKS}][{re.escape(_CLOSERS)}"]*$')
_TITLES = "mr mrs ms dr prof rev hon sr jr st mt ft lt sgt capt col gen gov sen mme mlle sra dra"
_OTHERS = "vs cf approx dept ave blvd bros co corp inc ltd ph bzw ca ggf vgl डॉ"
_MONTHS = "jan feb mar apr jun jul aug sep sept oct nov dec"
_SHORTENED = frozenset(f"{_TITLES} {_OTHERS}".split())
_BEFORE_NUMBER = frozenset(f"{_MONTHS} no nos nr vol pp fig ch sec art op".split())
_CONTINUES = {*",;:，、；：،؛", "com", "org", "edu", "gov", "html", "pdf", "jpg"}
_LAST_WITH_INITIALS = "\u04ff"  # Latin, Greek and Cyrillic letters come before it


def token_kinds(definition: str, tokens: int) -> Bytes:
    """(tokens,): the kind of each token of a tokenizer.json."""
    kinds = np.zeros(tokens, np.uint8)
    for number, spelling in spellings(definition).items():
        kinds[number : number + 1] = _kind(*spelling)
    return kinds


def _kind(text: str, starts_a_word: bool) -> int:
    word, kind = text.lower(), QUOTE * (text.count('"') % 2)
    if _ENDS.search(text):
        return kind | END | CONTINUES | PERIOD * (text in (".", "．"))
    if text and not text.strip(_CLOSERS):
        return CLOSER
    is_initial = len(text) == 1 and text.isalpha() and text <= _LAST_WITH_INITIALS
    if starts_a_word:
        kind |= SHORTENED * (is_initial or word in _SHORTENED)
        kind |= BEFORE_NUMBER * (word in _BEFORE_NUMBER)
    else:
        kind |= SHORTENED * (is_initial and text.isupper())  # the S of "U.S."
        kind |= CONTINUES * (text[:1].islower() or text[:1].isdigit())  # "3." is one piece
    kind |= NUMBER * text[:1].isdigit() | BEFORE_NUMBER * text[-1:].isdigit()
    return kind | CONTINUES * (word in _CONTINUES)


def in_sentences(kinds: Bytes, tokens: Ids, offsets: Offsets) -> tuple[Ids, Offsets, Offsets]:
    """The fields of `Documents`, from texts' tokens with their breaks. Those are overwritten."""
    most = len(offsets) + len(tokens) // MOST_TOKENS
    for start, stop in pairwise([*range(0, len(tokens), 1 << 20), len(tokens)]):
        some = tokens[start:stop]
        most += int(np.count_nonzero(kinds[some] & END | (some == BREAK)))
    sentences = np.empty(most, np.int64)
    count = _cut(kinds, tokens, offsets, sentences)
    return tokens[: sentences[count]], sentences[: count + 1], offsets


@kernel
def _cut(kinds: Bytes, tokens: Ids, offsets: Offsets, sentences: Offsets) -> int:
    return cut_sentences(kinds, tokens, offsets, len(offsets) - 1, sentences)


@inlined
def cut_sentences(
    kinds: Bytes, tokens: Ids, offsets: Offsets, texts: int, sentences: Offsets
) -> int:
    """Take the breaks out of `tokens`, and fill `sentences`. Returns their count.

    `offsets` gives each text's tokens before, and its sentences afterwards.
    """
    written = count = start = 0
    for text in range(texts):
        stop, has_ended, is_open = offsets[text + 1], False, False
        last = earlier = 0  # the kinds of the two tokens before
        full = written  # where the next sentence starts at the latest
        for place in range(start, stop):
            token = tokens[np.uintp(place)]
            if token == BREAK:
                full, has_ended, last, earlier = written, False, 0, 0
                continue
            kind, starts = int(kinds[np.uintp(token)]), written == full
            if has_ended or kind & (END | QUOTE):
                closes = kind & CLOSER != 0 or (kind & QUOTE != 0 and is_open)
                is_open ^= kind & QUOTE != 0
                if has_ended and not closes and not kind & CONTINUES:
                    is_decimal = last & PERIOD and earlier & BEFORE_NUMBER and kind & NUMBER
                    starts |= not is_decimal
                if kind & END:
                    has_ended = not (kind & PERIOD and last & SHORTENED and not earlier & CLOSER)
                else:
                    has_ended &= closes
            if starts:
                sentences[count], count, full = written, count + 1, written + MOST_TOKENS
            tokens[np.uintp(written)], written, last, earlier = token, written + 1, kind, last
        offsets[text + 1], start = count, stop
    sentences[count] = written
    return count
