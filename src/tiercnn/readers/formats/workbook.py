"""Workbooks: check their size, then find the sheet that holds the table."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits, names
from tiercnn.readers.formats.grid import chosen_sheet, grid_table
from tiercnn.readers.sources.streams import CHUNK_BYTES, ZIP_MAGIC, Source, damaged
from tiercnn.readers.table import SAMPLE_ROWS, Request, Row, Table

MAGICS = ZIP_MAGIC, b"\xd0\xcf\x11\xe0"
# The address of a cell with content. Empty cells that only carry a style close themselves.
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*\s)?r=["']([A-Za-z]+)(\d{1,15})["'][^<>]*(?<!/)>""")


def read_workbook(source: Source, request: Request) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    name, asked = source.name, request.options.sheet
    with _reading(name):
        is_zip = source.start.startswith(ZIP_MAGIC)
        format = _checked_zip(name, source.seekable()) if is_zip else "xls"
        book = CalamineWorkbook.from_filelike(source.seekable())
        source.resources.callback(book.close)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]

    def table_of(title: str) -> Table:
        head = list(islice(rows := _rows(name, book, title), SAMPLE_ROWS))
        table = grid_table(name, format, head, chain(head, rows), request, "row")
        table.sheet, table.sample_is_all = title, len(head) < SAMPLE_ROWS
        return table

    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if asked is not None or not visible:
        return table_of(chosen_sheet(name, [sheet.name for sheet in sheets], asked))
    best, rivals = table_of(visible[0]), visible[:1]
    for title in visible[1:]:
        if _rank(table := table_of(title), request) > _rank(best, request):
            best, rivals = table, [title]
        elif table.sample and _rank(table, request) == _rank(best, request):
            rivals.append(title)
    chosen_sheet(name, rivals, None)  # refuses a tie
    return best


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (TiercnnError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in the Rust library is not an Exception
        raise damaged(name, "a workbook free of passwords and far-off cells", error) from None


def _checked_zip(name: str, file: IO[bytes]) -> str:
    """Its format. The library holds a whole sheet, and aborts the process if that does not fit."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        unpacked = sum(member.file_size for member in members)
        if unpacked > limits.WORKBOOK_BYTES:
            raise TiercnnError(
                f"{name} unpacks to {unpacked:,} bytes, over the limit of "
                f"{limits.WORKBOOK_BYTES:,} for a workbook. Save the sheet as CSV."
            )
        if not {"xl/workbook.xml", "content.xml"} & {*archive.namelist()}:
            raise TiercnnError(
                f"{name} is not an .xlsx or .ods workbook. Save it as one, or as CSV."
            )
        limits.check_packing(name, sum(member.compress_size for member in members), unpacked)
        for member in members:
            # Reading to the end also proves, by its checksum, that the stated size is true.
            with archive.open(member) as content:
                rows, columns = _extent(content)
            if rows * columns > limits.SHEET_CELLS:
                raise TiercnnError(
                    f"{name} has a sheet that spans {rows:,} rows and {columns:,} columns, over "
                    f"the limit of {limits.SHEET_CELLS:,} cells. Clear stray cells, or save as CSV."
                )
        return "ods" if "content.xml" in archive.namelist() else "xlsx"


def _extent(content: IO[bytes]) -> tuple[int, int]:
    last_row, letters, overlap = 0, {b"A"}, b""
    while chunk := content.read(CHUNK_BYTES):
        if cells := _FILLED_CELL.findall(overlap + chunk):
            letters = {max(letters | {c[0].upper() for c in cells}, key=lambda x: (len(x), x))}
            last_row = max(last_row, *(int(cell[1]) for cell in cells))
        overlap = chunk[-200:]
    last_column = 0
    for letter in letters.pop()[:8]:
        last_column = last_column * 26 + letter - ord("A") + 1
    return last_row, last_column


def _rows(name: str, book: Any, title: str) -> Iterator[Row]:
    with _reading(name):
        sheet = book.get_sheet_by_name(title)
        if sheet.start is None:
            return
        # Rows come from the top of the sheet, but without the empty columns on its left.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > sheet.start[0]:
                yield number, [_whole(cell) for cell in cells]


def _whole(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _rank(table: Table, request: Request) -> tuple[int, int]:
    """Higher for a likelier sheet: by its header's names, then by having the shape of a table."""
    if not table.sample:
        return 0, 0
    wanted = request.wanted_names
    keys = {names.key(column) for column in table.columns} if table.named else set()
    has_text = any(map(names.is_text, keys)) or any(names.key(name) in keys for name in wanted)
    has_label = any(map(names.is_label, keys))
    is_wide = len(table.columns) > 1
    shape = 1 + is_wide + (is_wide and len(table.sample) >= 20)
    return 2 * has_text + has_label, 3 if has_text and has_label else shape
