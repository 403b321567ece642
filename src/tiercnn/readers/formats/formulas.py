"""The ' that keeps a spreadsheet from running a cell of CSV as a formula: put on, and taken off."""

import re
from functools import cache

from tiercnn.errors import announce
from tiercnn.readers.table import Cells, Table

# A plain signed number is safe. A cell that has marks already gets another, so that none is lost.
_FORMULA = re.compile(r"'*+(?![-+]\d*\.?\d+(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@]|[\t\r])")


def escaped(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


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
            if cell and cell[0] == "'" and at not in bare and _FORMULA.match(cell):
                cells = [*cells[:at], cell[1:], *cells[at + 1 :]]
                say_once()
        return cells

    table.columns = plain(table.columns)
    table.sample = list(map(plain, table.sample))
    table.rows = ((number, plain(cells)) for number, cells in table.rows)
