"""Step 5: score the kept epoch on the validation rows, and fit the probabilities to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.tasks.task import Calibration, Task, Validation
from tiercnn.training.fit import Fitted

_ROWS_FOR_GROWTH = 1000


@dataclass(frozen=True, kw_only=True)
class Calibrated(Fitted):
    calibration: Calibration
    scores: dict[str, Any] | None = None
    held_logits: Floats | None = None  # of the validation rows, on the scale of the saved model


def calibrate(fitted: Fitted) -> Calibrated:
    data, earlier = fitted.job.data, fitted.start.calibration
    task, calibration = data.task, data.task.default_calibration(earlier, len(fitted.labels))
    if task.exclusive and len(fitted.spared):
        calibration = Calibration(_temperature_by_teacher(fitted))
    if (held := data.validation) is None:
        return fitted.then(Calibrated, calibration=calibration)
    logits = data.weighted_logits(fitted.network, fitted.state.best, held.rows)
    scores = {"rows": len(logits), "metric": held.metric, **task.scores(logits, held)}
    scores |= {"intervals": task.intervals(logits, held), "evidence": round(held.evidence)}
    temperature = task.temperature(logits, held)
    # Unlike the plain loss, this does not count label smoothing against a model.
    scores["calibrated_loss"] = task.validation_loss(logits / np.float32(temperature), held)
    scores |= {"inflated": fitted.doubt} if fitted.doubt else {}
    growth = _growth_of_logits(fitted) if len(data.final_rows) else 1.0
    # An earlier model's thresholds give way only to as many rows as any task would need.
    if len(logits) >= (Task if earlier.thresholds else task).rows_for_calibration:
        found = task.calibration(logits, held, temperature)
        calibration = found._replace(temperature=found.temperature * growth)
    logits = logits * np.float32(growth)
    return fitted.then(Calibrated, calibration=calibration, scores=scores, held_logits=logits)


def _temperature_by_teacher(fitted: Fitted) -> float:
    """The teacher's probabilities are calibrated on the labelled rows, and stand in for labels."""
    data, rows = fitted.job.data, fitted.spared
    logits = data.outputs(fitted.network, fitted.state.parameters, rows, last=True)
    targets, even = data.targets.probabilities(rows), np.ones(len(fitted.labels), np.float32)
    held = Validation(rows, targets, np.ones(len(rows), np.float32), even, "accuracy")
    return data.task.temperature(logits, held)


def _growth_of_logits(fitted: Fitted) -> float:
    """The factor by which the final pass scaled the logits. It leaves no unseen row to refit on."""
    data, rows = fitted.job.data, fitted.job.data.spread_rows(_ROWS_FOR_GROWTH)
    weights = fitted.state.best, fitted.state.parameters
    logits = (data.task.centred(data.weighted_logits(fitted.network, x, rows)) for x in weights)
    before, after = (float(np.abs(each).mean()) + 1e-6 for each in logits)
    return after / before
