"""Labels as class numbers, and the checks that they can be learnt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets, filter_ragged, offsets_of, take_ragged
from tiercnn.errors import TiercnnError, listing
from tiercnn.model_file import Label

MOST_CLASSES = 20_000
_THIN_CLASS = 5
_WRONG_COLUMN = "If the wrong column was read as the label, name the right one with --label."


@dataclass(frozen=True)
class Examples:
    """What a user gives to learn from. `texts` can be iterated more than once."""

    texts: Iterable[str]
    labels: Sequence[Any]  # a label a row, or a list of them if `multi_label`
    multi_label: bool = False
    weights: Array | None = None

    def all_labels(self) -> Iterable[Label]:
        return (x for row in self.labels for x in row) if self.multi_label else self.labels


@dataclass(frozen=True)
class Targets:
    """Each row's class numbers, ragged, and its weight."""

    ids: Ids
    offsets: Offsets
    weights: Floats  # their mean is 1
    class_count: int

    @classmethod
    def of(cls, examples: Examples, classes: Sequence[Label]) -> "Targets":
        """A label that is not among `classes` is left out, so no prediction can match it."""
        number = {label: i for i, label in enumerate(classes)}
        ids = np.fromiter((number.get(label, -1) for label in examples.all_labels()), np.int32)
        rows = len(examples.labels)
        lengths = list(map(len, examples.labels)) if examples.multi_label else np.ones(rows, int)
        offsets = filter_ragged(offsets_of(lengths), ids >= 0)
        weights = np.ones(rows) if examples.weights is None else examples.weights
        return cls(ids[ids >= 0], offsets, (weights / weights.mean()).astype("f4"), len(classes))

    def __len__(self) -> int:
        return len(self.weights)

    def matrix(self, rows: Array) -> Array:
        """(rows, classes), boolean."""
        places, offsets = take_ragged(self.offsets, rows)
        marked = np.zeros((len(rows), self.class_count), bool)
        marked[np.repeat(np.arange(len(rows)), np.diff(offsets)), self.ids[places]] = True
        return marked

    def counts(self) -> Array:
        return np.bincount(self.ids, minlength=self.class_count)

    def weighted_counts(self) -> Array:
        weights = np.repeat(self.weights, np.diff(self.offsets))
        return np.bincount(self.ids, weights, self.class_count)


def check_class_count(classes: Sequence[Label], multi_label: bool) -> None:
    if len(classes) < (1 if multi_label else 2):
        found = f"Every row has the label {listing(classes)}" if classes else "No row has a label"
        raise TiercnnError(f"{found}, so there is nothing to tell apart. {_WRONG_COLUMN}")
    if len(classes) > MOST_CLASSES:
        raise TiercnnError(
            f"There are {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            + _WRONG_COLUMN
        )


def class_size_problem(targets: Targets, classes: Sequence[Label]) -> str | None:
    """Names the classes with very few rows, and refuses data that has nothing else."""
    counts = targets.counts()
    if (counts == 1).sum() > 0.9 * len(targets.ids):
        raise TiercnnError(
            f"All or nearly all of the {len(targets):,} rows are each a class of their own, so "
            f"there is nothing to learn. {_WRONG_COLUMN}"
        )
    thin = [classes[i] for i in np.flatnonzero((counts > 0) & (counts < _THIN_CLASS)).tolist()]
    if not thin:
        return None
    return f"Fewer than {_THIN_CLASS} rows have the label {listing(thin)}: add more if you can."


def class_weights(
    setting: str | Mapping[Any, float] | None, targets: Targets, classes: Sequence[Label]
) -> Floats:
    weights = np.ones(len(classes), np.float32)
    if isinstance(setting, Mapping):
        # By spelling too: the keys of a settings file are always strings.
        number = {key: i for i, label in enumerate(classes) for key in (str(label), label)}
        if unknown := [label for label in setting if label not in number]:
            raise TiercnnError(
                f"class_weight names {listing(unknown)}, but the labels are {listing(classes)}."
            )
        weights[[number[label] for label in setting]] = list(setting.values())
    elif setting == "balanced":
        counts = targets.weighted_counts()
        present = counts > 0
        weights[present] = counts[present].mean() / counts[present]
    return weights
