"""All that the rest of tiercnn asks of a task. The methods with a body suit any task of labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, offsets_of
from tiercnn.network.losses import smoothed
from tiercnn.tasks.evaluation import Evaluation, Record
from tiercnn.tasks.metrics import Counts
from tiercnn.tasks.targets import Label, Targets, check_label_counts, listed

_TEMPERATURES = np.geomspace(0.125, 8, 97)


class Calibration(NamedTuple):
    temperature: float = 1.0  # logits are divided by it
    thresholds: list[float] | None = None  # a probability for each label, if the task has them


class Validation(NamedTuple):
    """The rows that are scored and not learnt."""

    rows: Array  # in the corpus
    targets: Array  # (rows, labels)
    weights: Floats  # of rows
    class_weights: Floats
    metric: str  # the score that chooses an epoch or a threshold


@dataclass(frozen=True)
class Task(ABC):
    """A task has no state. A `column` holds a user's labels, one entry a row."""

    name: ClassVar[str]  # in a model file
    onnx_operator: ClassVar[str]  # that computes `output`
    headline_metrics: ClassVar[tuple[str, ...]]
    report_notes: ClassVar[Mapping[str, str]] = {}  # by the part of the HTML report
    exclusive: ClassVar[bool] = False  # a row's probabilities sum to 1
    fewest_labels: ClassVar[int] = 1
    labels_shown: ClassVar[int] = 1  # that a table of predictions leaves room for

    # Targets

    def all_labels(self, column: Iterable[Any]) -> Iterable[Label]:
        return chain.from_iterable(map(listed, column))

    def conformed(self, column: list[Any]) -> list[Any]:
        """A file's column in the form that this task takes."""
        return column

    def targets(self, column: Sequence[Any], labels: Sequence[Label], weights: Any) -> Targets:
        """A label that is not among `labels` is left out, so no prediction can match it."""
        number = {label: i for i, label in enumerate(labels)}
        ids = np.fromiter((number.get(label, -1) for label in self.all_labels(column)), np.int32)
        offsets = offsets_of(np.fromiter(map(len, map(listed, column)), np.int64))
        return Targets.of(ids, offsets, weights, len(labels))

    @abstractmethod
    def likeliest(self, probabilities: Mapping[Label, float]) -> Any:
        """The entry of a column that a soft label counts as. Refuses impossible probabilities."""

    def check_targets(self, targets: Targets, labels: Sequence[Label]) -> str | None:
        """Refuse targets that cannot be learnt, and return a warning about doubtful ones."""
        return check_label_counts(targets, labels, self.fewest_labels)

    # Loss

    @abstractmethod
    def prior_logits(self, prior: Array) -> Array:
        """The logits at which `output` gives these shares of the labels."""

    @abstractmethod
    def loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its gradient with respect to that row's logits."""

    def validation_loss(self, logits: Floats, held: Validation, smoothing: float = 0.0) -> float:
        targets = smoothed(held.targets.astype(np.float32), smoothing, held.class_weights)
        return float(np.average(self.loss(logits, targets)[0], weights=held.weights))

    # Output and decision

    @abstractmethod
    def output(self, logits: Array) -> Array:
        """(rows, labels): probabilities, from logits that are divided by the temperature."""

    def centred(self, logits: Array) -> Array:
        """The logits less any part that does not affect `output`."""
        return logits

    @abstractmethod
    def predict(self, outputs: Array, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        """Each row's answer, in the form of a column."""

    @abstractmethod
    def records(
        self, outputs: Array, labels: Sequence[Label], fitted: Calibration, min_probability: float
    ) -> list[Record]:
        """Each row's record, as `tiercnn predict` prints it."""

    def for_sklearn(self, column: list[Any], classes: Array) -> Any:
        """Predictions in the container that an estimator returns."""
        return column

    def absent_label_penalty(self, logits: Floats, absent: Array) -> Any:
        """What to take off the bias of each label that training had no row of."""
        return 0

    # Calibration

    def temperature(self, logits: Floats, held: Validation) -> float:
        """The divisor of the logits that gives the lowest validation loss."""
        # As in Platt's method, doubt one row, or a flawless validation would ask for certainty.
        doubt = 1 / (len(logits) + 2)
        losses = [self.validation_loss(logits / np.float32(t), held, doubt) for t in _TEMPERATURES]
        return float(_TEMPERATURES[np.argmin(losses)])

    def calibration(self, logits: Floats, held: Validation, temperature: float) -> Calibration:
        """The calibration that is fitted to validation rows."""
        return Calibration(temperature)

    def default_calibration(self, earlier: Calibration, label_count: int) -> Calibration:
        """The calibration without validation rows: an earlier one, extended to new labels."""
        return earlier

    # Metrics

    @abstractmethod
    def choose_metric(self, counts: Array, weighted: bool) -> str:
        """The validation metric, given each label's rows and whether there are class weights."""

    @abstractmethod
    def marks(self, logits: Floats, held: Validation) -> Array:
        """(rows, labels), boolean: the labels that validation rows are given."""

    def scores(self, logits: Floats, held: Validation) -> dict[str, float]:
        """The validation metrics, and "loss"."""
        counts = Counts.of(held.targets, self.marks(logits, held), held.weights)
        return {**counts.scores(), "loss": self.validation_loss(logits, held)}

    def evaluate(
        self, records: Iterable[Record], column: Sequence[Any], labels: Sequence[Label]
    ) -> Evaluation:
        """Score a model's records against the true labels."""
        return Evaluation(records, column, labels)
