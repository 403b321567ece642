"""How a file separates and quotes its cells. The csv module then reads every line that way."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits
from tiercnn.readers.options import QUOTES
from tiercnn.readers.table import Row

WHOLE_LINE = "\0"  # the delimiter of a single column
_QUOTING: dict[str, Any] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "single": {"quotechar": "'"},
    "none": {"quoting": csv.QUOTE_NONE},
}


class RowError(TiercnnError):
    """The row that starts on `line` does not fit the dialect."""

    def __init__(self, message: str, line: int = 0, is_at_end: bool = False) -> None:
        super().__init__(message)
        self.line, self.is_at_end = line, is_at_end


class Dialect(NamedTuple):
    delimiter: str
    padded: bool = False  # spaces follow each delimiter
    quote: str = QUOTES[0]
    usual: frozenset[tuple[int, str]] = frozenset()  # columns, with values that recur in them

    def rows(self, name: str, lines: Iterable[str], first_line: int = 1) -> Iterator[Row]:
        """The rows from that line on, each after the number of its own first line."""
        kept = islice(lines, end := first_line - 1, None)
        if self.quote == "none":  # csv would end a line at a lone carriage return
            parts = (x.rstrip("\r\n").split(self.delimiter, limits.COLUMNS) for x in kept)
            yield from enumerate(map(self._trimmed, parts), first_line)
            return
        # The limit is process-wide and 131,072 by default. It is only ever raised here.
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        settings = {"delimiter": self.delimiter, "skipinitialspace": self.padded}
        reader = csv.reader(kept, strict=True, **settings | _QUOTING[self.quote])
        try:
            for cells in reader:
                start, end = end + 1, reader.line_num + first_line - 1
                if end > start and self._holds_rows(cells):
                    raise RowError(
                        f"{name}, line {start}: a stray quote joins the lines up to {end} into one "
                        f"cell. {_REMEDY}",
                        start,
                    )
                yield start, self._trimmed(cells) if self.padded else cells or [""]
        except csv.Error as error:
            fault = "is never closed, or has a bare quote inside it"
            if "limit" in str(error):
                most = limits.RECORD_CHARACTERS
                fault = f"is never closed, or is over the limit of {most:,} characters"
            said = f"{name}, line {end + 1}: a quoted cell {fault}. {_REMEDY}"
            raise RowError(said, end + 1, "end of data" in str(error)) from None

    def _trimmed(self, cells: list[str]) -> list[str]:
        return [cell.strip(" ") for cell in cells] if self.padded else cells

    def _holds_rows(self, cells: list[str]) -> bool:
        """Whether one cell's lines are rows, judged by their cells and another column's value."""
        if len(cells) < 2 or not any(self.delimiter in cell and "\n" in cell for cell in cells):
            return False
        at = max(range(len(cells)), key=lambda at: cells[at].count("\n"))
        lines = [x.split(self.delimiter) for x in self.delimiter.join(cells).splitlines() if x]
        if len(lines) < 2 or min(map(len, lines)) < len(cells):
            return False
        inside = [(place, x[place]) for x in lines[1:] for place in range(at)]
        inside += [
            (place, x[place - len(cells)])
            for x in lines[:-1]
            for place in range(at + 1, len(cells))
        ]
        is_usual = any((place, shape(cell)) in self.usual for place, cell in inside)
        return is_usual or (self.delimiter == "\t" and {*map(len, lines)} == {len(cells)})


_REMEDY = (
    'End the cell with a quote, and write each quote inside it twice (""). If no cell of the file '
    "is quoted, set --quote none."
)


def shape(cell: str) -> str:
    """What ids, numbers and dates of one column have in common."""
    return re.sub(r"\d+", "0", cell.strip())


def usual_values(lines: list[Row], rows: list[Row]) -> frozenset[tuple[int, str]]:
    """The values that recur in the `lines`, but for those that only occur inside quoted cells."""
    in_lines, in_rows = (
        Counter((at, shape(x)) for _, cells in each for at, x in enumerate(cells) if len(x) < 60)
        for each in (lines, rows)
    )
    return frozenset(value for value in in_rows if in_lines[value] > 1 and value[1])
