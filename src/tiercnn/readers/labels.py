"""Label cells -> tidy labels: lists split, and spellings of one label merged."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

from tiercnn.errors import counted, listing, warn
from tiercnn.readers.table import cell_text

_WHOLE_NUMBER = re.compile(r"\s*([-+]?\d+)(?:\.0*)?\s*")
_ITEM = r"""'[^']*'|"[^"]*"|-?\d+(?:\.0*)?"""
_WRITTEN_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:[,\s]+(?:{_ITEM}))*\s*)?\]")
_SEPARATORS = ",;| "

Labels = tuple[str, ...]


def label_key(label: str) -> str:
    """Labels with the same key are one class: they differ in case, spacing, or as 1 and 1.0."""
    label = unicodedata.normalize("NFKC", label)
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1]
    return " ".join(label.casefold().split())


def probabilities_in(cell: Any) -> dict[str, float] | None:
    """A soft label: an object of numbers, or one written out as JSON or by a data frame."""
    if isinstance(cell, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                cell = parse(cell) if isinstance(cell, str) else cell
    if isinstance(cell, list) and cell and all(type(item) is tuple for item in cell):
        cell = dict(cell)  # a Parquet map
    if not isinstance(cell, dict):
        return None
    given = {str(key): value for key, value in cell.items() if value is not None}
    return given if all(type(value) in (int, float) for value in given.values()) else None


def hashable_cell(cell: Any) -> Hashable:
    """A label cell as a string, a tuple of strings, or None."""
    if isinstance(cell, list | tuple):
        return tuple(text for item in cell if (text := cell_text(item)) is not None)
    return cell_text(cell)


def split_cell(cell: Hashable, separator: str | None) -> Labels | None:
    """The labels as spelled. None for a missing label, which an empty list is not."""
    if isinstance(cell, tuple):
        return tuple(label for label in cell if label.strip())
    if not isinstance(cell, str) or not cell.strip():
        return None
    if _WRITTEN_LIST.fullmatch(cell.strip()):  # how data frames save a list to CSV
        items = (item[1:-1] if item[0] in "'\"" else item for item in re.findall(_ITEM, cell))
        return tuple(label for label in items if label.strip())
    if separator is None:
        return (cell,)
    return tuple(part.strip() for part in cell.split(separator) if part.strip()) or None


def positions_of_ones(rows: list[Labels]) -> list[Labels] | None:
    """If the rows are those of an indicator matrix, the columns that each one marks, from 0."""
    if len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return None
    keys = [list(map(label_key, row)) for row in rows]
    if any(key not in ("0", "1") for row in keys for key in row):
        return None
    return [tuple(str(at) for at, key in enumerate(row) if key == "1") for row in keys]


def merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Each spelling's class, and for each class the other spellings that it absorbed."""
    groups: dict[str, list[str]] = {}
    for spelling in counts:
        groups.setdefault(label_key(spelling), []).append(spelling)
    # Among labels such as 0.5 and 1.5, a 1.0 stays as written.
    all_whole = all(_WHOLE_NUMBER.fullmatch(key) for key in groups)
    kept_for, merged = {}, {}
    for key, spellings in groups.items():
        trimmed = Counter[str]()
        for spelling in spellings:
            trimmed[spelling.strip()] += counts[spelling]
        kept = key if all_whole else trimmed.most_common(1)[0][0]
        kept_for.update(dict.fromkeys(spellings, kept))
        if others := [spelling for spelling in spellings if spelling != kept]:
            merged[kept] = others
    if merged:
        changed = sum(counts[other] for others in merged.values() for other in others)
        shown = [f"{listing(others, 3)} as {kept!r}" for kept, others in list(merged.items())[:4]]
        rest = f"; and {len(merged) - 4:,} more" if len(merged) > 4 else ""
        warn(f"Respelled {counted(changed, 'label')}: read {'; '.join(shown)}{rest}.")
    return kept_for, merged


def warn_of_joined_labels(labels: Iterable[str]) -> None:
    """Warn if labels such as 'a,b' are made of parts that are labels, or parts of others, too."""
    distinct = set(labels)
    for separator in _SEPARATORS:
        parts = {label: [part.strip() for part in label.split(separator)] for label in distinct}
        uses = Counter(part for split in parts.values() for part in set(split))
        # "very good" beside "good" and "very bad" is ordinary, so spaces need firmer proof.
        joined = sorted(
            label
            for label, split in parts.items()
            if len(split) > 1
            and (
                all(part in distinct for part in split)
                or (separator != " " and sum(uses[part] > 1 for part in split) * 2 >= len(split))
            )
        )
        if joined:
            warn(
                f"Labels such as {listing(joined, 2)} look like lists, but each was read as one "
                f"class. If a row can have several labels, set --label-separator {separator!r}."
            )
            return
