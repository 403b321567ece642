"""A model's predicted scores against the true ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.bootstrap import intervals_of
from tiercnn.tasks.metrics import agreement


@dataclass(frozen=True)
class ScoreEvaluation:
    actual: Array
    predicted: Array
    weights: Array | None = None

    @cached_property
    def report(self) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        rows = np.arange(len(self.actual))
        intervals = intervals_of(self.scores, len(rows))
        return {"rows": len(rows), **self.scores(rows), "intervals": intervals}

    def scores(self, rows: Array) -> dict[str, float]:
        weights = None if self.weights is None else self.weights[rows]
        return agreement(self.actual[rows], self.predicted[rows], weights)
