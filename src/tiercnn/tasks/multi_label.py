"""Any number of labels a text: each has its own sigmoid and threshold."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import sigmoid
from tiercnn.network.losses import sigmoid_loss
from tiercnn.tasks.evaluation import Record
from tiercnn.tasks.label_task import LabelTask
from tiercnn.tasks.metrics import Counts
from tiercnn.tasks.targets import Label, listed
from tiercnn.tasks.task import Calibration, Validation

_THRESHOLDS = np.arange(0.02, 0.99, 0.02)
_SMOOTHING = 0.04  # on held-out GoEmotions rows it gains 0.1 of micro-F1; 0.02 and 0.06 gain less
_ROWS_FOR_OWN_THRESHOLD = 10
# On fewer validation rows, the threshold with the best score is mostly luck.
_ROWS_FOR_SEARCH = {"micro_f1": 300, "macro_f1": 100}


class MultiLabel(LabelTask):
    name = "multi-label"
    onnx_operator = "Sigmoid"
    headline_metrics = "micro_f1", "macro_f1", "accuracy"
    report_notes: ClassVar[Mapping[str, str]] = {
        "scores": "Accuracy is the share of texts whose labels are all right.",
        "confusions": "A mistake pairs a label that was missed with one that was wrongly given.",
    }
    labels_shown = 2
    rows_for_calibration = 15  # each has an answer for every label

    def conformed(self, column: list[Any]) -> list[Any]:
        return list(map(listed, column))

    def likeliest(self, probabilities: Mapping[Label, float]) -> Any:
        return [label for label, probability in probabilities.items() if probability >= 0.5]

    def prior_logits(self, prior: Array) -> Array:
        return np.asarray(np.log(prior / (1 - prior)))

    def loss(self, logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
        return sigmoid_loss(logits, targets)

    def output(self, logits: Array) -> Array:
        return sigmoid(logits)

    def predict(self, outputs: Array, labels: Sequence[Label], fitted: Calibration) -> list[Any]:
        return [record["label"] for record in self.records(outputs, labels, fitted, 0.0)]

    def records(
        self, outputs: Array, labels: Sequence[Label], fitted: Calibration, min_probability: float
    ) -> list[Record]:
        """The labels that reach their threshold and `min_probability`, likeliest first."""
        thresholds, records = np.maximum(np.array(fitted.thresholds), min_probability), []
        for row in outputs:
            passing = np.flatnonzero(row >= thresholds).tolist()
            passing.sort(key=row.__getitem__, reverse=True)
            chosen = [labels[i] for i in passing]
            records.append({"label": chosen, "probability": row[passing].tolist()})
        return records

    def no_answer(self) -> Record:
        """Not an empty list, which says that no label applies."""
        return {"label": None, "probability": None}

    def margins(self, outputs: Array, fitted: Calibration) -> Array:
        thresholds = np.array(fitted.thresholds)
        return np.asarray((abs(outputs - thresholds) / thresholds).min(axis=1))

    def calibration(self, logits: Floats, held: Validation, temperature: float) -> Calibration:
        """The thresholds move with the temperature, so that no decision does."""
        unscaled = self.prior_logits(self._thresholds(logits, held, temperature))
        return Calibration(temperature, sigmoid(unscaled / temperature).tolist())

    def default_calibration(self, earlier: Calibration, label_count: int) -> Calibration:
        known = earlier.thresholds or []
        usual = float(np.median(known or 0.5))
        return Calibration(earlier.temperature, known + [usual] * (label_count - len(known)))

    def choose_metric(self, counts: Array, weighted: bool) -> str:
        return "macro_f1" if weighted else "micro_f1"

    def marks(self, logits: Floats, held: Validation) -> Array:
        return sigmoid(held.known(logits)) >= self._thresholds(logits, held)

    def _thresholds(self, logits: Floats, held: Validation, temperature: float = 1.0) -> Array:
        """One threshold for all labels; for macro-F1, its own for each label with enough rows."""
        logits = held.known(logits)
        if len(logits) < _ROWS_FOR_SEARCH[held.metric]:
            return np.full(logits.shape[1], self._steady_threshold(logits, held, temperature))
        probabilities = sigmoid(logits)
        # Of equally good thresholds, the first is taken: the one nearest to a half.
        candidates = _THRESHOLDS[np.argsort(np.abs(_THRESHOLDS - 0.5), kind="stable")]
        counts = [Counts.of(held.targets, probabilities >= x, held.weights) for x in candidates]
        # The score is flat near its top, where a mean with its neighbours is less due to luck.
        nearness = np.exp(-(((candidates[:, None] - candidates) / _SMOOTHING) ** 2) / 2)
        scores = nearness @ [count.scores()[held.metric] for count in counts] / nearness.sum(axis=1)
        shared = candidates[np.argmax(scores.round(9))]
        own = candidates[np.argmax([count.f1 for count in counts], axis=0)]
        enough = held.targets.sum(axis=0) >= _ROWS_FOR_OWN_THRESHOLD
        return np.asarray(np.where(enough & (held.metric == "macro_f1"), own, shared))

    def _steady_threshold(self, logits: Floats, held: Validation, temperature: float) -> float:
        """Between two estimates. For calibrated probabilities, the best is half of the best F1."""
        even = break_even(logits, float(held.targets.sum()))
        f1 = Counts.of(held.targets, sigmoid(logits) >= even, held.weights).scores()["micro_f1"]
        both = self.prior_logits(np.array([even, f1 / 2 or even])) * [1, temperature]
        return float(sigmoid(both.mean(keepdims=True))[0])


def break_even(logits: Array, labels: float) -> float:
    """The threshold that gives so many labels in all.

    For the count of the true ones, precision equals recall there, which is near the best F1.
    """
    ranked, count = np.sort(logits.astype(np.float64), axis=None)[::-1], round(labels)
    if not 0 < count < len(ranked):
        return 0.5
    return float(sigmoid(ranked[count - 1 : count + 1].mean(keepdims=True))[0].clip(1e-4, 0.99))
