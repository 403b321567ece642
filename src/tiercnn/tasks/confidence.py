"""How far a model's probabilities can be trusted.

An answer is a row's likeliest label or, from a multi-label model, each label that it gives.
"""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array

BINS = 15
THRESHOLDS = 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99
_LEVELS = np.arange(10_001) / 10_000


@dataclass(frozen=True)
class Answers:
    rows: Array
    probabilities: Array
    right: Array  # boolean
    row_count: int  # rows with no answer too

    def reliability(self) -> list[dict[str, float]]:
        """For each bin of equal width that has answers: their mean probability and accuracy."""
        bins = (np.ceil(self.probabilities * BINS).astype(int) - 1).clip(0, BINS - 1)
        return [
            {
                "probability": float(self.probabilities[bins == number].mean()),
                "accuracy": float(self.right[bins == number].mean()),
                "answers": int((bins == number).sum()),
            }
            for number in np.unique(bins)
        ]

    def calibration_error(self) -> float:
        gaps = (abs(x["probability"] - x["accuracy"]) * x["answers"] for x in self.reliability())
        return sum(gaps) / max(len(self.rows), 1)

    def at(self, threshold: float) -> dict[str, float | None]:
        """The share of rows that keep a label, and the share of kept answers that are right."""
        kept = self.probabilities >= threshold
        return {
            "min_probability": threshold,
            "coverage": len(np.unique(self.rows[kept])) / self.row_count,
            "accuracy": float(self.right[kept].mean()) if kept.any() else None,
        }

    def lowest_threshold(self, accuracy: float, weights: Array | None = None) -> float | None:
        """The one that keeps most at that accuracy, to four places. `weights` are of answers."""
        weights = np.ones(len(self.right)) if weights is None else weights
        levels = np.searchsorted(_LEVELS, self.probabilities, side="right") - 1
        given, right = (
            np.bincount(levels, x, len(_LEVELS))[::-1].cumsum()[::-1]
            for x in (weights, weights * self.right)
        )
        occurs = np.bincount(levels, weights, len(_LEVELS)) > 0
        if not len(reaching := np.flatnonzero(occurs & (right >= accuracy * given - 1e-9))):
            return None
        return float(_LEVELS[reaching[0]]) if given[reaching[0]] < given[0] else 0.0
