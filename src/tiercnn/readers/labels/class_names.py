"""Files that list classes: that of `--classes`, and names for the class numbers of a file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers.formats.delimited import delimited_rows
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import WORKBOOK_FORMATS, Layout, ReadOptions, Request
from tiercnn.readers.names import key
from tiercnn.readers.opening import open_table
from tiercnn.readers.sources.streams import plain_suffix
from tiercnn.readers.sources.text import whole_text
from tiercnn.readers.table import stripped

ByNumber = dict[str, str]
_HEADERS = {"label", "labels", "class", "classes", "name", "category", "intent", "classname"}


def are_numbers(keys: set[str]) -> bool:
    return bool(keys) and all(re.fullmatch(r"-?\d{1,9}", x) for x in keys)


def list_beside(location: str) -> tuple[tuple[str, ...], str]:
    """The names, if any, and the path of their file."""
    for path in (Path(location).parent / name for name in ("classes.txt", "labels.txt")):
        if path == Path(location) or not (Path(location).is_file() and path.is_file()):
            continue
        try:
            text = whole_text(str(path)).strip()
        except TiercnnError as error:
            warn(f"Ignored a list of class names: {error}")
            continue
        # A file for --classes may have this name too: descriptions follow tabs, even after numbers.
        # A list with repeats gives each row's label, not each class's name.
        names = tuple(line.strip().partition("\t")[0].strip() for line in text.split("\n"))
        keys = set(map(label_key, names))
        if all(names) and len(keys) == len(names) and not ("\t" in text and are_numbers(keys)):
            return names, str(path)
    return (), ""


def name_numbers(numbers: set[str], names: Sequence[str], origin: str, known: ByNumber) -> ByNumber:
    """Number -> name, or nothing if no names fit."""
    # The same names keep the numbering that training saw, even if this file lacks class 0.
    if names and names != tuple(known.values()):
        first = int(origin.endswith("classes.txt") and "0" not in numbers)
        named = {str(number): name for number, name in enumerate(names, first)}
        if not (unknown := listing(sorted(numbers - named.keys()))):
            announce(f"Class names come from {origin}: {first} is {names[0]!r}.")
            return named
        warn(f"Ignored the {len(names):,} class names in {origin}: they do not cover {unknown}.")
    if numbers & known.keys() and (unknown := listing(sorted(numbers - known.keys()))):
        warn(f"The class numbers {unknown} have no name, though the others have.")
    return known if numbers & known.keys() else {}


def read_class_list(path: Path) -> dict[str, str]:
    """From each class's name to its description, which may be empty."""
    classes: dict[str, tuple[str, str]] = {}
    rows = [(number, stripped(cells)) for number, cells in _rows(str(path)) if any(stripped(cells))]
    if rows and key(rows[0][1][0]) in _HEADERS and all(len(x.split()) < 3 for x in rows[0][1]):
        del rows[0]  # a header
    for number, (name, *description) in rows:
        if not name or label_key(name) in classes:
            fault = f"{name!r} is there twice" if name else "the name is missing"
            raise TiercnnError(f"{path}, line {number}: {fault}. Give each class one line.")
        classes[label_key(name)] = name, ", ".join(filter(None, description))
    if not classes:
        raise TiercnnError(f"{path} holds no classes. Write a name on each line of a text file.")
    return dict(classes.values())


def _rows(name: str) -> Iterable[tuple[int, Any]]:
    if (suffix := plain_suffix(name)[1:]) in ("json", "jsonl", "parquet", *WORKBOOK_FORMATS):
        request = Request(ReadOptions(header=False), Layout(), needs_labels=False)
        with open_table(name, request) as table:
            return [(number, cells.values()) for number, cells in table.rows]
    lines = whole_text(name).splitlines(keepends=True)
    filled = [line for line in lines if line.strip()] or [""]
    if any("\t" in line for line in filled):
        return enumerate((line.split("\t") for line in lines), 1)
    mark = max(",;", key=lambda mark: sum(mark in line for line in filled))
    has_header = mark in filled[0] and key(filled[0].split(mark)[0]) in _HEADERS
    if not has_header and 2 * sum(bool(re.match(r"[^,;:]+: \S", x)) for x in filled) >= len(filled):
        return enumerate((line.split(": ", 1) for line in lines), 1)
    if suffix == "csv" or has_header or all(mark in line for line in filled):
        return delimited_rows(name, lines, Layout(delimiter=mark, padded=True), lines)
    return enumerate(([line] for line in lines), 1)
