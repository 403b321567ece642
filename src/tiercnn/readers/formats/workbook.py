"""Workbooks: check their size, then read a sheet's rows."""

import re
import zipfile
from typing import IO, Any
from xml.parsers import expat

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits
from tiercnn.readers.sources.streams import CHUNK_BYTES, Source, reading
from tiercnn.readers.table import Rows

_KIND = "a workbook free of passwords and far-off cells"
# The address of a cell with content. Empty cells that only carry a style close themselves.
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*\s)?r=["']([A-Za-z]+)(\d{1,15})["'][^<>]*(?<!/)>""")


class Workbook:
    def __init__(self, source: Source) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self.source, self.name, self.format = source, source.name, "xls"
        self._merged: dict[str, list[Any]] = {}  # by sheet, for .ods, where the library lacks them
        with reading(source.name, _KIND):
            if source.start.startswith(b"PK"):
                self._check(source.resources.enter_context(zipfile.ZipFile(source.whole())))
            self._book = CalamineWorkbook.from_filelike(source.whole())
            source.resources.callback(self._book.close)
        sheets = [x for x in self._book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [x.name for x in sheets]
        self.visible = [x.name for x in sheets if x.visible == SheetVisibleEnum.Visible]

    def _check(self, archive: zipfile.ZipFile) -> None:
        """The library holds a whole sheet, and aborts the process if that does not fit."""
        name, members = self.name, archive.infolist()
        self.format = "ods" if "content.xml" in archive.namelist() else "xlsx"
        if (size := sum(x.file_size for x in members)) > limits.WORKBOOK_BYTES:
            fault = f"unpacks to {size:,} bytes, over the limit of {limits.WORKBOOK_BYTES:,}"
            raise TiercnnError(f"{name} {fault} for a workbook. Save the sheet as CSV.")
        if self.format == "xlsx" and "xl/workbook.xml" not in archive.namelist():
            raise TiercnnError(f"{name} is not an .xlsx or .ods workbook. Save it as one.")
        limits.check_packing(name, sum(x.compress_size for x in members), size)
        for member in members:
            # Reading to the end also proves, by its checksum, that the stated size is true.
            with archive.open(member) as content:
                is_ods = member.filename == "content.xml"
                rows, columns = self._ods_extent(content) if is_ods else _extent(content)
            if rows * columns > limits.SHEET_CELLS:
                fault = f"{name} has a sheet that spans {rows:,} rows and {columns:,} columns,"
                limit = f"over the limit of {limits.SHEET_CELLS:,} cells."
                raise TiercnnError(f"{fault} {limit} Clear stray cells, or save it as CSV.")

    def _ods_extent(self, content: IO[bytes]) -> tuple[int, int]:
        """Empty rows and cells are stored as counts. Those after the last value do not matter."""
        row, column, last, merged = 0, 0, (0, 0), list[Any]()

        def begin(tag: str, given: dict[str, str]) -> None:
            nonlocal row, column, last, merged
            if tag == "table:table":
                row, merged = 0, self._merged.setdefault(given.get("table:name", ""), [])
            elif tag == "table:table-row":
                row, column = row + int(given.get("table:number-rows-repeated", 1)), 0
            elif tag.endswith("table-cell"):
                if span := int(given.get("table:number-rows-spanned", 0)):
                    merged.append(((row - 1, column), (row + span - 2, column)))
                column += int(given.get("table:number-columns-repeated", 1))
                if "office:value-type" in given:
                    last = max(row, last[0]), max(column, last[1])

        (parser := expat.ParserCreate()).StartElementHandler = begin
        parser.ParseFile(content)
        return last

    def rows(self, title: str) -> Rows:
        """Without the empty rows above and the empty columns on the left."""
        with reading(self.name, _KIND):
            if (sheet := self._book.get_sheet_by_name(title)).start is None:
                return
            merged: dict[int, dict[int, int]] = {}  # by first row and column, the last row
            ranges = self._merged[title] if self._merged else sheet.merged_cell_ranges
            for (top, left), (bottom, _) in ranges or ():
                merged.setdefault(top, {})[left - sheet.start[1]] = bottom
            above, until = list[Any](), dict[int, int]()
            for row, cells in enumerate(sheet.iter_rows()):
                # A merged cell's value holds for all its rows. Every number is stored as a float.
                if until := until and {at: x for at, x in until.items() if x >= row}:
                    cells = [above[at] if at in until else x for at, x in enumerate(cells)]
                above = [_whole(x) if type(x) is float else x for x in cells]
                until = until | merged[row] if row in merged else until
                if row >= sheet.start[0]:
                    yield row + 1, above


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _extent(content: IO[bytes]) -> tuple[int, int]:
    last_row, letters, overlap = 0, b"A", b""
    while chunk := content.read(CHUNK_BYTES):
        cells, overlap = _FILLED_CELL.findall(overlap + chunk), chunk[-200:]
        letters = max(map(bytes.upper, {letters, *dict(cells)}), key=lambda x: (len(x), x))
        last_row = max([last_row, *map(int, {row for _, row in cells})])
    return last_row, sum((letter - 64) * 26**at for at, letter in enumerate(letters[:8][::-1]))
