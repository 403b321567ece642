"""The ' that keeps a spreadsheet from running a cell of CSV as a formula: put on, and taken off."""

import re
from functools import cache

from tiercnn.errors import announce
from tiercnn.readers.table import Rows

# A plain signed number is safe. A cell that has marks already gets another, so that none is lost.
_FORMULA = re.compile(r"'*+(?![-+]\d*\.?\d+(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@]|[\t\r])")
# One mark before such a cell opens a quotation, as in '@bob' said hi. So it is escaped by two.
_CLOSES_QUOTATION = re.compile(r"[^']++'(?!\w)")


def escaped(cell: str) -> str:
    return ("''" if _is_quotation(cell, marks=0) else "'") + cell if _needs_mark(cell) else cell


def _needs_mark(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _is_quotation(cell, marks=1)


def _is_quotation(cell: str, marks: int) -> bool:
    return cell.startswith("'" * marks) and bool(_CLOSES_QUOTATION.match(cell, marks))


def unescaped(name: str, rows: Rows, sample: list[list[str]]) -> Rows:
    """Undo `escaped`. A column that has a bare formula in the `sample` never went through it."""
    bare = {at for row in sample for at, x in enumerate(row) if x[:1] != "'" and _FORMULA.match(x)}
    say_once = cache(announce)
    for line, cells in rows:
        for at, cell in enumerate(cells):
            if cell and cell[0] == "'" and at not in bare and _needs_mark(cell):
                cells[at] = cell[2 if _is_quotation(cell, marks=2) else 1 :]
                say_once(f"{name}: taking off the ' that keeps a cell from being a formula.")
        yield line, cells
