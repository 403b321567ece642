"""Open a file as a table: decide its `Layout` from a sample, then read all of it that way."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tiercnn.errors import TiercnnError, announce, silently
from tiercnn.readers import limits, names
from tiercnn.readers.detection.columns import find_columns
from tiercnn.readers.detection.format import binary_format, text_layout
from tiercnn.readers.detection.header import find_header
from tiercnn.readers.detection.sheets import asked_sheet, json_part, likeliest_sheet
from tiercnn.readers.formats import delimited, folders, formulas, grid, json_rows, lines, parquet
from tiercnn.readers.formats.workbook import Workbook
from tiercnn.readers.layout import LINE_FORMATS, WORKBOOK_FORMATS, Layout, Request
from tiercnn.readers.sources.shards import Part
from tiercnn.readers.sources.streams import Source, open_source
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import SAMPLE_ROWS, Rows, Table, first_rows, is_blank


@contextmanager
def open_table(part: Part, request: Request) -> Iterator[Table]:
    """Its layout is whole but for the columns, which `choose_columns` adds."""
    with ExitStack() as resources:
        if part.path != "-" and os.path.isdir(part.path):  # noqa: PTH112 (Path.is_dir can raise)
            layout = Layout(format="folders", encoding=request.options.encoding)
            table = Table(part.path, _with_own_columns(layout, request), "file")
            folders.read_folders(table)
            table.take_sample(1)
        else:
            table = _open_file(source := open_source(part.path, resources), request)
            table.source, table.compression = source, source.compression
        table.add_constants({x: y for x, y in part.partition.items() if x not in table.columns})
        yield table


def choose_columns(table: Table, request: Request) -> None:
    table.layout = layout = find_columns(table, request)
    used = {*layout.text_columns, *layout.label_names, *filter(None, [layout.split_column])}
    if (request.needs_labels or request.keeps_bytes) and used <= {*table.columns}:
        table.used = used
    said = f"{table.name}: {layout.format}"
    if layout.delimiter not in (None, ",", "\t"):
        said += f", {names.DELIMITERS.get(str(layout.delimiter), repr(layout.delimiter))}-separated"
    said += f", sheet {layout.sheet!r}" * bool(layout.sheet) + ", no header" * bool(
        layout.column_count
    )
    if layout.format not in ("folders", *LINE_FORMATS):
        said += f"; text from {' + '.join(map(repr, layout.text_columns))}"
        said += f", label from {' + '.join(map(repr, layout.label_names))}" * request.needs_labels
    if layout.format != "lines":
        announce(said)


def _with_own_columns(layout: Layout, request: Request) -> Layout:
    has_labels = request.needs_labels and layout.format != "lines"
    return layout.but(text_columns=("text",), label_column="label" if has_labels else None)


def _open_file(source: Source, request: Request) -> Table:
    options, format = request.options, binary_format(source)
    if (format := options.format or format) == "folders":
        raise TiercnnError(f"{source.name} is not a folder. Leave out --format.")
    if format in WORKBOOK_FORMATS:
        return _open_workbook(Workbook(source), request)
    table = Table(source.name, Layout(format=format), "row" if format == "parquet" else "line")
    if format == "parquet":
        parquet.read_parquet(table, source)
        table.take_sample(SAMPLE_ROWS)
        return table
    if request.keeps_bytes:
        table.raw = source.echo()
    table.text = text = Text(source, options.encoding, source.piped and not request.needs_labels)
    table.layout, trial = text_layout(text, request)
    if trial:
        table.layout = layout = find_header(table, trial.rows, request)
        rows = delimited.delimited_rows(table.name, text.lines(), layout, text.head_lines)
        body = [
            cells
            for line, cells in trial.rows
            if line > layout.skipped_lines and not is_blank(cells)
        ]
        if layout.header_rows and any(map(names.is_ours, body[0])):
            rows = formulas.unescaped(table.name, rows, body[1:])
        grid.read_grid(table, rows)
        table.take_sample(max(1, len(body) - layout.header_rows + text.is_all))
    elif table.layout.format in LINE_FORMATS:
        table.layout = _with_own_columns(table.layout, request)
        lines.read_lines(table, text)
        table.take_sample(1)
    else:
        _open_json(table, text, request)
    return table


def _open_grid(table: Table, rows: Rows, request: Request) -> Table:
    head, rows = first_rows(rows)
    table.layout = find_header(table, head, request)
    grid.read_grid(table, rows)
    table.take_sample(1 if table.text and table.text.live else SAMPLE_ROWS)
    return table


def _open_workbook(book: Workbook, request: Request) -> Table:
    def opened(title: str) -> Table:
        table = Table(book.name, Layout(format=book.format, sheet=title), "row")
        table.sheets = book.visible
        return _open_grid(table, book.rows(title), request)

    if request.options.sheet is not None or not book.visible:
        return opened(asked_sheet(book.name, book.sheets, request.options.sheet))
    with silently():
        tables = {title: opened(title) for title in book.visible if book.visible[1:]}
    return opened(likeliest_sheet(tables, request) if tables else book.visible[0])


def _open_json(table: Table, text: Text, request: Request) -> None:
    is_live = text.live and table.layout.format == "jsonl"
    count = max(1, sum(not line.isspace() for line in text.head_lines)) if is_live else SAMPLE_ROWS
    head, values = first_rows(json_rows.json_values(table, text), count)
    if len(head) == 1 and table.layout.format == "jsonl":
        parts = dict(json_rows.tables_in(head[0][1]))
        if (path := json_part(table, head[0][1], parts, request)) is not None:
            table.layout, count = table.layout.but(format="json", sheet=path or None), SAMPLE_ROWS
            head, values = first_rows((head[0][0], record) for record in parts[path])
    if head and all(isinstance(value, list) for _, value in head):
        table.unit = "record"
        _open_grid(table, json_rows.array_rows(table, values), request)
        return
    table.columns = _keys([value for _, value in head], request)
    limits.check_columns(table.name, len(table.columns))
    awaits_label = request.needs_labels and not request.options.labels
    awaits_label &= names.USUAL_LABEL.isdisjoint(map(names.key, table.columns))
    table.rows = json_rows.object_rows(table, values, awaits_label)
    table.take_sample(count)


def _keys(records: list[Any], request: Request) -> list[str]:
    """ "Text" in one record and "text" in another are one column, unless a record has both."""
    keys, twins = dict[str, None](), dict[str, str]()
    asked = [x for x in request.options.column_names if names.key(x) in names.USUAL_LABEL]
    for record in [*records, dict.fromkeys(asked)]:  # a label may first come later
        for key in record if isinstance(record, dict) else ["text"]:
            twin = twins.setdefault(key.strip().lower(), key)
            keys[key if twin != key and twin in record else twin] = None
    return list(keys) or ["text"]
