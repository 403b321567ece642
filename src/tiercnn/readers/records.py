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

from tiercnn.errors import TiercnnError, listing, quietly, warn
from tiercnn.readers import names
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout, ReadOptions, Request
from tiercnn.readers.opening import choose_columns, open_table
from tiercnn.readers.sources.shards import Location, Part, parts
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
        self.own_label_column = own[0] if own else None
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
    request = Request(options, remembered or Layout(), False, keeps_bytes=keeps_bytes)
    sources = [source] if isinstance(source, str | os.PathLike) else source
    remaining = [part for name in sources for part in parts(name)]
    while remaining:
        with open_table(remaining.pop(0), request) as table:
            if remaining and table.is_empty:  # the columns are those of the first file with a row
                continue
            stream = RecordStream(table, request, marks_labelled)
            later = (x for part in remaining for x in _later(stream, part, request, marks_labelled))
            stream.records = chain(stream.records, later)
            yield stream
            return


def _later(first: RecordStream, part: Part, request: Request, marks: bool) -> Iterator[Record]:
    with open_table(part, request) as table:
        if table.is_empty:
            return
        with quietly():
            name, later = table.name, RecordStream(table, request, marks)
        if first.schema and not (later.schema and later.schema.equals(first.schema)):
            fault = f"{name} has other columns or types than {first.table.name}."
            raise TiercnnError(f"{fault} Give it on its own.")
        if later.text_columns != first.text_columns:
            warn(f"{name}: text is from {listing(later.text_columns)}. If not, set --text.")
        if new := [column for column in later.columns if column not in first.columns]:
            warn(
                f"{name}: the first file lacks {listing(new)}, so only JSON Lines output keeps that."
            )
        yield from later


def raw_texts(source: str, options: ReadOptions, remembered: Layout | None = None) -> Iterator[str]:
    """The texts of any file, or the glosses of a WordNet folder."""
    files = wordnet_files(source)
    with open_records(
        files or source, ReadOptions(format="lines") if files else options, remembered
    ) as records:
        texts = (record.text for record in records)
        # A synset's line starts with its offset, and the licence's lines with spaces.
        yield from (
            (x.partition("|")[2].strip() for x in texts if x[:8].isdigit()) if files else texts
        )


def wordnet_files(source: str) -> list[Path]:
    names = [
        f"data.{x}{packing}" for x in ("noun", "verb", "adj", "adv") for packing in ("", ".gz")
    ]
    return [path for name in names if (path := Path(source, name)).is_file()]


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


def as_they_arrive(
    open_stream: Callable[[], AbstractContextManager[Iterable[Record]]],
) -> Iterator[Record | None]:
    """The records, read on another thread, with a None wherever the next has yet to come."""
    arrived: queue.Queue[Record | BaseException] = queue.Queue(_MOST_RECORDS)

    def read() -> None:
        try:
            with open_stream() as stream:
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
