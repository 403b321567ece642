"""Where a grid of cells begins, whether its first row is a header, and what follows it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.readers import limits, names
from tiercnn.readers.formats.dialect import shape
from tiercnn.readers.table import (
    Cells,
    Request,
    Row,
    Table,
    Tally,
    is_blank,
    numbered_columns,
    stripped,
)

_MOST_TITLE_ROWS, _MOST_MORE_HEADERS = 30, 3
_NUMERIC = re.compile(r"[-+]?\d[-\d.,:/ ]*")


class Start(NamedTuple):
    first_line: int  # of the header, or else of the first row of data
    width: int
    header: Cells | None = None
    title_rows: int = 0
    doubtful: bool = False  # the first row could be a header or data
    more_headers: tuple[int, ...] = ()  # their lines

    def sample(self, rows: Sequence[Row]) -> list[Cells]:
        return [
            cells[: self.width] + [None] * (self.width - len(cells))
            for line, cells in rows
            if line >= self.first_line
            and line not in self.more_headers
            and cells != self.header
            and not is_blank(cells)
        ]


def grid_table(
    name: str, format: str, head: Sequence[Row], rows: Iterator[Row], request: Request, unit: str
) -> Table:
    """`head` is the first of the `rows`."""
    start = find_start(name, head, request)
    columns = distinct_names(start.header or [None] * start.width)
    body = _body_rows(name, rows, start, request, unit)
    table = Table(
        name, format, columns, body, start.sample(head), named=bool(start.header), unit=unit
    )
    table.header_rows = table.named + len(start.more_headers)
    spelled = stripped(start.header or [])
    for shared in (x for x, count in Counter(spelled).items() if x and count > 1):
        table.repeated[shared] = tuple(at for at, x in enumerate(spelled) if x == shared)
    return table


def distinct_names(header: Cells) -> list[str]:
    columns: dict[str, None] = {}
    for position, name in enumerate(stripped(header), 1):
        name = name or f"column_{position}"
        while name in columns:
            name = f"{name}_{position}"
        columns[name] = None
    return list(columns)


def chosen_sheet(name: str, titles: list[str], asked: str | None, kind: str = "sheet") -> str:
    """The only one, or that which --sheet gives by its name or its position from 1."""
    if asked is None and len(titles) == 1:
        return titles[0]
    spelled = {str(place): title for place, title in enumerate(titles, 1)}
    spelled |= {title.strip().lower(): title for title in reversed(titles)}
    if asked is not None and (title := spelled.get(str(asked).strip().lower())):
        return title
    fault = f"several {kind}s that may hold the data" if asked is None else f"no {kind} {asked!r}"
    raise TiercnnError(f"{name} has {fault}. Choose among {listing(titles, 20)} with --sheet.")


def find_start(name: str, rows: Sequence[Row], request: Request) -> Start:
    filled_rows = [(line, cells) for line, cells in rows if not is_blank(cells)]
    if not filled_rows:
        return Start(1, 1)
    limits.check_columns(name, max(len(cells) for _, cells in filled_rows))
    grid = [stripped(cells) for _, cells in filled_rows]
    lengths = Counter(map(len, grid))
    width = max(lengths, key=lambda length: (lengths[length], length))
    wanted = {names.key(x) for x in [*request.wanted_names, request.remembered.label_column] if x}

    told = request.options.header
    if request.among_several and grid[0][-2:] == ["text", "label"]:  # as from `suggest`
        told = True
    if told is None and set(request.options.column_names) - set(numbered_columns(width)):
        told = True  # only a header can hold the names that were asked for
    at = _first_plain_header(grid, wanted) if told is not False else None
    evidence = math.inf
    if at is None:
        at = _first_full_row(grid, width)
        evidence = _header_evidence(grid[at], grid[at + 1 :], wanted)
    if told or (told is None and evidence > 0):
        line, header = filled_rows[at]
        familiar = any(_is_familiar(cell, wanted) or names.is_compound(cell) for cell in grid[at])
        below = zip(filled_rows[at + 1 : at + 1 + _MOST_MORE_HEADERS], grid[at + 1 :], strict=False)
        body = grid[at + 1 + _MOST_MORE_HEADERS :]
        more = tuple(row[0] for row, _ in takewhile(lambda x: _is_unlike(x[1], body), below))
        return Start(line, len(header), header, at, not (familiar or told or evidence > 1), more)

    # Without a header, a thin first row may well be data with a cell missing.
    set_apart = at > 0 and filled_rows[at][0] > filled_rows[at - 1][0] + 1
    first_cells = {cells[0] for cells in grid[at:]}
    titles = 0
    for cells in grid[:at]:
        lone = not any(cells[1:]) and cells[0] not in first_cells
        if not (set_apart or (lone and (request.needs_labels or len(cells) == 1))):
            break
        titles += 1
    first_line = filled_rows[titles][0] if titles or width > 1 else rows[0][0]
    doubtful = told is None and evidence > -0.5
    return Start(first_line, width, None, titles, doubtful)


def _is_familiar(cell: str, wanted: set[str]) -> bool:
    return len(cell) < 200 and (names.is_known(cell) or names.key(cell) in wanted)


def _first_plain_header(grid: list[list[str]], wanted: set[str]) -> int | None:
    """The first row that names a text column and another familiar one."""
    for at, cells in enumerate(grid[:_MOST_TITLE_ROWS]):
        familiar = {cell for cell in cells if _is_familiar(cell, wanted)}
        if len(familiar) > 1 and any(names.is_text(c) or names.key(c) in wanted for c in familiar):
            return at
    return None


def _first_full_row(grid: list[list[str]], width: int) -> int:
    usual_fill = sorted(sum(map(bool, cells)) for cells in grid)[len(grid) // 2]
    for at, cells in enumerate(grid[:_MOST_TITLE_ROWS]):
        filled = [cell for cell in cells if cell]
        if len(cells) >= width and (
            len(filled) >= min(2, usual_fill) or names.is_text("".join(filled))
        ):
            return at
    return 0


def _header_evidence(first: list[str], rest: list[list[str]], wanted: set[str]) -> float:
    """Positive if `first` is unlike the rows below it, in the ways that a header is."""
    # A data frame with no column names is saved with 0, 1, ... in their place.
    numbers = first[1:] if not first[0] else first
    if len(numbers) > 1 and numbers == [str(position) for position in range(len(numbers))]:
        return 1
    if any(_is_familiar(cell, wanted) for cell in first):
        rest = [row for row in rest if row != first]  # a header may be repeated
    evidence = 0.0
    for position, cell in enumerate(first):
        below = [row[position] for row in rest[:300] if position < len(row)]
        below = [value for value in below if value]
        if not cell:
            continue
        if cell in below or _NUMERIC.fullmatch(cell):
            evidence -= 2
        elif names.key(cell) in wanted:
            evidence += 4
        elif names.is_known(cell) or _is_overlong(cell, below):
            evidence += 2
        elif below and all(map(_NUMERIC.fullmatch, below)):
            evidence += 1
        elif len(cell) > 40 or len(cell.split()) > 3 or cell[-1] in ".!。！":
            evidence -= 1
        elif names.is_compound(cell):
            evidence += 1 if len(first) > 1 or " " not in cell else 0
        elif len(below) >= 2 * len(set(below)) > 0:
            evidence += 0.5  # the one value of its column that does not repeat
    return evidence


def _is_overlong(cell: str, below: list[str]) -> bool:
    """Whether it is a phrase, above a few short values that repeat."""
    repeat = len(below) >= 4 * len(set(map(shape, below))) > 0
    return (
        repeat
        and len(cell) > 2 * max(map(len, below)) + 8
        and not re.fullmatch(r"[\w,;|#/-]+", cell)
    )


def _is_unlike(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a row under the header is a further one: it breaks every regular column's pattern."""
    breaks, is_clear = [], False
    for at, cell in enumerate(cells):
        below = [row[at] for row in body[:300] if at < len(row) and row[at]]
        if cell and len(below) >= 4 * len(shapes := set(map(shape, below))) > 0:
            breaks.append(shape(cell) not in shapes)
            is_clear |= _is_overlong(cell, below) and cell[-1] in "?}？"
            is_clear |= (
                len(breaks) > 1
                and not any(map(str.isdigit, cell))
                and all("0" in x for x in shapes)
            )
    return is_clear and all(breaks)


