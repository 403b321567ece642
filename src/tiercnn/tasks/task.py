"""All that the rest of tiercnn asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.tasks.evaluation import Evaluation, Record, ScoreEvaluation
from tiercnn.tasks.metrics import rows_behind_mean
from tiercnn.tasks.targets import Label, Targets

ROWS_TO_CHOOSE = 200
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
    unknown: Array | None = None  # (rows, labels): where a row does not say

    def known(self, logits: Floats) -> Floats:
        """The logits, with a sure no where the truth is unknown, which then adds no loss."""
        return logits if self.unknown is None else np.where(self.unknown, np.float32(-80), logits)

    @property
    def evidence(self) -> float:
        """The rows that the metric rests on. Macro-F1 is only as sure as its rare labels allow."""
        if self.metric != "macro_f1":
            return len(self.rows)
        return min(rows_behind_mean(self.targets.sum(axis=0)), len(self.rows))

    @property
    def can_choose(self) -> bool:
        """Whether the best of several scores on these rows is more than luck."""
        return self.evidence >= ROWS_TO_CHOOSE


@dataclass(frozen=True)
class Task(ABC):
    """A `column` holds a user's labels or scores, one entry a row. `labels` name the outputs."""

    name: ClassVar[str]  # in a model file
    has_labels: ClassVar[bool]  # and so probabilities
    metrics: ClassVar[tuple[str, ...]]
    headline_metrics: ClassVar[tuple[str, ...]]
    exclusive: ClassVar[bool] = False  # a row's probabilities sum to 1
    fewest_labels: ClassVar[int] = 1
    labels_shown: ClassVar[int] = 1  # that a table of predictions leaves room for
    rows_for_calibration: ClassVar[int] = 100

    # What a task learns of the data, and keeps in the model file

    def fitted_to(self, column: Sequence[Any], earlier: "Task | None") -> Self:
        """The task for this training data. `earlier` is that of the model which is trained on."""
        return self

    def tensors(self) -> dict[str, Array]:
        return {}

    def restored(self, tensors: Mapping[str, Array]) -> Self:
        return self

    # Targets

    @abstractmethod
    def all_labels(self, column: Iterable[Any]) -> Iterable[Label]: ...

    def conformed(self, column: list[Any]) -> list[Any]:
        """A file's column in the form that this task takes."""
        return column

    @abstractmethod
    def targets(self, column: Sequence[Any], labels: Sequence[Label], weights: Any) -> Targets: ...

    @abstractmethod
    def truth(self, targets: Targets, rows: Array) -> Array:
        """(rows, labels): what validation compares with."""

    @abstractmethod
    def likeliest(self, probabilities: Mapping[Label, float]) -> Any:
        """The entry of a column that a soft label counts as. Refuses impossible probabilities."""

    @abstractmethod
    def check_targets(self, targets: Targets, labels: Sequence[Label]) -> str | None:
        """Refuse targets that cannot be learnt, and return a warning about doubtful ones."""

    # Loss

    @abstractmethod
    def prior_logits(self, prior: Array) -> Array:
        """The logits at which `output` gives these shares of the labels."""

    @abstractmethod
    def smoothed(self, targets: Floats, smoothing: float, class_weights: Floats) -> Floats: ...

    @abstractmethod
    def loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its gradient with respect to that row's logits."""

    def validation_loss(self, logits: Floats, held: Validation, smoothing: float = 0.0) -> float:
        targets = self.smoothed(held.targets.astype(np.float32), smoothing, held.class_weights)
        targets = targets if held.unknown is None else targets * ~held.unknown
        return float(np.average(self.loss(held.known(logits), targets)[0], weights=held.weights))

    # Teaching

    @abstractmethod
    def soft_targets(self, logits: Array) -> Array:
        """The targets for which these logits have the least loss."""

    @abstractmethod
    def directions(self, targets: Floats) -> Floats:
        """A unit vector a row. Their cosines say how alike the rows' targets are."""

    # Output and decision

    @abstractmethod
    def output(self, logits: Array) -> Array:
        """(rows, labels): probabilities or scores, from logits over the temperature."""

    def calibrated(self, logits: Floats, fitted: Calibration) -> Array:
        return self.output(logits.astype(np.float64) / fitted.temperature)

    @abstractmethod
    def onnx_output(self, graph: Any, logits: str) -> tuple[str, type]:
        """Append `output` to the graph. Returns its name and its type."""

    def centred(self, logits: Array) -> Array:
        """The logits less any part that does not affect `output`."""
        return logits

    def share_unit(self, fitted: Calibration) -> float:
        """What one logit is in an explanation."""
        return 1.0

    @abstractmethod
    def explained(self, label: Label, output: float, parts: Record) -> Record:
        """An explanation's record, from one output and the parts of its logit."""

    @abstractmethod
    def predict(self, outputs: Array, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        """Each row's answer, in the form of a column."""

    def decide(self, logits: Floats, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        """As `predict`, from the logits."""
        return self.predict(self.calibrated(logits, fitted), labels, fitted)

    @abstractmethod
    def records(
        self, outputs: Array, labels: Sequence[Label], fitted: Calibration, min_probability: float
    ) -> list[Record]:
        """Each row's record, as `tiercnn predict` prints it."""

    def no_answer(self) -> Record:
        """What replaces the answer in a record, for a text that is refused."""
        return {"label": None}

    def for_sklearn(self, column: list[Any], classes: Array) -> Any:
        """Predictions in the container that a classifier returns."""
        return column

    def absent_label_penalty(self, logits: Floats, absent: Array) -> Any:
        """What to take off the bias of each label that training had no row of."""
        return 0

    # Choosing and checking labels

    def margins(self, outputs: Array, fitted: Calibration) -> Array:
        """How far each row is from another answer. All zero if the task cannot tell."""
        return np.zeros(len(outputs))

    @abstractmethod
    def fit_of(self, outputs: Array, column: Sequence[Any], labels: Sequence[Label]) -> Array:
        """A number for how each row's entry agrees with its outputs."""

    def probability_of_fit(self, fit: Array) -> Array:
        """From all rows' `fit_of`, the probability of each entry."""
        return fit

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
    def scores(self, logits: Floats, held: Validation) -> dict[str, float]:
        """The validation metrics, and "loss"."""

    @abstractmethod
    def intervals(self, logits: Floats, held: Validation) -> dict[str, list[float]]:
        """The 95% interval of each validation metric."""

    @abstractmethod
    def evaluate(
        self, records: Iterable[Record], column: Sequence[Any], labels: Sequence[Label]
    ) -> Evaluation | ScoreEvaluation:
        """Score a model's records against the true column."""
