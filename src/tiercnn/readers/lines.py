"""One record a line: plain text, `label text`, and fastText's `__label__x text`."""

import re
from collections.abc import Iterator

from tiercnn.errors import warn
from tiercnn.readers.table import Choice, Request, Row, Table
from tiercnn.readers.text_stream import TextStream

LABEL_THEN_TEXT = Choice(text=(1,), label=0)
_SENTENCE_OPENERS = {"The", "the", "This", "this", "It", "it", "I", "My", "We", "How", "What"}
_PREFIX = "__label__"
_PREFIXED = re.compile(r"(?<!\S)__label__(\S+)\s*")
# A delimiter after the number makes it a padded table.
_NUMBERED = re.compile(r"\s*([-+]?\d{1,9}(?:,\d{1,9})*)(?: +(?![|;\t] )|\s*$)")


def read_plain(stream: TextStream) -> Table:
    rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(stream.lines(), 1))
    return Table(stream.name, "lines", ["text"], rows, fixed=Choice((0,), None))


def is_fasttext(filled_lines: list[str]) -> bool:
    marked = [line for line in filled_lines if _PREFIXED.search(line)]
    if not marked or len(marked) * 2 < len(filled_lines):
        return False
    # "__label__a,text" is a table whose labels carry the prefix.
    return not all(re.match(r"__label__[^\s,;|]+[,;|](?!\s|__label__)", line) for line in marked)


def read_fasttext(stream: TextStream) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(stream.lines(), 1):
            pieces = _PREFIXED.split(line)
            labels = [
                label.rstrip(",") for run in pieces[1::2] for label in run.split(_PREFIX) if label
            ]
            yield number, [labels or None, "".join(pieces[::2]).strip()]

    return Table(stream.name, "fasttext", ["label", "text"], rows(), fixed=LABEL_THEN_TEXT)


def _leading_numbers(filled_lines: list[str]) -> list[str]:
    """Empty unless most lines begin with one."""
    numbers = [match[1] for line in filled_lines if (match := _NUMBERED.match(line))]
    return numbers if len(numbers) >= 0.75 * len(filled_lines) else []


def has_number_labels(filled_lines: list[str], request: Request) -> bool:
    if not (numbers := _leading_numbers(filled_lines)):
        return False
    if request.needs_labels:
        return True
    # Prose can begin with a number too. Labels are told by standing on every line, and repeating.
    if len(numbers) < 0.98 * len(filled_lines):
        return False
    next_words = {"".join(line.lower().split(None, 2)[1:2]).strip(".,:!s") for line in filled_lines}
    if len(next_words) == 1:  # "5 stars", "1 star"
        return False
    if request.remembered.label_lines:
        return len(numbers) > 1 and (len(set(numbers)) < len(numbers) or max(map(len, numbers)) < 2)
    return len(numbers) >= 10 and len(set(numbers)) * 2 <= len(numbers)


def has_word_labels(filled_lines: list[str]) -> bool:
    """Lines that begin with one of very few words, followed by a variety of others."""
    starts = [line.split(None, 2)[:2] for line in filled_lines]
    first_words = {start[0] for start in starts}
    if len(starts) < 4 or not all(re.fullmatch(r"[\w:/.+-]+", word) for word in first_words):
        return False
    if first_words & _SENTENCE_OPENERS:
        return False
    varied = len({start[-1] for start in starts}) > len(first_words)
    return varied and len(first_words) <= max(2, len(starts) // 10)


def read_label_text(stream: TextStream, request: Request) -> Table:
    numbered = bool(_leading_numbers(stream.filled_lines()))
    if request.options.format is None and not (request.needs_labels and numbered):
        remedy = "--delimiter" if request.needs_labels else "--format lines"
        if not request.remembered.label_lines:
            warn(f"{stream.name}: took each line's first word for a label. If not, set {remedy}.")

    def rows() -> Iterator[Row]:
        for number, line in enumerate(stream.lines(), 1):
            label, text = [*line.split(None, 1), "", ""][:2]
            if numbered and not label.isdecimal() and not _NUMBERED.fullmatch(label):
                yield number, [None, line.strip()]
            else:
                yield number, [label, text.rstrip()]

    return Table(stream.name, "label-text", ["label", "text"], rows(), fixed=LABEL_THEN_TEXT)
