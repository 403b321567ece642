"""One label a text: labels compete through a softmax."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError
from tiercnn.network.activations import softmax
from tiercnn.network.losses import softmax_loss
from tiercnn.tasks.evaluation import Record
from tiercnn.tasks.label_task import LabelTask
from tiercnn.tasks.targets import Label, is_lopsided
from tiercnn.tasks.task import Calibration, Validation

_ROUNDING = 0.02  # by which a soft label's sum may miss 1
_ROWS_FOR_ABSENT_LABEL = 0.005  # the share that each may still take


class Classification(LabelTask):
    name = "single-label"
    onnx_operator = "Softmax"
    headline_metrics = "accuracy", "macro_f1"
    exclusive = True
    fewest_labels = 2

    def likeliest(self, probabilities: Mapping[Label, float]) -> Any:
        if abs((total := sum(probabilities.values())) - 1) > _ROUNDING:
            raise TiercnnError(f"sum to {total:.4g}, not 1")
        return max(probabilities, key=probabilities.__getitem__)

    def prior_logits(self, prior: Array) -> Array:
        return np.asarray(np.log(prior * len(prior)))

    def loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        return softmax_loss(logits, targets)

    def validation_loss(self, logits: Floats, held: Validation, smoothing: float = 0.0) -> float:
        weights = held.weights * held.class_weights[held.targets.argmax(axis=1)]
        return super().validation_loss(logits, held._replace(weights=weights), smoothing)

    def output(self, logits: Array) -> Array:
        return softmax(logits)

    def centred(self, logits: Array) -> Array:
        return np.asarray(logits - logits.mean(axis=1, keepdims=True))

    def predict(self, outputs: Array, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        chosen = _chosen(outputs, fitted).tolist()
        return [labels[i] if i >= 0 else None for i in chosen]

    def decide(self, logits: Floats, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        if fitted.thresholds:
            return super().decide(logits, labels, fitted)
        return [labels[i] for i in logits.argmax(axis=1).tolist()]  # a softmax keeps their order

    def records(
        self, outputs: Array, labels: Sequence[Label], fitted: Calibration, min_probability: float
    ) -> list[Record]:
        chosen = _chosen(outputs, fitted)
        own = np.where(chosen < 0, outputs.max(axis=1), outputs[np.arange(len(chosen)), chosen])
        return [
            {"label": labels[i] if i >= 0 and p >= min_probability else None, "probability": p}
            for i, p in zip(chosen.tolist(), own.tolist(), strict=True)
        ]

    def margins(self, outputs: Array, fitted: Calibration) -> Array:
        return np.asarray(np.ptp(np.partition(outputs, -2)[:, -2:], axis=1))

    def for_sklearn(self, column: list[Any], classes: Array) -> Any:
        return np.array(column, classes.dtype)

    def absent_label_penalty(self, logits: Floats, absent: Array) -> Any:
        """Just enough that it takes few rows from the labels that are present."""
        leads = logits[:, absent] - logits[:, ~absent].max(axis=1, keepdims=True)
        return np.quantile(leads, 1 - _ROWS_FOR_ABSENT_LABEL, axis=0).clip(min=0)

    def choose_metric(self, counts: Array, weighted: bool) -> str:
        """Accuracy, unless it would reward ignoring small classes."""
        return "macro_f1" if weighted or is_lopsided(counts) else "accuracy"

    def marks(self, logits: Floats, held: Validation) -> Array:
        return np.asarray(np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None])


def _chosen(outputs: Array, fitted: Calibration) -> Array:
    """The likeliest label that reaches its threshold, else the likeliest with none, else -1."""
    if not fitted.thresholds:
        return np.asarray(outputs.argmax(axis=1))
    least = np.array(fitted.thresholds)
    ranks = np.where(np.isnan(least), outputs, np.where(outputs >= least, 2 + outputs, -1))
    return np.where(ranks.max(axis=1) < 0, -1, ranks.argmax(axis=1))
