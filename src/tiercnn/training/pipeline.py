"""One training run from end to end: the path that the command line and the estimator share."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.model_file import MULTI_LABEL, SINGLE_LABEL, Label, Manifest, StoredModel
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.threads import thread_count
from tiercnn.settings import Settings
from tiercnn.tensor_file import checksum
from tiercnn.training import frozen_sentences, packaging
from tiercnn.training.checkpoints import WorkFolder
from tiercnn.training.continuation import hold_back_absent_labels
from tiercnn.training.course import Course, plan_course
from tiercnn.training.liblinear import with_svm_output
from tiercnn.training.loop import OnEpoch, OnStep, Trainer
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.sizing import Sizing
from tiercnn.training.starting_point import StartingPoint, starting_point
from tiercnn.training.state import WORDS, State
from tiercnn.training.targets import Examples, Targets, check_class_count, class_size_problem


@dataclass(frozen=True)
class Run:
    """How a run is carried out. Nothing here changes the weights."""

    threads: int | None = None
    work: WorkFolder | None = None
    on_step: OnStep | None = None
    on_epoch: OnEpoch | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # of the data file, to be remembered


def train(
    examples: Examples,
    settings: Settings,
    run: Run,
    validation: Examples | None = None,
    start: StartingPoint | None = None,  # None: as the settings say
    classes: Sequence[Label] | None = None,  # None: those that occur, sorted
) -> StoredModel:
    ops = CpuOps(thread_count(run.threads))
    known = list(classes or (start.labels if start else []))
    classes = known + sorted(set(examples.all_labels()) - set(known), key=_numbers_first)
    check_class_count(classes, examples.multi_label)
    targets = Targets.of(examples, classes)
    if problem := class_size_problem(targets, classes):
        warn(problem)
    if validation and validation.multi_label != examples.multi_label:
        raise TiercnnError("Training and validation data must both have one label a row, or lists.")

    start = start or starting_point(examples, settings)
    folder = run.work.path if run.work else None
    course = word_course = plan_course(
        examples, validation, targets, classes, start, settings, folder
    )
    shapes, learnt = start.shapes, start.parameters
    frozen = settings.sentence_training != "joint"
    if frozen:
        tuned = settings.sentence_training == "vectors"
        course = frozen_sentences.over_sentences(
            course, Network(ops, shapes[:1]), learnt, tuned, folder
        )
        shapes, learnt = shapes[1:], frozen_sentences.above_first_tier(learnt)
    network = Network(ops, shapes)
    sizing = Sizing.of(settings, len(course.rows), len(classes))
    trainer = Trainer(network, course, settings, sizing)
    state = trainer.learner.initial_state(_initial_parameters(network, learnt, course, settings))
    data_hash = _data_hash(examples)
    if run.work:
        weights = start.parameters | {WORDS: word_course.first_vectors}
        state = run.work.begin(_fingerprint(settings, data_hash, validation, weights), state)

    judged = len(course.validation.rows) if course.validation else 0
    announce(
        f"Training {counted(len(start.shapes), 'tier')} on {counted(len(course.rows), 'row')} with "
        f"{counted(len(classes), 'label')} for {counted(trainer.epochs, 'epoch')}; "
        f"{counted(judged, 'row')} for validation."
    )
    trainer.run(state, run.work, run.on_step, run.on_epoch)
    state.optimizer.clear()
    if settings.classifier == "liblinear":
        _fit_svm(network, state, course)
    for parameters in filter(None, (state.parameters, state.best)):
        hold_back_absent_labels(network, parameters, course)

    scores, decision = packaging.judge_best_epoch(network, state, course, start)
    manifest = Manifest(
        task=MULTI_LABEL if examples.multi_label else SINGLE_LABEL,
        labels=list(classes),
        tiers=start.shapes,
        language=start.encoder.language,
        layout=run.layout,
        settings=packaging.described(settings, start, trainer.epochs),
        training=packaging.run_record(state, course, sizing, data_hash, scores),
        **decision,
    )
    final = state.parameters
    if frozen:
        final = frozen_sentences.on_top_of(start.parameters, final)
    return StoredModel(manifest, packaging.tensors(ops, final, start, word_course))


def _numbers_first(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label


def _initial_parameters(
    network: Network, learnt: Parameters, course: Course, settings: Settings
) -> Parameters:
    rng, targets = generator(settings.seed, Stream.WEIGHTS), course.targets
    parameters = network.initial(course.first_vectors.shape[1], targets.class_count, rng)
    # Starting at the class prior leaves the features to learn only what tells classes apart.
    prior = (targets.weighted_counts() + 1) / (len(targets) + 2)
    logits = np.log(prior / (1 - prior)) if course.multi_label else np.log(prior * len(prior))
    parameters["output.bias"][:] = logits
    for name, weights in learnt.items():
        parameters[name][: len(weights)] = weights
    return parameters | ({WORDS: course.first_vectors.copy()} if course.trains_words else {})


def _fit_svm(network: Network, state: State, course: Course) -> None:
    rows = np.concatenate([course.rows, course.final_rows])
    state.parameters = with_svm_output(network, state.parameters, course, rows)
    if len(course.final_rows):  # the weights that are judged must not have seen those rows
        state.best = with_svm_output(network, state.best, course, course.rows)
    else:
        state.best = state.parameters


def _fingerprint(
    settings: Settings, data_hash: str, validation: Examples | None, weights: Parameters
) -> dict[str, str]:
    """All that decides a run's result, under the names by which a difference is reported."""
    return {name: repr(value) for name, value in asdict(settings).items()} | {
        "data": data_hash,
        "validation data": _data_hash(validation) if validation else "",
        "release of tiercnn": version("tiercnn"),
        "starting weights": checksum({}, weights),
    }


def _data_hash(examples: Examples) -> str:
    digest = hashlib.sha256()
    for text, label in zip(examples.texts, examples.labels, strict=True):
        digest.update(f"{len(text)} {text} {label!r}\n".encode(errors="surrogatepass"))
    if examples.weights is not None:
        digest.update(examples.weights.tobytes())
    return digest.hexdigest()
