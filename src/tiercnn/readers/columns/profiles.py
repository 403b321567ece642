"""What a column's first values say about it."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tiercnn.readers import names
from tiercnn.readers.formats.parquet import Moment
from tiercnn.readers.table import Table, stripped

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*([eE][-+]?\d+)?")
_REFERENCE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([T ,]+\d\d?:[\d:.+\- APMZUTC]*)?"
    r"|(\w{3},? )?(\w{3,9}\.? \d\d?,?|\d\d?[ -]\w{3,9})[ -](\d\d:[\d:]+ \S+ )?\d{4}[\d: ]*"
    r"|(https?://|www\.)\S+|\S+@\S+\.\w+"
)
_CODE = re.compile(r"[!-~]+")


class Profile(NamedTuple):
    position: int
    name: str  # empty where the file gives none
    count: int  # type: ignore[assignment]  # of values that are not blank
    filled: float  # their share of the rows
    distinct: int
    length: float  # their mean, in characters
    is_number: bool
    has_fractions: bool
    is_prose: bool  # many values hold spaces, or are in a script that has none
    is_bookkeeping: bool  # ids, dates, addresses, measurements or nested objects
    is_list: bool
    is_mark: bool  # 0 and 1, or the like

    @property
    def amount(self) -> float:
        return self.count * self.length

    @property
    def repeats(self) -> bool:
        return self.distinct <= 0.75 * self.count and self.count > 0

    @property
    def is_category(self) -> bool:
        return self.filled >= 0.5 and self.repeats and self.length <= 60


def profile_columns(table: Table, last_keys: Mapping[str, str]) -> list[Profile]:
    """The column of a path goes by its last key."""
    sample = table.sample[: max(50, 20_000 // max(1, len(table.columns)))]
    return [
        _profile(
            position, last_keys.get(name, name * table.named), [cells[position] for cells in sample]
        )
        for position, name in enumerate(table.columns)
    ]


def _profile(position: int, name: str, cells: list[Any]) -> Profile:
    full_values = [value for value in stripped(cells) if value]
    values = [value[:200] for value in full_values]
    distinct = len(set(full_values))

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(value)) for value in values) / max(1, len(values))

    is_code = share(_CODE.fullmatch) == 1 and (
        share(re.compile(r"\d").search) > 0.5 or len(set(map(len, values))) == 1
    )
    is_id = is_code and distinct == len(values) >= 4
    is_measure = share(_FRACTION.fullmatch) > 0.5 and distinct > min(20, len(values) / 2)
    return Profile(
        position,
        name,
        count=len(values),
        filled=len(values) / max(1, len(cells)),
        distinct=distinct,
        length=sum(map(len, full_values)) / max(1, len(values)),
        is_number=share(_NUMBER.fullmatch) > 0.9,
        has_fractions=share(re.compile(r"\d[.,]\d*[1-9]").search) > 0.25,
        is_prose=share(lambda value: " " in value or not value.isascii()) >= 0.3,
        is_bookkeeping=is_id
        or is_measure
        or share(_REFERENCE.fullmatch) > 0.9
        or names.is_bookkeeping(name)
        or any(map(_is_opaque, cells)),
        is_list=any(isinstance(cell, list) for cell in cells),
        is_mark=share(lambda value: value.lower().removesuffix(".0") in names.MARKS) == 1,
    )


def _is_opaque(cell: Any) -> bool:
    if isinstance(cell, list):
        return not {dict, Moment}.isdisjoint(map(type, cell))
    return isinstance(cell, bytes | Moment) or (isinstance(cell, dict) and [*cell] != ["choices"])
