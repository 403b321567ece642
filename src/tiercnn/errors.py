"""How tiercnn tells its user about a mistake, a doubt or a choice that it made."""

import logging
import signal
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("tiercnn")


class TiercnnError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


class TiercnnWarning(UserWarning):
    """Something was guessed, skipped or changed, or will hurt the result."""


def warn(message: str) -> None:
    warnings.warn(message, TiercnnWarning, stacklevel=2)


def announce(message: str) -> None:
    """Report an ordinary choice: shown by the command line, logged at INFO in Python."""
    logger.info(message)


@contextmanager
def announcements_off() -> Iterator[None]:
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        missing, remedy = str(error.name).partition(".")[0], f'pip install "tiercnn[{extra}]"'
        raise TiercnnError(f"This needs {missing}. Install it with: {remedy}") from error


def ending_signals() -> list[signal.Signals]:
    """Those beside Ctrl-C that ask a process to end, unless it ignores them, as under `nohup`."""
    known = (x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
