"""The likeliest columns of text and labels: by their names, and then by their content."""

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.detection.profiles import Profile
from tiercnn.readers.table import Table

_NOT_MARKS = {"id", "index", "fold", "split", "count"}  # though they may hold only 0 and 1


def likeliest_text(table: Table, columns: list[Profile], label_is_due: bool) -> list[Profile]:
    if len(columns) == 1:
        return columns
    wordy = [c for c in columns if not (c.is_number or names.is_label(c.name))]
    titles = [
        c for c in wordy if names.TITLE & {*c.words[-1:]} and (c.is_prose or not c.is_category)
    ]
    wordy = [c for c in wordy if c not in titles]
    plain = [c for c in wordy if not c.has_label_word]  # label_text holds classes
    if groups := _by_name([c for c in plain if c.count], names.TEXT) or _by_name(plain, names.TEXT):
        # A likelier name yields to one with far more text, but a plain one only to another.
        rivals = [c for group in groups for c in group]
        if any(c.key in names.TEXT[1] for c in rivals):
            rivals = [c for c in rivals if names.is_text(c.name)]
        least = max(c.amount for c in rivals) / 2
        named = next(
            x for x in groups if any(c.amount >= least or c.key in names.TEXT[0] for c in x)
        )
        return [*titles, _one(table, _full([c for c in named if c.is_prose] or named), "text")]
    unnamed = [c for c in wordy if c.count and not c.is_bookkeeping]
    if titles and not any(c.length > titles[0].length for c in unnamed):
        return titles
    if not (unnamed := unnamed or [c for c in wordy if c.count and not c.name]):
        among = listing(table.columns, 20)
        raise TiercnnError(
            f"{table.name}: found no column of text among {among}. Name it with --text."
        )
    if label_is_due or table.layout.column_count:
        unnamed = [c for c in unnamed if c.is_prose or not c.is_category] or unnamed
    prose = [c for c in unnamed if c.is_prose and not c.is_category]
    longest = max(_full(unnamed), key=lambda c: (c in prose, c.length))
    if not table.layout.column_count:
        rivals = [
            c for c in unnamed if c is longest or (c in prose and c.length * 2 > longest.length)
        ]
        return [*titles, _one(table, _full(rivals), "text")]
    # In class,title,text the title may be empty in every row that was sampled.
    prose += [
        c for c in columns[: columns.index(longest)][-1:] if not c.count and c.column != "column_1"
    ]
    every = [c for c in columns if c in prose or c is longest]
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
    likely = [c for c in possible if c.is_category or c.is_list] or [
        c for c in possible if c.is_mark
    ]
    if table.sample_is_all:  # else a constant column may be a label that the rows are sorted by
        likely = [c for c in likely if c.distinct > 1] or likely
    if table.layout.column_count and len(columns) == 1 and len(table.sample) < 20:
        possible = columns
    return likely or _full([c for c in possible if c.length <= 60 and (c.repeats or c.count < 100)])


def _by_name(columns: list[Profile], groups: list[frozenset[str]]) -> list[list[Profile]]:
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
        raise TiercnnError(
            f"{table.name}: the {role} could be in any of the columns {tied}. "
            f"Choose with --{role}, or repeat it {repeat}."
        )
    return candidates[0]
