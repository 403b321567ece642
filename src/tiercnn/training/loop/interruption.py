"""Holding back Ctrl-C and other signals until a step is whole, so that it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tiercnn.errors import ending_signals


@contextmanager
def deferred_signals(enabled: bool) -> Iterator[list[int]]:
    """Yields the list of signals caught. The first is raised again when the block ends."""
    caught: list[int] = []
    if not enabled or threading.current_thread() is not threading.main_thread():
        yield caught
        return
    previous = {
        number: signal.signal(number, lambda number, frame: caught.append(number))
        for number in (signal.SIGINT, *ending_signals())
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
