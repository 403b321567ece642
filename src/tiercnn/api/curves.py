"""Each class's precision and recall at every threshold, for `evaluate`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.inference.model import Model, affordable, outputs_of
from tiercnn.scratch import scratch_file
from tiercnn.tasks.targets import Label, listed
from tiercnn.text.corpus import mapped
from tiercnn.text.documents import chunks

_NUMBERS_AT_ONCE = 4_000_000


def by_class(
    model: Model, texts: Sequence[str], column: Sequence[Any], unknown: Mapping[int, set[Label]]
) -> Iterator[tuple[Label, Array, Array]]:
    """Each label, its probability in every row that says, and whether the row has it.

    Rows times labels may be more than memory holds, so the probabilities wait on disk.
    """
    labels, rows_of = model.labels, defaultdict[Label, list[int]](list)
    for row, entry in enumerate(column):
        for label in listed(entry):
            rows_of[label].append(row)
    with scratch_file(None) as file:
        for chunk in chunks(texts, 5000, 5_000_000):
            file.writelines(outputs_of(model, x).tobytes() for x in affordable(model, chunk))
        matrix = mapped(file, np.float64).reshape(len(texts), len(labels))
    for first in range(0, len(labels), step := _NUMBERS_AT_ONCE // len(texts) + 1):
        block = matrix[:, first : first + step].T.copy()
        for label, probabilities in zip(labels[first:], block, strict=False):
            is_positive = np.zeros(len(texts), bool)
            is_positive[rows_of[label]] = True
            left_open = [row for row, labels in unknown.items() if label in labels]
            yield label, np.delete(probabilities, left_open), np.delete(is_positive, left_open)
