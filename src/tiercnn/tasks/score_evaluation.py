"""A model's predicted scores against the true ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array


@dataclass(frozen=True)
class ScoreEvaluation:
    actual: Array
    predicted: Array

    @property
    def report(self) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        return {"rows": len(self.actual), **agreement(self.actual, self.predicted)}


def agreement(actual: Array, predicted: Array, weights: Array | None = None) -> dict[str, float]:
    errors = predicted - actual
    return {
        "pearson": _correlation(actual, predicted, weights),
        "spearman": _correlation(_ranks(actual), _ranks(predicted), weights),
        "mae": float(np.average(abs(errors), weights=weights)),
        "rmse": float(np.average(errors**2, weights=weights) ** 0.5),
    }


def _correlation(first: Array, second: Array, weights: Array | None) -> float:
    """Zero if either side does not vary."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    moments = np.cov(first / np.ptp(first), second / np.ptp(second), ddof=0, aweights=weights)
    return float(moments[0, 1] / (moments[0, 0] * moments[1, 1]) ** 0.5)


def _ranks(values: Array) -> Array:
    """Ties share their mean rank. Importing scipy.stats takes longer than most evaluations."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[place])
