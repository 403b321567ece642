"""Turn whatever column a Python caller holds into a plain list."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

from tiercnn.errors import TiercnnError

_ONLY_STRINGS = {str}


def is_missing(value: object) -> bool:
    """None, NaN, or the missing value of pandas."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def text_key(text: str) -> bytes:
    """Eight bytes that texts share if they differ only in case or white space."""
    plain = "".join(text.casefold().split()).encode(errors="replace")
    return hashlib.blake2b(plain, digest_size=8).digest()


def as_list(column: Any, name: str) -> list[Any]:
    """The values by position, as Python objects. A table of one column counts as that column."""
    if isinstance(column, str | bytes):
        raise TiercnnError(f"{name} must be a list, not one string: put it in brackets, [text].")
    if isinstance(column, Mapping | Set) or not isinstance(column, Iterable):
        raise TiercnnError(f"{name} must be a list or a column, not {type(column).__name__}.")
    table: Any = column
    shape: tuple[Any, ...] = getattr(table, "shape", (None,))
    if len(shape) == 2 and shape[1] == 1:
        return list((table.to_numpy() if hasattr(table, "to_numpy") else table)[:, 0].tolist())
    if len(shape) != 1:
        raise TiercnnError(
            f"{name} must be one column, but has shape {shape}. Choose a column, or join "
            "several text columns with a blank line."
        )
    for convert in ("tolist", "to_pylist", "to_list"):
        if hasattr(table, convert):
            return list(getattr(table, convert)())
    return list(table)


def as_texts(column: Any) -> list[str | None]:
    """The texts by position, with None for a missing one."""
    texts = as_list(column, "texts")
    for row, text in enumerate(texts):
        if isinstance(text, str):
            continue
        if not is_missing(text):
            raise TiercnnError(
                f"texts[{row}] is {type(text).__name__}, not a string: convert it to str first."
            )
        texts[row] = None
    return texts


def as_strings(column: Any) -> list[str]:
    """The texts by position, with an empty one for a missing one."""
    if type(column) is list and set(map(type, column)) == _ONLY_STRINGS:  # a tenth of the time
        return column
    return [text or "" for text in as_texts(column)]
