"""Sentences as sentencex finds them, for the papers' recipes and for models of format 1."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

# sentencex takes quadratic time on some long texts, and drops characters from those over 10 kB.
LONGEST_SENTENCE = 2000

_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDE_SPACES = "".join(filter(str.isspace, map(chr, range(0x80, 0x3001))))
_WIDE_SPACE = re.compile(f"[{_WIDE_SPACES}]")
UP_TO_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold. Every character keeps its position."""
    try:
        if not text.isascii():
            text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def each_sentence(text: str, language: str) -> Iterator[str]:
    """Pieces that join up to the well-formed text. Some may be blank."""
    start = 0
    while len(text) - start > LONGEST_SENTENCE:
        window = text[start : start + LONGEST_SENTENCE]
        # The window's last piece may be cut short, so it opens the next window.
        finished = _segment(window, language)[:-1]
        if not finished:
            words = UP_TO_LAST_SPACE.match(window)
            finished = [words.group() if words else window]
        yield from finished
        start += sum(map(len, finished))
    yield from _segment(text[start:], language)


def _segment(text: str, language: str) -> list[str]:
    import sentencex

    if text.isascii() or not any(map(text.__contains__, _WIDE_SPACES)):
        pieces: list[str] = sentencex.segment(language, text)
        return pieces
    # sentencex panics on an initial before a space that is not ASCII, as in "J\xa0.".
    lengths = map(len, sentencex.segment(language, _WIDE_SPACE.sub(" ", text)))
    return [text[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]


def placed_sentences(text: str, language: str) -> Iterator[tuple[int, str]]:
    """The pieces of the stripped text, each after the place in `text` at which it begins."""
    start = len(text) - len(text.lstrip())
    for piece in each_sentence(well_formed(text).strip(), language):
        yield start, piece
        start += len(piece)


def span_of(start: int, piece: str) -> tuple[int, int]:
    """A piece's (start, end), without its outer white space."""
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())
