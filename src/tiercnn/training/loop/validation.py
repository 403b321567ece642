"""Scoring each epoch on the validation rows, and choosing the best."""

from dataclasses import dataclass
from typing import Any

from tiercnn.arrays import Floats
from tiercnn.tasks.task import Task, Validation

_ROWS_FOR_METRIC = 200


@dataclass(frozen=True)
class Validator:
    task: Task
    held: Validation
    lenient: bool  # a later epoch wins if it is within a standard error of the top score

    def scores(self, logits: Floats) -> dict[str, float]:
        """An epoch's scores, under their names in the history."""
        return {f"validation_{k}": v for k, v in self.task.scores(logits, self.held).items()}

    def best_epoch(self, history: list[dict[str, Any]]) -> int:
        """The last epoch with the top score. On few rows a score is luck, so the loss decides."""
        rows = len(self.held.rows)
        if rows < _ROWS_FOR_METRIC:
            return int(min(reversed(history), key=lambda x: x["validation_loss"])["epoch"])
        scores = {record["epoch"]: record[f"validation_{self.held.metric}"] for record in history}
        top = max(scores.values())
        least = top - self.lenient * (max(top * (1 - top), 0) / rows) ** 0.5
        return int(max(epoch for epoch, score in scores.items() if score >= least))
