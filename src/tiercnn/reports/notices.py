"""Notices and progress on standard error."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tiercnn.errors import logger

# Control characters, marks that reorder a line, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """The text with control characters escaped, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], str(value))


def printable_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").replace("\t", " ").split("\n")
    return "\n".join(map(printable, lines))


def notify(message: str) -> None:
    # Looked up at each call: a progress bar replaces it, to keep messages above itself.
    print(printable(message), file=sys.stderr, flush=True)


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


@contextmanager
def announcements_shown() -> Iterator[None]:
    handler, level, propagate = _Announcer(), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        notify(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.filterwarnings("default", category=UserWarning, module="tiercnn")
        warnings.showwarning = show
        yield


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    console = Console(stderr=True)
    with progress.Progress(
        description, *columns, "left", console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
