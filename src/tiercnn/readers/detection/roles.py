"""The likeliest columns of text and labels: by their names, and then by their first values."""

import re
from typing import Any

from tiercnn.errors import listing, warn
from tiercnn.readers import names
from tiercnn.readers.formats.parquet import Moment
from tiercnn.readers.table import Table, stripped

_NOT_MARKS = {"id", "index", "fold", "split", "count"}  # though they may hold only 0 and 1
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
        self.is_class = self.is_category and not self.is_prose
        self.has_label_word = any(map(names.is_label, self.words))  # as label_id has


def _is_opaque(cell: Any) -> bool:
    if isinstance(cell, list):
        return not {dict, Moment}.isdisjoint(map(type, cell))
    return isinstance(cell, bytes | Moment) or (isinstance(cell, dict) and [*cell] != ["choices"])


def likeliest_text(table: Table, columns: list[Profile], label_is_due: bool) -> list[Profile]:
    if len(columns) == 1:
        return columns
    wordy = [c for c in columns if not (c.is_number or names.is_label(c.name))]
    titles = [c for c in wordy if names.TITLE & {*c.words[-1:]} and not c.is_class]
    plain = [c for c in wordy if not (c.has_label_word or c in titles)]  # label_text holds classes
    if groups := _by_name([c for c in plain if c.count], names.TEXT) or _by_name(plain, names.TEXT):
        # A likelier name yields to one with far more text, but a plain one only to another.
        rivals = [c for group in groups for c in group]
        if any(c.key in names.TEXT[1] for c in rivals):
            rivals = [c for c in rivals if names.is_text(c.name)]
        half = max(c.amount for c in rivals) / 2
        best = next(x for x in groups if any(c.amount >= half or c.key in names.TEXT[0] for c in x))
        return [*titles, _one(table, _full([c for c in best if c.is_prose] or best), "text")]
    left = [c for c in wordy if c.count and not (c.is_bookkeeping or c in titles)]
    if titles and not any(c.length > titles[0].length for c in left):
        return titles
    if not (left := left or [c for c in wordy if c.count and not c.name]):
        raise table.error(f"no column of text is among {listing(table.columns, 20)}. Set --text.")
    if label_is_due or table.layout.column_count:
        left = [c for c in left if not c.is_class] or left
    prose = [c for c in left if c.is_prose and not c.is_category]
    longest = max(_full(left), key=lambda c: (c in prose, c.length))
    if not table.layout.column_count:
        rivals = [c for c in left if c is longest or (c in prose and c.length * 2 > longest.length)]
        return [*titles, _one(table, _full(rivals), "text")]
    # In class,title,text the title may be empty in every row that was sampled.
    before = [c for c in columns[: columns.index(longest)] if c.column != "column_1"][-1:]
    every = [c for c in columns if c in prose or c is longest or (c in before and not c.count)]
    return [longest] if label_is_due and every == columns else every  # a tiny file's do not repeat


def likeliest_labels(table: Table, columns: list[Profile], scores: bool) -> list[Profile]:
    """One column, or several of 0 and 1, or none."""
    numbers = [c for c in columns if c.is_number and not names.is_bookkeeping(c.name)]
    measures = [c for c in numbers if c.has_fractions]  # whole numbers may be years or ids
    if scores and numbers:
        return [_one(table, [*_by_name(numbers, names.LABEL), measures or numbers][0], "label")]
    numbered = [c for c in columns if c.is_category and c.has_label_word]  # as 'Class Index'
    named = [*_by_name(columns, names.LABEL), numbered][0]
    if not (likely := named or _by_content(table, columns) or measures):
        return []
    marks = [c for c in columns if c.is_mark and c.key not in _NOT_MARKS]
    is_ticked = not named and likely[0].distinct == 1 and likely[0].filled < 1
    are_marks = all(c.is_mark and c.name for c in likely) and (len(likely) > 1 or is_ticked)
    alike = len({c.is_number for c in named or marks}) == 1  # not 0 and 1 beside true and false
    likely = (named or marks) if are_marks and alike else [_one(table, likely, "label")]
    fellows = marks if len(marks) > 2 and set(likely) & set(marks) else []
    others = [c for c in columns if c in fellows or c.key in names.USUAL_LABEL]
    if others := [c for c in others if c not in likely]:
        taken, left = (listing(c.name for c in each) for each in (likely, others))
        warn(f"{table.name}: took {taken} for the label rather than {left}. If not, set --label.")
    return likely


def _by_content(table: Table, columns: list[Profile]) -> list[Profile]:
    possible = [c for c in columns if c.count and not c.is_bookkeeping]
    likely = [c for c in possible if c.is_category or c.is_list]
    likely = likely or [c for c in possible if c.is_mark]
    if table.sample_is_all:  # else a constant column may be a label that the rows are sorted by
        likely = [c for c in likely if c.distinct > 1] or likely
    if table.layout.column_count and len(columns) == 1 and len(table.sample) < 20:
        possible = columns
    return likely or _full([c for c in possible if c.length <= 60 and (c.repeats or c.count < 100)])


def _by_name(columns: list[Profile], groups: list[set[str]]) -> list[list[Profile]]:
    """Columns with a usual name, in groups of equal likelihood, the likeliest first."""
    whole = [[c for c in columns if c.key in group] for group in groups]
    plain = [c for c in columns if not c.is_bookkeeping]
    parts = [[c for c in plain if c.key not in group and group & {*c.words}] for group in groups]
    # The last group's names are vague, so that review_text beats description.
    return [x for x in (*whole[:-1], *parts[:-1], whole[-1], parts[-1]) if x]


def _full(columns: list[Profile]) -> list[Profile]:
    """A nearly empty column is no rival to another that has more in it."""
    return [c for c in columns if 5 * c.count >= max(columns, key=lambda c: c.amount).count]


def _one(table: Table, candidates: list[Profile], role: str) -> Profile:
    if len(candidates) > 1:
        tied = listing((c.column for c in candidates), 50)
        repeat = "to join several" if role == "text" else "for columns of 0 and 1"
        remedy = f"Choose with --{role}, or repeat it {repeat}."
        raise table.error(f"the {role} could be in any of the columns {tied}. {remedy}")
    return candidates[0]
