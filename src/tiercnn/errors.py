"""How tiercnn tells its user about a mistake, a doubt, a choice that it made, and its progress.

Each goes to the `Listener` of the call that is running, so threads and nested calls cannot silence
each other. A message is written with flags, such as --label, and the listener spells them its way.
"""

import logging
import numbers
import re
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

Progress = Callable[[int, int], None]  # done, in all

_WORDS = (
    r"none|random|lines|label-text|classification|multi-label|balanced|cpu|local|tab|[\w-]+/[\w-]+"
)
_VALUES = rf"(?:{_WORDS})\b|[^\w\s,.]$"  # those that messages name, or a last mark
_FLAG = re.compile(rf"(?<![^ (])(--[a-z][a-z-]+|-[on]\b)(?: (\d\b|'[^']*')| ({_VALUES}))?")
_KEYWORDS = {"-o": "output", "--from": "start_from", "--no-header": "header=False"}
_KEYWORDS |= {f"--{name}": f"{name}=True" for name in ("resume", "overwrite", "header")}
_KEYWORDS["--exact-labels"] = "exact_labels=True"


class TiercnnError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(spelled(message))


class TiercnnWarning(UserWarning):
    """Something was guessed, skipped or changed, or will hurt the result."""


def as_keywords(message: str, **renamed: str) -> str:
    """With its flags as Python's keywords: --teacher none becomes teacher="none"."""

    def keyword(found: re.Match[str]) -> str:
        flag, literal, word = found.groups()
        name = _KEYWORDS.get(flag, flag.lstrip("-").replace("-", "_"))
        value = literal or (f'"{word}"' if word else "")
        return name if "=" in name else f"{renamed.get(name, name)}={value}"

    return _FLAG.sub(keyword, message).replace("`tiercnn ", "`tiercnn.")


def unwatched(done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Listener:
    """The defaults are for a Python caller."""

    on_notice: Callable[[str], None] = logging.getLogger("tiercnn").info
    on_warning: Callable[[str], None] = lambda text: warnings.warn(text, TiercnnWarning, 3)
    spell: Callable[[str], str] = as_keywords
    progress_bar: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext(
        unwatched
    )


_listener = ContextVar("listener", default=Listener())  # noqa: B039 (frozen)


@contextmanager
def listening(**changes: Any) -> Iterator[None]:
    """Change these fields of the listener, for this block of this thread."""
    token = _listener.set(replace(_listener.get(), **changes))
    try:
        yield
    finally:
        _listener.reset(token)


def quietly(**changes: Any) -> AbstractContextManager[None]:
    return listening(on_notice=lambda text: None, **changes)


def silently() -> AbstractContextManager[None]:
    """Without warnings too."""
    return quietly(on_warning=lambda text: None)


def spelled(message: str) -> str:
    return _listener.get().spell(message)


def warn(message: str) -> None:
    _listener.get().on_warning(spelled(message))


def announce(message: str) -> None:
    """Report an ordinary choice."""
    _listener.get().on_notice(spelled(message))


def progress_bar(description: str) -> AbstractContextManager[Progress]:
    return _listener.get().progress_bar(description)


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


def check_share(flag: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise TiercnnError(f"{flag} must be from 0 to 1, not {value!r}.")


def check_count(flag: str, value: int | None, least: int = 1) -> None:
    if value is not None and not (isinstance(value, numbers.Integral) and value >= least):
        raise TiercnnError(f"{flag} must be a whole number from {least}, not {value!r}.")
