"""The geometry of the report's charts. The templates draw it as SVG."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Floats, unit_length
from tiercnn.tasks.evaluation import Evaluation
from tiercnn.tasks.metrics import METRIC_NAMES
from tiercnn.tasks.targets import Label

MOST_MATRIX_LABELS = 100

Points = list[tuple[float, float]]


class Scale(NamedTuple):
    title: str
    form: str = "{:.0%}"  # of a tick
    least_step: float = 0.01


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    form: str  # of a tick

    @classmethod
    def covering(cls, scale: Scale, values: Sequence[float]) -> "Axis":
        """At most seven ticks, 1, 2 or 5 times a power of ten apart."""
        low, high = min(values), max(values)
        steps = (scale.least_step * 10**power * n for power in range(40) for n in (1, 2, 5))
        step = next(step for step in steps if high - low <= 5 * step)
        first, last = np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)
        ticks = np.arange(min(first, last - 1), last + 1) * step
        return cls(scale.title, ticks.tolist(), scale.form)

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: dict[str, Points]

    @classmethod
    def of(cls, lines: dict[str, Points], x: Scale, y: Scale) -> "Chart | None":
        """A chart whose axes cover the lines, or None if they have no point."""
        lines = {name: points for name, points in lines.items() if points}
        if not lines:
            return None
        xs, ys = zip(*(point for points in lines.values() for point in points), strict=True)
        return cls(Axis.covering(x, xs), Axis.covering(y, ys), lines)


def learning_curves(training: dict[str, Any], metrics: Sequence[str], form: str) -> list[Chart]:
    def line(key: str) -> Points:
        return [(x["epoch"], x[key]) for x in training.get("history", []) if key in x]

    epochs = Scale("epoch", "{:.0f}", 1)
    losses = {"training": line("loss"), "validation": line("validation_loss")}
    scores: dict[str, Points] = {}
    for key in metrics:
        if (points := line(f"validation_{key}")) not in scores.values():
            scores[METRIC_NAMES[key]] = points
    charts = [
        Chart.of(losses, epochs, Scale("loss", "{:.2f}")),
        Chart.of(scores, epochs, Scale("validation score", form)),
    ]
    return [chart for chart in charts if chart]


def confusion_matrix(scored: Evaluation, labels: list[Label]) -> Any:
    """The labels shown (at most the 100 most confused) and the cells that are not empty."""
    actual, predicted, counts = scored.actual, scored.predicted, scored.confusions.copy()
    errors: Counter[Label] = Counter()
    for (missed, wrong), count in counts.items():
        errors.update({missed: count, wrong: count})
    chosen = set(sorted(labels, key=lambda label: -errors[label])[:MOST_MATRIX_LABELS])
    shown = [label for label in labels if label in chosen]
    place = {label: i for i, label in enumerate(shown)}
    totals = Counter(label for row in actual for label in row)
    counts.update(
        (label, label)
        for truth, guess in zip(actual, predicted, strict=True)
        for label in truth
        if label in guess
    )
    cells = [
        {"row": place[a], "column": place[b], "count": n, "share": min(n / totals[a], 1)}
        for (a, b), n in counts.items()
        if a in place and b in place
    ]
    return {"labels": shown, "cells": cells}


def flat_map(vectors: Floats) -> Floats:
    """(rows, 2), from 0 to 1. t-SNE: a linear map cannot keep dozens of classes apart."""
    unit = unit_length(vectors)
    if len(np.unique(unit, axis=0)) < 10 or unit.shape[1] < 2:
        centred = np.pad(unit - unit.mean(axis=0), [(0, 2), (0, 1)])
        left, lengths, _ = np.linalg.svd(centred, full_matrices=False)
        flat = (left * lengths)[: len(unit), :2]
    else:
        from sklearn.manifold import TSNE

        perplexity = min(30, (len(unit) - 1) / 3)
        flat = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(unit)
    spread = np.maximum(np.ptp(flat, axis=0), 1e-6)
    return np.asarray((flat - flat.min(axis=0)) / spread, np.float32)
