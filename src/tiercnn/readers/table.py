"""The one shape that every format is read into: named columns and a stream of rows."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from tiercnn.errors import TiercnnError, counted, warn
from tiercnn.readers import limits
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import ReadOptions
from tiercnn.readers.sources.streams import Source
from tiercnn.readers.sources.text import TextStream

SAMPLE_ROWS = 1000

Cells = list[Any]
Positions = tuple[int, ...]  # of columns, from 0
Row = tuple[int, Cells]  # its line or row number, from 1, and one cell a column


class NoLabelsError(TiercnnError):
    """A file has text but no column of labels."""


class Request(NamedTuple):
    """Everything that bears on how a file is understood, apart from the file."""

    options: ReadOptions
    remembered: Layout
    needs_labels: bool
    scores: bool = False  # the labels are known to be numbers
    for_copying: bool = False  # only the text's cells will be used, and the raw bytes
    marks_labelled: bool = False  # each record is to say whether it has a label
    among_several: bool = False  # other labelled files were named beside it

    @property
    def wanted_names(self) -> list[str]:
        """Of the columns that were asked for, and of the text columns that are remembered."""
        return [*self.options.column_names, *self.remembered.text_columns]


class Choice(NamedTuple):
    """Positions, from 0, of the columns to use."""

    text: Positions
    labels: Positions  # several for columns of 0 and 1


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
    raw: Source | None = None  # if it was asked for, the bytes that `rows` has come from so far
    stream: TextStream | None = None  # of a text format
    delimiter: str | None = None
    quote: str | None = None
    header_rows: int = 0
    repeated: dict[str, Positions] = field(default_factory=dict)  # the columns that share a name
    sheet: str | None = None
    other_sheets: list[str] = field(default_factory=list)
    schema: Any = None
    nested_columns: int = 0  # this many last columns repeat fields from inside the others
    unused: set[str] = field(default_factory=set)  # columns whose later cells may be left null
    class_names: dict[str, list[str]] = field(default_factory=dict)  # stored in the file, by column

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def text_of(self, number: int, cells: Cells, positions: Positions) -> str | None:
        """The text columns joined by a blank line. None if all of them are null."""
        text = cell_text(cells[positions[0]])
        if len(positions) > 1:
            parts = [part for at in positions if (part := cell_text(cells[at])) is not None]
            text = "\n\n".join(filter(str.strip, parts)) if parts else None
        if text and len(text) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(self.place(number))
        return text

    def add_column(self, name: str, cell_of: Callable[[Cells], Any], is_kept: bool = False) -> int:
        """Returns its position. One that `is_kept` holds strings, and is written out again."""
        self.columns, self.nested_columns = (
            [*self.columns, name],
            self.nested_columns + (not is_kept),
        )
        self.sample = [[*cells, cell_of(cells)] for cells in self.sample]
        self.rows = ((number, [*cells, cell_of(cells)]) for number, cells in self.rows)
        if is_kept and self.schema:
            import pyarrow

            self.schema = self.schema.append(pyarrow.field(name, pyarrow.string()))
        return len(self.columns) - 1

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
