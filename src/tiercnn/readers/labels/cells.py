"""What a label cell holds: one label, a list of them however it is spelt, or probabilities."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.names import MARKS, is_label
from tiercnn.readers.table import cell_text

_ITEM = r"""'[^']*'|"[^"]*"|-?\d+(?:\.0*)?"""
_SPACED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:\s+(?:{_ITEM}))*\s*)?\]")  # as NumPy prints
_BRACKETED = re.compile(r"\[([^][]*)\]|\{([^{}:]*)\}|c\((.*)\)|<([^,]*)>")  # SQL, R, Stack Exchange

_IS_OBJECT = (
    "the label is an object, and not a number for each label. Correct it, or choose another column "
    "or a path into this one with --label, such as tags.name or tags[].name."
)

Labels = tuple[str, ...]


class Marks(tuple[str, ...]):
    """The labels that a row affirms. It denies the others that it states."""

    stated: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Marks":
        marks = cls(label for label in given if given[label])
        marks.stated = tuple(given)
        return marks


def read_cell(cell: Any, separator: str | None) -> Labels | dict[str, float] | None:
    """None for a missing label, which an empty list is not."""
    if isinstance(cell, str) and _SPACED_LIST.fullmatch(cell.strip()):
        cell = [item[1:-1] if item[0] in "'\"" else item for item in re.findall(_ITEM, cell)]
    elif isinstance(cell, str) and re.match(
        r"""\s*(\[\s*[-\d]|\[\{['"]|[\[{(]\s*['"]|\{\s*\}|\{\d+:)""", cell
    ):
        for parse in (json.loads, ast.literal_eval):
            faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            with suppress(*faults), warnings.catch_warnings(action="ignore"):
                cell = parse(cell.strip()) if isinstance(cell, str) else cell
    if isinstance(cell, list) and cell and all(type(x) is tuple and len(x) == 2 for x in cell):
        cell = dict(cell)  # a Parquet map
    if isinstance(cell, dict):
        given = {str(key): value for key, value in cell.items() if value is not None}
        kinds = set(map(type, given.values()))
        if kinds == {str} and len(given) == 1 and is_label(*given):  # as a chat model answers
            return read_cell(given.popitem()[1], separator)
        if given and kinds <= {int, float, bool} and {*given.values()} <= {0, 1}:
            return Marks.of(given)
        if kinds <= {int, float}:
            return given or None
        if kinds != {list} or len(given) > 1:
            raise TiercnnError(_IS_OBJECT)
        cell = given.popitem()[1]
    if isinstance(cell, list | tuple | set):
        ordered = sorted(cell, key=str) if isinstance(cell, set) else cell
        items = (cell_text(label) for item in ordered for label in _unwrapped(item))
        return tuple(item for item in items if item and label_key(item))
    text = cell_text(cell) or ""
    if text.count("__label__") > 1:
        return tuple(re.findall(r"__label__([^\s,]+)", text))
    parts = map(str.strip, text.split(separator)) if separator else [text]
    return tuple(filter(label_key, parts)) or None


def _unwrapped(item: Any) -> list[Any]:
    """Label Studio's short form has ratings and paths of a taxonomy in objects."""
    match item:
        case {"rating": rating}:
            return [rating]
        case {"taxonomy": [[*_], *_] as paths}:
            return ["/".join(map(str, path)) for path in paths if isinstance(path, list)]
        case dict():
            raise TiercnnError(_IS_OBJECT)
    return [item]


def marked_labels(columns: list[str], cells: list[Any]) -> Labels | dict[str, float] | None:
    """From a column a label: those that are marked, or each one's probability."""
    given = {}
    for name, cell in zip(columns, cells, strict=True):
        if key := label_key(cell_text(cell) or ""):
            is_share = re.fullmatch(r"0?[.,]\d+|[\d.]+e-\d+", key)
            if key not in MARKS and not is_share:
                raise TiercnnError(
                    f"{name!r} holds {cell!r}. Several --label columns must each hold 0 or 1."
                )
            given[name] = float(key.replace(",", ".")) if is_share else MARKS[key]
    if any(0 < share < 1 for share in given.values()):
        return given
    return Marks.of(given) if given else None


def unbracketed(rows: list[Labels]) -> list[Labels] | None:
    """The lists, if every row is one without quotes, such as [a, b], and some have several."""
    if any(len(row) != 1 for row in rows):
        return None
    cells = [row[0].strip() for row in rows]
    if any(cell.startswith('c("') for cell in cells):  # R leaves a single label bare
        cells = [x if x.startswith("c(") else f"c({x.removeprefix('character(0)')})" for x in cells]
    lists = [re.split(",|><", x[x.lastindex or 0]) for x in map(_BRACKETED.fullmatch, cells) if x]
    if len(lists) < len(rows) or max(map(len, lists), default=0) < 2:
        return None
    return [tuple(filter(None, (item.strip().strip("'\"") for item in items))) for items in lists]


def positions_of_ones(rows: list[Labels]) -> list[Labels] | None:
    """If the rows are those of an indicator matrix, the columns that each one marks, from 0."""
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 2:
        return None
    keys = [list(map(label_key, row)) for row in rows]
    if any(key not in ("0", "1") for row in keys for key in row):
        return None
    return [tuple(str(at) for at, key in enumerate(row) if key == "1") for row in keys]


def split_into_known(labels: Iterable[Any], known: Container[str]) -> tuple[Any, ...]:
    """Split a label such as 'a,b' unless its key is `known`, if a part's is."""
    found: list[Any] = []
    for label in labels:
        parts = [label]
        if isinstance(label, str) and label_key(label) not in known:
            splits = ([x.strip() for x in label.split(mark) if x.strip()] for mark in ",;|\n\t")
            parts = next((x for x in splits if any(label_key(y) in known for y in x)), parts)
        found += parts
    return tuple(found)


def joined_labels_problem(labels: Iterable[str], in_python: bool = False) -> str | None:
    """A warning if labels such as 'a,b' have parts that are labels, or parts of others, too."""
    distinct = set(labels)
    marks = Counter(x for label in distinct for x in re.findall(r"[^\w\s.]+|[\n\t]| and ", label))
    for separator in [*dict(marks.most_common(10)), " "]:
        parts = {label: [part.strip() for part in label.split(separator)] for label in distinct}
        uses = Counter(part for split in parts.values() for part in set(split))
        # "very good" beside "good" and "very bad" is ordinary, and so is "a/b" beside "a/c".
        is_usual = separator[0] in ",;|#"
        joined = sorted(
            label
            for label, split in parts.items()
            if len(split) > 1
            and (
                all(part in distinct for part in split)
                or (is_usual and sum(uses[x] > 1 for x in split if x) * 2 >= len(split))
            )
        )
        if joined:
            remedy = f"set --label-separator {separator!r}"
            return (
                f"Labels such as {listing(joined, 2)} look like lists, but each was read as one "
                "class. If a row can have several labels, "
                f"{f'give lists: label.split({separator!r})' if in_python else remedy}."
            )
    return None
