"""A model's view of how common its classes are: the user's shares, and the rates for `estimate`."""

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.storage.model_file import RATES
from tiercnn.storage.tensor_file import Tensors
from tiercnn.tasks.shares import rates_of
from tiercnn.training.calibrate import Calibrated

_ROWS_FOR_DRIFT = 2000


def shift_of_logits(done: Calibrated) -> Floats:
    """(labels,): from the shares that were learnt to those of `class_shares`, by Bayes's rule."""
    shares, task, targets = done.teacher.shares(), done.data.task, done.data.targets
    if shares is None or done.teacher.pool_shares() is not None:
        return np.zeros(len(done.labels), np.float32)
    learnt = (targets.weighted_counts() + 1) / (len(targets) + 2)
    shift = np.nan_to_num(task.prior_logits(shares) - task.prior_logits(learnt))
    return np.asarray(shift * done.calibration.temperature, np.float32)


def rate_tensors(done: Calibrated, shift: Floats) -> Tensors:
    """From the validation rows, or else from the teacher's answers for the texts that it spared."""
    data, logits, known = done.job.data, done.held_logits, np.array(True)
    if not data.task.has_labels:
        return {}
    if data.validation and logits is not None:
        logits = _after_final_pass(done, data.validation.rows) if len(data.final_rows) else logits
        truth, share_labelled = data.validation.targets.astype(float), 1.0
        known = known if data.validation.unknown is None else ~data.validation.unknown
    elif len(rows := done.spared):
        logits = data.weighted_logits(done.network, done.state.parameters, rows)
        # The teacher knows no more than the labelled rows that it was fitted to.
        truth, share_labelled = data.targets.probabilities(rows), min(len(done.keys) / len(rows), 1)
    else:
        return {}
    rates = rates_of(data.task.calibrated(logits + shift, done.calibration), truth, known)
    rates[:, :, 0] = (rates[:, :, 0] * share_labelled).clip(min=1e-6)
    return {RATES: rates}


def _after_final_pass(done: Calibrated, held: Array) -> Floats:
    """The logits that these rows would have, had the pass changed the model without seeing them.

    It stretches and shifts each label's logits, by amounts that the other rows show.
    """
    data, state = done.job.data, done.state

    def logits(parameters: Tensors, rows: Array) -> Array:
        return data.task.centred(data.weighted_logits(done.network, parameters, rows))

    others = data.spread_rows(_ROWS_FOR_DRIFT)
    before, after = logits(state.best, others), logits(state.parameters, others)
    stretch = after.std(axis=0) / (before.std(axis=0) + 1e-6)
    moved = (logits(state.best, held) - before.mean(axis=0)) * stretch + after.mean(axis=0)
    return np.asarray(moved, np.float32)
