"""What a column's name and first values say about it."""

import re
from typing import Any

from tiercnn.readers import names
from tiercnn.readers.formats.parquet import Moment
from tiercnn.readers.table import Table, stripped

_REFERENCE = (  # a date or an address
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([T ,]+\d\d?:[\d:.+\- APMZUTC]*)?"
    r"|(\w{3},? )?(\w{3,9}\.? \d\d?,?|\d\d?[ -]\w{3,9})[ -](\d\d:[\d:]+ \S+ )?\d{4}[\d: ]*"
    r"|(https?://|www\.)\S+|\S+@\S+\.\w+"
)


class Profile:
    """`column` may be a path, whose `name` is its last key."""

    def __init__(self, table: Table, column: str, name: str | None = None) -> None:
        sample = table.sample[: max(50, 20_000 // len(table.columns))]
        cells = list(map(table.getter(column), sample))
        values = [value for value in stripped(cells) if value]

        def share(pattern: str) -> float:
            matches = map(re.compile(pattern, re.DOTALL).fullmatch, (x[:200] for x in values))
            return sum(map(bool, matches)) / max(1, len(values))

        self.column, self.name = column, name or ("" if table.layout.column_count else column)
        self.key, self.words = names.key(self.name), names.words(self.name)
        self.count, self.distinct = len(values), len(set(values))
        self.filled = self.count / max(1, len(cells))
        self.amount = sum(map(len, values))
        self.length = self.amount / max(1, self.count)
        self.repeats = 0 < self.distinct <= 0.75 * self.count
        self.is_category = self.filled >= 0.5 and self.repeats and self.length <= 60
        self.is_number = share(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?") > 0.9
        self.has_fractions = self.is_number and share(r".*\d[.,]\d*[1-9].*") > 0.25
        self.is_prose = share(r".*[ \x80-\U0010ffff].*") >= 0.3  # some scripts have no spaces
        self.is_list = any(isinstance(cell, list) for cell in cells)
        self.is_mark = share(rf"(?i)({'|'.join(names.MARKS)})(\.0)?") == 1
        is_code = share("[!-~]+") == 1 and (share(r".*\d.*") > 0.5 or len({*map(len, values)}) == 1)
        is_fraction = share(r"[-+]?\d*\.\d*[1-9]\d*([eE][-+]?\d+)?") > 0.5
        self.is_bookkeeping = (  # ids, measurements, dates, addresses or nested objects
            (is_code and self.distinct == self.count >= 4)
            or (is_fraction and self.distinct > min(20, self.count / 2))
            or share(_REFERENCE) > 0.9
            or names.is_bookkeeping(self.name)
            or any(map(_is_opaque, cells))
        )
        self.has_label_word = any(map(names.is_label, self.words))  # as label_id has


def _is_opaque(cell: Any) -> bool:
    if isinstance(cell, list):
        return not {dict, Moment}.isdisjoint(map(type, cell))
    return isinstance(cell, bytes | Moment) or (isinstance(cell, dict) and [*cell] != ["choices"])
