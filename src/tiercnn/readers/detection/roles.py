"""The likeliest columns of text and labels, by names and first values. Never a model's answers."""

import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.table import Table, is_blank, stripped

_NOT_MARKS = {"id", "index", "fold", "split", "count"}  # though they may hold only 0 and 1
_PRINTED_KEYS = "label", "probability", "candidates", "probabilities", "familiarity"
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
        kinds = set(map(str.lower, starts := Counter(value[:200] for value in values)))

        def share(pattern: str) -> float:
            matching = filter(re.compile(pattern, re.DOTALL).fullmatch, starts)
            return sum(map(starts.__getitem__, matching)) / max(1, len(values))

        self.column, self.name = column, name or ("" if table.layout.column_count else column)
        self.key, self.words = names.key(self.name), names.words(self.name)
        self.count, self.distinct = len(values), len(set(values))
        self.filled, self.amount = self.count / max(1, len(cells)), sum(map(len, values))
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
        is_id = (is_code and self.distinct == self.count >= 4) or names.is_bookkeeping(self.name)
        is_measure = is_fraction and self.distinct > min(20, self.count / 2)
        items = (x for cell in cells for x in (cell if isinstance(cell, list) else [cell]))
        objects = (x for x in items if isinstance(x, bytes | dict) or hasattr(x, "ticks"))  # times
        is_opaque = any(not isinstance(x, dict) or [*x] != ["choices"] for x in objects)
        self.is_bookkeeping = is_id or is_measure or is_opaque or share(_REFERENCE) > 0.9
        is_split = self.key in names.SPLIT_KEYS or "split" in self.words
        self.holds_splits = kinds & names.SPLITS if is_split else {"train"} <= kinds <= names.SPLITS
        self.is_class = self.is_category and not self.is_prose
        self.has_label_word = any(map(names.is_label, self.words))  # as label_id has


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
        raise table.error(f"found no column of text in {listing(table.columns, 20)}. Set --text.")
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


def answer_columns(table: Table) -> list[str]:
    """Printed answers have plain keys, which other programs' files of true labels share."""
    if table.layout.format == "jsonl" and _PRINTED_KEYS[:2] in pairwise(table.columns):
        return [column for column in table.columns if column in _PRINTED_KEYS]
    return list(filter(names.is_answer, table.columns))


def reviewers_columns(table: Table, free: list[Profile], scores: bool) -> list[Profile]:
    """Such a column has a label's name, or the same kind of values as the model gave."""

    def values(*columns: str) -> set[str]:
        cells = (cell[:500] for column in columns for cell in stripped(table.values(column)))
        return {names.key(x) for cell in set(cells) for x in re.split(r'[][",;|]', cell)} - {""}

    said = values(*(x for x in answer_columns(table) if "label" in x.lower()))
    named = [c for c in free if (c.has_label_word and c.count) or (c.key in said and c.is_mark)]
    alike = [c for c in free if said & values(c.column) and not c.is_bookkeeping]
    if "predicted_score" in table.columns:
        alike += [c for c in _after_answers(table, free) if c.is_number]
    either = [c for c in free if c in named or c in alike]
    return alike if len(alike) == 1 and not named else likeliest_labels(table, either, scores)


def reviewed(table: Table, labels: list[str], free: list[Profile], scores: bool) -> list[str]:
    """`labels`; or a column that was added after the answers, if those are empty."""
    rivals, free = list[str](), [c for c in free if c.column not in labels]
    with suppress(TiercnnError):
        rivals = [c.column for c in reviewers_columns(table, _after_answers(table, free), scores)]
    if rivals and all(is_blank(table.values(label)) for label in labels):
        return rivals
    # Such as corrected_label: it has the same kind of values, and differs somewhere.
    own = stripped(table.values(labels[0]))
    for c in (c for c in free if {*names.words(labels[0])} < {*c.words} and not labels[1:]):
        theirs = stripped(table.values(c.column))
        differs = any(b and a != b for a, b in zip(own, theirs, strict=True))
        rivals += [c.column] if differs and {*own} & {*theirs} - {""} else []
    if rivals and (both := listing(dict.fromkeys([*labels, *rivals]))):
        raise table.error(f"the labels could be in any of {both}. Choose with --label.")
    return labels


def _after_answers(table: Table, columns: list[Profile]) -> list[Profile]:
    first = min(map(table.columns.index, answer_columns(table)), default=len(table.columns))
    return [c for c in columns if c.column in table.columns[first:]]
