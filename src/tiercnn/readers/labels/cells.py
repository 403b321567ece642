"""What a label cell holds: one label, a list of them however it is spelt, or probabilities."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from tiercnn.errors import TiercnnError, announce
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.names import MARKS, is_label
from tiercnn.readers.table import cell_text

_BITS, _ITEM = {"0", "1", "false", "true"}, r"""'[^']*'|"[^"]*"|-?\d+(?:\.0*)?"""
_SPACED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:\s+(?:{_ITEM}))*\s*)?\]")  # as NumPy prints
_BRACKETED = re.compile(r"\[([^][]*)\]|\{([^{}:]*)\}|c\((.*)\)|<([^,]*)>")  # SQL, R, Stack Exchange
_LITERAL = re.compile(r"""\s*(\[\s*[-\d]|\[\{['"]|[\[{(]\s*['"]|\{\s*\}|\{\d+:)""")
_IS_OBJECT = "the label is an object. Give --label a path into it, such as tags[].name."


class Given(NamedTuple):
    labels: tuple[str, ...]  # those that a row affirms, or the likeliest of its probabilities
    shares: tuple[tuple[str, float], ...] = ()  # if it states a number for each label
    is_soft: bool = False  # not all of those are 0 or 1

    @classmethod
    def of(cls, shares: dict[str, Any]) -> "Given | None":
        is_soft = not {*shares.values()} <= {0, 1}
        labels = [max(shares, key=shares.__getitem__)] if is_soft else filter(shares.get, shares)
        pairs = tuple((label, float(share)) for label, share in shares.items())
        return cls(tuple(labels), pairs, is_soft) if shares else None

    def renamed(self, name_of: Callable[[str], str]) -> "Given":
        shares: dict[str, float] = {}
        for label, share in ((name_of(label), share) for label, share in self.shares):
            shares[label] = min(1, shares[label] + share) if label in shares else share
        return Given((*dict.fromkeys(map(name_of, self.labels)),), (*shares.items(),), self.is_soft)

    def without(self, ignored: set[str]) -> "Given | None":
        """A row that has only labels with those keys has no label. A distribution stays one."""
        labels = tuple(x for x in self.labels if label_key(x) not in ignored)
        kept = {x: share for x, share in self.shares if label_key(x) not in ignored}
        if self.labels and not labels:
            return None
        total = sum(share for _, share in self.shares)
        scale = total / sum(kept.values()) if abs(total - 1) < 0.02 else 1
        return Given.of({x: min(kept[x] * scale, 1) for x in kept}) if kept else Given(labels)


def read_cell(cell: Any, separator: str | None) -> Given | None:
    """None for a missing label, which an empty list is not."""
    if isinstance(cell, str) and _SPACED_LIST.fullmatch(cell.strip()):
        cell = [item[1:-1] if item[0] in "'\"" else item for item in re.findall(_ITEM, cell)]
    for parse in (json.loads, ast.literal_eval):
        if isinstance(cell, str) and _LITERAL.match(cell):
            faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            with suppress(*faults), warnings.catch_warnings(action="ignore"):
                cell = parse(cell.strip())
    if isinstance(cell, list) and cell and all(type(x) is tuple and len(x) == 2 for x in cell):
        cell = dict(cell)  # a Parquet map
    if isinstance(cell, dict):
        given = {str(key): value for key, value in cell.items() if value is not None}
        if (kinds := set(map(type, given.values()))) <= {int, float, bool}:
            return Given.of(given)
        # One key is around a list, as Label Studio has it, or around a chat model's answer.
        if len(given) > 1 or not (kinds == {list} or (kinds == {str} and is_label(*given))):
            raise TiercnnError(_IS_OBJECT)
        return read_cell(given.popitem()[1], separator)
    if isinstance(cell, list | tuple | set):
        ordered = sorted(cell, key=str) if isinstance(cell, set) else cell
        items = (cell_text(label) for item in ordered for label in _unwrapped(item))
        return Given(tuple(item for item in items if item and label_key(item)))
    if (text := cell_text(cell) or "").count("__label__") > 1:
        return Given(tuple(re.findall(r"__label__([^\s,]+)", text)))
    parts = map(str.strip, text.split(separator)) if separator else [text]
    return Given(labels) if (labels := tuple(filter(label_key, parts))) else None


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


