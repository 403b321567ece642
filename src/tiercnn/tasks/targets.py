"""Labels as class numbers, and the checks that they can be learnt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, Offsets, filter_ragged, offsets_of, take_ragged
from tiercnn.errors import TiercnnError, listing

Label = str | int | float | bool

MOST_CLASSES = 20_000
_THIN_CLASS = 5
_WRONG_COLUMN = "If the wrong column was read as the label, name the right one with --label."


def listed(entry: Any) -> list[Any]:
    """One row's labels as a list, whether it has a list, one or none."""
    return entry if isinstance(entry, list) else [] if entry is None else [entry]


def sorted_labels(labels: Iterable[Label]) -> list[Label]:
    """Numbers first, and then strings."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


@dataclass(frozen=True)
class Targets:
    """Each row's class numbers, ragged, and its weight. With `soft`, they are its likeliest."""

    ids: Ids
    offsets: Offsets
    weights: Floats  # their mean is 1
    class_count: int
    soft: Floats | None = None  # (rows, classes): the probabilities, or standardised scores
    unknown: Array | None = None  # (rows, classes): where a row does not say. Nothing learns those.

    @classmethod
    def of(cls, ids: Ids, offsets: Offsets, weights: Array | None, class_count: int) -> "Targets":
        """Negative ids are left out."""
        weights = np.ones(len(offsets) - 1) if weights is None else weights
        scaled = (weights / (weights.mean() if len(weights) else 1)).astype(np.float32)
        return cls(ids[ids >= 0], filter_ragged(offsets, ids >= 0), scaled, class_count)

    def __len__(self) -> int:
        return len(self.weights)

    def matrix(self, rows: Array) -> Array:
        """(rows, classes), boolean."""
        places, offsets = take_ragged(self.offsets, rows)
        marked = np.zeros((len(rows), self.class_count), bool)
        marked[np.repeat(np.arange(len(rows)), np.diff(offsets)), self.ids[places]] = True
        return marked

    def probabilities(self, rows: Array) -> Floats:
        """(rows, classes): what the loss aims at."""
        return self.matrix(rows).astype(np.float32) if self.soft is None else self.soft[rows]

    def present(self) -> Array:
        """Marks the classes that some row has, wholly or in part."""
        return self.counts() > 0 if self.soft is None else np.asarray(self.soft.any(axis=0))

    def extended(self, soft: Floats, exclusive: bool) -> "Targets":
        """With more rows, of these probabilities."""
        marks = np.eye(soft.shape[1], dtype=bool)[soft.argmax(axis=1)] if exclusive else soft >= 0.5
        ids = np.r_[self.ids, np.nonzero(marks)[1]].astype(np.int32)
        offsets = offsets_of(np.r_[np.diff(self.offsets), marks.sum(axis=1)])
        weights = np.r_[self.weights, np.ones(len(soft))]
        soft = np.concatenate([self.probabilities(np.arange(len(self))), soft])
        more = [(0, len(marks)), (0, 0)]
        unknown = None if self.unknown is None else np.pad(self.unknown, more)
        return replace(
            Targets.of(ids, offsets, weights, self.class_count), soft=soft, unknown=unknown
        )

    def counts(self) -> Array:
        return np.bincount(self.ids, minlength=self.class_count)

    def weighted_counts(self) -> Array:
        if self.soft is not None:
            return np.asarray(np.einsum("i,ij->j", self.weights, self.soft, dtype=np.float64))
        weights = np.repeat(self.weights, np.diff(self.offsets))
        return np.bincount(self.ids, weights, self.class_count)


def is_lopsided(counts: Array) -> bool:
    """Whether one class has most of the rows, so that accuracy says little of the others."""
    return bool(counts.max() > 0.7 * counts.sum())


def check_label_counts(targets: Targets, classes: Sequence[Label], fewest: int) -> str | None:
    """Refuse too few, too many or only tiny classes. Return a warning that names small ones."""
    if len(classes) < fewest:
        found = f"Every row has the label {listing(classes)}" if classes else "No row has a label"
        raise TiercnnError(f"{found}, so there is nothing to tell apart. {_WRONG_COLUMN}")
    if len(classes) > MOST_CLASSES:
        raise TiercnnError(
            f"There are {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            + _WRONG_COLUMN
        )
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
