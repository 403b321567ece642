"""Where in a text its tokens come from. Version 1 of the tokenizer library gives no offsets."""

import numpy as np
import regex

from tiercnn.arrays import Ids
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.text.words import CHARACTER_SCRIPTS

Word = tuple[int, int, int]  # start and end in the text, and the count of tokens

_LETTER = r"[[\p{L}\p{M}\p{N}\u200c\u200d]--[" + CHARACTER_SCRIPTS + "]]"
_SYMBOL = r"\p{Regional_Indicator}{2}|\S(?:[\p{M}\p{Emoji_Modifier}]|\u200d\S?)*"
_WORD = regex.compile(rf"{_LETTER}+(?:['’]{_LETTER}+)*|{_SYMBOL}", regex.V1)
_RUN = regex.compile("[^ ]+")
_CONTEXT = 64  # words
_MOST_JOINED = 200


def words_of(tokenizer: Tokenizer, text: str, tokens: Ids) -> list[Word]:
    """Words in order, which share out all of the text's `tokens`. Each has at least one.

    Words that a token spans are joined.
    """
    words, alone = _each_alone(tokenizer, text, _WORD)
    if not np.array_equal(alone, tokens):
        # Run by run if the tokenizer allows, so that a hard place spoils nothing after it.
        runs, alone = _each_alone(tokenizer, text, _RUN)
        if not np.array_equal(alone, tokens):
            runs = [(0, len(text), len(tokens))]
        words, taken = [], 0
        for start, end, count in runs:
            found = _in_context(tokenizer, text[start:end], tokens[taken : taken + count])
            words += [(start + first, start + last, n) for first, last, n in found]
            taken += count
    return [word for word in words if word[2]]


def _each_alone(
    tokenizer: Tokenizer, text: str, pattern: regex.Pattern[str]
) -> tuple[list[Word], Ids]:
    spans = [found.span() for found in pattern.finditer(text)]
    ids, offsets = tokenizer.encode([text[start:end] for start, end in spans])
    return [(*span, n) for span, n in zip(spans, np.diff(offsets).tolist(), strict=True)], ids


def _in_context(tokenizer: Tokenizer, text: str, tokens: Ids) -> list[Word]:
    """A word's tokens are those that it adds to the words before it, if they are the next ones."""
    spans, alone = _each_alone(tokenizer, text, _WORD)
    if np.array_equal(alone, tokens):
        return spans
    if not spans:
        return [(0, len(text), len(tokens))]
    words: list[Word] = []
    first = taken = 0  # the first span, and the first token, that no word has yet
    for last, (_, end, own_count) in enumerate(spans):
        if last - first > _MOST_JOINED:
            break
        context = spans[first - _CONTEXT][0] if first > _CONTEXT else 0
        before = text[context : words[-1][1]] if words else ""
        ids, (_, known, _) = tokenizer.encode([before, text[context:end]])
        added = ids[2 * known :]
        if np.array_equal(added, tokens[taken : taken + len(added)]):
            words.append((spans[first][0], end, len(added)))
            if own_count and not len(added) and len(words) > 1:  # the token before swallowed it
                words[-2:] = [(words[-2][0], end, words[-2][2])]
            first, taken = last + 1, taken + len(added)
    # The last word takes whatever could not be placed.
    start, _, count = (spans[first][0], 0, 0) if first < len(spans) else words.pop()
    return [*words, (start, spans[-1][1], count + len(tokens) - taken)]
