"""Judging an epoch on validation rows, and what is fitted to them: thresholds and temperature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import sigmoid
from tiercnn.network.losses import sigmoid_loss, smoothed, softmax_loss
from tiercnn.reports.metrics import Counts

_THRESHOLDS = np.arange(0.02, 0.99, 0.02)
_TEMPERATURES = np.geomspace(0.125, 8, 97)
_ROWS_FOR_OWN_THRESHOLD = 10
_ROWS_FOR_METRIC = 200


@dataclass(frozen=True)
class Judge:
    """Scores logits against the validation rows' labels."""

    actual: Array  # (rows, classes), boolean
    weights: Floats  # of rows
    class_weights: Floats
    multi_label: bool
    metric: str

    def scores(self, logits: Floats) -> dict[str, float]:
        if self.multi_label:
            predicted = sigmoid(logits) >= self.thresholds(logits)
        else:
            predicted = np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]
        return {**self._counts(predicted).scores(), "loss": self.loss(logits)}

    def best_epoch(self, history: list[dict[str, Any]], lenient: bool) -> int:
        """The last with the top score or, if `lenient`, within a standard error of it.

        On few rows a score is luck, so then the loss decides.
        """
        if len(self.actual) < _ROWS_FOR_METRIC:
            return int(min(reversed(history), key=lambda x: x["validation_loss"])["epoch"])
        scores = {record["epoch"]: record[f"validation_{self.metric}"] for record in history}
        top = max(scores.values())
        least = top - lenient * (max(top * (1 - top), 0) / len(self.actual)) ** 0.5
        return int(max(epoch for epoch, score in scores.items() if score >= least))

    def thresholds(self, logits: Floats) -> Array:
        """One threshold for all labels; for macro-F1, its own for each label with enough rows."""
        probabilities = sigmoid(logits)
        # Of equally good thresholds, the first is taken: the one nearest to a half.
        candidates = _THRESHOLDS[np.argsort(np.abs(_THRESHOLDS - 0.5), kind="stable")]
        counts = [self._counts(probabilities >= threshold) for threshold in candidates]
        shared = candidates[np.argmax([count.scores()[self.metric] for count in counts])]
        own = candidates[np.argmax([count.f1 for count in counts], axis=0)]
        enough = self.actual.sum(axis=0) >= _ROWS_FOR_OWN_THRESHOLD
        chosen: Array = np.where(enough & (self.metric == "macro_f1"), own, shared)
        return chosen

    def temperature(self, logits: Floats) -> float:
        """What to divide the logits by for the likeliest probabilities."""
        # As in Platt's method, doubt one row, or a flawless validation would ask for certainty.
        doubt = 1 / (len(logits) + 2)
        return float(min(_TEMPERATURES, key=lambda t: self.loss(logits / np.float32(t), doubt)))

    def _counts(self, predicted: Array) -> Counts:
        return Counts.of(self.actual, predicted, self.weights)

    def loss(self, logits: Floats, doubt: float = 0.0) -> float:
        loss = sigmoid_loss if self.multi_label else softmax_loss
        losses, _ = loss(
            logits, smoothed(self.actual.astype(np.float32), doubt, self.class_weights)
        )
        by_class = 1 if self.multi_label else self.class_weights[self.actual.argmax(axis=1)]
        return float(np.average(losses, weights=self.weights * by_class))


def choose_metric(counts: Array, multi_label: bool, weighted: bool) -> str:
    """Accuracy, unless it would reward ignoring small classes."""
    if weighted:
        return "macro_f1"
    if multi_label:
        return "micro_f1"
    return "macro_f1" if counts.max() > 0.7 * counts.sum() else "accuracy"
