"""Scores by k-fold cross-validation."""

import statistics
from dataclasses import replace
from typing import Any

from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.model import Model, evaluate
from tiercnn.tasks.folds import text_keys
from tiercnn.training.data.overlap import doubt_of_base
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train


def cross_validated(inputs: Inputs, folds: int) -> dict[str, Any]:
    """Each score's `mean`, standard deviation (`spread`), `interval` and value in each fold."""
    examples, run = inputs.examples, Run(inputs.run.threads, None, inputs.run.on_step)
    if not examples.labels:
        raise TiercnnError("--cv needs labelled rows to score. Leave it out.")
    labels = list(dict.fromkeys(examples.all_labels()))
    fold_of_row = examples.folds(labels, folds, inputs.requested.seed)
    if fold_of_row.max() + 1 < folds:
        raise TiercnnError(f"There are fewer than {folds} different texts. Choose a smaller --cv.")
    reports = []
    for fold in range(folds):
        announce(f"Fold {fold + 1} of {folds}")
        tested = examples.subset(fold_of_row == fold)
        others = replace(inputs, examples=examples.subset(fold_of_row != fold), run=run)
        model = Model(train(others), run.threads)
        reports.append(evaluate(model, tested.texts, tested.labels, tested.unknown()).report)
    doubt = doubt_of_base(inputs.base, text_keys(examples.texts))
    scores = {name: _summary(name, reports) for name in examples.task.metrics}
    return scores | ({"inflated": doubt} if doubt else {})


def _summary(metric: str, reports: list[dict[str, Any]]) -> dict[str, Any]:
    """All k folds have k times the rows of one, so the mean's interval is narrower by √k."""
    each = [report[metric] for report in reports]
    mean, ends = statistics.mean(each), zip(*(x["intervals"][metric] for x in reports), strict=True)
    interval = [mean + (statistics.mean(end) - mean) / len(each) ** 0.5 for end in ends]
    return {"mean": mean, "spread": statistics.stdev(each), "interval": interval, "folds": each}
