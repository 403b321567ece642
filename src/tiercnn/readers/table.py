"""The one shape that every format is read into: named columns and a stream of rows."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from tiercnn.errors import counted, warn
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import ReadOptions

SAMPLE_ROWS = 1000

Cells = list[Any]
Row = tuple[int, Cells]  # its line or row number, from 1, and one cell a column


@dataclass(frozen=True)
class Request:
    """Everything that bears on how a file is understood, apart from the file."""

    options: ReadOptions
    remembered: Layout
    needs_labels: bool
    scores: bool = False  # the labels are known to be numbers
    text_only: bool = False  # the other cells will not be used

    @property
    def wanted_names(self) -> list[str]:
        """Of the columns that were asked for, and of the text columns that are remembered."""
        return [*self.options.column_names, *self.remembered.text_columns]


@dataclass(frozen=True)
class Choice:
    """Positions, from 0, of the columns to use."""

    text: tuple[int, ...]
    label: int | None


@dataclass
class Table:
    name: str
    format: str
    columns: list[str]
    rows: Iterator[Row]
    sample: list[Cells] = field(default_factory=list)  # the first rows, which `rows` also yields
    sample_is_all: bool = False
    named: bool = True  # the column names come from the file
    fixed: Choice | None = None  # set where the format itself says what is text and what is label
    unit: str = "line"
    compression: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    schema: Any = None
    nested_columns: int = 0  # this many last columns repeat fields from inside the others
    class_names: dict[str, list[str]] = field(default_factory=dict)  # stored in the file, by column

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def take_sample(self) -> None:
        first = list(islice(self.rows, SAMPLE_ROWS))
        self.sample = [cells for _, cells in first]
        self.sample_is_all = len(first) < SAMPLE_ROWS
        self.rows = chain(first, self.rows)


@dataclass
class Tally:
    """Counts one kind of irregular row, to warn once for all of them."""

    count: int = 0
    first: int = 0

    def add(self, number: int) -> None:
        self.first = self.first or number
        self.count += 1

    def report(self, name: str, message: str, unit: str = "line") -> None:
        """`message` has {rows} where the count goes."""
        if self.count:
            said = message.replace("{rows}", counted(self.count, "row"))
            warn(f"{name}: {said} (first at {unit} {self.first}).")


def numbered_columns(count: int) -> list[str]:
    return [f"column_{position}" for position in range(1, count + 1)]


def cell_text(cell: Any) -> str | None:
    """A cell as its author would write it: 1 for 1.0, true for True. None for a null."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        if math.isnan(cell):
            return None
        return str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "backslashreplace")
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return " ".join(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def stripped(cells: Sequence[Any]) -> list[str]:
    return [(cell_text(cell) or "").strip() for cell in cells]


def is_blank(cells: Cells) -> bool:
    for cell in cells:
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return False
    return True


def joined_text(cells: Cells, positions: tuple[int, ...]) -> str | None:
    """The text columns joined by a blank line. None if all of them are null."""
    if len(positions) == 1:
        return cell_text(cells[positions[0]])
    parts = [part for at in positions if (part := cell_text(cells[at])) is not None]
    return "\n\n".join([part for part in parts if part.strip()]) if parts else None
