"""Lines -> cells. The csv module parses quotes; this decides what to do where it objects."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits
from tiercnn.readers.table import Row, Tally

_FARTHEST_SEARCH = 500  # lines


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    padded: bool = False  # spaces follow each delimiter
    quote: str = '"'

    def reader(self, lines: Iterable[str], escape: str | None = None) -> Any:
        # The limit is process-wide and 131,072 by default. It is only ever raised here.
        if csv.field_size_limit() < limits.RECORD_CHARACTERS:
            csv.field_size_limit(limits.RECORD_CHARACTERS)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=escape,
            skipinitialspace=self.padded,
            strict=True,
        )


class _Feed:
    """Hands lines to the csv module, and can take back those of a record that came out wrong."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.lines = lines
        self.waiting: deque[str] = deque()
        self.taken: list[str] = []
        self.size = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self.waiting.popleft() if self.waiting else next(self.lines)
        self.taken.append(line)
        self.size += len(line) + 40  # counts a line's cost in memory, however short it is
        if self.size > limits.RECORD_CHARACTERS:
            raise csv.Error("record too long")
        return line

    def begin(self, line: str) -> None:
        self.waiting.appendleft(line)
        self.taken, self.size = [], 0

    def keep_first_line_only(self) -> None:
        self.waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


class Splitter:
    """Yields the rows of a delimited file.

    Without a `width` it is sampling: it never raises, and leaves out rows that it cannot parse.
    """

    def __init__(
        self,
        name: str,
        lines: Iterable[str],
        dialect: Dialect,
        width: int | None = None,
        first_line: int = 1,
    ) -> None:
        self._name = name
        self._dialect = dialect
        self._width = width
        self._first_line = first_line
        self._feed = _Feed(iter(lines))
        self._reader = dialect.reader(self._feed)
        self._unquoted = False
        self._loose_quotes = Tally()
        self._row_like = Tally()

    def __iter__(self) -> Iterator[Row]:
        feed, waiting = self._feed, self._feed.waiting
        quote, padded = self._dialect.quote, self._dialect.padded
        number = 1
        for line in feed.lines:
            while True:
                if quote not in line or self._unquoted:
                    cells, spanned = self._literal(line), 1
                else:
                    cells, spanned = self._quoted(line, number), len(feed.taken)
                if cells:
                    yield number, [cell.strip(" ") for cell in cells] if padded else cells
                number += spanned
                if not waiting:
                    break
                line = waiting.popleft()
        if self._width is not None:
            self._loose_quotes.report(self._name, "kept the unescaped quotes in {rows} as text")
            self._row_like.report(
                self._name, "a stray quote may have joined several lines into one cell in {rows}"
            )

    def _quoted(self, line: str, number: int) -> list[str]:
        feed = self._feed
        feed.begin(line)
        try:
            cells: list[str] = next(self._reader)
        except csv.Error:
            return self._mended(line, number)
        if self._width == 1 and len(cells) > 1:
            feed.keep_first_line_only()
            return self._literal(line)
        if self._dialect.delimiter == "\t" and self._quotes_are_text(cells):
            self._loose_quotes.add(number)
            feed.keep_first_line_only()
            return self._literal(line)
        if "\\" in line and self._width not in (None, len(cells)) and len(feed.taken) == 1:
            return self._backslashed(line) or cells
        if len(feed.taken) > 1 and len(cells) > 1 and all(map(self._is_row_like, feed.taken)):
            self._row_like.add(number)
        return cells

    def _is_row_like(self, line: str) -> bool:
        cells = self._literal(line)
        return len(cells) == self._width and not cells[-1].startswith(" ")

    def _quotes_are_text(self, cells: list[str]) -> bool:
        """TSV is often written unquoted, so quotes in different cells can seem to pair up."""
        taken = self._feed.taken
        widths = {line.count("\t") + 1 for line in taken if line.strip()}
        if len(taken) == 1:
            return widths == {self._width} and len(cells) != self._width
        return len(widths) == 1 and widths == {self._width or max(len(cells), *widths)} != {1}

    def _mended(self, line: str, number: int) -> list[str]:
        feed = self._feed
        too_long = feed.size > limits.RECORD_CHARACTERS
        # Seeking the end of every open quote that far would take quadratic time.
        self._unquoted = len(feed.taken) > _FARTHEST_SEARCH
        feed.keep_first_line_only()
        if cells := self._backslashed(line):
            return cells
        cells = self._literal(line)
        if self._dialect.delimiter == "\t" or number < self._first_line:
            return cells
        closed = line.count(self._dialect.quote) % 2 == 0
        if closed and self._width in (None, len(cells)):
            self._loose_quotes.add(number)
            return cells
        if self._width is None:
            return []
        place = f"{self._name}, line {number}"
        if too_long:
            raise limits.record_too_long(place, "A quote that opens there may never be closed.")
        fault = "has a bare quote inside it" if closed else "is never closed properly"
        raise TiercnnError(
            f"{place}: a quoted cell {fault}. End the cell with a quote, "
            'and write each quote inside it twice ("").'
        )

    def _literal(self, line: str) -> list[str]:
        bare = line.rstrip("\r\n")
        return [bare] if self._width == 1 else bare.split(self._dialect.delimiter, limits.COLUMNS)

    def _backslashed(self, line: str) -> list[str] | None:
        r"""The cells, if the line escapes its quotes as \", which database exports do."""
        if "\\" + self._dialect.quote not in line:
            return None
        try:
            cells: list[str] = next(self._dialect.reader([line], escape="\\"))
        except csv.Error:
            return None
        return cells if self._width in (None, len(cells)) else None
