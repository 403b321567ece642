"""From the end of training to the contents of a model file."""

import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tiercnn.inference.table import table_scales
from tiercnn.network.activations import sigmoid
from tiercnn.network.layers import Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.settings import Settings
from tiercnn.tensor_file import Tensors
from tiercnn.training.course import Course
from tiercnn.training.loop import Job
from tiercnn.training.starting_point import StartingPoint
from tiercnn.training.state import WORDS, State

_ROWS_FOR_CALIBRATION = 100
_ROWS_FOR_GROWTH = 1000


def described(settings: Settings, start: StartingPoint, epochs: int) -> dict[str, Any]:
    """The settings as they turned out, as plain JSON."""
    used = replace(
        settings, tiers=len(start.shapes), filters=start.shapes[0].filters, epochs=epochs
    )
    if settings.variant == "rand":
        used = replace(used, vectors="random")
    return dict(json.loads(json.dumps(asdict(used))))


def run_record(
    state: State, job: Job, workers: int, data_hash: str, scores: dict[str, Any] | None
) -> dict[str, Any]:
    course = job.course
    record = {
        "rows": len(course.targets),
        "data_sha256": data_hash,
        "sizing": asdict(job.sizing),
        "history": state.history,
        "best_epoch": state.best_epoch,
        "validation": scores,
    }
    record |= {"workers": workers} if workers > 1 else {}
    weighted = (course.class_weights != 1).any()
    return record | ({"class_weights": course.class_weights.tolist()} if weighted else {})


def judge_best_epoch(
    network: Network, state: State, course: Course, start: StartingPoint
) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """Validation scores, and temperature and thresholds, by weights that never saw those rows."""
    before: dict[str, Any] = {"temperature": start.temperature}
    if course.multi_label:
        new_labels = course.targets.class_count - len(start.thresholds)
        before["thresholds"] = [*start.thresholds, *[0.5] * new_labels]
    if course.validation is None:
        return None, before
    judge = course.validation.judge
    logits = course.weighted_logits(network, state.best, course.validation.rows)
    scores = {"rows": len(logits), "metric": judge.metric, **judge.scores(logits)}
    temperature = judge.temperature(logits)
    # Unlike the plain loss, this does not count label smoothing against a model.
    scores["calibrated_loss"] = judge.loss(logits / np.float32(temperature))
    if len(logits) < _ROWS_FOR_CALIBRATION:
        return scores, before
    fitted: dict[str, Any] = {"temperature": temperature}
    if course.multi_label:  # the thresholds move with the temperature, so that no decision does
        chosen = judge.thresholds(logits)
        moved = sigmoid(np.log(chosen / (1 - chosen)) / temperature)
        fitted["thresholds"] = moved.tolist()
    if len(course.final_rows):
        fitted["temperature"] *= _growth_of_logits(network, state, course)
    return scores, fitted


def _growth_of_logits(network: Network, state: State, course: Course) -> float:
    """The final pass moves the logits' scale, and leaves no unseen row to fit it to again."""
    rows = course.rows[:: len(course.rows) // _ROWS_FOR_GROWTH + 1]
    sizes = []
    for parameters in (state.best, state.parameters):
        logits = course.weighted_logits(network, parameters, rows)
        centre = 0 if course.multi_label else logits.mean(axis=1, keepdims=True)
        sizes.append(float(np.abs(logits - centre).mean()) + 1e-6)
    return sizes[1] / sizes[0]


def tensors(ops: CpuOps, parameters: Parameters, start: StartingPoint, course: Course) -> Tensors:
    used, before = np.flatnonzero(course.row_of_token >= 0), start.words.vectors
    vectors = before.copy()
    vectors[used] = course.words(parameters)
    trained = used[(vectors[used] != before[used]).any(axis=1)]
    kept = [name for name in parameters if not name.startswith((WORDS, SENTENCE_OUTPUT))]
    return {name: parameters[name] for name in kept} | {
        "output.bias": parameters["output.bias"] + np.log(course.class_weights),
        "tokenizer": np.frombuffer(start.words.tokenizer_definition.encode(), np.uint8),
        "words.vectors": vectors,
        "words.trained_ids": trained.astype(np.int32),
        "words.initial_vectors": before[trained],
        "table.scales": table_scales(ops, vectors, parameters["tier1.weight"], start.shapes[0]),
    }
