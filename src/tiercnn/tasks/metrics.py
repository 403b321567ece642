"""Precision, recall and F1 from yes-or-no matrices, for one label a row or several.

scikit-learn gives the same figures, but importing it takes longer than most evaluations.
"""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where there is nothing to divide by."""
    ratio: Array = numerator / np.where(denominator > 0, denominator, 1)
    return ratio


METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "micro_f1": "micro-F1"}
METRIC_NAMES |= {"pearson": "Pearson", "spearman": "Spearman", "mae": "MAE", "rmse": "RMSE"}
_FORMS = {"pearson": ".3f", "spearman": ".3f", "mae": ".4g", "rmse": ".4g"}


def figure(metric: str, value: float) -> str:
    return format(value, _FORMS.get(metric, ".1%"))


@dataclass(frozen=True)
class Counts:
    """Weighted counts: of rows, of rows that are wholly right, and by label."""

    rows: float
    right_rows: float
    hits: Array
    predicted: Array
    actual: Array

    @classmethod
    def of(cls, actual: Array, predicted: Array, weights: Array | None = None) -> "Counts":
        """From two boolean matrices (rows, labels)."""
        weights = np.ones(len(actual)) if weights is None else weights.astype(np.float64)
        marked = actual & predicted, predicted, actual
        by_label = (np.einsum("i,ij->j", weights, matrix) for matrix in marked)
        return cls(weights.sum(), weights[(actual == predicted).all(axis=1)].sum(), *by_label)

    @property
    def precision(self) -> Array:
        return _ratio(self.hits, self.predicted)

    @property
    def recall(self) -> Array:
        return _ratio(self.hits, self.actual)

    @property
    def f1(self) -> Array:
        return _ratio(2 * self.hits, self.predicted + self.actual)

    def scores(self) -> dict[str, float]:
        """Macro-F1 is over the labels that occur or are predicted."""
        marks = self.predicted + self.actual
        return {
            "accuracy": float(self.right_rows / self.rows),
            "macro_f1": float(self.f1.sum() / max(np.count_nonzero(marks), 1)),
            "micro_f1": float(_ratio(2 * self.hits.sum(), marks.sum())),
        }
