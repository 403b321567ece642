"""One record a line: plain text, `label text`, fastText's `__label__x text`, or a tree."""

import re

from tiercnn.readers.names import INVISIBLE
from tiercnn.readers.table import Rows, Table

_FIXED_SPACES = "\xa0\u2007\u202f"  # which end no label
FIRST_WORD = re.compile(rf"[\s{INVISIBLE}]*([\S{_FIXED_SPACES}]*)\s*")
# A delimiter after the number makes it a padded table.
NUMBERED = re.compile(rf"[\s{INVISIBLE}]*([-+]?\d{{1,9}}(?:,\d{{1,9}})*)(?: +(?![|;\t] )|\s*$)")
_TOKEN = re.compile(r"\([0-4]\b|[()]|[^() \t\r\n]+")  # a leaf such as "8 1/2" has a no-break space
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_POLARITY = {"0": "negative", "1": "negative", "3": "positive", "4": "positive"}
_MOST_DEPTH = 1000  # the phrases of a tree hold up to depth x length characters


def read_lines(table: Table, needs_labels: bool) -> None:
    format, lines = str(table.layout.format), enumerate(table.text.lines(), 1)
    if format == "lines":
        table.columns, table.rows = ["text"], ((n, {"text": x.rstrip("\r\n")}) for n, x in lines)
    elif format.startswith("sst"):
        table.rows = _trees(table, lines, format, needs_labels)
    else:
        table.rows = (_fasttext if format == "fasttext" else _label_text)(table, lines)


def _label_text(table: Table, lines: Rows) -> Rows:
    for number, line in lines:
        _, label, text = FIRST_WORD.split(line, maxsplit=1)
        if table.layout.numbered and not label.isdecimal() and not NUMBERED.fullmatch(label):
            label, text = "", line
        yield number, {"label": label or None, "text": text.strip()}


def _fasttext(table: Table, lines: Rows) -> Rows:
    ends = r"\s,;|" if table.layout.delimiter else r"\s"
    form = rf"__label__(?<![^{ends}{INVISIBLE}]__label__)((?:[^{ends}]++|%s)+)[{ends}]?\s*"
    spaced, unspaced = re.compile(form % f"[{_FIXED_SPACES}]"), re.compile(form % "(?!)")
    for number, line in lines:
        # In a line with no other space, a no-break one ends the label.
        pieces = (spaced if " " in line or "\t" in line else unspaced).split(line.lstrip(INVISIBLE))
        labels = [x.rstrip(",") for run in pieces[1::2] for x in run.split("__label__") if x]
        yield number, {"label": labels or None, "text": "".join(pieces[::2]).strip()}


def _trees(table: Table, lines: Rows, format: str, needs_labels: bool) -> Rows:
    """Each sentence, or else each distinct phrase."""
    seen: set[tuple[str, str]] = set()
    is_every, named = "phrases" in format, _POLARITY.get if "sst2" in format else str
    for number, line in lines:
        if (nodes := _nodes(line, is_every)) is None:
            fault = "this is not one tree with labels from 0 to 4, such as (3 (2 It) (4 shines))."
            raise table.error(f"{fault} Correct it, or set --format.", number)
        for label, text in (node for node in reversed(nodes) if node not in seen):
            seen.update([(label, text)] * is_every)
            if named(label) or not needs_labels:
                yield number, {"label": named(label), "text": text}
            else:
                table.note(number, "left out {rows} as neutral, which sst2 has no label for")


def _nodes(line: str, is_every: bool) -> list[tuple[str, str]] | None:
    """The label and words of the root, after those of the others if `is_every`."""
    nodes, leaves, unclosed = list[tuple[str, str]](), list[str](), list[tuple[str, int]]()
    for at, token in enumerate(_TOKEN.findall(line.strip())):
        if token == "(" or len(unclosed) > _MOST_DEPTH or not (unclosed if at else token[0] == "("):
            return None
        if token[0] == "(":
            unclosed.append((token[1], len(leaves)))
        elif token != ")":
            leaves.append(_BRACKETS.get(token) or token.replace("\\/", "/").replace("\\*", "*"))
        elif (node := unclosed.pop()) and (is_every or not unclosed):
            nodes.append((node[0], " ".join(leaves[node[1] :])))
    return None if unclosed else nodes
