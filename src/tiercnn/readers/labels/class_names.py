"""Names for the class numbers of a file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.sources.text import whole_text

_FIRST_NUMBER = {"classes.txt": 1, "labels.txt": 0}
_NUMBER = re.compile(r"-?\d{1,9}")


@dataclass(frozen=True)
class NameList:
    names: tuple[str, ...]
    first_number: int  # unless a 0 occurs
    origin: str = field(compare=False)


def are_numbers(keys: set[str]) -> bool:
    return bool(keys) and all(map(_NUMBER.fullmatch, keys))


def list_beside(location: str) -> NameList | None:
    path = Path(location)
    if location == "-" or not path.is_file():
        return None
    for file_name, first_number in _FIRST_NUMBER.items():
        beside = path.with_name(file_name)
        if beside == path or not beside.is_file():
            continue
        try:
            text = whole_text(str(beside)).strip()
        except TiercnnError as error:
            warn(f"Ignored a list of class names: {error}")
            continue
        # A file for --classes may have this name too: descriptions follow tabs, even after numbers.
        names = tuple(line.strip().partition("\t")[0].strip() for line in text.split("\n"))
        if "\t" in text and are_numbers(set(map(label_key, names))):
            continue
        # A list with repeats gives each row's label, not each class's name.
        if all(names) and len(set(map(label_key, names))) == len(names):
            return NameList(names, first_number, str(beside))
    return None


def name_numbers(
    numbers: set[str], listed: NameList | None, remembered: dict[str, str]
) -> dict[str, str]:
    """Number -> name, or nothing if no names fit."""
    # The same names keep the numbering that training saw, even if this file lacks class 0.
    if listed and listed.names != tuple(remembered.values()):
        first = 0 if "0" in numbers else listed.first_number
        named = {str(number): name for number, name in enumerate(listed.names, first)}
        if numbers <= named.keys():
            announce(f"Class names come from {listed.origin}: {first} is {listed.names[0]!r}.")
            return named
        warn(
            f"Ignored the {len(named):,} class names in {listed.origin}: "
            f"they do not cover the labels {listing(sorted(numbers - named.keys()))}."
        )
    if not numbers & remembered.keys():
        return {}
    if unknown := sorted(numbers - remembered.keys()):
        warn(f"The class numbers {listing(unknown)} have no name, though the others have.")
    return remembered
