"""Names for the class numbers of a file."""

import re
from pathlib import Path

from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.sources.text import whole_text


def are_numbers(keys: set[str]) -> bool:
    return bool(keys) and all(re.fullmatch(r"-?\d{1,9}", key) for key in keys)


def list_beside(location: str) -> tuple[tuple[str, ...], str]:
    """The names, if any, and the path of their file."""
    for path in (Path(location).parent / name for name in ("classes.txt", "labels.txt")):
        if path == Path(location) or not (Path(location).is_file() and path.is_file()):
            continue
        try:
            text = whole_text(str(path)).strip()
        except TiercnnError as error:
            warn(f"Ignored a list of class names: {error}")
            continue
        # A file for --classes may have this name too: descriptions follow tabs, even after numbers.
        # A list with repeats gives each row's label, not each class's name.
        names = tuple(line.strip().partition("\t")[0].strip() for line in text.split("\n"))
        keys = set(map(label_key, names))
        if all(names) and len(keys) == len(names) and not ("\t" in text and are_numbers(keys)):
            return names, str(path)
    return (), ""


def name_numbers(
    numbers: set[str], names: tuple[str, ...], origin: str, remembered: dict[str, str]
) -> dict[str, str]:
    """Number -> name, or nothing if no names fit."""
    # The same names keep the numbering that training saw, even if this file lacks class 0.
    if names and names != tuple(remembered.values()):
        first = int(origin.endswith("classes.txt") and "0" not in numbers)
        named = {str(number): name for number, name in enumerate(names, first)}
        if not (unknown := listing(sorted(numbers - named.keys()))):
            announce(f"Class names come from {origin}: {first} is {names[0]!r}.")
            return named
        warn(f"Ignored the {len(names):,} class names in {origin}: they do not cover {unknown}.")
    if numbers & remembered.keys() and (unknown := listing(sorted(numbers - remembered.keys()))):
        warn(f"The class numbers {unknown} have no name, though the others have.")
    return remembered if numbers & remembered.keys() else {}
