"""The file of `--classes`: a table of names, and of descriptions if it has a second column."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.readers import names
from tiercnn.readers.formats.delimited import delimited_rows
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import WORKBOOK_FORMATS, Layout, ReadOptions, Request
from tiercnn.readers.opening import open_table
from tiercnn.readers.sources.shards import Part
from tiercnn.readers.sources.streams import plain_suffix
from tiercnn.readers.sources.text import whole_text
from tiercnn.readers.table import stripped

_NAMES = {"label", "labels", "class", "classes", "name", "category", "intent", "classname"}


def read_class_list(path: Path) -> dict[str, str]:
    """From each class's name to its description, which may be empty."""
    classes: dict[str, tuple[str, str]] = {}
    rows = [(number, stripped(cells)) for number, cells in _rows(str(path)) if any(stripped(cells))]
    if rows and names.key(rows[0][1][0]) in _NAMES and all(len(x.split()) < 3 for x in rows[0][1]):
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
        with open_table(Part(name, {}), request) as table:
            return [(number, cells.values()) for number, cells in table.rows]
    lines = whole_text(name).splitlines(keepends=True)
    filled = [line for line in lines if line.strip()] or [""]
    if any("\t" in line for line in filled):
        return enumerate((line.split("\t") for line in lines), 1)
    mark = max(",;", key=lambda mark: sum(mark in line for line in filled))
    has_header = mark in filled[0] and names.key(filled[0].split(mark)[0]) in _NAMES
    if not has_header and 2 * sum(bool(re.match(r"[^,;:]+: \S", x)) for x in filled) >= len(filled):
        return enumerate((line.split(": ", 1) for line in lines), 1)
    if suffix == "csv" or has_header or all(mark in line for line in filled):
        return delimited_rows(name, lines, Layout(delimiter=mark, padded=True), lines)
    return enumerate(([line] for line in lines), 1)
