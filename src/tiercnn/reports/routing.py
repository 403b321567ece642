"""The `target` of `evaluate --target-accuracy`: a threshold, and what it keeps."""

from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.confidence import Answers
from tiercnn.tasks.metrics import intervals_of, wilson

_DRAWS = 400


def target_report(answers: Answers, accuracy: float) -> dict[str, Any]:
    """`kept_interval` is a bootstrap that chooses the threshold anew in each draw."""
    surest = np.full(answers.row_count, -1.0)
    np.maximum.at(surest, answers.rows, answers.probabilities)

    def kept(rows: Array) -> dict[str, float]:
        weights = np.bincount(rows, minlength=answers.row_count)
        least = answers.lowest_threshold(accuracy, weights[answers.rows])
        return {"kept_interval": 0 if least is None else float((surest[rows] >= least).mean())}

    report: dict[str, Any] = {"asked": accuracy, "threshold": None, "kept": 0.0, "accuracy": None}
    report |= intervals_of(kept, answers.row_count, _DRAWS) | {"accuracy_interval": None}
    if (threshold := answers.lowest_threshold(accuracy)) is None:
        return report
    right = answers.right[answers.probabilities >= threshold]
    return report | {
        "threshold": threshold,
        "kept": float((surest >= threshold).mean()),
        "accuracy": float(right.mean()),
        "accuracy_interval": wilson(float(right.mean()), len(right)),
    }
