"""Scoring each epoch on the validation rows, and choosing the best."""

from dataclasses import dataclass
from typing import Any

from tiercnn.arrays import Floats
from tiercnn.tasks.task import Task, Validation


@dataclass(frozen=True)
class Validator:
    task: Task
    held: Validation
    lenient: bool  # a later epoch wins if it is within a standard error of the top score
    stops_early: bool = False  # the user set `patience`, and so asked for a choice

    def scores(self, logits: Floats) -> dict[str, float]:
        """An epoch's scores, under their names in the history."""
        return {f"validation_{k}": v for k, v in self.task.scores(logits, self.held).items()}

    def best_epoch(self, history: list[dict[str, Any]]) -> int:
        """The last epoch with the top score. On few rows that would be luck, so it is the last."""
        if not self.held.can_choose:
            among = history if self.stops_early else history[-1:]
            return int(min(reversed(among), key=lambda x: x["validation_loss"])["epoch"])
        scores = {record["epoch"]: record[f"validation_{self.held.metric}"] for record in history}
        top = max(scores.values())
        least = top - self.lenient * (max(top * (1 - top), 0) / self.held.evidence) ** 0.5
        return int(max(epoch for epoch, score in scores.items() if score >= least))
