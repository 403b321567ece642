"""Sentiment treebanks: one bracketed tree a line, with a label from 0 to 4 on every node."""

import re
from collections.abc import Iterator

from tiercnn.errors import TiercnnError, counted, warn
from tiercnn.readers.formats.lines import LABEL_THEN_TEXT
from tiercnn.readers.sources.text import TextStream
from tiercnn.readers.table import Request, Row, Table

_MOST_DEPTH = 1000  # the phrases of a tree hold up to depth x length characters
_TREE = re.compile(r"\s*\([0-4] \([0-4] .*\)\)\s*$")
# ASCII spaces only: a leaf such as "8 1/2" holds a no-break space.
_TOKEN = re.compile(r"[()]|[^() \t\r\n]+")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_POLARITY = {"0": "negative", "1": "negative", "3": "positive", "4": "positive"}

Node = tuple[str, int, int]  # its label, and the span of its leaves


def is_treebank(filled_lines: list[str]) -> bool:
    return any(_TREE.match(line) for line in filled_lines[:3])


def read_trees(stream: TextStream, format: str, request: Request) -> Table:
    def rows() -> Iterator[Row]:
        neutral = 0
        for number, label, text in _phrases(stream, format.endswith("-phrases")):
            if format.startswith("sst1"):
                yield number, [label, text]
            elif label in _POLARITY or not request.needs_labels:
                yield number, [_POLARITY.get(label), text]
            else:
                neutral += 1
        if neutral:
            warn(f"{stream.name}: left out {counted(neutral, 'neutral row')}, as sst2 has none.")

    return Table(stream.name, format, ["label", "text"], rows(), fixed=LABEL_THEN_TEXT)


def _phrases(stream: TextStream, every_one: bool) -> Iterator[tuple[int, str, str]]:
    """Each sentence, or else each distinct phrase, after its line and its label."""
    seen: set[tuple[str, str]] = set()
    for number, line in enumerate(stream.lines(), 1):
        if (tree := _parse(line)) is None:
            raise TiercnnError(
                f"{stream.name}, line {number} is not one whole tree with labels from 0 to 4, "
                "such as (3 (2 It) (4 shines)). Correct it, or set --format."
            )
        leaves, nodes = tree
        for label, start, end in reversed(nodes if every_one else nodes[-1:]):
            if (phrase := (label, " ".join(leaves[start:end]))) not in seen:
                if every_one:
                    seen.add(phrase)
                yield number, *phrase


def _parse(line: str) -> tuple[list[str], list[Node]] | None:
    """The leaves, and the nodes with the root last. None if the line is not one tree."""
    leaves: list[str] = []
    nodes: list[Node] = []
    open_nodes: list[tuple[str, int]] = []
    tokens = iter(_TOKEN.findall(line.strip()))
    for token in tokens:
        if not open_nodes and (nodes or token != "("):
            return None
        if token == "(":
            label = next(tokens, "")
            if label not in ("0", "1", "2", "3", "4") or len(open_nodes) >= _MOST_DEPTH:
                return None
            open_nodes.append((label, len(leaves)))
        elif token == ")":
            nodes.append((*open_nodes.pop(), len(leaves)))
        else:
            leaves.append(_BRACKETS.get(token) or token.replace("\\/", "/").replace("\\*", "*"))
    return None if open_nodes else (leaves, nodes)
