"""Which columns hold the text and the label: as asked, as remembered, by name, then by content."""

import re
from collections.abc import Iterator, Sequence

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.nested import with_nested_fields
from tiercnn.readers.options import Column
from tiercnn.readers.profiles import Profile, profile_columns
from tiercnn.readers.table import Choice, Request, Table, numbered_columns

_DELIMITER_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe"}


class NoLabelsError(TiercnnError):
    """A file has text but no column of labels."""


def choose_columns(table: Table, request: Request) -> Choice:
    request = with_nested_fields(table, request)
    options = request.options
    text = tuple(dict.fromkeys(locate(table, column, "--text") for column in options.text))
    label = None
    if options.label is not None and (
        request.needs_labels or _find(table, options.label) is not None
    ):
        label = locate(table, options.label, "--label")
    if table.fixed:
        text, label = text or table.fixed.text, table.fixed.label if label is None else label
    else:
        text, label = _complete(table, request, text, label)
    if label in text:
        raise TiercnnError(
            f"{table.name}: the column {table.columns[label]!r} cannot be both text and label. "
            "Set --text and --label to different columns."
        )
    if label is None and request.needs_labels:
        raise _no_label(table)
    return Choice(text, label)


def describe(table: Table, choice: Choice) -> str:
    """One line that says how a file is read."""
    details = [table.format]
    if table.format == "csv" and table.delimiter and table.delimiter != ",":
        details.append(f"{_DELIMITER_NAMES.get(table.delimiter, repr(table.delimiter))}-separated")
    if table.sheet is not None:
        details.append(f"sheet {table.sheet!r}")
    if not table.named:
        details.append("no header")
    said = f"{table.name}: {', '.join(details)}"
    if table.fixed:
        return said
    said += "; text from " + " + ".join(repr(table.columns[at]) for at in choice.text)
    return said if choice.label is None else f"{said}, label from {table.columns[choice.label]!r}"


def _complete(
    table: Table, request: Request, text: tuple[int, ...], label: int | None
) -> tuple[tuple[int, ...], int | None]:
    remembered_text, remembered_label = _remembered(table, request)
    if label is None and remembered_label not in text:
        label = remembered_label
    text = text or tuple(at for at in remembered_text if at != label)
    if not text or (label is None and request.needs_labels):
        free = [column for column in profile_columns(table) if column.position != label]
        if not text:
            text = _detect_text(table, free, request.needs_labels and label is None)
            _warn_of_text_left_out(table, free, text)
        if label is None and request.needs_labels:
            others = [column for column in free if column.position not in text]
            label = _detect_label_or_score(table, others, request.scores)
    return text, label


def _find_name(table: Table, name: str) -> int | None:
    for spelling in (str, lambda name: name.strip().lower(), names.key):
        spelled = [spelling(column) for column in table.columns]
        if spelling(name) in spelled:
            return spelled.index(spelling(name))
    return None


def _find(table: Table, column: Column) -> int | None:
    if isinstance(column, str):
        named = _find_name(table, column)
        if named is not None or not re.fullmatch(r"\d{1,9}", column):
            return named
    return int(column) - 1 if 1 <= int(column) <= len(table.columns) else None


def locate(table: Table, column: Column, flag: str) -> int:
    position = _find(table, column)
    if position is None:
        raise TiercnnError(
            f"{table.name} has no column {column!r}. Set {flag} to one of "
            f"{listing(table.columns, 20)}, or to a position from 1 to {len(table.columns)}."
        )
    return position


def _remembered(table: Table, request: Request) -> tuple[tuple[int, ...], int | None]:
    layout = request.remembered
    if layout.column_count is not None:
        if table.named or layout.column_count - len(table.columns) not in (0, 1):
            return (), None
        columns = numbered_columns(layout.column_count)
        if layout.column_count > len(table.columns):  # perhaps the same columns without the label
            columns = [column for column in columns if column != layout.label_column]
            if request.needs_labels or len(columns) != len(table.columns):
                return (), None
        text = tuple(columns.index(name) for name in layout.text_columns if name in columns)
        label = columns.index(layout.label_column) if layout.label_column in columns else None
        return (text, label) if _holds_the_text(table, text, label) else ((), None)
    if not table.named:
        return (), None
    found = {name: _find_name(table, name) for name in layout.text_columns}
    text = tuple(at for at in found.values() if at is not None)
    missing = [name for name, at in found.items() if at is None]
    if text and missing and not request.options.text:
        warn(f"{table.name} lacks the text column {listing(missing)} that training had.")
        if layout.text_columns[-1] in missing:  # a title alone will not do: look for the body
            text = ()
    return text, _find_name(table, layout.label_column) if layout.label_column else None


def _holds_the_text(table: Table, text: tuple[int, ...], label: int | None) -> bool:
    """Positions alone prove little: another file of the same width may be in another order."""
    columns = profile_columns(table)
    prose = [column for column in columns if column.is_prose and not column.is_bookkeeping]
    if not prose or max(prose, key=lambda column: column.length).position in text:
        return label is not None or not any(columns[at].is_number for at in text)
    return False


def _by_name(columns: Sequence[Profile], groups: list[frozenset[str]]) -> Iterator[list[Profile]]:
    """Columns with a usual name, in groups of equal likelihood, the likeliest first."""
    plain = [column for column in columns if not column.is_bookkeeping]
    # The last group's names are vague, so that review_text beats description.
    for stage in (groups[:-1], groups[-1:]):
        for group in stage:
            yield [column for column in columns if names.key(column.name) in group]
        for group in stage:
            yield [
                column
                for column in plain
                if names.key(column.name) not in group and group & set(names.words(column.name))
            ]


