"""Read input for prediction: one record out for each record in, as soon as it arrives."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers import names
from tiercnn.readers.columns.choice import choose_columns, describe, locate
from tiercnn.readers.formats.detection import open_table
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import Column, ReadOptions, as_columns
from tiercnn.readers.sources.shards import Location, Part, parts
from tiercnn.readers.table import Choice, Request, Table, cell_text


@dataclass(slots=True)
class Record:
    text: str
    cells: dict[str, object]  # one for each of the stream's columns
    number: int = 0  # of its first line, or its row
    is_labelled: bool | None = None  # None if that was not asked, or there is no column of labels


class RecordStream:
    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.columns, self.schema = table, table.columns, table.schema
        self.choice = (
            Choice((0,), ()) if table.format == "lines" else choose_columns(table, request)
        )
        self.text_columns = [table.columns[position] for position in self.choice.text]
        own = [at for at, name in enumerate(self.columns) if names.key(name) == "label"]
        own = [at for at in own if at not in self.choice.text][:1]
        self.own_label_column = self.columns[own[0]] if own else None
        labels = [*self.choice.labels, *own] if request.marks_labelled else []
        none = {"", *map(label_key, request.remembered.ignored_labels)}
        self.records: Iterator[Record] = (
            Record(
                table.text_of(number, cells, self.choice.text) or "",
                dict(zip(self.columns, cells, strict=False)),
                number,
                any(_holds_label(cells[at], none) for at in labels) if labels else None,
            )
            for number, cells in table.rows
        )

    def column(self, asked: Column, flag: str) -> str:
        """The name of the column that a user means, found as `--text` finds its own."""
        return self.columns[locate(replace(self.table, columns=self.columns), asked, flag)]

    def kept(self, asked: Sequence[str]) -> list[str]:
        """The names of the columns of --keep."""
        return list(dict.fromkeys(self.column(name, "--keep") for name in as_columns(asked)))

    def __iter__(self) -> Iterator[Record]:
        return self.records


def _holds_label(cell: object, none: set[str]) -> bool:
    """An empty list does: it says that no label applies."""
    return cell == [] or label_key(cell_text(cell) or "") not in none


@contextmanager
def open_records(
    source: Location | Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    for_copying: bool = False,  # only the texts will be used, and the table's raw bytes
    marks_labelled: bool = False,
) -> Iterator[RecordStream]:
    """Open files, folders, patterns, a pipe or "-" (standard input), as one stream.

    Labels are not needed, and never in the text.
    """
    request = Request(options, remembered or Layout(), False, False, for_copying, marks_labelled)
    sources = [source] if isinstance(source, str | os.PathLike) else source
    every_part = [part for name in sources for part in parts(name)]
    for place, part in enumerate(every_part, 1):
        with open_table(part, request) as table:
            if others := every_part[place:]:  # the columns are those of the first file with a row
                if (row := next(table.rows, None)) is None:
                    continue
                table.rows = chain([row], table.rows)
            stream = RecordStream(table, request)
            if table.format != "lines":
                announce(describe(table, Choice(stream.choice.text, ())))
            stream.records = chain(stream.records, _later_records(stream, others, request))
            yield stream
            return


def _later_records(first: RecordStream, others: list[Part], request: Request) -> Iterator[Record]:
    for part in others:
        with open_table(part, request) as table:
            for number, record in enumerate(stream := RecordStream(table, request)):
                if not number:
                    _check_alike(first, stream)
                yield record


def _check_alike(first: RecordStream, later: RecordStream) -> None:
    name = later.table.name
    if first.schema and not (later.schema and later.schema.equals(first.schema)):
        raise TiercnnError(
            f"{name} has other columns or types than {first.table.name}. Give it on its own."
        )
    if later.text_columns != first.text_columns:
        warn(f"{name}: text is from {listing(later.text_columns)}. If that is wrong, set --text.")
    if new := [column for column in later.columns if column not in first.columns]:
        warn(f"{name}: the first file lacks {listing(new)}, so only JSON Lines output keeps that.")
