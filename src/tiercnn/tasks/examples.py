"""Labelled texts, as a user gives them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, groupby
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError
from tiercnn.randomness import Stream, generator
from tiercnn.tasks import CLASSIFICATION
from tiercnn.tasks.folds import deal_folds, text_keys
from tiercnn.tasks.targets import Label, Targets, sorted_labels
from tiercnn.tasks.task import Task


@dataclass(frozen=True)
class Reiterable:
    """Texts that can be iterated more than once, without a copy of them."""

    source: Callable[[], Iterator[str]]

    def __iter__(self) -> Iterator[str]:
        return self.source()


@dataclass(frozen=True)
class Examples:
    texts: Iterable[str]  # can be iterated more than once
    labels: Sequence[Any]  # an entry a row, in the task's form
    task: Task = CLASSIFICATION
    weights: Array | None = None
    soft: Mapping[int, Mapping[Label, float]] = field(default_factory=dict)  # by row, if it has one
    # If the rows are parts of the user's texts: the key of each one's text, or 0 for a made row.
    owners: Array | None = None

    @classmethod
    def of(cls, texts: Iterable[str], column: list[Any], task: Task) -> "Examples":
        """An entry of `column` may be a soft label: a mapping from label to probability."""
        soft = {row: entry for row, entry in enumerate(column) if isinstance(entry, Mapping)}
        hard = column.copy()
        for row, probabilities in soft.items():
            try:
                given = probabilities.values()
                if not all(isinstance(x, Real) and 0 <= float(x) <= 1 for x in given):
                    raise TiercnnError("are not all numbers from 0 to 1")
                hard[row] = task.likeliest(probabilities)
            except TiercnnError as fault:
                shown = str(dict(probabilities))[:200]
                raise TiercnnError(
                    f"The probabilities {shown} of labelled row {row + 1:,} {fault}."
                ) from None
        return cls(texts, task.conformed(hard), task, soft=soft)

    def folds(self, labels: Sequence[Label], count: int, seed: int) -> Array:
        """Each row's fold, stratified. Copies of a text are in one, so there may be fewer."""
        rng = generator(seed, Stream.FOLDS)
        return deal_folds(text_keys(self.texts), self.targets(labels), count, rng)

    def subset(self, marks: Array) -> "Examples":
        rows = np.flatnonzero(marks).tolist()
        soft = {new: self.soft[row] for new, row in enumerate(rows) if row in self.soft}
        weights = None if self.weights is None else self.weights[rows]
        texts = Reiterable(lambda: compress(self.texts, marks))
        return Examples(texts, [self.labels[row] for row in rows], self.task, weights, soft)

    def own_texts(self) -> Iterator[str]:
        """The user's texts, put together again."""
        if self.owners is None:
            return iter(self.texts)
        parts = (pair for pair in zip(self.owners, self.texts, strict=True) if pair[0])
        return (" ".join(text for _, text in own) for _, own in groupby(parts, itemgetter(0)))

    def all_labels(self) -> Iterable[Label]:
        return chain(self.task.all_labels(self.labels), *self.soft.values())

    def label_set(self, known: Sequence[Label] = (), more: Iterable[Label] = ()) -> list[Label]:
        """`known`, and then the labels that occur or are among `more`: sorted, numbers first."""
        others = {*self.all_labels(), *more} - set(known)
        return [*known, *sorted_labels(others)]

    def targets(self, labels: Sequence[Label]) -> Targets:
        targets = self.task.targets(self.labels, labels, self.weights)
        if not self.soft:
            return targets
        matrix = targets.probabilities(np.arange(len(targets)))
        for row, given in self.soft.items():
            total = sum(given.values()) if self.task.exclusive else 1
            matrix[row] = [given.get(label, 0) / total for label in labels]
        if not (lacking := self.unknown()):
            return replace(targets, soft=matrix)
        unknown = np.zeros(matrix.shape, bool)
        for row, unstated in lacking.items():
            unknown[row] = [label in unstated for label in labels]
        # A teacher needs a number there, and the label's share says least.
        shares = matrix.sum(axis=0) / (~unknown).sum(axis=0).clip(min=1)
        return replace(
            targets, soft=np.where(unknown, shares.astype("f4"), matrix), unknown=unknown
        )

    def unknown(self) -> dict[int, set[Label]]:
        """By row: the labels that it leaves out, though other rows deny them with a 0."""
        if self.task.exclusive:
            return {}
        denied = {label for given in self.soft.values() for label, p in given.items() if p == 0}
        return {
            row: denied - given.keys()
            for row, given in self.soft.items()
            if not denied <= given.keys()
        }

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for text, label in zip(self.texts, self.labels, strict=True):
            digest.update(f"{len(text)} {text} {label!r}\n".encode(errors="surrogatepass"))
        if self.soft:
            digest.update(ascii(self.soft).encode())
        if self.weights is not None:
            digest.update(self.weights.tobytes())
        return digest.hexdigest()
