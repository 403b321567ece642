"""Where a file has its table: in which sheet or part of JSON, and under which header rows."""

import re
from statistics import median_high, multimode
from typing import Any

from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.readers import limits, names
from tiercnn.readers.formats.delimited import shape
from tiercnn.readers.layout import Layout, Request
from tiercnn.readers.table import SAMPLE_ROWS, Table, stripped

_MOST_TITLE_ROWS, _MOST_HEADER_ROWS = 30, 4
_NUMERIC = re.compile(r"[-+]?\d[-\d.,:/ ]*")
_CHATS = "messages", "conversations", "contents"
Grid = list[list[str]]


def asked_sheet(name: str, titles: list[str], asked: str | None, kind: str = "sheet") -> str:
    """The only one, or that which --sheet gives by its name or its position from 1."""
    spelled = {str(place): title for place, title in enumerate(titles, 1)}
    spelled |= {title.strip().lower(): title for title in reversed(titles)}
    if title := spelled.get(str(1 if asked is None and not titles[1:] else asked).strip().lower()):
        return title
    fault = f"several {kind}s that may hold the data" if asked is None else f"no {kind} {asked!r}"
    raise TiercnnError(f"{name} has {fault}. Choose among {listing(titles, 20)} with --sheet.")


def likeliest_sheet(tables: dict[str, Table], request: Request) -> str:
    """By the columns that are wanted, by usual names, and then by size."""
    ranks = {}
    for title, table in tables.items():
        keys = {names.key(column) for column in table.columns if table.sample}
        is_usual = keys & (names.TEXT[0] | names.TEXT[1]) and any(map(names.is_label, keys))
        size = len(table.sample) * (1 + SAMPLE_ROWS * (len(table.columns) > 1))
        ranks[title] = any(names.key(x) in keys for x in request.wanted_names), bool(is_usual), size
    # Sheets of one form may be splits or months, and the largest is then no likelier.
    best = max(tables, key=ranks.__getitem__)
    rivals = [x for x in tables if ranks[x][:2] == ranks[best][:2] and tables[x].sample]
    alike = [x for x in rivals if ranks[best][1] or tables[x].columns == tables[best].columns]
    return asked_sheet(tables[best].name, alike or [best], None)


def json_part(table: Table, document: Any, parts: dict[str, Any], request: Request) -> str | None:
    """The path to the records of a file that is one value. None if that is a record itself."""
    if not parts or "" in parts:  # the whole value is a table, or no part of it
        return "" if parts else None
    best = max(parts, key=lambda path: (_text_rank(parts[path][0]), len(str(parts[path]))))
    keys = {path: set(x[0]) if type(x[0]) is dict else {type(x[0])} for path, x in parts.items()}
    own, asked = {names.key(x) for x in document if type(document[x]) is str}, request.options.sheet
    # Beside records of text, a description is the file's own. On a pipe, more lines may follow.
    is_bare = own & names.USUAL_LABEL and not any(names.is_label(str(x)) for x in keys[best])
    is_record = _text_rank(document) and (is_bare or not _text_rank(parts[best][0]))
    is_first = own and table.text.live and not table.text.is_all
    has_path = any(x.startswith((f"{k}.", f"{k}[")) for k in document for x in request.wanted_names)
    is_chat = best in _CHATS and ("role" in keys[best] or {"from", "value"} <= keys[best])
    if asked is None and (is_record or is_first or is_chat or has_path or own & request.sure_keys):
        return None
    alike = [path for path in parts if asked or names.split_in(path) or keys[path] == keys[best]]
    return asked_sheet(table.name, alike, asked, "split")


def _text_rank(record: Any) -> int:
    """2 if it has a `text`, 1 if a string in it has another name of a text, and else 0."""
    items = record.items() if isinstance(record, dict) else ()
    words = (names.words(key) for key, x in items if isinstance(x, str))
    ranks = [2 if x == ["text"] else any(map(names.is_text, x)) for x in words]
    return max([0, *ranks, *(_text_rank(x) for _, x in items)])


