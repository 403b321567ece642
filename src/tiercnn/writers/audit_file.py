"""The file of `tiercnn audit`: every labelled row, the most suspect first."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.readers import Origins
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.targets import listed
from tiercnn.writers.record_files import Batch, write_records

_COLUMNS = "row", "text", "label", "suggested_label", "probability", "other_labels"
_ROWS_AT_ONCE, _MOST_OTHER_LABELS = 1000, 20


def own_columns(origins: Origins) -> list[str]:
    return [*_COLUMNS, *["file"] * origins.has_several_files]


def write_audit(
    path: Path,
    texts: Sequence[str],
    labels: Sequence[Any],
    verdicts: tuple[Array, Sequence[Any]],  # each row's probability and suggested label
    conflicts: Iterable[list[int]],  # the rows of each text whose labels disagree
    origins: Origins,
    guard: Guard,
) -> None:
    probabilities, suggested = verdicts
    labels_of_copies: dict[int, list[tuple[frozenset[Any], Any]]] = {}
    for rows in conflicts:
        distinct = {frozenset(listed(labels[row])): labels[row] for row in rows}
        labels_of_copies |= dict.fromkeys(rows, list(distinct.items())[: _MOST_OTHER_LABELS + 1])

    def record(row: int) -> dict[str, Any]:
        own = frozenset(listed(labels[row]))
        others = [label for key, label in labels_of_copies.get(row, ()) if key != own] or None
        found = texts[row], labels[row], suggested[row], float(probabilities[row]), others
        place = origins.place(row)
        cells = dict(zip(_COLUMNS, (place["row"], *found), strict=True))
        return cells | {name: place[name] for name in columns[len(cells) :]}

    def batches() -> Iterator[Batch]:
        order = np.argsort(probabilities, kind="stable")
        for first in range(0, len(order), _ROWS_AT_ONCE):
            yield list(map(record, order[first : first + _ROWS_AT_ONCE].tolist()))

    columns = [*own_columns(origins), *origins.kept]
    is_ascii = all(map(str.isascii, texts)) and all(str(label).isascii() for label in labels)
    write_records(path, columns, batches(), None, not is_ascii, guard=guard)
