"""Lines -> cells. The csv module parses quotes; a line that it refuses is split as it stands."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits
from tiercnn.readers.table import Row, Tally


class Dialect(NamedTuple):
    delimiter: str
    padded: bool = False  # spaces follow each delimiter
    quote: str = '"'

    def reader(self, lines: Iterable[str], escape: str | None = None) -> Iterator[list[str]]:
        # The limit is process-wide and 131,072 by default. It is only ever raised here.
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
        quoting = {"quotechar": self.quote, "escapechar": escape, "skipinitialspace": self.padded}
        return csv.reader(lines, delimiter=self.delimiter, strict=True, **quoting)  # type: ignore[arg-type]


def split_rows(
    name: str, lines: Iterable[str], dialect: Dialect, width: int = 0, first_line: int = 1
) -> Iterator[Row]:
    """Without a `width` this samples: it leaves out the rows that it cannot parse, silently."""
    (delimiter, padded, quote), rest = dialect, iter(lines)
    waiting: list[str] = []  # lines to read again, the next one last
    taken: list[str] = []  # those of the record at hand

    def following() -> str | None:
        return waiting.pop() if waiting else next(rest, None)

    def feed() -> str | None:
        if line := following():
            taken.append(line)
        return line

    def literal(line: str) -> list[str]:
        bare = line.rstrip("\r\n")
        return [bare] if width == 1 else bare.split(delimiter, limits.COLUMNS)

    reader, loose, joined = dialect.reader(iter(feed, None)), Tally(), Tally()
    number = reread = 0  # lines; those read again are bounded, so that time stays linear
    while line := following():
        number += max(1, len(taken))
        taken.clear()
        if quote not in line:
            cells = literal(line)
        else:
            waiting.append(line)
            try:
                cells = next(reader)
            except csv.Error:
                cells, reader = [], dialect.reader(iter(feed, None))
            if cells and (len(taken) > 1 or len(cells) != width):
                spanned = [literal(line) for line in taken if line.strip()]
                rows = sum(len(row) == (width or len(spanned[0])) > 1 for row in spanned)
                # TSV is often written unquoted, so quotes in different cells can seem to pair up.
                if width == 1 < len(cells) or (
                    delimiter == "\t" and rows == len(spanned) and (width or len(taken) > 1)
                ):
                    cells = []
                elif len(cells) > 1 and 1 < len(spanned) < 2 * rows and spanned[1][-1][:1] != " ":
                    joined.add(number)
            if not cells:
                waiting += reversed(taken[1:])
                reread += len(taken)
                del taken[1:]
            if len(taken) == 1 and len(cells) != (width or len(cells) or 1):
                cells = _backslashed(line, dialect, width) or cells
            if not cells:
                cells, closed = literal(line), line.count(quote) % 2 == 0
                fits = delimiter == "\t" or (closed and width in (0, len(cells)))
                if number >= first_line and (
                    not fits or reread > 10 * number + limits.RECORD_CHARACTERS
                ):
                    if not width:
                        continue
                    raise _bad_quote(f"{name}, line {number}", closed)
                if number >= first_line and width > 1:
                    loose.add(number)
        yield number, [cell.strip(" ") for cell in cells] if padded else cells
    if width:
        loose.report(name, "kept the unescaped quotes in {rows} as text")
        joined.report(name, "a stray quote may have joined several lines into one cell in {rows}")


def _backslashed(line: str, dialect: Dialect, width: int) -> list[str]:
    r"""The cells, if the line escapes its quotes as \", which database exports do."""
    with suppress(csv.Error):
        cells = next(dialect.reader([line], "\\")) if "\\" + dialect.quote in line else []
        return cells if width in (0, len(cells)) else []
    return []


def _bad_quote(place: str, closed: bool) -> TiercnnError:
    longest = f"is over the limit of {limits.RECORD_CHARACTERS:,} characters"
    fault = "has a bare quote inside it" if closed else f"is never closed properly, or {longest}"
    return TiercnnError(
        f"{place}: a quoted cell {fault}. End the cell with a quote, "
        'and write each quote inside it twice ("").'
    )
