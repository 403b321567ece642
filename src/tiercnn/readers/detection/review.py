"""The labels of a table that holds a model's answers: never those, and a reviewer's if any."""

import re
from contextlib import suppress
from itertools import pairwise

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import names
from tiercnn.readers.detection.roles import Profile, likeliest_labels
from tiercnn.readers.table import Table, is_blank, stripped

_PRINTED_KEYS = "label", "probability", "candidates", "probabilities", "familiarity"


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
    if rivals:
        both = listing(dict.fromkeys([*labels, *rivals]))
        raise table.error(f"the labels could be in any of {both}. Choose with --label.")
    return labels


def _after_answers(table: Table, columns: list[Profile]) -> list[Profile]:
    first = min(map(table.columns.index, answer_columns(table)), default=len(table.columns))
    return [c for c in columns if c.column in table.columns[first:]]
