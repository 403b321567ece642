"""A file's labels are strings as someone typed them. A model's have one spelling, and a type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tiercnn.errors import counted, listing, warn
from tiercnn.readers.names import INVISIBLE

_WHOLE_NUMBER = re.compile(r"\s*([-+]?\d+)(?:\.0*)?\s*")
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_EDGES = re.compile(rf"^[\s{INVISIBLE}]+|(?<![\s{INVISIBLE}])(?:(?!\ufe0f)[\s{INVISIBLE}])+$")


def label_key(label: str) -> str:
    """Labels with the same key are one class: they differ in case, spacing, or as 1 and 1.0."""
    label = unicodedata.normalize("NFKC", _INVISIBLE.sub("", label)).removeprefix("__label__")
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1]
    return " ".join(label.casefold().split())


def merge_spellings(counts: Counter[str], exact: bool) -> tuple[dict[str, str], dict[str, Any]]:
    """Each spelling's class, and for each class the other spellings that it absorbed."""
    groups: dict[str, list[str]] = {}
    for spelling in counts:
        groups.setdefault(spelling.strip() if exact else label_key(spelling), []).append(spelling)
    # Among labels such as 0.5 and 1.5, a 1.0 stays as written.
    all_whole = not exact and all(_WHOLE_NUMBER.fullmatch(key) for key in groups)
    kept_for, merged = {}, {}
    for key, spellings in groups.items():
        trimmed = Counter[str]()
        for spelling in spellings:
            trimmed[_EDGES.sub("", spelling)] += counts[spelling]
        kept = trimmed.most_common(1)[0][0]
        kept = key if all_whole and not kept.startswith("__label__") else kept
        kept_for.update(dict.fromkeys(spellings, kept))
        if others := [spelling for spelling in spellings if spelling != kept]:
            merged[kept] = others
    if merged:
        changed = sum(counts[other] for others in merged.values() for other in others)
        shown = [f"{listing(others, 3)} as {kept!r}" for kept, others in list(merged.items())[:4]]
        how = "; ".join(shown + [f"and {len(merged) - 4:,} more"] * (len(merged) > 4))
        warn(f"Respelled {counted(changed, 'label')}: read {how}. --exact-labels keeps them apart.")
    return kept_for, merged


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
