"""A file's labels are strings as someone typed them. A model's have one spelling, and a type."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tiercnn.readers.labelled import LabelledData
from tiercnn.readers.labels import label_key


def respeller(known: Sequence[Any], class_names: Mapping[str, str]) -> Callable[[str], Any]:
    """From a label as typed to the known label that it means, if any."""
    exact = {str(label): label for label in known}
    loose = {label_key(spelling): label for spelling, label in exact.items()}
    for number, name in class_names.items():  # a model of numbers, a file of names
        if number in loose:
            loose.setdefault(label_key(name), loose[number])
    of_numbers = {type(label) for label in known} == {int}

    def respelled(label: str) -> Any:
        if label not in exact:
            is_number = of_numbers and re.fullmatch(r"-?\d{1,18}", label)
            exact[label] = loose.get(label_key(label), int(label) if is_number else label)
        return exact[label]

    return respelled


def in_known_spelling(data: LabelledData, known: Sequence[Any], soft: bool = False) -> list[Any]:
    """Each row's label or list of them; or, if `soft`, its probabilities where it has them."""
    if data.has_scores:
        return data.labels
    respelled = respeller(known, data.layout.class_names)
    rows: Sequence[Any] = data.labels
    column = [list(map(respelled, row)) if data.multi_label else respelled(row) for row in rows]
    for row, given in data.soft.items() if soft else ():
        column[row] = {respelled(label): share for label, share in given.items()}
    return column
