"""Where in a text its tokens come from. Version 1 of the tokenizer library gives no offsets."""

import numpy as np
import regex

from tiercnn.arrays import Ids
from tiercnn.text.tokenizer import Tokenizer

# Start and end in the text, and the count of tokens.
Word = tuple[int, int, int]

_LETTER = r"[[\p{L}\p{M}\p{N}\u200c\u200d]--[\p{Han}\p{Hiragana}]]"
_WORD = regex.compile(rf"{_LETTER}+(?:['’]{_LETTER}+)*|(?!\s)\X", regex.V1)
_CONTEXT = 4  # words
_MOST_JOINED = 200


def words_of(tokenizer: Tokenizer, text: str, tokens: Ids) -> list[Word]:
    """Words in order, which share out all of the text's `tokens`. Each has at least one.

    Words that a token spans are joined.
    """
    spans = [found.span() for found in _WORD.finditer(text)]
    ids, offsets = tokenizer.encode([text[start:end] for start, end in spans])
    if np.array_equal(ids, tokens):
        words = [(*span, n) for span, n in zip(spans, np.diff(offsets).tolist(), strict=True)]
    else:
        words = _in_context(tokenizer, text, tokens, spans or [(0, len(text))])
    return [word for word in words if word[2]]


def _in_context(
    tokenizer: Tokenizer, text: str, tokens: Ids, spans: list[tuple[int, int]]
) -> list[Word]:
    """A word's tokens are those that it adds to the words before it, if they are the next ones."""
    words: list[Word] = []
    first = taken = 0  # the first span, and the first token, that no word has yet
    for last, (_, end) in enumerate(spans[:-1]):
        if last - first > _MOST_JOINED:
            break
        context = spans[first - _CONTEXT][0] if first > _CONTEXT else 0
        before = text[context : words[-1][1]] if words else ""
        ids, (_, known, _) = tokenizer.encode([before, text[context:end]])
        added = ids[2 * known :]
        if np.array_equal(added, tokens[taken : taken + len(added)]):
            words.append((spans[first][0], end, len(added)))
            first, taken = last + 1, taken + len(added)
    return [*words, (spans[first][0], spans[-1][1], len(tokens) - taken)]
