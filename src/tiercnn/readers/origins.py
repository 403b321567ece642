"""Where each labelled row came from, so that a finding leads back to it."""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from tiercnn.readers.table import Cells, Table


class Origins:
    """Filled by `read_labelled`, with an entry for each usable row; or from a list's positions."""

    def __init__(self, keep: Sequence[str] = (), positions: Iterable[int] = ()) -> None:
        self.kept: list[str] = []  # the names of the columns in `keep`, as the first file has them
        self._keep, self._columns, self._cells = keep, list[str](), list[list[Any]]()
        self._files = [("", "row")]  # the name and unit of the list, and then of each file
        self._places = array(
            "q", (x for at in positions for x in (0, at + 1, 0))
        )  # file, row, line

    @property
    def has_several_files(self) -> bool:
        return len(self._files) > 2

    def begin(self, table: Table) -> None:
        self._columns = table.kept(self._keep)
        table.used = table.used and table.used | {*self._columns}
        self.kept = self.kept or self._columns
        self._files.append((table.name, table.unit))

    def add(self, row: int, line: int, cells: Cells) -> None:
        self._places.extend((len(self._files) - 1, row, line))
        if self._columns:
            self._cells.append([cells[name] for name in self._columns])

    def keep(self, entries: list[int]) -> None:
        self._places = array("q", (x for at in entries for x in self._places[3 * at : 3 * at + 3]))
        self._cells = [self._cells[entry] for entry in entries] if self._cells else []

    def place(self, entry: int) -> dict[str, Any]:
        """Its `row` from 1, its `line` in a text file, its `file` among several, and kept cells."""
        file, row, line = self._places[3 * entry : 3 * entry + 3]
        name, unit = self._files[file]
        found: dict[str, Any] = {"row": row} | ({"line": line} if unit == "line" else {})
        found |= {"file": name} if self.has_several_files else {}
        return found | dict(zip(self.kept, self._cells[entry] if self.kept else (), strict=False))
