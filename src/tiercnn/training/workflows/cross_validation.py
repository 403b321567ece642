"""Scores by k-fold cross-validation."""

import statistics
from collections.abc import Callable
from typing import Any

from tiercnn.errors import TiercnnError, announce
from tiercnn.inference.model import Model, evaluate
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.split import deal_folds, text_keys
from tiercnn.training.randomness import Stream, generator


def cross_validate(
    examples: Examples, folds: int, seed: int, fit: Callable[[Examples], Model]
) -> dict[str, Any]:
    """Each score's `mean`, standard deviation (`spread`), `interval` and value in each fold."""
    if not examples.labels:
        raise TiercnnError("--cv needs labelled rows to score. Leave it out.")
    targets = examples.targets(list(dict.fromkeys(examples.all_labels())))
    rng = generator(seed, Stream.FOLDS)
    fold_of_row = deal_folds(text_keys(examples.texts), targets, folds, rng)
    if fold_of_row.max() + 1 < folds:
        raise TiercnnError(f"There are fewer than {folds} different texts. Choose a smaller --cv.")
    reports = []
    for fold in range(folds):
        announce(f"Fold {fold + 1} of {folds}")
        tested = examples.subset(fold_of_row == fold)
        model = fit(examples.subset(fold_of_row != fold))
        reports.append(evaluate(model, tested.texts, tested.labels).report)
    return {name: _summary(name, reports) for name in examples.task.metrics}


def _summary(metric: str, reports: list[dict[str, Any]]) -> dict[str, Any]:
    """All k folds have k times the rows of one, so the mean's interval is narrower by √k."""
    each = [report[metric] for report in reports]
    mean, ends = statistics.mean(each), zip(*(x["intervals"][metric] for x in reports), strict=True)
    interval = [mean + (statistics.mean(end) - mean) / len(each) ** 0.5 for end in ends]
    return {"mean": mean, "spread": statistics.stdev(each), "interval": interval, "folds": each}
