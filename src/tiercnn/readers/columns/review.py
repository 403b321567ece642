"""The labels of a file that holds a model's answers: never those, and a reviewer's if any."""

import re
from collections.abc import Callable
from contextlib import suppress

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import names
from tiercnn.readers.columns.detection import detect_labels
from tiercnn.readers.columns.profiles import Profile
from tiercnn.readers.table import NoLabelsError, Positions, Table, cell_text, is_blank, stripped

_PRINTED_KEYS = "label", "probability", "candidates", "probabilities", "familiarity"


def answer_columns(table: Table) -> list[int]:
    return [at for at, column in enumerate(table.columns) if names.is_answer(column)]


def beside_answers(
    table: Table, free: list[Profile], answers: list[int], scores: bool
) -> Positions:
    """A reviewer's column has a label's name, or the same kind of values as the model gave."""

    def values(*positions: int) -> set[str]:
        cells = (cell_text(row[at]) or "" for row in table.sample for at in positions)
        return {names.key(x) for cell in cells for x in re.split(r'[][",;|]', cell[:500])}

    said = values(*(at for at in answers if "label" in table.columns[at].lower())) - {""}
    named = [c for c in free if any(map(names.is_label, names.words(c.name))) and c.count]
    alike = [c for c in free if said & values(c.position) and not c.is_bookkeeping]
    if "predicted_score" in table.columns:
        alike += [c for c in free if c.is_number and c.count and c.position > answers[0]]
    marks = [c for c in free if names.key(c.name) in said and c.is_mark]
    found = alike if len(alike) == 1 and not (named or marks) else None
    if not (found := found or detect_labels(table, sorted({*named, *alike, *marks}), scores)):
        raise NoLabelsError(
            f"{table.name}: {table.columns[answers[0]]!r} holds a model's answers, which are never "
            f"taken for labels unasked. Name the true ones with --label: "
            f"{listing(table.columns, 20)}."
        )
    return tuple(column.position for column in found)


def reviewed(
    table: Table, labels: Positions, profiles: Callable[[], list[Profile]], scores: bool
) -> Positions:
    """`labels`; or a column that was added after the answers, if those are empty or guesses."""
    # What `predict` prints has plain keys, which other programs' files of true labels share.
    is_printed = table.format == "jsonl" and table.columns[labels[0] :][:2] == [*_PRINTED_KEYS[:2]]
    answers, others = [labels[0]] if is_printed else answer_columns(table), profiles()
    chosen, rivals = table.columns[labels[0]], []
    later = [c for c in others if answers and c.position > answers[0] and c.position not in labels]
    later = [c for c in later if not (is_printed and c.name in _PRINTED_KEYS)]
    with suppress(TiercnnError):
        rivals = list(beside_answers(table, later, answers, scores)) if answers else []
    if rivals and (is_printed or all(is_blank([row[at] for at in labels]) for row in table.sample)):
        return tuple(rivals)
    if is_printed:
        raise NoLabelsError(
            f"{table.name} looks like the output of `predict`, whose labels are guesses. To learn "
            f"from a column all the same, name it with --label: {listing(table.columns, 20)}."
        )
    # Such as corrected_label: it has the same kind of values, and differs somewhere.
    own, words = stripped([row[labels[0]] for row in table.sample]), {*names.words(chosen)}
    for column in others if len(labels) == 1 else ():
        theirs = stripped([row[column.position] for row in table.sample])
        differs = any(b and a != b for a, b in zip(own, theirs, strict=True))
        if words < {*names.words(column.name)} and differs and {*own} & {*theirs} - {""}:
            rivals.append(column.position)
    if rivals:
        both = listing(dict.fromkeys(table.columns[at] for at in (*labels, *rivals)))
        raise TiercnnError(
            f"{table.name}: the labels could be in any of {both}. Choose with --label."
        )
    return labels
