"""One ordinary pool of threads for GIL-free kernels, and a lock, both of which survive `fork`."""

import math
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from tiercnn.errors import TiercnnError

Result = TypeVar("Result")
_Inbox = SimpleQueue[Callable[[], None] | None]  # None ends a helper


def available_threads(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The processors that this process may use, given its affinity and container quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # no such controller, or a quota of "max"
            continue
        if quota > 0:
            return min(count or 1, math.ceil(quota / period))
    return count or 1


def thread_count(requested: int | None) -> int:
    """None and -1 mean all available, -2 all but one, and so on."""
    if requested is None:
        return available_threads()
    if not isinstance(requested, numbers.Integral) or requested == 0:
        raise TiercnnError(f"The number of threads must be 1 or more, not {requested!r}.")
    return int(requested) if requested > 0 else max(1, available_threads() + 1 + requested)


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

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._inboxes: dict[int, _Inbox] = {}  # by process: a forked child has no threads

    def run(self, tasks: Sequence[Callable[[], Result]], most: int | None = None) -> list[Result]:
        """The tasks' results, in order. Each thread takes the next task as it falls free."""
        helpers = min(self.threads, most or self.threads, len(tasks)) - 1
        if helpers <= 0:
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
            inbox.put(work)
        work()
        for _ in tasks:
            if error := finished.get():
                raise error
        return results

    def run_in_stages(
        self,
        items: Sequence[Any],
        first: Callable[[Any], Any],  # holds the GIL for long
        second: Callable[[Any], Any],  # lets it go several times, briefly
        third: Callable[[Any], Result],  # lets it go for long
    ) -> list[Result]:
        """third(second(first(item))) for each item, in order.

        A thread follows an item's first stage with the third of the item before. Were the second
        to follow, it would stall at once, until another thread had ended a first stage.
        """
        results: list[Any] = [None] * len(items)
        waiting: dict[int, Callable[[], None]] = {}  # by thread

        def finish(number: int, prepared: Any) -> None:
            results[number] = third(prepared)

        def begin(number: int) -> None:
            begun = first(items[number])
            if earlier := waiting.pop(threading.get_ident(), None):
                earlier()
            waiting[threading.get_ident()] = partial(finish, number, second(begun))

        self.run([partial(begin, number) for number in range(len(items))])
        self.run(list(waiting.values()))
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
