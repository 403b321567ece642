"""One ordinary pool of threads for GIL-free kernels, and a lock, both of which survive `fork`."""

import math
import numbers
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from tiercnn.errors import TiercnnError

Result = TypeVar("Result")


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
    """None and -1 mean all available, -2 all but one, and so on, as in scikit-learn."""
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
    """Runs tasks on the calling thread and up to `threads - 1` others, started on first use."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._executors: dict[int, ThreadPoolExecutor] = {}  # by process: a child has no threads

    def run(self, tasks: Sequence[Callable[[], Result]], most: int | None = None) -> list[Result]:
        """The tasks' results, in order. Each thread takes the next task as it falls free."""
        helpers = min(self.threads, most or self.threads, len(tasks)) - 1
        if helpers <= 0:
            return [task() for task in tasks]
        if os.getpid() not in self._executors:
            self._executors[os.getpid()] = ThreadPoolExecutor(self.threads - 1, "tiercnn")
        waiting = list(enumerate(tasks))[::-1]
        results: dict[int, Result] = {}

        def work() -> None:
            while True:
                try:
                    number, task = waiting.pop()
                except IndexError:
                    return
                results[number] = task()

        futures = [self._executors[os.getpid()].submit(work) for _ in range(helpers)]
        try:
            work()
        finally:
            waiting.clear()
            started = [future for future in futures if not future.cancel()]
            wait(started)
        for future in started:
            future.result()
        return [results[number] for number in range(len(tasks))]
