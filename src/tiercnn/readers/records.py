"""Read texts that need no labels: one record out for each record in, as soon as it arrives."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tiercnn.errors import listing, quietly, warn
from tiercnn.readers import names
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout, ReadOptions, Request
from tiercnn.readers.opening import choose_columns, open_table
from tiercnn.readers.sources.shards import Location, parts
from tiercnn.readers.table import Cells, Table, cell_text

_MOST_RECORDS, _MOST_CHARACTERS = 4096, 4_000_000  # in a batch


@dataclass(slots=True)
class Record:
    text: str
    cells: Cells
    number: int = 0  # of its first line, or its row
    is_labelled: bool | None = None  # None if that was not asked, or there is no column of labels


class RecordStream:
    def __init__(self, table: Table, request: Request, marks_labelled: bool) -> None:
        choose_columns(table, request)
        self.table, self.columns, self.schema = table, table.columns, table.schema
        self.kept, self.text_columns = table.kept, list(table.layout.text_columns)
        own = [x for x in self.columns if names.key(x) == "label" and x not in self.text_columns]
        self.own_label_column, self.marks_labelled = own[0] if own else None, marks_labelled
        labels = [table.getter(x) for x in (*table.layout.label_names, *own[:1]) if marks_labelled]
        none = {"", *map(label_key, request.remembered.ignored_labels)}

        def is_labelled(cells: Cells) -> bool:  # an empty list says that no label applies
            given = (get(cells) for get in labels)
            return any(x == [] or label_key(cell_text(x) or "") not in none for x in given)

        self.records: Iterator[Record] = (
            Record(text or "", cells, number, is_labelled(cells) if labels else None)
            for number, cells, text in table.texts()
        )

    def __iter__(self) -> Iterator[Record]:
        return self.records


@contextmanager
def open_records(
    source: Location | Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    keeps_bytes: bool = False,
    marks_labelled: bool = False,
) -> Iterator[RecordStream]:
    """Open files, folders, patterns, a pipe or "-" (standard input), as one stream."""
    request = Request(options, remembered or Layout(), needs_labels=False)
    request.keeps_bytes = keeps_bytes
    sources = [source] if isinstance(source, str | os.PathLike) else source
    remaining = [part for name in sources for part in parts(name)]
    while remaining:
        path, partition = remaining.pop(0)
        with open_table(path, request, partition) as table:
            if not (remaining and table.is_empty):  # the columns are those of the first with a row
                stream = RecordStream(table, request, marks_labelled)
                stream.records = chain(iter(stream), _later(stream, remaining, request))
                yield stream
                return


def _later(first: RecordStream, rest: list[Any], request: Request) -> Iterator[Record]:
    for name, partition in rest:
        with open_table(name, request, partition) as table:
            if table.is_empty:
                continue
            with quietly():
                later = RecordStream(table, request, first.marks_labelled)
            if first.schema and not (later.schema and later.schema.equals(first.schema)):
                raise table.error(f"it has other columns or types than {first.table.name}.")
            if later.text_columns != first.text_columns:
                warn(f"{name}: text is from {listing(later.text_columns)}. If not, set --text.")
            if new := listing(column for column in later.columns if column not in first.columns):
                warn(f"{name}: the first file lacks {new}, so only JSON Lines output keeps that.")
            yield from later


def raw_texts(source: str, options: ReadOptions, remembered: Layout | None = None) -> Iterator[str]:
    """The texts of any file, or the glosses of a WordNet folder."""
    options = ReadOptions(format="lines") if (files := wordnet_files(source)) else options
    with open_records(files or source, options, remembered) as records:
        texts = (record.text for record in records)
        # A synset's line starts with its offset, and the licence's lines with spaces.
        glosses = (line.partition("|")[2].strip() for line in texts if line[:8].isdigit())
        yield from glosses if files else texts


def wordnet_files(source: str) -> list[Path]:
    stems = (Path(source, f"data.{part}") for part in ("noun", "verb", "adj", "adv"))
    return [path for stem in stems for path in (stem, Path(f"{stem}.gz")) if path.is_file()]


def full_batches(records: Iterable[Record | None]) -> Iterator[list[Record]]:
    """A None among the records closes the batch early."""
    batch, size = list[Record](), 0
    for record in chain(records, [None]):
        if record is not None:
            batch.append(record)
            size += len(record.text)
        if batch and (record is None or len(batch) == _MOST_RECORDS or size > _MOST_CHARACTERS):
            yield batch
            batch, size = [], 0


def as_they_arrive(opened: Callable[[], AbstractContextManager[Any]]) -> Iterator[Record | None]:
    """The records, read on another thread, with a None wherever the next has yet to come."""
    arrived: queue.Queue[Record | BaseException] = queue.Queue(_MOST_RECORDS)

    def read() -> None:
        try:
            with opened() as stream:
                for record in stream:
                    arrived.put(record)
            arrived.put(StopIteration())
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=copy_context().run, args=[read], daemon=True).start()
    while isinstance(item := arrived.get(), Record):
        yield from (item, None) if arrived.empty() else (item,)
    yield None
    if not isinstance(item, StopIteration):
        raise item
