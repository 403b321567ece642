"""One training run from end to end: the path that the command line and the estimator share."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np

from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.model_file import MULTI_LABEL, SINGLE_LABEL, Label, Manifest, StoredModel
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.devices import ops_for
from tiercnn.ops.threads import thread_count
from tiercnn.settings import Settings
from tiercnn.tensor_file import checksum
from tiercnn.training import frozen_sentences, packaging
from tiercnn.training.checkpoints import WorkFolder
from tiercnn.training.continuation import hold_back_absent_labels
from tiercnn.training.course import Course, plan_course
from tiercnn.training.first_state import first_state
from tiercnn.training.liblinear import with_svm_output
from tiercnn.training.loop import Job, OnEpoch, OnStep, Trainer
from tiercnn.training.sizing import Sizing
from tiercnn.training.starting_point import StartingPoint, starting_point
from tiercnn.training.state import WORDS, State
from tiercnn.training.targets import Examples, Targets, check_class_count, class_size_problem


class Cluster(Protocol):
    @property
    def workers(self) -> int: ...

    def train(self, job: Job, state: State, run: "Run") -> State:
        """Run a `Trainer` on each worker, and give the state in which they end."""


@dataclass(frozen=True)
class Run:
    """How a run is carried out. Of all this, only a cluster's size changes the weights."""

    threads: int | None = None
    work: WorkFolder | None = None
    on_step: OnStep | None = None
    on_epoch: OnEpoch | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # of the data file, to be remembered
    cluster: Cluster | None = None


def train(
    examples: Examples,
    settings: Settings,
    run: Run,
    validation: Examples | None = None,
    start: StartingPoint | None = None,  # None: as the settings say
    classes: Sequence[Label] | None = None,  # None: those that occur, sorted
) -> StoredModel:
    threads, workers = thread_count(run.threads), run.cluster.workers if run.cluster else 1
    ops, device = CpuOps(threads), ops_for(settings.device, threads)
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
        first_tier = Network(device, shapes[:1]), {k: device.put(v) for k, v in learnt.items()}
        course = frozen_sentences.over_sentences(course, *first_tier, tuned, folder)
        shapes, learnt = shapes[1:], frozen_sentences.above_first_tier(learnt)
    network = Network(ops, shapes)
    sizing = Sizing.of(settings, len(course.rows), len(classes), workers)
    job, state = (
        Job(shapes, course, settings, sizing),
        first_state(network, learnt, course, settings),
    )
    data_hash = _data_hash(examples)
    if run.work:
        weights = start.parameters | {WORDS: word_course.first_vectors}
        fingerprint = _fingerprint(settings, data_hash, validation, weights)
        state = run.work.begin(fingerprint | {"number of workers": str(workers)}, state)

    judged = len(course.validation.rows) if course.validation else 0
    announce(
        f"Training {counted(len(start.shapes), 'tier')} on {counted(len(course.rows), 'row')} with "
        f"{counted(len(classes), 'label')} for {counted(sizing.epochs, 'epoch')}; "
        f"{counted(judged, 'row')} for validation."
    )
    if run.cluster:
        state = run.cluster.train(job, state, run)
    else:
        Trainer(job, device).run(state, run.work, run.on_step, run.on_epoch)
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
        settings=packaging.described(settings, start, sizing.epochs),
        training=packaging.run_record(state, job, workers, data_hash, scores),
        **decision,
    )
    final = state.parameters
    if frozen:
        final = frozen_sentences.on_top_of(start.parameters, final)
    return StoredModel(manifest, packaging.tensors(ops, final, start, word_course))


def _numbers_first(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label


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
