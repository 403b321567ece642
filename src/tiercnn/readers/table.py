"""The one shape that every format is read into: named columns and a stream of rows."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import jmespath

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers import limits, names
from tiercnn.readers.layout import Column, Layout, as_columns

SAMPLE_ROWS = 1000

Cells = dict[str, Any]  # by column
Getter = Callable[[Cells], Any]
Rows = Iterator[tuple[int, Any]]  # each after the number of its first line, or its own, from 1


class Table:
    def __init__(self, name: str, layout: Layout, unit: str, source: Any = None) -> None:
        self.name, self.layout, self.unit, self.source = name, layout, unit, source
        self.columns = ["label", "text"]
        self.rows: Rows = iter(())
        self.derived: dict[str, Getter] = {}  # columns that are worked out from others
        self.repeated: dict[str, list[str]] = {}  # the columns that shared a name in the file
        self.used: set[str] = set()  # if there are any, later rows may lack the other columns
        self.schema: Any = None  # Arrow's
        self.class_names: dict[str, tuple[str, ...]] = {}  # stored in the file, by column
        self.sheets: list[str] = []  # the visible ones of its workbook
        self.text: Any = None  # of a text format
        self.number = 0  # of the row whose label is being read
        self._notes: dict[str, list[int]] = {}

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}" if number else self.name

    def error(self, message: str, number: int = 0) -> TiercnnError:
        return TiercnnError(f"{self.place(number)}: {message}")

    def note(self, number: int, message: str) -> None:
        """Count an irregular row, for one warning after the last. `message` holds "{rows}"."""
        self._notes.setdefault(message, [number, 0])[1] += 1

    def take_sample(self, count: int = SAMPLE_ROWS) -> "Table":
        first, rows = first_rows(self.rows, count)
        self.rows = chain(rows, self._warnings())
        self.sample = [cells for _, cells in first if not is_blank(cells.values())]
        self.sample_is_all, self.is_empty = len(first) < count, not first
        return self

    def _warnings(self) -> Rows:
        for message, (first, count) in self._notes.items():
            said = message.replace("{rows}", counted(count, "row"))
            warn(f"{self.name}: {said} (first at {self.unit} {first}).")
        yield from ()

    def getter(self, name: str) -> Getter:
        """A name that is no column is a path."""
        if name in self.derived or name in self.columns:
            return self.derived.get(name) or itemgetter(name)
        return partial(_at_path, jmespath.compile(name))

    def values(self, name: str) -> list[Any]:
        return list(map(self.getter(name), self.sample))

    def find(self, column: Column) -> str | None:
        """By its exact name, then as a path, then by a looser spelling, then by position."""
        own = [*self.columns, *self.derived]
        if isinstance(column, str):
            with suppress(ValueError):  # it is no path
                if column in own or any(x is not None for x in self.values(column)):
                    return column
            for spelling in (lambda name: name.strip().lower(), names.key):
                if alike := [name for name in own if spelling(name) == spelling(column)]:
                    return alike[0]
        return {str(place): x for place, x in enumerate(self.columns, 1)}.get(str(column))

    def locate(self, column: Column, flag: str) -> str:
        if (name := self.find(column)) is None or (flag == "--keep" and name not in self.columns):
            own = f"{listing(self.columns, 20)}, or to a position from 1 to {len(self.columns)}"
            raise TiercnnError(f"{self.name} has no column {column!r}. Set {flag} to one of {own}.")
        is_one_of_several = name in self.repeated and str(column).isdecimal() and flag != "--keep"
        return json.dumps(name) if is_one_of_several else name  # the path to that one alone

    def kept(self, asked: Sequence[str]) -> list[str]:
        """The columns of --keep, which takes no paths."""
        return list(dict.fromkeys(self.locate(column, "--keep") for column in as_columns(asked)))

    def texts(self) -> Iterator[tuple[int, Cells, str | None]]:
        """Each row, with its text columns joined by a blank line: None if all of them are null."""
        first, *others = getters = list(map(self.getter, self.layout.text_columns))
        for number, cells in self.rows:
            if others or type(text := first(cells)) is not str:
                parts = [x for get in getters if (x := cell_text(get(cells))) is not None]
                text = "\n\n".join(filter(str.strip, parts)) if parts else None
            if text and len(text) > limits.RECORD_CHARACTERS:
                limits.check_record(self.place(number), len(text))
            yield number, cells, text


def first_rows(rows: Rows, count: int = SAMPLE_ROWS) -> tuple[list[tuple[int, Any]], Rows]:
    """A sample that fits in memory, and all the rows again."""
    first, size = [], 0
    for row in islice(rows, count):
        first.append(row)
        if (size := size + len(str(row))) > limits.RECORD_CHARACTERS:
            break
    return first, chain(first, rows)


def _at_path(path: Any, cells: Cells) -> Any:
    with suppress(ValueError, TypeError):  # a record of another shape
        return path.search(cells)


def cell_text(cell: Any) -> str | None:
    """A cell as its author would write it: 1 for 1.0, true for True. None for a null."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "backslashreplace")
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return " ".join(cell)
    is_json = isinstance(cell, list | dict | bool)
    return json.dumps(cell, ensure_ascii=False, default=str) if is_json else str(cell)


def stripped(cells: Iterable[Any]) -> list[str]:
    return [(cell_text(cell) or "").strip() for cell in cells]


def is_blank(cells: Iterable[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)