def _one(table: Table, candidates: list[Profile], role: str) -> Profile:
    if len(candidates) > 1:
        tied = listing(table.columns[column.position] for column in candidates)
        repeat = ", or repeat it to join several" if role == "text" else ""
        raise TiercnnError(
            f"{table.name}: the {role} could be in any of the columns {tied}. "
            f"Choose with --{role}{repeat}."
        )
    return candidates[0]


def _detect_text(table: Table, columns: list[Profile], label_is_due: bool) -> tuple[int, ...]:
    if len(columns) == 1:
        return (columns[0].position,)
    titles = [
        column
        for column in columns
        if names.TITLE & set(names.words(column.name)[-1:])
        and not column.is_number
        and not (column.is_category and not column.is_prose)  # a subject can be a class
    ]
    wordy = [
        c for c in columns if not c.is_number and c not in titles and not names.is_label(c.name)
    ]
    for pool in ([column for column in wordy if column.count], wordy):
        groups = list(filter(None, _by_name(_without_label_names(pool), names.TEXT)))
        if groups:
            # A likelier name yields to one with far more text, as a ticket's comment does.
            most = max(_amount(column) for group in groups for column in group)
            named = next(
                group
                for group in groups
                if any(2 * _amount(c) >= most or names.key(c.name) in names.TEXT[0] for c in group)
            )
            body = _one(table, [column for column in named if column.is_prose] or named, "text")
            return (*(title.position for title in titles), body.position)
    unnamed = [column for column in wordy if column.count and not column.is_bookkeeping]
    if titles and not any(column.length > titles[0].length for column in unnamed):
        return tuple(title.position for title in titles)
    unnamed = unnamed or [column for column in wordy if column.count and not column.name]
    if not unnamed:
        raise TiercnnError(
            f"{table.name}: found no column of text among {listing(table.columns)}. "
            "Name it with --text."
        )
    if label_is_due or not table.named:
        unnamed = [c for c in unnamed if c.is_prose or not c.is_category] or unnamed
    longest = max(unnamed, key=lambda c: (c.is_prose and not c.is_category, c.length))
    others = [c for c in unnamed if c is not longest and c.is_prose and not c.is_category]
    if table.named:
        rivals = [column for column in others if column.length * 2 > longest.length]
        body = _one(table, sorted([longest, *rivals], key=lambda c: c.position), "text")
        return (*(title.position for title in titles), body.position)
    # In class,title,text the title may be empty in every row that was sampled.
    others += [c for c in columns if not c.count and 0 < c.position == longest.position - 1]
    if label_is_due and len(others) + 1 == len(columns):
        others = []  # so few rows that the label does not repeat
    return tuple(sorted(column.position for column in [longest, *others]))


def _amount(column: Profile) -> float:
    return column.count * column.length


def _warn_of_text_left_out(table: Table, columns: list[Profile], text: tuple[int, ...]) -> None:
    taken = sum(_amount(column) for column in columns if column.position in text)
    prose = [c for c in columns if c.is_prose and not c.is_category and not c.is_bookkeeping]
    if larger := [c.name for c in prose if c.position not in text and _amount(c) > 1.5 * taken]:
        warn(
            f"{table.name}: {listing(larger)} holds more text than was read. To use it, set --text."
        )


def _without_label_names(columns: list[Profile]) -> list[Profile]:
    """Leave out label_text and review_category, which hold classes despite their first look."""
    return [c for c in columns if not any(map(names.is_label, names.words(c.name)))]


def _detect_label_or_score(table: Table, columns: list[Profile], scores: bool) -> int | None:
    numbers = [c for c in columns if c.is_number and not names.is_bookkeeping(c.name)]
    measures = [c for c in numbers if c.has_fractions]  # whole numbers may be years or ids
    if scores and numbers:
        named = next(filter(None, _by_name(numbers, names.LABEL)), None)
        return _one(table, named or measures or numbers, "label").position
    label = _detect_label(table, columns)
    return _one(table, measures, "label").position if label is None and measures else label


def _detect_label(table: Table, columns: list[Profile]) -> int | None:
    numbered = [  # such as 'Class Index' and label_id
        c for c in columns if c.is_category and any(map(names.is_label, names.words(c.name)))
    ]
    named = [group for group in (*_by_name(columns, names.LABEL), numbered) if group]
    if named:
        label = _one(table, named[0], "label")
        passed_over = [
            column.name
            for column in columns
            if column is not label and names.key(column.name) in names.LABEL[0] | names.LABEL[1]
        ]
        if passed_over:
            warn(
                f"{table.name}: took {label.name!r} for the label rather than "
                f"{listing(passed_over)}. To change that, set --label."
            )
        return label.position
    possible = [column for column in columns if column.count and not column.is_bookkeeping]
    likely = [column for column in possible if column.is_category or column.is_list]
    if (
        table.sample_is_all
    ):  # otherwise a constant column may be a label that the rows are sorted by
        likely = [column for column in likely if column.distinct > 1] or likely
    if not likely and not table.named and len(columns) == 1 and len(table.sample) < 20:
        possible = columns
    likely = likely or [c for c in possible if c.length <= 60 and (c.repeats or c.count < 100)]
    return _one(table, likely, "label").position if likely else None


def _no_label(table: Table) -> TiercnnError:
    if len(table.columns) == 1:
        return NoLabelsError(
            f"{table.name}: found text but no labels. If it is a table, set --delimiter; "
            "if each line begins with its label, set --format label-text."
        )
    return NoLabelsError(
        f"{table.name}: found no column of labels among {listing(table.columns)}. "
        "Name it with --label."
    )
