"""The likeliest columns of text and labels: by their names, and then by their content."""

from collections.abc import Iterator, Sequence

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.columns.profiles import Profile
from tiercnn.readers.table import Table

_NOT_MARKS = {"id", "index", "fold", "split", "count"}  # though they may hold only 0 and 1


def detect_text(table: Table, columns: list[Profile], label_is_due: bool) -> list[Profile]:
    if len(columns) == 1:
        return columns
    titles = [
        c
        for c in columns
        if names.TITLE & set(names.words(c.name)[-1:])
        and not c.is_number
        and (c.is_prose or not c.is_category)  # a subject can be a class
    ]
    wordy = [c for c in columns if not (c.is_number or c in titles or names.is_label(c.name))]
    # label_text and review_category hold classes, despite their first look.
    plain = [c for c in wordy if not any(map(names.is_label, names.words(c.name)))]
    for pool in ([c for c in plain if c.count], plain):
        if groups := list(filter(None, _by_name(pool, names.TEXT))):
            # A likelier name yields to one with far more text, but a plain one only to another.
            whole = [c for group in groups for c in group if names.is_text(c.name)]
            is_plain = any(names.key(c.name) in names.TEXT[1] for c in whole)
            most = max(c.amount for group in ([whole] if is_plain else groups) for c in group)
            named = next(
                group
                for group in groups
                if any(2 * c.amount >= most or names.key(c.name) in names.TEXT[0] for c in group)
            )
            return [*titles, _one(table, _full([c for c in named if c.is_prose] or named), "text")]
    unnamed = [c for c in wordy if c.count and not c.is_bookkeeping]
    if titles and not any(c.length > titles[0].length for c in unnamed):
        return titles
    if not (unnamed := unnamed or [c for c in wordy if c.count and not c.name]):
        raise TiercnnError(
            f"{table.name}: found no column of text among {listing(table.columns, 20)}. "
            "Name it with --text."
        )
    if label_is_due or not table.named:
        unnamed = [c for c in unnamed if c.is_prose or not c.is_category] or unnamed
    longest = max(_full(unnamed), key=lambda c: (c.is_prose and not c.is_category, c.length))
    others = [c for c in unnamed if c is not longest and c.is_prose and not c.is_category]
    if table.named:
        rivals = [longest, *(c for c in others if c.length * 2 > longest.length)]
        return [*titles, _one(table, sorted(_full(rivals)), "text")]
    # In class,title,text the title may be empty in every row that was sampled.
    others += [c for c in columns if not c.count and 0 < c.position == longest.position - 1]
    is_tiny = label_is_due and len(others) + 1 == len(columns)  # so the label does not repeat
    return [longest] if is_tiny else sorted([longest, *others])


def detect_labels(table: Table, columns: list[Profile], scores: bool) -> list[Profile]:
    """One column, or several of 0 and 1, or none."""
    numbers = [c for c in columns if c.is_number and not names.is_bookkeeping(c.name)]
    measures = [c for c in numbers if c.has_fractions]  # whole numbers may be years or ids
    if scores and numbers:
        named = next(filter(None, _by_name(numbers, names.LABEL)), None)
        return [_one(table, named or measures or numbers, "label")]
    numbered = [  # such as 'Class Index' and label_id
        c for c in columns if c.is_category and any(map(names.is_label, names.words(c.name)))
    ]
    named = next(filter(None, [*_by_name(columns, names.LABEL), numbered]), None)
    likely = named or _by_content(table, columns) or measures
    marks = [c for c in columns if c.is_mark and names.key(c.name) not in _NOT_MARKS]
    are_marks = table.named and likely and all(c.is_mark for c in likely)
    is_ticked = are_marks and not named and likely[0].distinct == 1 and likely[0].filled < 1
    alike = len({c.is_number for c in named or marks}) == 1  # not 0 and 1 beside true and false
    if are_marks and alike and (len(likely) > 1 or is_ticked):
        likely = named or marks
    elif likely:
        likely = [_one(table, likely, "label")]
    fellows = marks if len(marks) > 2 and set(likely) & set(marks) else []
    others = [c for c in columns if c in fellows or names.key(c.name) in names.USUAL_LABEL]
    if likely and (others := [c for c in others if c not in likely]):
        warn(
            f"{table.name}: took {listing(c.name for c in likely)} for the label rather than "
            f"{listing(c.name for c in others)}. To change that, set --label."
        )
    return likely


def _by_content(table: Table, columns: list[Profile]) -> list[Profile]:
    possible = [c for c in columns if c.count and not c.is_bookkeeping]
    likely = [c for c in possible if c.is_category or c.is_list or c.is_mark]
    likely = [c for c in likely if c.is_category or c.is_list] or likely
    if table.sample_is_all:  # else a constant column may be a label that the rows are sorted by
        likely = [c for c in likely if c.distinct > 1] or likely
    if not likely and not table.named and len(columns) == 1 and len(table.sample) < 20:
        possible = columns
    return likely or _full([c for c in possible if c.length <= 60 and (c.repeats or c.count < 100)])


def _by_name(columns: Sequence[Profile], groups: list[frozenset[str]]) -> Iterator[list[Profile]]:
    """Columns with a usual name, in groups of equal likelihood, the likeliest first."""
    plain = [column for column in columns if not column.is_bookkeeping]
    # The last group's names are vague, so that review_text beats description.
    for stage in (groups[:-1], groups[-1:]):
        yield from ([c for c in columns if names.key(c.name) in group] for group in stage)
        for group in stage:
            yield [
                c
                for c in plain
                if names.key(c.name) not in group and group & {*names.words(c.name)}
            ]


def _full(columns: list[Profile]) -> list[Profile]:
    """A nearly empty column is no rival to another that has more in it."""
    best = max(columns, key=lambda c: c.amount, default=None)
    return [c for c in columns if best and 5 * c.count >= best.count]


def _one(table: Table, candidates: list[Profile], role: str) -> Profile:
    if len(candidates) > 1:
        tied = listing((table.columns[column.position] for column in candidates), 50)
        repeat = "to join several" if role == "text" else "for columns of 0 and 1"
        raise TiercnnError(
            f"{table.name}: the {role} could be in any of the columns {tied}. "
            f"Choose with --{role}, or repeat it {repeat}."
        )
    return candidates[0]
