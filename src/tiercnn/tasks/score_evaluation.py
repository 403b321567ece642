"""A model's predicted scores against the true ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tiercnn.arrays import Array
from tiercnn.tasks.bootstrap import score_intervals
from tiercnn.tasks.metrics import agreement


@dataclass(frozen=True)
class ScoreEvaluation:
    actual: Array
    predicted: Array

    @cached_property
    def report(self) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        scores, rows = agreement(self.actual, self.predicted), len(self.actual)
        return {"rows": rows, **scores, "intervals": score_intervals(self.actual, self.predicted)}
