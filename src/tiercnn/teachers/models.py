"""The two kinds of pretrained model that can teach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.errors import Progress


class Vectors(NamedTuple):
    whole: Floats  # (texts, depth), pooled as the model says
    first: Floats  # of each text's first token


Encode = Callable[[Sequence[str], Progress], Vectors]
# From texts, their (texts, labels) targets, the steps to take and a generator, to a new encoder.
FineTune = Callable[[Sequence[str], Floats, int, np.random.Generator, Progress], Encode]


@dataclass(frozen=True)
class Encoder:
    source: str
    parts: Sequence[Encode]  # of two, the first knows tone better, and the second topics
    fine_tune: FineTune | None = None  # the first part; only with PyTorch


@dataclass(frozen=True)
class Classifier:
    source: str
    labels: list[str]
    multi_label: bool
    logits: Callable[[Sequence[str], Progress], Floats]


def batches(lengths: Sequence[int], most: int) -> list[list[int]]:
    """Rows of like length together, so that a batch pads little and holds `most` at most."""
    groups: list[list[int]] = [[]]
    for row in np.argsort(lengths, kind="stable").tolist():
        if groups[-1] and (len(groups[-1]) + 1) * lengths[row] > most:
            groups.append([])
        groups[-1].append(row)
    return groups


def in_order(groups: list[list[int]], parts: Sequence[Floats]) -> Floats:
    """The batches' results, in the order of the rows."""
    return np.concatenate(parts)[np.argsort(np.concatenate(groups))]
