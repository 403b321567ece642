"""Read input for prediction: one record out for each record in, as soon as it arrives."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers import limits
from tiercnn.readers.columns import choose_columns, describe, locate
from tiercnn.readers.formats import open_table
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import ReadOptions
from tiercnn.readers.shards import holds_shards, shards
from tiercnn.readers.table import Choice, Request, Table, joined_text

Location = str | os.PathLike[str]


@dataclass(slots=True)
class Record:
    text: str
    cells: dict[str, object]  # one for each of the stream's columns
    number: int = 0  # of its first line, or its row


class RecordStream:
    def __init__(self, table: Table, choice: Choice) -> None:
        self.columns: list[str] = table.columns[: len(table.columns) - table.nested_columns]
        self.text_columns = [table.columns[position] for position in choice.text]
        self.schema: Any = table.schema  # Parquet's Arrow schema, or None
        self.table, self._records = table, _records(table, choice, self.columns)

    def column(self, asked: str, flag: str) -> str:
        """The name of the column that a user means, found as `--text` finds its own."""
        return self.columns[locate(replace(self.table, columns=self.columns), asked, flag)]

    def extend(self, records: Iterator[Record]) -> None:
        self._records = chain(self._records, records)

    def __iter__(self) -> "RecordStream":
        return self

    def __next__(self) -> Record:
        return next(self._records)


def _records(table: Table, choice: Choice, columns: list[str]) -> Iterator[Record]:
    for number, cells in table.rows:
        text = joined_text(cells, choice.text) or ""
        if len(text) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(table.place(number))
        yield Record(text, dict(zip(columns, cells, strict=False)), number)


@contextmanager
def open_records(
    source: Location | Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    text_only: bool = False,  # the cells will not be used
) -> Iterator[RecordStream]:
    """Open files, folders, patterns, a pipe or "-" (standard input), as one stream.

    Labels are not needed, and never in the text.
    """
    request = Request(options, remembered or Layout(), needs_labels=False, text_only=text_only)
    names = [os.fspath(x) for x in ([source] if isinstance(source, str | os.PathLike) else source)]
    paths = [str(x) for name in names for x in (shards(name) if holds_shards(name) else [name])]
    for place, path in enumerate(paths, 1):
        with open_table(path, request) as table:
            if others := paths[place:]:  # the columns are those of the first file with a row
                if (row := next(table.rows, None)) is None:
                    continue
                table.rows = chain([row], table.rows)
            stream = RecordStream(table, choice := _choice(table, request))
            if table.format != "lines":
                announce(describe(table, Choice(choice.text, None)))
            stream.extend(_later_records(stream, others, request))
            yield stream
            return


def _choice(table: Table, request: Request) -> Choice:
    return Choice((0,), None) if table.format == "lines" else choose_columns(table, request)


def _later_records(first: RecordStream, names: list[str], request: Request) -> Iterator[Record]:
    for name in names:
        with open_table(name, request) as table:
            stream = RecordStream(table, _choice(table, request))
            for number, record in enumerate(stream):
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
