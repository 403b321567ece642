"""Which of a file's several tables holds the data: a sheet of a workbook, or a part of JSON."""

from typing import Any

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import names
from tiercnn.readers.layout import Request
from tiercnn.readers.table import SAMPLE_ROWS, Table

_CHATS = "messages", "conversations", "contents"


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

    def rank(title: str) -> tuple[bool, bool, int]:
        table = tables[title]
        keys = {names.key(column) for column in table.columns if table.sample}
        is_usual = keys & (names.TEXT[0] | names.TEXT[1]) and any(map(names.is_label, keys))
        size = len(table.sample) * (1 + SAMPLE_ROWS * (len(table.columns) > 1))
        return any(names.key(x) in keys for x in request.wanted_names), bool(is_usual), size

    # Sheets of one form may be splits or months, and the largest is then no likelier.
    best = max(tables, key=rank)
    rivals = [x for x in tables if rank(x)[:2] == rank(best)[:2] and tables[x].sample]
    alike = [x for x in rivals if rank(best)[1] or tables[x].columns == tables[best].columns]
    return asked_sheet(tables[best].name, alike or [best], None)


def json_part(table: Table, document: Any, parts: dict[str, Any], request: Request) -> str | None:
    """The path to the records of a file that is one value. None if that is a record itself."""
    likely = [x for x, rows in parts.items() if _has_text(rows[0]) or names.split_in(x)]
    items = document.items() if isinstance(document, dict) else ()
    keys = {names.key(key) for key, cell in items if isinstance(cell, str | int)}
    # Beside records, a description is the file's own. On a pipe, more lines may follow.
    is_sure = keys & (request.sure_keys | names.USUAL_LABEL) or not likely
    is_record = is_sure and any(x in request.sure_keys or names.is_text(x) for x in keys)
    is_first = keys and table.text.live and not table.text.is_all
    has_path = any(x.startswith((f"{k}.", f"{k}[")) for k, _ in items for x in request.wanted_names)
    firsts = (rows[0] for path, rows in parts.items() if path in _CHATS)
    is_chat = any("role" in x or ("from" in x and "value" in x) for x in firsts)
    if not parts or is_record or is_first or is_chat or has_path:
        return None
    asked = request.options.sheet
    return "" if "" in parts else asked_sheet(table.name, likely or [*parts], asked, "split")


def _has_text(record: Any) -> bool:
    items = record.items() if isinstance(record, dict) else ()
    return any(names.is_text(key) if isinstance(x, str) else _has_text(x) for key, x in items)
