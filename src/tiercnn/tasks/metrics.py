"""The scores: precision, recall and F1 for labels, and correlations and errors for numbers.

scikit-learn gives the same figures, but importing it takes longer than most evaluations.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where there is nothing to divide by."""
    ratio: Array = numerator / np.where(denominator > 0, denominator, 1)
    return ratio


METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "micro_f1": "micro-F1"}
METRIC_NAMES |= {"pearson": "Pearson", "spearman": "Spearman", "mae": "MAE", "rmse": "RMSE"}
_FORMS = {"pearson": ".3f", "spearman": ".3f", "mae": ".4g", "rmse": ".4g"}
Z_95 = 1.959964  # standard errors
_MOST_ROWS = 10_000  # of more, a bootstrap draws from so many, and its interval is scaled down


def figure(metric: str, value: float) -> str:
    return format(value, _FORMS.get(metric, ".1%"))


def with_interval(metric: str, scores: Mapping[str, Any]) -> str:
    """A score's name, figure and interval. Release 0.3 stored no intervals."""
    said = f"{METRIC_NAMES[metric]} {figure(metric, scores[metric])}"
    return (
        f"{said} ({span(metric, scores['intervals'][metric])})" if "intervals" in scores else said
    )


def span(metric: str, interval: Iterable[float]) -> str:
    return " to ".join(figure(metric, end) for end in interval)


def wilson(share: float, rows: float) -> list[float]:
    """The 95% interval of a share. Unlike a bootstrap's, it has width even if all is right."""
    added = Z_95**2 / rows
    margin = (added * share * (1 - share) + added**2 / 4) ** 0.5
    return [min(max((share + added / 2 + x) / (1 + added), 0), 1) for x in (-margin, margin)]


def intervals_of(
    scores: Callable[[Array], Mapping[str, float]], count: int, draws: int = 1000
) -> dict[str, list[float]]:
    """By a bootstrap: `scores` takes the numbers of some of the `count` rows, with repeats."""
    from scipy.stats import bootstrap

    def figures(rows: Array) -> Array:
        return np.array(list(scores(rows).values()), float)

    rng, rows = np.random.default_rng(0), np.arange(max(count, 2)) % count  # SciPy needs two
    whole, some = scores(rows), rows if count <= _MOST_ROWS else rng.permutation(rows)[:_MOST_ROWS]
    found = bootstrap([some], figures, n_resamples=draws, batch=50, method="percentile", rng=rng)
    shifts = (np.array(found.confidence_interval) - figures(some)) * (len(some) / len(rows)) ** 0.5
    return dict(zip(whole, (shifts + list(whole.values())).T.tolist(), strict=True))


def rows_behind_mean(rows_of_labels: Array) -> float:
    """The rows whose accuracy is as steady as a mean over these labels, which rare ones shake."""
    return float(len(rows_of_labels) ** 2 / (1 / rows_of_labels.clip(min=1)).sum())


@dataclass(frozen=True)
class Counts:
    """Weighted counts: of rows, of rows that are wholly right, and by label."""

    rows: float
    right_rows: float
    hits: Array
    predicted: Array
    actual: Array

    @classmethod
    def of(cls, actual: Array, predicted: Array, weights: Array | None = None) -> "Counts":
        """From two boolean matrices (rows, labels)."""
        weights = np.ones(len(actual)) if weights is None else weights.astype(np.float64)
        marked = actual & predicted, predicted, actual
        by_label = (np.einsum("i,ij->j", weights, matrix) for matrix in marked)
        return cls(weights.sum(), weights[(actual == predicted).all(axis=1)].sum(), *by_label)

    @property
    def precision(self) -> Array:
        return _ratio(self.hits, self.predicted)

    @property
    def recall(self) -> Array:
        return _ratio(self.hits, self.actual)

    @property
    def f1(self) -> Array:
        return _ratio(2 * self.hits, self.predicted + self.actual)

    def scores(self) -> dict[str, float]:
        """Macro-F1 is over the labels that occur or are predicted."""
        marks = self.predicted + self.actual
        return {
            "accuracy": float(self.right_rows / self.rows),
            "macro_f1": float(self.f1.sum() / max(np.count_nonzero(marks), 1)),
            "micro_f1": float(_ratio(2 * self.hits.sum(), marks.sum())),
        }

    def intervals(self) -> dict[str, list[float]]:
        """The 95% interval of each of `scores`, over the choice of rows."""
        marks = (self.predicted + self.actual) / 2
        rows = {"macro_f1": rows_behind_mean(marks[marks > 0])} if marks.any() else {}
        return {
            name: wilson(score, min(rows.get(name, self.rows), self.rows))
            for name, score in self.scores().items()
        }


def agreement(actual: Array, predicted: Array, weights: Array | None = None) -> dict[str, float]:
    from scipy.stats import rankdata

    errors = predicted - actual
    return {
        "pearson": _correlation(actual, predicted, weights),
        "spearman": _correlation(rankdata(actual), rankdata(predicted), weights),
        "mae": float(np.average(abs(errors), weights=weights)),
        "rmse": float(np.average(errors**2, weights=weights) ** 0.5),
    }


def _correlation(first: Array, second: Array, weights: Array | None) -> float:
    """Zero if either side does not vary."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    moments = np.cov(first / np.ptp(first), second / np.ptp(second), ddof=0, aweights=weights)
    return float(moments[0, 1] / (moments[0, 0] * moments[1, 1]) ** 0.5)
