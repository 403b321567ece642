"""Where each labelled row came from, so that a finding leads back to it."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

from tiercnn.readers.columns.choice import locate
from tiercnn.readers.options import as_columns
from tiercnn.readers.table import Cells, Table


class Origins:
    """Filled by `read_labelled`, with an entry for each usable row."""

    def __init__(self, keep: Sequence[str] = ()) -> None:
        self.kept: list[str] = []  # the names of the columns in `keep`, as the first file has them
        self._keep, self._positions = as_columns(keep), list[int]()
        self._files: list[tuple[int, str, str]] = []  # its first entry, name and unit
        self._rows, self._lines, self._cells = array("q"), array("q"), list[list[Any]]()

    @classmethod
    def of_positions(cls, positions: Iterable[int]) -> "Origins":
        """For rows that were taken from a list."""
        origins = cls()
        origins._files.append((0, "", "row"))
        origins._rows.extend(position + 1 for position in positions)
        return origins

    @property
    def has_several_files(self) -> bool:
        return len(self._files) > 1

    def begin(self, table: Table) -> None:
        self._positions = list(dict.fromkeys(locate(table, x, "--keep") for x in self._keep))
        names = [table.columns[at] for at in self._positions]
        table.unused -= {*names}
        self.kept = self.kept or names
        self._files.append((len(self._rows), table.name, table.unit))

    def add(self, row: int, line: int, cells: Cells) -> None:
        self._rows.append(row)
        self._lines.append(line)
        if self._positions:
            self._cells.append([cells[at] for at in self._positions])

    def keep(self, entries: list[int]) -> None:
        """Only these, which are in order."""
        self._files = [(bisect_left(entries, first), *rest) for first, *rest in self._files]  # type: ignore[misc]
        self._rows, self._lines = (
            array("q", map(x.__getitem__, entries)) for x in (self._rows, self._lines)
        )
        self._cells = [self._cells[entry] for entry in entries] if self._cells else []

    def row(self, entry: int) -> int:
        """From 1, among its file's rows of data, whether usable or not."""
        return self._rows[entry]

    def file(self, entry: int) -> str:
        return self._file(entry)[1]

    def place(self, entry: int) -> dict[str, Any]:
        """Its `row`, its `line` in a text file, its `file` among several, and the kept cells."""
        _, name, unit = self._file(entry)
        found: dict[str, Any] = {"row": self._rows[entry]}
        found |= {"line": self._lines[entry]} if unit == "line" else {}
        return found | ({"file": name} if self.has_several_files else {}) | self.cells(entry)

    def cells(self, entry: int) -> dict[str, Any]:
        return dict(zip(self.kept, self._cells[entry], strict=False)) if self.kept else {}

    def _file(self, entry: int) -> tuple[int, str, str]:
        return self._files[bisect_right(self._files, entry, key=lambda file: file[0]) - 1]