def read_marks(columns: tuple[str, ...], cells: list[Any]) -> Given | None:
    """From a column a label."""
    shares = {}
    for name, cell in zip(columns, cells, strict=True):
        if re.fullmatch(r"0?[.,]\d+|[\d.]+e-\d+", key := label_key(cell_text(cell) or "")):
            shares[name] = float(key.replace(",", "."))
        elif key in MARKS:
            shares[name] = MARKS[key]
        elif key:
            raise TiercnnError(f"{name!r} holds {cell!r}. Several label columns must hold 0 or 1.")
    return Given.of(shares)


def respelled_lists(name: str, distinct: list[Given]) -> list[Given]:
    """Lists that show only in a whole column: [a, b] without quotes, and rows of 0 and 1."""
    cells = [x.labels[0].strip() for x in distinct if len(x.labels) == 1]
    if any(x.is_soft for x in distinct) and (odd := [x for x in cells if x.startswith("{")]):
        raise TiercnnError(f"{name}: {odd[0][:200]} is not a number for each label. Correct it.")
    if any(cell.startswith('c("') for cell in cells):  # R leaves a single label bare
        cells = [x if x.startswith("c(") else f"c({x.removeprefix('character(0)')})" for x in cells]
    lists = [re.split(",|><", x[x.lastindex or 0]) for x in map(_BRACKETED.fullmatch, cells) if x]
    if len(lists) == len(distinct) and any(items[1:] for items in lists):
        distinct = [Given((*filter(None, (x.strip(" '\"") for x in row)),)) for row in lists]
    rows = [list(map(label_key, given.labels)) for given in distinct]
    if len({*map(len, rows)}) == 1 < len(rows[0]) and all({*row} <= _BITS for row in rows):
        announce(f"{name}: the labels are lists of 0 and 1, so each 1's position is a label.")
        return [Given(tuple(str(at) for at, x in enumerate(row) if MARKS[x])) for row in rows]
    return distinct


def split_into_known(labels: Iterable[Any], known: Container[str]) -> tuple[Any, ...]:
    """Split a label such as 'a,b' unless its key is `known`, if a part's is."""
    found: list[Any] = []
    for label in labels:
        marks = ",;|\n\t" if isinstance(label, str) and label_key(label) not in known else ""
        splits = ([x.strip() for x in label.split(mark) if x.strip()] for mark in marks)
        found += next((x for x in splits if any(label_key(y) in known for y in x)), [label])
    return tuple(found)


def joined_labels_problem(labels: Iterable[str], in_python: bool = False) -> str | None:
    """A warning if labels such as 'a,b' have parts that are labels, or parts of others, too."""
    distinct = set(labels)
    marks = Counter(x for label in distinct for x in re.findall(r"[^\w\s.]+|[\n\t]| and ", label))
    for mark in [*dict(marks.most_common(10)), " "]:
        parts = {label: [part.strip() for part in label.split(mark)] for label in sorted(distinct)}
        uses = Counter(part for split in parts.values() for part in set(split) if part)
        for label, split in parts.items():
            # "very good" beside "good" and "very bad" is ordinary, and so is "a/b" beside "a/c".
            recur = mark[0] in ",;|#" and sum(uses[x] > 1 for x in split) * 2 >= len(split)
            if split[1:] and (recur or {*split} <= distinct):
                ways = f"set --label-separator {mark!r}", f"give lists: label.split({mark!r})"
                fault = f"Labels such as {label!r} look like lists, but each was read as one class."
                return f"{fault} If a row can have several labels, {ways[in_python]}."
    return None
