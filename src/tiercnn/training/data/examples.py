"""Labelled texts, as a user gives them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tiercnn.arrays import Array
from tiercnn.tasks import CLASSIFICATION
from tiercnn.tasks.targets import Label, Targets
from tiercnn.tasks.task import Task


@dataclass(frozen=True)
class Examples:
    texts: Iterable[str]  # can be iterated more than once
    labels: Sequence[Any]  # an entry a row, in the task's form
    task: Task = CLASSIFICATION
    weights: Array | None = None

    def all_labels(self) -> Iterable[Label]:
        return self.task.all_labels(self.labels)

    def label_set(self, known: Sequence[Label] = ()) -> list[Label]:
        """`known`, and then the other labels that occur: sorted, numbers first."""
        others = set(self.all_labels()) - set(known)
        return [*known, *sorted(others, key=lambda label: (isinstance(label, str), label))]

    def targets(self, labels: Sequence[Label]) -> Targets:
        return self.task.targets(self.labels, labels, self.weights)

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for text, label in zip(self.texts, self.labels, strict=True):
            digest.update(f"{len(text)} {text} {label!r}\n".encode(errors="surrogatepass"))
        if self.weights is not None:
            digest.update(self.weights.tobytes())
        return digest.hexdigest()
