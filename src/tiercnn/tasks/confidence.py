"""How far a model's probabilities can be trusted.

An answer is a row's likeliest label or, from a multi-label model, each label that it gives.
"""

from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array

BINS = 15
THRESHOLDS = 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99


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
