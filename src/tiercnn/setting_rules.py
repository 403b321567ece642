"""Checks on the values that settings take."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tiercnn.errors import listing

# A rule returns the value in its plain form, or raises ValueError with what it expected.
Rule = Callable[[Any], Any]


def whole(least: int, most: int) -> Rule:
    def rule(value: Any) -> int:
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not is_whole or not least <= value <= most:
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return int(value)

    return rule


def number(expected: str, accepts: Callable[[float], bool]) -> Rule:
    def rule(value: Any) -> float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or not math.isfinite(value) or not accepts(value):
            raise ValueError(expected)
        return float(value)

    return rule


share = number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1)
positive = number("a number above 0", lambda value: value > 0)
not_negative = number("0 or a number above it", lambda value: value >= 0)


def one_of(*choices: object) -> Rule:
    def rule(value: Any) -> object:
        for choice in choices:
            if str(value) == str(choice):
                return choice
        raise ValueError(f"one of {listing(choices)}")

    return rule


def flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("true or false")
    return bool(value)


def name(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("a name")
    return os.fspath(value)


def widths(value: Any) -> tuple[int, ...]:
    given = tuple(value) if isinstance(value, Iterable) else (value,)
    try:
        return tuple(map(whole(1, 64), given or [None]))
    except ValueError:
        raise ValueError("a list of whole numbers from 1 to 64, such as [3, 4, 5]") from None


def class_weight(value: Any) -> str | dict[Any, float]:
    if isinstance(value, Mapping):
        try:
            # NumPy's scalars become plain ones, which JSON can hold.
            plain = (label.item() if hasattr(label, "item") else label for label in value)
            return dict(zip(plain, map(positive, value.values()), strict=True))
        except ValueError:
            pass
    elif isinstance(value, str) and value == "balanced":
        return value
    raise ValueError("'balanced', or a table from label to a weight above 0")
