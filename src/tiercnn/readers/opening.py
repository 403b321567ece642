"""Open a file as a table: decide its `Layout` from a sample, then read all of it that way."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, repeat

from tiercnn.errors import TiercnnError, announce, counted, listing, silently
from tiercnn.readers import limits, names
from tiercnn.readers.detection import columns, format, position
from tiercnn.readers.formats import delimited, folders, grid, json_rows, lines, workbook
from tiercnn.readers.layout import FIXED_FORMATS, WORKBOOK_FORMATS, Layout, Request
from tiercnn.readers.sources.shards import Partition
from tiercnn.readers.sources.streams import Source, open_source
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import SAMPLE_ROWS, Rows, Table, cell_text, first_rows, is_blank


@contextmanager
def open_table(path: str, request: Request, partition: Partition = {}) -> Iterator[Table]:  # noqa: B006
    """Its layout is whole but for the columns, which `choose_columns` adds."""
    with ExitStack() as resources:
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            layout = Layout(format="folders", encoding=request.options.encoding)
            folders.read_folders(table := Table(path, layout, "file"), request.needs_labels)
            table.take_sample(1)
        else:
            table = _open_file(open_source(path, resources), request, partition)
        if given := {name: x for name, x in partition.items() if name not in table.columns}:
            table.rows = ((number, cells | given) for number, cells in table.rows)
            table.columns, table.sample_is_all = [*table.columns, *given], False
            table.sample = [cells | given for cells in table.sample]
        yield table


def choose_columns(table: Table, request: Request) -> None:
    table.layout = layout = columns.find_columns(table, request)
    used = {*layout.text_columns, *layout.label_names, *filter(None, [layout.split_column])}
    if layout.split_column:
        table.rows = _one_split(table, table.rows, layout.split_column, request.options.split)
    plain = {*table.columns} - table.derived.keys() | table.class_names.keys()
    if (request.needs_labels or request.keeps_bytes) and used <= plain:
        table.used = used
    said = "" if layout.delimiter in (None, ",", "\t") else f", delimiter {layout.delimiter!r}"
    said += f", sheet {layout.sheet!r}" if layout.sheet else ""
    said += ", no header" if layout.column_count else ""
    if layout.format not in FIXED_FORMATS:
        said += f"; text from {' + '.join(map(repr, layout.text_columns))}"
        said += f", label from {' + '.join(map(repr, layout.label_names))}" * request.needs_labels
    if layout.format != "lines":
        announce(f"{table.name}: {layout.format}{said}")


def _one_split(table: Table, rows: Rows, column: str, asked: str | None) -> Rows:
    """The rows of the split that is `asked` for. Unasked, a second split is an error."""
    met, wanted = Counter[str](), asked and asked.lower()
    for number, row in rows:
        met[split := (cell_text(row[column]) or "").strip().lower()] += 1
        if not wanted and len(met) - ("" in met) > 1:
            fault = f"the column {column!r} holds the splits {listing(filter(None, met))}."
            raise table.error(f"{fault} Name the one to read, as in --split {max(met)!r}.", number)
        if not wanted or split == wanted:
            yield number, row
    if wanted and wanted not in met:
        raise TiercnnError(f"{table.name} has no split {asked!r}. --split takes {listing(met)}.")
    if wanted and (others := met.total() - met[wanted]):
        announce(f"{table.name}: left out {counted(others, 'row')} of other splits.")


def _open_file(source: Source, request: Request, partition: Partition) -> Table:
    kind = format.binary_format(source)
    if (kind := request.options.format or kind) == "folders":
        raise TiercnnError(f"{source.name} is not a folder. Leave out --format.")
    if kind in WORKBOOK_FORMATS:
        return _open_workbook(workbook.Workbook(source), request)
    table = Table(source.name, Layout(format=kind), "row" if kind == "parquet" else "line", source)
    if kind == "parquet":
        from tiercnn.readers.formats.parquet import read_parquet  # Arrow is slow to import

        read_parquet(table, partition)
        return table.take_sample()
    table.text = text = Text(source, request)
    table.layout, head = format.text_layout(text, request)
    if table.layout.format in FIXED_FORMATS:
        lines.read_lines(table, request.needs_labels)
        return table.take_sample(1)
    if table.layout.format in ("json", "jsonl"):
        return _open_json(table, request)
    table.layout = layout = position.find_header(table, head, request)
    rows = delimited.delimited_rows(table.name, text.lines(), layout, text.head_lines)
    grid.read_grid(table, rows)
    # The sample is the head, and on a pipe it must not wait for a row that has yet to come.
    arrived = sum(line > layout.skipped_lines and not is_blank(cells) for line, cells in head)
    count = max(1, arrived - layout.header_rows) if text.live else len(head) + text.is_all
    return table.take_sample(count)


def _open_grid(table: Table, rows: Rows, request: Request, count: int = SAMPLE_ROWS) -> Table:
    head, rows = first_rows(rows, count)
    table.layout = position.find_header(table, head, request)
    grid.read_grid(table, rows)
    return table.take_sample(max(1, count - table.layout.header_rows))


def _open_workbook(book: workbook.Workbook, request: Request) -> Table:
    def opened(title: str) -> Table:
        table = Table(book.name, Layout(format=book.format, sheet=title), "row", book.source)
        table.sheets = book.visible
        return _open_grid(table, book.rows(title), request)

    if request.options.sheet is not None or not book.visible:
        return opened(position.asked_sheet(book.name, book.sheets, request.options.sheet))
    with silently():
        tables = {title: opened(title) for title in book.visible if book.visible[1:]}
    return opened(position.likeliest_sheet(tables, request) if tables else book.visible[0])


def _open_json(table: Table, request: Request) -> Table:
    arrived = max(1, sum(not line.isspace() for line in table.text.head_lines))
    count = arrived if table.text.live and table.layout.format == "jsonl" else SAMPLE_ROWS
    head, values = first_rows(json_rows.json_values(table), count)
    if len(head) == 1 and table.layout.format == "jsonl":
        parts = dict(json_rows.tables_in(head[0][1]))
        if (path := position.json_part(table, head[0][1], parts, request)) is not None:
            table.layout, count = table.layout.but(format="json", sheet=path or None), SAMPLE_ROWS
            head, values = first_rows(chain(zip(repeat(next(values)[0]), parts[path]), values))
    if head and all(isinstance(value, list) for _, value in head):
        table.unit = "record"
        return _open_grid(table, json_rows.array_rows(table, values), request, count)
    # "Text" in one record and "text" in another are one column, unless a record has both.
    keys, twins = dict[str, None](), dict[str, str]()
    asked = [str(x) for x in request.options.labels if names.key(str(x)) in names.USUAL_LABEL]
    for record in [*(x if type(x) is dict else ["text"] for _, x in head), asked]:  # it may be late
        for key in record:
            twin = twins.setdefault(key.strip().lower(), key)
            keys[key if twin in record else twin] = None
    table.columns = list(keys) or ["text"]
    limits.check_columns(table.name, len(keys))
    is_named = request.options.labels or names.USUAL_LABEL & {*map(names.key, keys)}
    table.rows = json_rows.object_rows(table, values, request.needs_labels and not is_named)
    return table.take_sample(count)
