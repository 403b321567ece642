"""Thresholds for a multi-label model that has no validation rows to fit them on."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from tiercnn.errors import TiercnnError, announce, silently
from tiercnn.inference.model import Model, logits_of
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.multi_label import break_even
from tiercnn.tasks.task import Calibration, Validation
from tiercnn.teachers.texts import LONGEST_TEXT
from tiercnn.training.inputs import Inputs, Run

_FOLDS, _ROWS_TO_SCORE = 4, 20
_FEWEST_IN_POOL, _MOST_OF_POOL = 100, 2000

Train = Callable[[Inputs], StoredModel]


def with_thresholds(model: StoredModel, inputs: Inputs, train: Train) -> StoredModel:
    """The model as it is, unless its thresholds are the default for want of rows."""
    training, labels = model.manifest.training, model.manifest.labels
    scored, teacher = training["validation"] or {"rows": 0}, training.get("teacher", {})
    if (
        not model.manifest.thresholds
        or scored["rows"] >= model.task.rows_for_calibration
        or "from" in training
        or teacher.get("level") == "classifier"  # it is made for a half
        or not inputs.requested.held_share
        or len(inputs.examples.labels) < 2 * _FOLDS
    ):
        return model
    if teacher.get("unlabelled", 0) >= _FEWEST_IN_POOL:
        # The teacher's probabilities are calibrated, so their sum is the count of true labels.
        pool = [text[:LONGEST_TEXT] for text in islice(inputs.pool or (), _MOST_OF_POOL)]
        logits = logits_of(Model(model, inputs.run.threads), pool)
        threshold = break_even(logits, float(model.task.output(logits).sum()))
        found = Calibration(1.0, [threshold] * len(labels))
    else:
        announce("Finding the threshold, with some rows left out.")
        try:
            found = _cross_fitted(model, inputs, train)
        except TiercnnError:  # what is left cannot be learnt
            return model
    return replace(model, manifest=replace(model.manifest, **found._asdict()))


def _cross_fitted(model: StoredModel, inputs: Inputs, train: Train) -> Calibration:
    """From as few folds as give enough rows: each costs a training run."""
    examples, labels, threads = inputs.examples, model.manifest.labels, inputs.run.threads
    task, targets = model.task, examples.targets(labels)
    settings = replace(inputs.requested, validation_share=0.0)
    run = Run(threads, None, inputs.run.on_step)
    plain = replace(inputs, requested=settings, run=run, validation=None, first_labels=labels)
    folds = examples.folds(labels, _FOLDS, settings.seed)
    rows, parts = np.empty(0, int), []
    for fold in np.unique(folds):
        if len(rows) < _ROWS_TO_SCORE:
            with silently():
                other = train(replace(plain, examples=examples.subset(folds != fold)))
            parts.append(
                logits_of(Model(other, threads), list(examples.subset(folds == fold).texts))
            )
            rows = np.r_[rows, np.flatnonzero(folds == fold)]
    logits, even = np.concatenate(parts), np.ones(targets.class_count, np.float32)
    held = Validation(rows, task.truth(targets, rows), targets.weights[rows], even, "micro_f1")
    return task.calibration(logits, held, task.temperature(logits, held))
