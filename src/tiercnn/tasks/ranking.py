"""One class against the rest, at every threshold: precision, recall, and the choice of one."""

from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.metrics import wilson

_DRAWS = 400


class Curve(NamedTuple):
    """A point for each distinct probability, from the highest down."""

    thresholds: Array
    given: Array  # the rows that reach it
    hits: Array  # those of them that have the class

    @classmethod
    def of(cls, probabilities: Array, is_positive: Array) -> "Curve":
        negated, level = np.unique(-probabilities, return_inverse=True)
        return cls(-negated, np.bincount(level).cumsum(), np.bincount(level, is_positive).cumsum())

    @property
    def precision(self) -> Array:
        return np.asarray(self.hits / self.given)

    @property
    def recall(self) -> Array:
        return np.asarray(self.hits / max(self.hits[-1], 1))

    def average_precision(self) -> float | None:
        """None if no row has the class."""
        steps = np.diff(self.recall, prepend=0)
        return float(steps @ self.precision) if self.hits[-1] else None

    def point_for(self, metric: str, least: float) -> int | None:
        """The best in the other metric, of the points whose "precision" or "recall" is so high."""
        reaching = np.flatnonzero((getattr(self, metric) >= least - 1e-12) & (self.hits > 0))
        if not len(reaching):
            return None
        other = self.recall if metric == "precision" else self.precision
        return int(reaching[other[reaching].argmax()])

    def round_threshold(self, point: int) -> float:
        """The number of fewest digits that the same rows reach."""
        top, below = np.append(self.thresholds, -1)[point : point + 2].tolist()
        rounded = (np.floor(top * 10.0**digits) / 10.0**digits for digits in range(1, 17))
        return float(next((x for x in rounded if below < x <= top), top))


def threshold_report(
    probabilities: Array, is_positive: Array, metric: str, least: float
) -> dict[str, Any]:
    """The threshold at which "precision" or "recall" reaches `least`, and what it gives."""
    curve, rng = Curve.of(probabilities, is_positive), np.random.default_rng(0)
    names = "threshold", "precision", "recall"
    report = {"metric": metric, "asked": least} | dict.fromkeys(names)
    if (point := curve.point_for(metric, least)) is None:
        return report | {f"{name}_interval": None for name in names}
    # A bootstrap that chooses anew. A Poisson count for each point stands in for drawing rows.
    hits, misses, chosen = (
        np.diff(curve.hits, prepend=0),
        np.diff(curve.given - curve.hits, prepend=0),
        [],
    )
    for _ in range(_DRAWS):
        found = rng.poisson(hits).cumsum()
        drawn = Curve(curve.thresholds, (found + rng.poisson(misses).cumsum()).clip(min=1), found)
        at = drawn.point_for(metric, least)
        chosen.append(1.0 if at is None else curve.thresholds[at])
    precision, recall = float(curve.precision[point]), float(curve.recall[point])
    return report | {
        "threshold": curve.round_threshold(point),
        "precision": precision,
        "recall": recall,
        "threshold_interval": np.quantile(chosen, [0.025, 0.975]).tolist(),
        "precision_interval": wilson(precision, int(curve.given[point])),
        "recall_interval": wilson(recall, int(curve.hits[-1])),
    }
