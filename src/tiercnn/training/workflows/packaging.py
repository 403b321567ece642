"""From the end of training to the contents of a model file."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.inference.table import table_scales
from tiercnn.network.architecture import Tier
from tiercnn.network.layers import Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, WORDS, Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.settings.schema import Settings
from tiercnn.storage.tensor_file import Tensors
from tiercnn.tasks.task import Calibration, Task
from tiercnn.training.data.training_data import TrainingData
from tiercnn.training.loop.job import Job
from tiercnn.training.loop.state import State
from tiercnn.vectors.word_tier import WordTier

_ROWS_FOR_GROWTH = 1000
_SIZING = "epochs", "batch_size", "learning_rate", "adversarial_step"


def settings_record(requested: Settings, used: ResolvedSettings) -> dict[str, Any]:
    """The settings as JSON. Rates and batches stay as requested, so --from sizes them anew."""
    record = asdict(requested) | {k: getattr(used, k) for k in ("tiers", "filters", "epochs")}
    record |= {"vectors": "random"} if used.variant == "rand" else {}
    return dict(json.loads(json.dumps(record)))


def run_record(
    state: State, job: Job, workers: int, data_hash: str, scores: dict[str, Any] | None
) -> dict[str, Any]:
    record = {
        "data_sha256": data_hash,
        "sizing": {name: getattr(job.settings, name) for name in _SIZING},
        "history": state.history,
        "best_epoch": state.best_epoch,
        "validation": scores,
    }
    record |= {"workers": workers} if workers > 1 else {}
    weighted = (job.data.class_weights != 1).any()
    return record | ({"class_weights": job.data.class_weights.tolist()} if weighted else {})


class Scored(NamedTuple):
    scores: dict[str, Any] | None
    calibration: Calibration
    logits: Floats | None = None  # of the validation rows, on the scale of the finished model


def score_and_calibrate(
    network: Network, state: State, data: TrainingData, earlier: Calibration
) -> Scored:
    """Validation scores and calibration, from the best epoch, which never saw those rows."""
    task, held = data.task, data.validation
    calibration = task.default_calibration(earlier, data.targets.class_count)
    if held is None:
        return Scored(None, calibration)
    logits = data.weighted_logits(network, state.best, held.rows)
    scores = {"rows": len(logits), "metric": held.metric, **task.scores(logits, held)}
    scores |= {"intervals": task.intervals(logits, held), "evidence": round(held.evidence)}
    temperature = task.temperature(logits, held)
    # Unlike the plain loss, this does not count label smoothing against a model.
    scores["calibrated_loss"] = task.validation_loss(logits / np.float32(temperature), held)
    growth = _growth_of_logits(network, state, data) if len(data.final_rows) else 1.0
    # An earlier model's thresholds give way only to as many rows as any task would need.
    if len(logits) >= (Task if earlier.thresholds else task).rows_for_calibration:
        fitted = task.calibration(logits, held, temperature)
        calibration = fitted._replace(temperature=fitted.temperature * growth)
    return Scored(scores, calibration, logits * np.float32(growth))


def _growth_of_logits(network: Network, state: State, data: TrainingData) -> float:
    """The factor by which the final pass scaled the logits. It leaves no unseen row to refit on."""
    rows = data.spread_rows(_ROWS_FOR_GROWTH)
    before, after = (
        float(np.abs(data.task.centred(data.weighted_logits(network, weights, rows))).mean()) + 1e-6
        for weights in (state.best, state.parameters)
    )
    return after / before


def tensors(
    ops: CpuOps, bottom: Tier, parameters: Parameters, words: WordTier, data: TrainingData
) -> Tensors:
    used, before = np.flatnonzero(data.row_of_token >= 0), words.vectors
    vectors = before.copy()
    vectors[used] = data.words(parameters)
    trained = used[(vectors[used] != before[used]).any(axis=1)]
    kept = [name for name in parameters if not name.startswith((WORDS, SENTENCE_OUTPUT))]
    return {name: parameters[name] for name in kept} | {
        "output.bias": parameters["output.bias"] + np.log(data.class_weights),
        "tokenizer": np.frombuffer(words.tokenizer_definition.encode(), np.uint8),
        "words.vectors": vectors,
        "words.trained_ids": trained.astype(np.int32),
        "words.initial_vectors": before[trained],
        "table.scales": table_scales(ops, vectors, parameters, bottom),
    }
