"""The `target` of `evaluate --target-accuracy`: a threshold, and what it keeps."""

from typing import Any

import numpy as np

from tiercnn.tasks.bootstrap import middle
from tiercnn.tasks.confidence import Answers
from tiercnn.tasks.metrics import wilson

_DRAWS = 400


def target_report(answers: Answers, accuracy: float) -> dict[str, Any]:
    """`kept_interval` is a bootstrap that chooses the threshold anew in each draw."""
    surest = np.full(answers.row_count, -1.0)
    np.maximum.at(surest, answers.rows, answers.probabilities)
    rng, rows, shares = np.random.default_rng(0), answers.row_count, []
    for _ in range(_DRAWS):
        weights = np.bincount(rng.integers(rows, size=rows), minlength=rows)
        drawn = answers.lowest_threshold(accuracy, weights[answers.rows])
        shares.append(0 if drawn is None else np.average(surest >= drawn, weights=weights))
    report: dict[str, Any] = {"asked": accuracy, "threshold": None, "kept": 0.0, "accuracy": None}
    report |= {"kept_interval": middle(np.array(shares)), "accuracy_interval": None}
    if (threshold := answers.lowest_threshold(accuracy)) is None:
        return report
    right = answers.right[answers.probabilities >= threshold]
    return report | {
        "threshold": threshold,
        "kept": float((surest >= threshold).mean()),
        "accuracy": float(right.mean()),
        "accuracy_interval": wilson(float(right.mean()), len(right)),
    }
