"""Workbooks: check their size, then find the sheet that holds the table."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any
from xml.parsers import expat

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
        head = list(islice(rows := _rows(name, format, book, title), SAMPLE_ROWS))
        table = grid_table(name, format, head, chain(head, rows), request, "row")
        table.sheet, table.sample_is_all = title, len(head) < SAMPLE_ROWS
        return table

    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if asked is not None or not visible:
        return table_of(chosen_sheet(name, [sheet.name for sheet in sheets], asked))
    tables = list(map(table_of, visible))
    ranks = [_rank(table, request) for table in tables]
    best = tables[ranks.index(max(ranks))]
    # Sheets of one form may be splits or months, and the largest is then no likelier.
    rivals = [
        x for x, rank in zip(tables, ranks, strict=True) if rank[:2] == max(ranks)[:2] and x.sample
    ]
    alike = [str(x.sheet) for x in rivals if max(ranks)[1] or x.columns == best.columns]
    chosen_sheet(name, alike or visible[:1], None)
    best.other_sheets = [title for title in visible if title != best.sheet]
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
                rows, columns = (_ods_extent if member.filename == "content.xml" else _extent)(
                    content
                )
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


def _ods_extent(content: IO[bytes]) -> tuple[int, int]:
    """Empty rows and cells are stored as counts. Those after the last value do not matter."""
    row = column = last_row = last_column = 0

    def begin(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, last_row, last_column
        if tag == "table:table":
            row = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                last_row, last_column = max(row, last_row), max(column, last_column)

    (parser := expat.ParserCreate()).StartElementHandler = begin
    parser.ParseFile(content)
    return last_row, last_column


def _rows(name: str, format: str, book: Any, title: str) -> Iterator[Row]:
    with _reading(name):
        sheet = book.get_sheet_by_name(title)
        if sheet.start is None:
            return
        # Rows come from the top of the sheet, but without the empty columns on its left.
        merged = defaultdict[int, list[tuple[int, int]]](list)  # by first row: column, last row
        ranges = None if format == "ods" else sheet.merged_cell_ranges  # the library lacks those
        for (top, left), (bottom, _) in ranges or ():
            merged[top].append((left - sheet.start[1], bottom))
        held: dict[int, tuple[Any, int]] = {}  # by column: a merged cell's value and its last row
        for number, cells in enumerate(sheet.iter_rows(), 1):
            for at, bottom in merged.get(number - 1, ()):
                held |= {at: (cells[at], bottom + 1)} if 0 <= at < len(cells) else {}
            for at, (value, last) in held.items():
                cells[at] = value if number <= last else cells[at]
            if number > sheet.start[0]:
                yield number, [_whole(cell) for cell in cells]


def _whole(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _rank(table: Table, request: Request) -> tuple[bool, bool, int]:
    """Higher for a likelier sheet: by the columns asked for, by usual names, and then by size."""
    keys = {names.key(column) for column in table.columns if table.named and table.sample}
    has_text = any(key in names.TEXT[0] | names.TEXT[1] for key in keys)
    is_wanted = any(names.key(name) in keys for name in request.wanted_names)
    size = len(table.sample) * (1 + SAMPLE_ROWS * (len(table.columns) > 1))
    return is_wanted, has_text and any(map(names.is_label, keys)), size
