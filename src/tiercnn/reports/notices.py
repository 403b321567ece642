"""Notices and progress on standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tiercnn.errors import Progress, unwatched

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


@contextmanager
def terminal_bar(description: str) -> Iterator[Progress]:
    """A progress bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield unwatched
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
