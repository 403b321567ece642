"""CSV and TSV. The csv module reads every line in one dialect."""

import csv
import re
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any

from tiercnn.errors import TiercnnError, announce
from tiercnn.readers import limits
from tiercnn.readers.layout import Layout
from tiercnn.readers.table import SAMPLE_ROWS, Rows

# A plain signed number is safe. A cell that has marks already gets another, so that none is lost.
_FORMULA = re.compile(r"'*+(?![-+]\d*\.?\d+(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@]|[\t\r])")
# One mark before such a cell opens a quotation, as in '@bob' said hi. So it is escaped by two.
_QUOTATION = re.compile(r"('*+)[^']++'(?!\w)")
_REMEDY = 'Close it, and write a quote in a cell as "". If no cell is quoted, set --quote none.'
_QUOTING: dict[Any, Any] = {"backslash": {"escapechar": "\\"}, "single": {"quotechar": "'"}}


class RowError(TiercnnError):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line, self.is_at_end = line, "never closed. " in message


def delimited_rows(name: str, lines: Iterable[str], layout: Layout, head: list[str]) -> Rows:
    """Lists of cells. The file's `head` shows what the values of a row look like."""
    skipped, mark, is_padded = layout.skipped_lines, layout.delimiter or "\0", layout.padded
    lines, is_bare = islice(lines, end := skipped, None), layout.quote == "none"
    say_once = cache(announce)
    # The limit is process-wide and 131,072 by default. It is only ever raised here.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))
    dialect: Any = {"delimiter": mark, "skipinitialspace": is_padded}
    reader: Any = csv.reader(lines, strict=True, **dialect | _QUOTING.get(layout.quote, {}))
    if is_bare:  # csv would end a line at a lone carriage return
        reader = (line.rstrip("\r\n").split(mark, limits.COLUMNS) for line in lines)

    @cache
    def first_cells() -> set[tuple[int, str]]:
        rows = csv.reader((x.replace("\r", "") for x in head[skipped:][:SAMPLE_ROWS]), **dialect)
        return {(at, shape(x)) for row in rows for at, x in enumerate(row) if x.strip()}

    # A column that has a bare formula never went through `escaped`.
    unmarked = cache(lambda: {at for at, x in first_cells() if x[0] != "'" and _FORMULA.match(x)})
    try:
        for cells in reader:
            line, end = end + 1, end + 1 if is_bare else skipped + reader.line_num
            hidden = end > line and _inner_cells(cells, mark)
            if hidden and (mark == "\t" or hidden & first_cells()):
                raise RowError(f"{name}, line {line}: a stray quote joins rows. {_REMEDY}", line)
            for cell in cells if layout.escaped else ():
                if cell and cell[0] == "'" and escaped(cell) != cell:
                    cells = [x if at in unmarked() else _unescaped(x) for at, x in enumerate(cells)]
                    say_once(f"{name}: taking off the ' that keeps a cell from being a formula.")
                    break
            yield line, [cell.strip(" ") for cell in cells] if is_padded else cells or [""]
    except csv.Error as error:
        other = "" if "end of data" in str(error) else ", or a cell has a bare quote or return"
        if "limit" in str(error):
            other = f", or is over the limit of {limits.RECORD_CHARACTERS:,} characters"
        fault = f"{name}, line {end + 1}: a quoted cell is never closed{other}."
        raise RowError(f"{fault} {_REMEDY}", end + 1) from None


def _inner_cells(cells: list[str], delimiter: str) -> set[tuple[int, str]]:
    """If one cell's lines could each be a row, the other columns' values that it would hide."""
    width, lines = len(cells), []
    for line in filter(str.strip, delimiter.join(cells).split("\n")):
        lines.append(parts := line.split(delimiter))
        if len(parts) < width or (delimiter == "\t" and len(parts) > width):
            return set()
    at = max(range(width), key=lambda at: cells[at].count("\n"))
    before = {(i, shape(x[i])) for x in lines[1:] for i in range(at)}
    return before | {(i, shape(x[i - width])) for x in lines[:-1] for i in range(at + 1, width)}


def shape(cell: str) -> str:
    """What ids, numbers and dates of one column have in common."""
    return re.sub(r"\d+", "0", cell.strip())


def escaped(cell: str) -> str:
    """After the ' that keeps a spreadsheet from running it as a formula, if it needs one."""
    if not _FORMULA.match(cell):
        return cell
    return {0: "''", 1: ""}.get(_quotation_marks(cell), "'") + cell


def _unescaped(cell: str) -> str:
    is_marked = cell[:1] == "'" and escaped(cell) != cell
    return cell[2 if _quotation_marks(cell) == 2 else 1 :] if is_marked else cell


def _quotation_marks(cell: str) -> int:
    return len(found[1]) if (found := _QUOTATION.match(cell)) else -1
