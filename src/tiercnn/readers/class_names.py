"""Names for class numbers: from a list beside the file, inside it, or remembered by a model."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers.decoding import Decoder
from tiercnn.readers.folders import read_whole
from tiercnn.readers.labels import label_key

_FIRST_NUMBER = {"classes.txt": 1, "labels.txt": 0}
_NUMBER = re.compile(r"-?\d{1,9}")


@dataclass(frozen=True)
class NameList:
    names: tuple[str, ...]
    first_number: int  # unless a 0 occurs
    origin: str = field(compare=False)

    def numbered(self, numbers: set[str]) -> dict[str, str]:
        first = 0 if "0" in numbers else self.first_number
        return {str(number): name for number, name in enumerate(self.names, first)}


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
            text = read_whole(beside, Decoder(str(beside), None))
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
        named = listed.numbered(numbers)
        if numbers <= named.keys():
            first = next(iter(named))
            announce(f"Class names come from {listed.origin}: {first} is {named[first]!r}.")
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
