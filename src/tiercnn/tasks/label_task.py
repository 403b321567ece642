"""What the tasks of labels share."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from tiercnn.arrays import Array, Floats, offsets_of, unit_length
from tiercnn.network.losses import smoothed
from tiercnn.tasks.evaluation import Evaluation, Record
from tiercnn.tasks.metrics import Counts
from tiercnn.tasks.targets import Label, Targets, check_label_counts, listed
from tiercnn.tasks.task import Task, Validation


class LabelTask(Task):
    has_labels = True
    metrics = "accuracy", "macro_f1", "micro_f1"
    onnx_operator: ClassVar[str]  # that computes `output`
    report_notes: ClassVar[Mapping[str, str]] = {}  # by the part of the HTML report

    def all_labels(self, column: Iterable[Any]) -> Iterable[Label]:
        return chain.from_iterable(map(listed, column))

    def targets(self, column: Sequence[Any], labels: Sequence[Label], weights: Any) -> Targets:
        """A label that is not among `labels` is left out, so no prediction can match it."""
        number = {label: i for i, label in enumerate(labels)}
        ids = np.fromiter((number.get(label, -1) for label in self.all_labels(column)), np.int32)
        offsets = offsets_of(np.fromiter(map(len, map(listed, column)), np.int64))
        return Targets.of(ids, offsets, weights, len(labels))

    def truth(self, targets: Targets, rows: Array) -> Array:
        return targets.matrix(rows)

    def check_targets(self, targets: Targets, labels: Sequence[Label]) -> str | None:
        return check_label_counts(targets, labels, self.fewest_labels)

    def smoothed(self, targets: Floats, smoothing: float, class_weights: Floats) -> Floats:
        return smoothed(targets, smoothing, class_weights)

    def soft_targets(self, logits: Array) -> Array:
        return self.output(logits)

    def directions(self, targets: Floats) -> Floats:
        return unit_length(targets)

    def onnx_output(self, graph: Any, logits: str) -> tuple[str, type]:
        return getattr(graph, self.onnx_operator)(logits, output="probabilities"), np.float32

    def explained(self, label: Label, output: float, parts: Record) -> Record:
        return {"label": label, "probability": output, **parts}

    def fit_of(self, outputs: Array, column: Sequence[Any], labels: Sequence[Label]) -> Array:
        """The probability of the row's label; or of the least likely of its yes-or-no choices."""
        given = self.targets(column, labels, None).matrix(np.arange(len(column)))
        return np.asarray(
            np.where(given, outputs, 1 if self.exclusive else 1 - outputs).min(axis=1)
        )

    @abstractmethod
    def marks(self, logits: Floats, held: Validation) -> Array:
        """(rows, labels), boolean: the labels that validation rows are given."""

    def scores(self, logits: Floats, held: Validation) -> dict[str, float]:
        counts = Counts.of(held.targets, self.marks(logits, held), held.weights)
        return {**counts.scores(), "loss": self.validation_loss(logits, held)}

    def intervals(self, logits: Floats, held: Validation) -> dict[str, list[float]]:
        return Counts.of(held.targets, self.marks(logits, held), held.weights).intervals()

    def evaluate(
        self, records: Iterable[Record], column: Sequence[Any], labels: Sequence[Label]
    ) -> Evaluation:
        return Evaluation(records, column, labels)
