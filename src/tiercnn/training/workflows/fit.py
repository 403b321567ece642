"""One training run from end to end: the path that the command line and the estimator share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np

from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.network.model import WORDS, Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.devices import ops_for
from tiercnn.ops.threads import thread_count
from tiercnn.settings.resolve import DataSize, resolve
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import Manifest, StoredModel
from tiercnn.storage.tensor_file import checksum
from tiercnn.tasks.targets import Label
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.frozen_sentences import over_sentences
from tiercnn.training.data.split import hold_out, text_keys
from tiercnn.training.data.starting_point import StartingPoint, starting_point
from tiercnn.training.data.training_data import prepare_data
from tiercnn.training.loop.checkpoints import WorkFolder
from tiercnn.training.loop.job import Job
from tiercnn.training.loop.state import State
from tiercnn.training.loop.trainer import OnEpoch, OnStep, Trainer
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.workflows import output_layer, packaging


class Cluster(Protocol):
    @property
    def workers(self) -> int: ...

    def train(self, job: Job, state: State, run: "Run") -> State:
        """Run a `Trainer` on each worker, and return the state in which they end."""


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
    requested: Settings,
    run: Run,
    validation: Examples | None = None,  # None: hold some examples out
    start: StartingPoint | None = None,  # None: as the settings say
    classes: Sequence[Label] | None = None,  # the first labels, whether they occur or not
) -> StoredModel:
    threads, workers = thread_count(run.threads), run.cluster.workers if run.cluster else 1
    ops, device = CpuOps(threads), ops_for(requested.device, threads)
    folder = run.work.path if run.work else None

    labels = examples.label_set(classes or (start.labels if start else ()))
    targets = examples.targets(labels)
    if problem := examples.task.check_targets(targets, labels):
        warn(problem)
    if validation and validation.task != examples.task:
        raise TiercnnError("Training and validation data must both have one label a row, or lists.")
    held = np.zeros(len(targets), bool)
    if validation is None:
        rng = generator(requested.seed, Stream.SPLIT)
        held = hold_out(text_keys(examples.texts), targets, requested.validation_share, rng)

    start = start or starting_point(examples, requested)
    size = DataSize(int((~held).sum()), len(labels), sum(targets.counts() > 0), start.sentences)
    settings = resolve(requested, size, workers)
    architecture = start.architecture(settings)
    data = words = prepare_data(
        examples, validation, held, targets, labels, start, settings, folder
    )
    frozen, trained = architecture.split(0 if settings.sentence_training == "joint" else 1)
    if frozen.tiers:
        tuned = settings.sentence_training == "vectors"
        data = over_sentences(words, Network(device, frozen), start.parameters, tuned, folder)

    job, data_hash = Job(trained, data, settings), examples.sha256()
    state = job.initial_state(start.parameters)
    if run.work:  # all that decides the result, under the names by which a difference is reported
        fingerprint = {name: repr(value) for name, value in asdict(requested).items()} | {
            "data": data_hash,
            "validation data": validation.sha256() if validation else "",
            "starting weights": checksum({}, start.parameters | {WORDS: words.initial_vectors}),
            "number of workers": str(workers),
        }
        state = run.work.begin(fingerprint, state)
    announce(
        f"Training {counted(settings.tiers, 'tier')} on {counted(size.rows, 'row')} with "
        f"{counted(len(labels), 'label')} for {counted(settings.epochs, 'epoch')}; "
        f"{counted(len(data.validation.rows) if data.validation else 0, 'row')} for validation."
    )
    if run.cluster:
        state = run.cluster.train(job, state, run)
    else:
        Trainer(job, device).run(state, run.work, run.on_step, run.on_epoch)
    state.optimizer.clear()

    network = Network(ops, trained)
    if settings.classifier == "liblinear":
        output_layer.fit_svm(network, state, data)
    output_layer.penalise_absent_labels(network, state, data)
    scores, calibration = packaging.score_and_calibrate(network, state, data, start.calibration)
    manifest = Manifest(
        task=examples.task.name,
        labels=labels,
        tiers=[tier.shape for tier in architecture.tiers],
        language=settings.language,
        temperature=calibration.temperature,
        thresholds=calibration.thresholds,
        layout=run.layout,
        settings=packaging.settings_record(requested, settings),
        training=packaging.run_record(state, job, workers, data_hash, scores),
    )
    if frozen.tiers:
        state.parameters.pop(WORDS, None)  # those were the sentences' vectors
    parameters = start.parameters | state.parameters
    tensors = packaging.tensors(ops, architecture.bottom, parameters, start.words, words)
    return StoredModel(manifest, tensors)
