"""One record a line: plain text, `label text`, and fastText's `__label__x text`."""

import re
from collections.abc import Iterator

from tiercnn.errors import warn
from tiercnn.readers.names import INVISIBLE
from tiercnn.readers.sources.text import TextStream
from tiercnn.readers.table import Choice, Request, Row, Table

LABEL_THEN_TEXT = Choice(text=(1,), labels=(0,))
_SENTENCE_OPENERS = {"The", "the", "This", "this", "It", "it", "I", "My", "We", "How", "What"}
_IN_WORD = r"[\S\xa0\u2007\u202f]"  # a no-break space ends no label
_PREFIXED = re.compile(rf"(?<!\S)[{INVISIBLE}]*__label__({_IN_WORD}+)\s*")
_UNSPACED = re.compile(_PREFIXED.pattern.replace(_IN_WORD, r"\S"))
_DELIMITED = re.compile(rf"(?:(?<![^\s,;|])[{INVISIBLE}]*__label__([^\s,;|]+)[,;|]?\s*)")
_FIRST_WORD = re.compile(rf"[\s{INVISIBLE}]*({_IN_WORD}*)\s*")
# A delimiter after the number makes it a padded table.
_NUMBERED = re.compile(rf"[\s{INVISIBLE}]*([-+]?\d{{1,9}}(?:,\d{{1,9}})*)(?: +(?![|;\t] )|\s*$)")


def filled(stream: TextStream) -> list[str]:
    return [line for line in stream.head_lines() if line.strip()]


def read_plain(stream: TextStream) -> Table:
    rows = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(stream.lines(), 1))
    return Table(stream.name, "lines", ["text"], rows, fixed=Choice((0,), ()))


def _ends_at_delimiter(lines: list[str]) -> bool:
    """As in `__label__a,some text`, but not in `__label__home|garden some text`."""
    found = [re.search(r"__label__([^\s,;|]+)[,;|](\S*)", x) for x in lines if "__label__" in x]
    pairs = {x.groups() for x in found if x}
    # A subclass recurs, and always under the same class. A text's first word does not.
    tails = {tail for _, tail in pairs if tail and "__label__" not in tail}
    return all(found) and not len(pairs) == len(tails) <= len(lines) / 3


def is_fasttext(lines: list[str]) -> bool:
    marked = [line for line in lines if _PREFIXED.search(line)]
    if not marked or len(marked) * 2 < len(lines):
        return False
    # A header, quoted cells or a further column make it a table whose labels carry the prefix.
    widths = {len(re.findall(r"[,;|]\S", line)) for line in marked}
    is_quoted = any(re.match(r'__label__[^\s,;|]+[,;|\t]"', line) for line in marked)
    is_table = marked[0] != lines[0] or is_quoted or (len(widths) == 1 < min(widths))
    return not (is_table and all(re.match(r"__label__[^\s,;|]+[,;|\t][^\s_]", x) for x in marked))


def read_fasttext(stream: TextStream) -> Table:
    pattern = _DELIMITED if _ends_at_delimiter(filled(stream)) else _PREFIXED

    def rows() -> Iterator[Row]:
        for number, line in enumerate(stream.lines(), 1):
            # In a line with no other space, a no-break one ends the label.
            is_unspaced = "\xa0" in line and " " not in line and "\t" not in line
            pieces = (_UNSPACED if is_unspaced else pattern).split(line)
            labels = [x.rstrip(",") for run in pieces[1::2] for x in run.split("__label__") if x]
            yield number, [labels or None, "".join(pieces[::2]).strip()]

    return Table(stream.name, "fasttext", ["label", "text"], rows(), fixed=LABEL_THEN_TEXT)


def _split(line: str) -> list[str]:
    """The first word, and the rest."""
    return _FIRST_WORD.split(line, maxsplit=1)[1:]


def _leading_numbers(lines: list[str]) -> list[str]:
    """Empty unless most lines begin with one."""
    numbers = [match[1] for line in lines if (match := _NUMBERED.match(line))]
    return numbers if len(numbers) >= 0.75 * len(lines) else []


def _counts_something(lines: list[str]) -> bool:
    """As "5 stars" and "1 star" do."""
    return len({"".join(line.lower().split(None, 2)[1:2]).strip(".,:!s") for line in lines}) == 1


def has_known_labels(lines: list[str], request: Request) -> bool:
    """Whether the lines begin with a model's labels, as those of its training file did."""
    if not request.remembered.label_lines or not lines:
        return False
    known = {*map(str.casefold, request.remembered.labels), *request.remembered.class_names}
    firsts = [line.split(None, 1)[0].casefold() for line in lines if "\t" not in line]
    share = sum(word in known for word in firsts) / len(lines)
    if request.needs_labels or share < 0.75:
        return share >= 0.5 and request.needs_labels
    # Prose can begin with a label too, if that is a plain word or number.
    return (
        not firsts[0].isalnum()
        or not (firsts[0].isdecimal() or len(set(firsts)) == 1)
        or (len(lines) > 1 and not _counts_something(lines))
    )


def has_number_labels(lines: list[str], request: Request) -> bool:
    if not (numbers := _leading_numbers(lines)) or request.needs_labels:
        return bool(numbers)
    # Prose can begin with a number too. Labels are told by standing on every line, and repeating.
    if len(numbers) < 0.98 * len(lines) or _counts_something(lines):
        return False
    if request.remembered.label_lines:
        return len(numbers) > 1 and (len(set(numbers)) < len(numbers) or max(map(len, numbers)) < 2)
    return len(numbers) >= 10 and len(set(numbers)) * 2 <= len(numbers)


def has_word_labels(lines: list[str]) -> bool:
    """Lines that begin with one of very few words, followed by a variety of others."""
    starts = list(map(_split, lines))
    firsts = {first for first, _ in starts}
    if len(starts) < 4 or not all(re.fullmatch(r"[\w:/.+\xa0-]+", word) for word in firsts):
        return False
    varied = len({_split(rest)[0] or first for first, rest in starts}) > len(firsts)
    return varied and len(firsts) <= max(2, len(starts) // 10) and not firsts & _SENTENCE_OPENERS


def read_label_text(stream: TextStream, request: Request) -> Table:
    numbered = bool(_leading_numbers(filled(stream)))
    is_sure = request.options.format or request.remembered.label_lines
    if not is_sure and not (request.needs_labels and numbered):
        remedy = "--delimiter" if request.needs_labels else "--format lines"
        warn(f"{stream.name}: took each line's first word for a label. If not, set {remedy}.")

    def rows() -> Iterator[Row]:
        for number, line in enumerate(stream.lines(), 1):
            label, text = _split(line)
            is_bare = numbered and not label.isdecimal() and not _NUMBERED.fullmatch(label)
            yield number, [None, line.strip()] if is_bare else [label, text.rstrip()]

    return Table(stream.name, "label-text", ["label", "text"], rows(), fixed=LABEL_THEN_TEXT)
