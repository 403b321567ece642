"""The contents of `evaluate --report` for a regression model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.inference.model import Model
from tiercnn.readers import Origins
from tiercnn.reports.charts import Axis, Scale, learning_curves
from tiercnn.reports.pages import LONGEST_EXPLAINED, write_page
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.score_evaluation import ScoreEvaluation

_PLOTTED_ROWS, _WORST_ROWS = 2000, 20


def write_score_report(
    path: Path,
    model: Model,
    stored: StoredModel,
    texts: Sequence[str],
    scored: ScoreEvaluation,
    origins: Origins,
    **shown: Any,
) -> None:
    actual, predicted = scored.actual, scored.predicted
    plotted = np.random.default_rng(0).permutation(len(actual))[:_PLOTTED_ROWS].tolist()
    values = np.r_[actual[plotted], predicted[plotted]]
    step = 10 ** np.floor(np.log10(np.ptp(values) or 1) - 1)
    worst: list[dict[str, Any]] = []
    for row in np.argsort(-abs(predicted - actual), kind="stable")[: 10 * _WORST_ROWS].tolist():
        if len(worst) < _WORST_ROWS and len(text := texts[row]) <= LONGEST_EXPLAINED:
            found = {"text": text, "actual": actual[row], "place": origins.place(row)}
            worst.append(found | model.explain(text))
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
