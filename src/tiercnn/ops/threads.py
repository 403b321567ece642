"""One ordinary pool of threads for GIL-free kernels, and a lock, both of which survive `fork`."""

import numbers
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from tiercnn.errors import TiercnnError

Result = TypeVar("Result")
_Inbox = SimpleQueue[Callable[[], None] | None]  # None ends a helper


def thread_count(requested: int | None) -> int:
    """None and -1 mean all available, -2 all but one, and so on."""
    if not isinstance(requested, numbers.Integral | None) or requested == 0:
        raise TiercnnError(f"The number of threads must be 1 or more, not {requested!r}.")
    if requested and requested > 0:
        return int(requested)
    from joblib import cpu_count  # it follows the affinity and a container's quota

    return max(1, int(cpu_count()) + 1 + (requested or -1))


class ProcessLock:
    """A lock that a forked child finds free, even if another thread held it at the fork."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *error: object) -> None:
        self._locks[os.getpid()].release()


class Pool:
    """Runs tasks on the calling thread and up to `threads - 1` helpers, started on first use.

    A training step shares out work several times in a few milliseconds. With `concurrent.futures`
    each of those took 0.11 ms, and with bare queues 0.02.
    """

    def __init__(self, threads: int | None) -> None:
        self._asked = None if threads is None else thread_count(threads)
        self._inboxes: dict[int, _Inbox] = {}  # by process: a forked child has no threads

    @cached_property
    def threads(self) -> int:
        """Counted on first use: importing joblib adds 45 ms, which one text should not wait for."""
        return thread_count(self._asked)

    def run(self, tasks: Sequence[Callable[[], Result]], most: int | None = None) -> list[Result]:
        """The tasks' results, in order. Each thread takes the next task as it falls free."""
        if len(tasks) < 2 or not (helpers := min(self.threads, most or len(tasks), len(tasks)) - 1):
            return [task() for task in tasks]
        waiting = list(enumerate(tasks))[::-1]
        results: list[Any] = [None] * len(tasks)
        finished: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            while True:
                try:
                    number, task = waiting.pop()
                except IndexError:
                    return
                try:
                    results[number] = task()
                except BaseException as error:
                    waiting.clear()
                    finished.put(error)
                else:
                    finished.put(None)

        inbox = self._inbox()
        for _ in range(helpers):
            inbox.put(partial(copy_context().run, work))  # for the caller's listener
        work()
        for _ in tasks:
            if error := finished.get():
                raise error
        return results

    def _inbox(self) -> _Inbox:
        inbox = self._inboxes.get(os.getpid())
        if inbox is None:
            inbox = self._inboxes[os.getpid()] = SimpleQueue()
            for _ in range(self.threads - 1):
                threading.Thread(target=_serve, args=[inbox], name="tiercnn", daemon=True).start()
                weakref.finalize(self, inbox.put, None)
        return inbox


def _serve(inbox: _Inbox) -> None:
    while work := inbox.get():
        work()
        del work  # it holds the last tasks' arrays