def _body_rows(
    name: str, rows: Iterator[Row], start: Start, request: Request, unit: str
) -> Iterator[Row]:
    """The rows of data, each with one cell a column."""
    if start.title_rows:
        warn(f"{name}: skipped {counted(start.title_rows, 'title row')} above the table.")
    if start.more_headers:
        announce(f"{name}: skipped {counted(len(start.more_headers), 'more header row')}.")
    if start.doubtful:
        taken = (
            "a header. If not, set --no-header" if start.header else "data. If not, set --header"
        )
        warn(f"{name}: took {unit} {start.first_line} for {taken}.")
    width, header = start.width, start.header
    first_data_line = max([start.first_line, *start.more_headers]) + (header is not None)
    short, repeated = Tally(), Tally()
    for row in rows:
        line, cells = row
        if line < first_data_line:
            continue
        if len(cells) != width:
            if is_blank(cells):
                continue
            if len(cells) < width:
                short.add(line)
            elif not is_blank(cells[width:]):
                raise TiercnnError(
                    f"{name}, {unit} {line} has {len(cells)} cells, but the table has {width}. "
                    "Put quotes around a cell that holds the delimiter, or set --delimiter"
                    + ("." if request.needs_labels else ", or --format lines for plain text.")
                )
            row = line, cells[:width] + [None] * (width - len(cells))
        if cells == header and width > 1:
            repeated.add(line)
        else:
            yield row
    short.report(name, f"read {{rows}} of fewer than {width} cells as if the last were empty", unit)
    repeated.report(name, "skipped {rows} repeating the header", unit)
