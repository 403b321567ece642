"""The ' that keeps a spreadsheet from running a cell of CSV as a formula: put on, and taken off."""

import re
from functools import cache

from tiercnn.errors import announce
from tiercnn.readers.table import Cells, Table

# A plain signed number is safe. A cell that has marks already gets another, so that none is lost.
_FORMULA = re.compile(r"'*+(?![-+]\d*\.?\d+(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@]|[\t\r])")
# One mark before such a cell opens a quotation, as in '@bob' said hi. So it is escaped by two.
_CLOSES_QUOTATION = re.compile(r"[^']++'(?!\w)")


def escaped(cell: str) -> str:
    if not _FORMULA.match(cell) or _is_quotation(cell, marks=1):
        return cell
    return ("''" if _is_quotation(cell, marks=0) else "'") + cell


def _unescaped(cell: str) -> str:
    if not _FORMULA.match(cell) or _is_quotation(cell, marks=1):
        return cell
    return cell[2 if _is_quotation(cell, marks=2) else 1 :]


def _is_quotation(cell: str, marks: int) -> bool:
    return cell.startswith("'" * marks) and bool(_CLOSES_QUOTATION.match(cell, marks))


def unescape(table: Table) -> None:
    """Undo `escaped`. A column that has a bare formula in the sample never went through it."""
    bare = {
        at
        for cells in table.sample
        for at, cell in enumerate(cells)
        if cell and cell[0] != "'" and _FORMULA.match(cell)
    }

    @cache
    def say_once() -> None:
        announce(f"{table.name}: taking off the ' that keeps a cell from being a formula.")

    def plain(cells: Cells) -> Cells:
        for at, cell in enumerate(cells):
            if cell and cell[0] == "'" and at not in bare and (own := _unescaped(cell)) != cell:
                cells = [*cells[:at], own, *cells[at + 1 :]]
                say_once()
        return cells

    table.columns = plain(table.columns)
    table.sample = list(map(plain, table.sample))
    table.rows = ((number, plain(cells)) for number, cells in table.rows)