def find_header(table: Table, head: list[tuple[int, Any]], request: Request) -> Layout:
    if not (filled := {line: cells for line, row in head if any(cells := stripped(row))}):
        return table.layout.but(column_count=1)
    lines, grid, told = [*filled], [*filled.values()], request.options.header
    limits.check_columns(table.name, max(map(len, grid)))
    width, top = max(multimode(map(len, grid))), grid[:_MOST_TITLE_ROWS]
    # Only a header can hold names that were asked for. --no-header may be meant for another file.
    by_name = not all(re.fullmatch(r"column_\d+", x) for x in request.asked_names)
    if (told is None and by_name) or (request.among_several and grid[0][-2:] == ["text", "label"]):
        told = True
    plain = [at for at, x in enumerate(top) if told is not False and request.is_header(x, 2)]
    plain = [x for x in plain if not x or _evidence(grid[x:], request.wanted_keys) > 0]
    least = min(2, median_high(sum(map(bool, cells)) for cells in grid))
    is_full = [sum(map(bool, x)) >= least or names.is_text("".join(x)) for x in top]
    at = [*plain, *(at for at, x in enumerate(top) if len(x) >= width and is_full[at]), 0][0]
    evidence = float("inf") if plain else _evidence(grid[at:], request.wanted_keys)
    if has_header := told or (told is None and evidence > 0):
        below = _columns(grid[at + _MOST_HEADER_ROWS :], len(grid[at]))
        are_headers = [_is_unlike(cells, below) for cells in grid[at + 1 : at + _MOST_HEADER_ROWS]]
        if more := [*are_headers, False].index(False):
            announce(f"{table.name}: skipped {counted(more, 'more header row')}.")
        is_ours = any(names.key(x) in ("label", "row") or names.is_answer(x) for x in grid[at])
        layout = table.layout.but(header_rows=1 + more, escaped=is_ours and table.unit == "line")
        is_sure = evidence > 1 or any(names.is_known(x) or names.is_compound(x) for x in grid[at])
    else:
        layout, is_sure = table.layout.but(column_count=width), evidence <= -0.5
        if at and lines[at] == lines[at - 1] + 1:  # a thin row may be data with a cell missing
            firsts, may_be_bare = {cells[0] for cells in grid[at:]}, not request.needs_labels
            is_data = (x[0] in firsts or any(x[1:]) or (may_be_bare and x[1:]) for x in grid[:at])
            at = next((row for row, holds in enumerate(is_data) if holds), at)
    if at:
        warn(f"{table.name}: skipped {counted(at, 'title row')} above the table.")
    if told is None and not is_sure:
        taken = "a header. If not, set --no-header" if has_header else "data. If not, set --header"
        warn(f"{table.name}: took {table.unit} {lines[at]} for {taken}.")
    return layout.but(skipped_lines=lines[at] - 1) if at or width > 1 else layout


def _columns(rows: Grid, width: int) -> Grid:
    """Each one's first values."""
    return [[row[at] for row in rows[:300] if row[at : at + 1] > [""]] for at in range(width)]


def _evidence(grid: Grid, wanted: set[str]) -> float:
    """Positive if the first row is unlike those below it, in the ways that a header is."""
    first, *rest = grid
    numbers = first[1:] if not first[0] else first
    if len(numbers) > 1 and numbers == [str(position) for position in range(len(numbers))]:
        return 1  # a data frame with no column names is saved so
    if any(names.is_known(cell) or names.key(cell) in wanted for cell in first):
        rest = [row for row in rest if row != first]  # a header may be repeated
    evidence = 0.0
    for cell, below in zip(first, _columns(rest, len(first)), strict=True):
        signs = [  # the first that holds gives the cell's weight
            (cell in below or _NUMERIC.fullmatch(cell), -2),
            (names.key(cell) in wanted, 4),
            (names.is_known(cell) or _is_overlong(cell, below), 2),
            (below and all(map(_NUMERIC.fullmatch, below)), 1),
            (len(cell) > 40 or len(cell.split()) > 3 or cell.endswith((*".!。！",)), -1),
            (names.is_compound(cell), len(first) > 1 or " " not in cell),
            (len(below) >= 2 * len(set(below)) > 0, 0.5),  # the one value that does not repeat
        ]
        evidence += next((weight for holds, weight in signs if holds and cell), 0)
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
    given = [(x, below, _pattern(below)) for x, below in zip(cells, columns, strict=False)]
    regular = [(x, below, shapes) for x, below, shapes in given if shapes and x]
    asks = any(x[-1] in "?}？" and _is_overlong(x, below) for x, below, _ in regular)
    numeric = (x for x, _, shapes in given if shapes and all("0" in each for each in shapes))
    lacking = [x for x in numeric if "0" not in shape(x)]  # no digit, among ids, dates or numbers
    is_clear = asks or len(lacking) > 1 or any(x in lacking for x, _, _ in regular[1:])
    return is_clear and bool(regular) and not any(shape(x) in shapes for x, _, shapes in regular)
