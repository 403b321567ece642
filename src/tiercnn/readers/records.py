"""Read input for prediction: one record out for each record in, as soon as it arrives."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tiercnn.errors import announce
from tiercnn.readers import limits
from tiercnn.readers.columns import choose_columns, describe, locate
from tiercnn.readers.formats import open_table
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import ReadOptions
from tiercnn.readers.table import Choice, Request, Table, joined_text


@dataclass(slots=True)
class Record:
    text: str
    cells: dict[str, object]  # one for each of the stream's columns


class RecordStream:
    def __init__(self, table: Table, choice: Choice) -> None:
        self.columns: list[str] = table.columns
        self.text_columns = [table.columns[position] for position in choice.text]
        self.schema: Any = table.schema  # Parquet's Arrow schema, or None
        self._table, self._records = table, _records(table, choice)

    def column(self, asked: str, flag: str) -> str:
        """The name of the column that a user means, found as `--text` finds its own."""
        return self.columns[locate(self._table, asked, flag)]

    def __iter__(self) -> "RecordStream":
        return self

    def __next__(self) -> Record:
        return next(self._records)


def _records(table: Table, choice: Choice) -> Iterator[Record]:
    for number, cells in table.rows:
        text = joined_text(cells, choice.text) or ""
        if len(text) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(table.place(number))
        yield Record(text, dict(zip(table.columns, cells, strict=True)))


@contextmanager
def open_records(
    source: str | os.PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
) -> Iterator[RecordStream]:
    """Open a file, a pipe or "-" (standard input). Labels are not needed, and never in the text."""
    request = Request(options, remembered or Layout(), needs_labels=False)
    with open_table(os.fspath(source), request) as table:
        if table.format == "lines":  # no columns to choose, and nothing worth announcing
            choice = Choice((0,), None)
        else:
            choice = choose_columns(table, request)
            announce(describe(table, Choice(choice.text, None)))
        yield RecordStream(table, choice)
