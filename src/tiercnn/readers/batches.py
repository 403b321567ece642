"""Input records in batches: large ones for speed, but never waiting for a slow writer."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import copy_context

from tiercnn.readers.records import Record

_MOST_RECORDS, _MOST_CHARACTERS = 4096, 4_000_000


def full_batches(records: Iterable[Record | None]) -> Iterator[list[Record]]:
    """A None among the records closes the batch early."""
    batch: list[Record] = []
    characters = 0
    for record in records:
        if record is not None:
            batch.append(record)
            characters += len(record.text)
        if batch and (
            record is None or len(batch) == _MOST_RECORDS or characters > _MOST_CHARACTERS
        ):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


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
    while True:
        if arrived.empty():
            yield None
        item = arrived.get()
        if isinstance(item, BaseException):
            yield None
            if isinstance(item, StopIteration):
                return
            raise item
        yield item
