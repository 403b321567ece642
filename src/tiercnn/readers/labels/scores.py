"""Label cells as numbers, for regression."""

import math
import re
from collections.abc import Mapping

from tiercnn.errors import TiercnnError

LARGEST_SCORE = 1e100  # so that squares stay finite

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_MOST_CLASSES = 10  # that are fractions, as half stars are


def number_in(cell: str) -> float | None:
    """With a decimal point or comma. None unless it is a finite number within the limit."""
    plain = cell.strip().replace("\N{MINUS SIGN}", "-")
    number = float(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else math.nan
    return number if abs(number) <= LARGEST_SCORE else None


def are_scores(rows_of: Mapping[str, int]) -> bool:
    """Whether cells, each with its number of rows, are many distinct fractional numbers."""
    numbers = {cell: number for cell in rows_of if (number := number_in(cell)) is not None}
    fractions, rows = {x for x in numbers.values() if not x.is_integer()}, sum(rows_of.values())
    # "3,27" beside "3" and "27" is a list of class numbers.
    joined = [cell.split(",") for cell in rows_of if "," in cell]
    are_lists = joined and all(len(set(x) & rows_of.keys()) == len(x) for x in joined)
    # A few cells such as "N/A", or an accountant's "(2.5)", are mistakes in a column of scores.
    is_numeric = sum(number_in(x.strip("()- ")) is not None for x in rows_of) >= 0.9 * len(rows_of)
    return is_numeric and not are_lists and len(fractions) > min(_MOST_CLASSES, rows / 2)


def scores_of(places: Mapping[str, str], has_decimal_commas: bool = False) -> dict[str, float]:
    """Each cell's number. `places` says where each first stands, for a message."""
    scores = {}
    for cell, place in places.items():
        if (number := number_in(cell)) is None:
            fault = f"the score {cell[:50]!r} is no finite number, or is past {LARGEST_SCORE:g}."
            remedy = "Write one such as -1234.5. For classes, set --task classification."
            raise TiercnnError(f"{place}: {fault} {remedy}")
        scores[cell] = number
    commas, points = ([cell for cell in places if mark in cell] for mark in ",.")
    doubtful = ([] if has_decimal_commas and not points else commas), (points if commas else [])
    for cells in doubtful:
        if cells and all(_THOUSANDS.fullmatch(cell.strip()) for cell in cells):
            fault = f"the mark in {cells[0]!r} could begin decimals or separate thousands."
            raise TiercnnError(f"{places[cells[0]]}: {fault} Use only a decimal point.")
    return scores


def check_is_no_total(place: str, text: str, scores: list[float]) -> None:
    """Refuse a last row that sums the others up, as under a spreadsheet's column."""
    *others, last = scores
    total, is_named = math.fsum(others), _TOTAL.fullmatch(text.strip())
    is_sum = len(others) >= 5 and math.isclose(last, total, rel_tol=1e-3)
    if is_named or (is_sum and abs(last) > max(map(abs, others)) and len(text.split()) <= 2):
        raise TiercnnError(f"{place} looks like a total of the scores above it. Remove that row.")
