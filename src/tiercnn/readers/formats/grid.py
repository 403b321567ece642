"""Rows of cells, as CSV, a sheet or JSON arrays give them, under the columns of their header."""

from collections import Counter
from functools import partial
from itertools import dropwhile, islice
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.readers.table import Cells, Rows, Table, is_blank, stripped


def read_grid(table: Table, rows: Rows) -> None:
    rows = dropwhile(lambda row: row[0] <= table.layout.skipped_lines, rows)
    headers = list(islice((x for _, x in rows if not is_blank(x)), table.layout.header_rows))
    header = headers[0] if headers else [None] * (table.layout.column_count or 1)
    table.columns, given = distinct_names(header), stripped(header)
    for name in (x for x, count in Counter(given).items() if x and count > 1):
        table.repeated[name] = [x for x, y in zip(table.columns, given, strict=True) if y == name]
        table.derived[name] = partial(_filled, table.repeated[name])
    table.rows = _body(table, rows, header if headers and len(header) > 1 else None)


def _filled(columns: list[str], cells: Cells) -> list[Any] | None:
    return [cells[name] for name in columns if not is_blank([cells[name]])] or None


def distinct_names(header: list[Any]) -> list[str]:
    columns: dict[str, None] = {}
    for position, name in enumerate(stripped(header), 1):
        name = name or f"column_{position}"
        while name in columns:
            name = f"{name}_{position}"
        columns[name] = None
    return list(columns)


def _body(table: Table, rows: Rows, header: list[Any] | None) -> Rows:
    columns, width, used = [*table.columns], len(table.columns), list[tuple[str, int]]()
    for line, cells in rows:
        if len(cells) != width:
            if is_blank(cells):
                continue
            if not is_blank(cells[width:]):
                fault = f"{table.place(line)} has {len(cells)} cells, but the table has {width}."
                remedy = "Quote a cell that holds the delimiter, or set --delimiter or --quote."
                raise TiercnnError(f"{fault} {remedy} For plain text, set --format lines.")
            if len(cells) < width:
                table.note(line, f"added empty cells to {{rows}} of fewer than {width} cells")
                cells = cells + [None] * (width - len(cells))
        if cells == header:
            table.note(line, "skipped {rows} repeating the header")
        elif used and cells[used[0][1]]:  # it is not blank, so its other cells do not matter
            yield line, {name: cells[at] for name, at in used}
        else:
            used = [(x, columns.index(x)) for x in table.used if x in columns]
            yield line, dict(zip(columns, cells))  # noqa: B905 (the keyword doubles its time)
