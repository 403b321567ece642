"""One training run from end to end: the path that the command line and the estimator share."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.inference.table import table_scales
from tiercnn.model_file import MULTI_LABEL, SINGLE_LABEL, Label, Manifest, StoredModel
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.threads import thread_count
from tiercnn.settings import Settings
from tiercnn.tensor_file import Tensors, checksum
from tiercnn.training.checkpoints import WorkFolder
from tiercnn.training.course import plan_course
from tiercnn.training.loop import Course, OnStep, Trainer
from tiercnn.training.starting_point import StartingPoint, from_vectors
from tiercnn.training.state import WORDS, State
from tiercnn.training.targets import Examples, Targets, check_class_count, class_size_problem


@dataclass(frozen=True)
class Run:
    """How a run is carried out. Nothing here changes the weights."""

    threads: int | None = None
    work: WorkFolder | None = None
    on_step: OnStep | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # of the data file, to be remembered


def train(
    examples: Examples,
    settings: Settings,
    run: Run,
    validation: Examples | None = None,
    start: StartingPoint | None = None,  # None: the settings' vectors
    classes: Sequence[Label] | None = None,  # None: those that occur, sorted
) -> StoredModel:
    ops = CpuOps(thread_count(run.threads))
    known = list(classes or (start.labels if start else []))
    classes = known + sorted(set(examples.all_labels()) - set(known))
    check_class_count(classes, examples.multi_label)
    targets = Targets.of(examples, classes)
    if problem := class_size_problem(targets, classes):
        warn(problem)
    if validation and validation.multi_label != examples.multi_label:
        raise TiercnnError("Training and validation data must both have one label a row, or lists.")

    start = start or from_vectors(examples, settings)
    if start.encoder.tokenizer.size > len(start.words.vectors):
        raise TiercnnError(f"--vectors {settings.vectors} has more tokens than vectors.")
    folder = run.work.path if run.work else None
    course = plan_course(examples, validation, targets, classes, start, settings, folder)
    network = Network(ops, start.shapes, settings.dropout, settings.sentence_dropout)
    trainer = Trainer(network, course, settings)
    state = trainer.initial_state(_initial_parameters(network, start, course, settings))
    data_hash = _data_hash(examples)
    if run.work:
        fingerprint = {name: repr(value) for name, value in asdict(settings).items()}
        fingerprint |= {
            "data": data_hash,
            "validation data": _data_hash(validation) if validation else "",
            "release of tiercnn": version("tiercnn"),
            "starting weights": checksum({}, state.parameters),
        }
        state = run.work.begin(fingerprint, state)

    judged = len(course.validation.rows) if course.validation else 0
    announce(
        f"Training {counted(len(start.shapes), 'tier')} on {counted(len(course.rows), 'row')} with "
        f"{counted(len(classes), 'label')} for {counted(trainer.epochs, 'epoch')}; "
        f"{counted(judged, 'row')} for validation."
    )
    trainer.run(state, run.work, run.on_step)
    state.optimizer.clear()

    manifest = Manifest(
        task=MULTI_LABEL if examples.multi_label else SINGLE_LABEL,
        labels=list(classes),
        tiers=start.shapes,
        language=start.encoder.language,
        layout=run.layout,
        settings=json.loads(json.dumps(_described(settings, start, trainer))),
        training={"rows": len(targets), "data_sha256": data_hash, **_summary(state, course)},
        **_fitted_to_validation(trainer, state, course),
    )
    return StoredModel(manifest, _tensors(ops, state.parameters, start, course))


def _initial_parameters(
    network: Network, start: StartingPoint, course: Course, settings: Settings
) -> Parameters:
    rng = np.random.default_rng([settings.seed, 0, 2])
    vectors, targets = start.words.vectors, course.targets
    parameters = network.initial(vectors.shape[1], targets.class_count, rng)
    # Starting at the class prior leaves the features to learn only what tells classes apart.
    prior = (targets.weighted_counts() + 1) / (len(targets) + 2)
    logits = np.log(prior / (1 - prior)) if course.multi_label else np.log(prior * len(prior))
    parameters["output.bias"][:] = logits
    for name, learnt in start.parameters.items():
        parameters[name][: len(learnt)] = learnt
    parameters[WORDS] = vectors[course.row_of_token >= 0].astype(np.float32)
    return parameters


def _data_hash(examples: Examples) -> str:
    digest = hashlib.sha256()
    for text, label in zip(examples.texts, examples.labels, strict=True):
        digest.update(f"{len(text)} {text} {label!r}\n".encode(errors="surrogatepass"))
    if examples.weights is not None:
        digest.update(examples.weights.tobytes())
    return digest.hexdigest()


def _described(settings: Settings, start: StartingPoint, trainer: Trainer) -> dict[str, Any]:
    return asdict(settings) | {"tiers": len(start.shapes), "epochs": trainer.epochs}


def _summary(state: State, course: Course) -> dict[str, Any]:
    summary = {"history": state.history, "best_epoch": state.best_epoch, "validation": None}
    if course.validation:
        best = state.history[state.best_epoch - 1]
        summary["validation"] = {
            "rows": len(course.validation.rows),
            "metric": course.validation.judge.metric,
            **{k.removeprefix("validation_"): v for k, v in best.items() if "validation_" in k},
        }
    return summary


def _fitted_to_validation(trainer: Trainer, state: State, course: Course) -> dict[str, Any]:
    """From the best epoch's weights, which have not seen the validation rows."""
    if course.validation is None:
        return {"thresholds": [0.5] * course.targets.class_count if course.multi_label else None}
    judge, logits = (
        course.validation.judge,
        trainer.validation_logits(state.best, course.validation),
    )
    if course.multi_label:
        return {"thresholds": judge.thresholds(logits).round(4).tolist()}
    return {"temperature": judge.temperature(logits)}


def _tensors(ops: CpuOps, parameters: Parameters, start: StartingPoint, course: Course) -> Tensors:
    tensors: Tensors = dict(parameters)
    tensors["output.bias"] = parameters["output.bias"] + course.logit_shift
    used, before = np.flatnonzero(course.row_of_token >= 0), start.words.vectors
    vectors = before.copy()
    vectors[used] = tensors.pop(WORDS)
    trained = used[(vectors[used] != before[used]).any(axis=1)]
    return tensors | {
        "tokenizer": np.frombuffer(start.words.tokenizer_definition.encode(), np.uint8),
        "words.vectors": vectors,
        "words.trained_ids": trained.astype(np.int32),
        "words.initial_vectors": before[trained],
        "table.scales": table_scales(ops, vectors, tensors["tier1.weight"], start.shapes[0]),
    }
