"""Where a grid of cells begins, and how many of its rows are headers."""

import re
from collections import Counter
from itertools import takewhile
from typing import Any

from tiercnn.errors import announce, counted, warn
from tiercnn.readers import limits, names
from tiercnn.readers.formats.delimited import shape
from tiercnn.readers.layout import Layout, Request
from tiercnn.readers.table import Table, stripped

_MOST_TITLE_ROWS, _MOST_HEADER_ROWS = 30, 4
_NUMERIC = re.compile(r"[-+]?\d[-\d.,:/ ]*")
Grid = list[list[str]]


def find_header(table: Table, head: list[tuple[int, Any]], request: Request) -> Layout:
    filled = {line: cells for line, row in head if any(cells := stripped(row))}
    if not filled:
        return table.layout.but(column_count=1)
    lines, grid, told = [*filled], [*filled.values()], request.options.header
    lengths = Counter(map(len, grid))
    limits.check_columns(table.name, max(lengths))
    width = max(lengths, key=lambda length: (lengths[length], length))
    wanted = {names.key(x) for x in (*request.wanted_names, *request.remembered.label_names)}
    if told is None and not all(
        re.fullmatch(r"column_\d+", x) for x in request.options.column_names
    ):
        told = True  # only a header can hold the names that were asked for
    if request.among_several and grid[0][-2:] == ["text", "label"]:
        told = True

    plain = (at for at, x in enumerate(grid[:_MOST_TITLE_ROWS]) if _is_plain_header(x, wanted))
    at, evidence = next(plain, None) if told is not False else None, 9.0
    if at is None:
        at = _first_full_row(grid, width)
        evidence = _header_evidence(grid[at], grid[at + 1 :], wanted)
    if has_header := told or (told is None and evidence > 0):
        below = _columns(grid[at + _MOST_HEADER_ROWS :], len(grid[at]))
        more = list(
            takewhile(lambda x: _is_unlike(x, below), grid[at + 1 : at + _MOST_HEADER_ROWS])
        )
        layout = table.layout.but(header_rows=1 + len(more))
        is_sure = evidence > 1 or any(
            _is_familiar(x, wanted) or names.is_compound(x) for x in grid[at]
        )
        if more:
            announce(f"{table.name}: skipped {counted(len(more), 'more header row')}.")
    else:
        layout, is_sure = table.layout.but(column_count=width), evidence <= -0.5
        if at and lines[at] == lines[at - 1] + 1:  # a thin row may be data with a cell missing
            firsts, may_be_bare = {cells[0] for cells in grid[at:]}, not request.needs_labels
            kept = (x[0] in firsts or any(x[1:]) or (may_be_bare and x[1:]) for x in grid[:at])
            at = next((row for row, is_data in enumerate(kept) if is_data), at)
    if at:
        warn(f"{table.name}: skipped {counted(at, 'title row')} above the table.")
    if told is None and not is_sure:
        taken = "a header. If not, set --no-header" if has_header else "data. If not, set --header"
        warn(f"{table.name}: took {table.unit} {lines[at]} for {taken}.")
    return layout.but(skipped_lines=lines[at] - 1) if at or width > 1 else layout


def _is_familiar(cell: str, wanted: set[str]) -> bool:
    return len(cell) < 200 and (names.is_known(cell) or names.key(cell) in wanted)


def _is_plain_header(cells: list[str], wanted: set[str]) -> bool:
    """Whether it names a text column and another familiar one."""
    familiar = {cell for cell in cells if _is_familiar(cell, wanted)}
    return len(familiar) > 1 and any(names.is_text(x) or names.key(x) in wanted for x in familiar)


def _first_full_row(grid: Grid, width: int) -> int:
    least = min(2, sorted(sum(map(bool, cells)) for cells in grid)[len(grid) // 2])
    for at, cells in enumerate(grid[:_MOST_TITLE_ROWS]):
        if len(cells) >= width and (
            sum(map(bool, cells)) >= least or names.is_text("".join(cells))
        ):
            return at
    return 0


def _columns(rows: Grid, width: int) -> Grid:
    """Each one's first values."""
    return [[row[at] for row in rows[:300] if row[at : at + 1] > [""]] for at in range(width)]


def _header_evidence(first: list[str], rest: Grid, wanted: set[str]) -> float:
    """Positive if `first` is unlike the rows below it, in the ways that a header is."""
    numbers = first[1:] if not first[0] else first
    if len(numbers) > 1 and numbers == [str(position) for position in range(len(numbers))]:
        return 1  # a data frame with no column names is saved so
    if any(_is_familiar(cell, wanted) for cell in first):
        rest = [row for row in rest if row != first]  # a header may be repeated
    evidence = 0.0
    for cell, below in zip(first, _columns(rest, len(first)), strict=True):
        if not cell or cell in below or _NUMERIC.fullmatch(cell):
            evidence -= 2 * bool(cell)
        elif names.key(cell) in wanted:
            evidence += 4
        elif names.is_known(cell) or _is_overlong(cell, below):
            evidence += 2
        elif below and all(map(_NUMERIC.fullmatch, below)):
            evidence += 1
        elif len(cell) > 40 or len(cell.split()) > 3 or cell[-1] in ".!。！":
            evidence -= 1
        elif names.is_compound(cell):
            evidence += len(first) > 1 or " " not in cell
        elif len(below) >= 2 * len(set(below)) > 0:
            evidence += 0.5  # the one value of its column that does not repeat
    return evidence


def _is_overlong(cell: str, below: list[str]) -> bool:
    """Whether it is a phrase, above a few short values that repeat."""
    is_long = len(cell) > 2 * max(map(len, below), default=0) + 8
    return is_long and not re.fullmatch(r"[\w,;|#/-]+", cell) and bool(_pattern(below))


def _pattern(values: list[str]) -> set[str]:
    """The few shapes that a regular column's values have. Empty for any other column."""
    return shapes if len(values) >= 4 * len(shapes := set(map(shape, values))) else set()


def _is_unlike(cells: list[str], columns: Grid) -> bool:
    """Whether a row under the header is a further one: it breaks every regular column's pattern."""
    given = [(x, below, _pattern(below)) for x, below in zip(cells, columns, strict=False) if x]
    regular = [(x, below, shapes) for x, below, shapes in given if shapes]
    asks = any(x[-1] in "?}？" and _is_overlong(x, below) for x, below, _ in regular)
    lacks_digits = any(
        shape(x) == x.replace("0", "") and all("0" in y for y in shapes) for x, _, shapes in regular
    )
    is_clear = asks or (lacks_digits and len(regular) > 1)
    return is_clear and not any(shape(x) in shapes for x, _, shapes in regular)
