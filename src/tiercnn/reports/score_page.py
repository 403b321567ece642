"""The contents of `evaluate --report` for a regression model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.inference.model import Model, stored_of
from tiercnn.readers import Origins
from tiercnn.reports.charts import Axis, Scale, learning_curves
from tiercnn.reports.pages import LONGEST_EXPLAINED, write_page
from tiercnn.tasks.score_evaluation import ScoreEvaluation

_PLOTTED_ROWS, _WORST_ROWS = 2000, 20


def write_score_report(
    path: Path,
    model: Model,
    texts: Sequence[str],
    scored: ScoreEvaluation,
    origins: Origins,
    **shown: Any,
) -> None:
    actual, predicted, stored = scored.actual, scored.predicted, stored_of(model)
    plotted = np.random.default_rng(0).permutation(len(actual))[:_PLOTTED_ROWS].tolist()
    values = np.r_[actual[plotted], predicted[plotted]]
    step = 10 ** np.floor(np.log10(np.ptp(values) or 1) - 1)
    worst: list[Any] = []
    for row in np.argsort(-abs(predicted - actual), kind="stable")[: 10 * _WORST_ROWS].tolist():
        if len(worst) < _WORST_ROWS and len(text := texts[row]) <= LONGEST_EXPLAINED:
            worst.append((actual[row], origins.place(row), model.explain(text)))
    write_page(
        path,
        "score_report.html",
        **shown,
        task=stored.task,
        axis=Axis.covering(Scale("", "{:.10g}", step), values.tolist()),
        points=[(actual[row], predicted[row], texts[row][:200]) for row in plotted],
        curves=learning_curves(stored.manifest.training, ["pearson", "spearman"], "{:.2f}"),
        worst=worst,
    )
