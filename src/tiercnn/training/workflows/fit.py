"""One training run from end to end: the path that the command line and the estimator share."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import announce, counted
from tiercnn.network.model import WORDS, Network
from tiercnn.ops.cpu import CpuOps
from tiercnn.ops.devices import ops_for
from tiercnn.ops.threads import thread_count
from tiercnn.settings.resolve import DataSize, resolve
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import TOKEN_COUNTS, Manifest, StoredModel
from tiercnn.storage.tensor_file import checksum
from tiercnn.tasks.targets import Label
from tiercnn.text.words import WordRules
from tiercnn.training.data.examples import Examples, Texts
from tiercnn.training.data.frozen_sentences import over_sentences
from tiercnn.training.data.split import text_keys
from tiercnn.training.data.starting_point import StartingPoint
from tiercnn.training.data.training_data import TrainingData, prepare_data
from tiercnn.training.data.unlabelled import Unlabelled
from tiercnn.training.loop.job import Job
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.workflows import output_layer, overlap, packaging
from tiercnn.training.workflows.familiarity import familiarity_tensors
from tiercnn.training.workflows.plan import plan_run
from tiercnn.training.workflows.rare_tokens import TokenUse
from tiercnn.training.workflows.run import Run
from tiercnn.training.workflows.second_tier import without_idle_second_tier
from tiercnn.training.workflows.thresholds import with_thresholds

_NOTHING = Unlabelled()


def train(
    examples: Examples,
    requested: Settings,
    run: Run,
    validation: Examples | None = None,  # None: hold some examples out
    start: StartingPoint | None = None,  # None: as the settings say
    classes: Sequence[Label] | None = None,  # the first labels, whether they occur or not
    unlabelled: Unlabelled = _NOTHING,
) -> StoredModel:
    model = _train_once(examples, requested, run, validation, start, classes, unlabelled)

    def fit(some: Examples) -> StoredModel:
        settings = replace(requested, validation_share=0.0)
        plain = Run(run.threads, on_step=run.on_step)
        return _train_once(some, settings, plain, None, start, model.manifest.labels, unlabelled)

    return with_thresholds(model, examples, unlabelled, requested, fit, run.threads)


def _train_once(
    examples: Examples,
    requested: Settings,
    run: Run,
    validation: Examples | None,
    start: StartingPoint | None,
    classes: Sequence[Label] | None,
    unlabelled: Unlabelled,
) -> StoredModel:
    threads, workers = thread_count(run.threads), run.cluster.workers if run.cluster else 1
    ops, device = CpuOps(threads), ops_for(requested.device, threads)
    folder = run.work.path if run.work else None

    release = run.work.resumed_release() if run.work else None
    may_rehearse = release not in ("0.1.0", "0.2.0")  # which did not
    data_hash = examples.sha256()
    # All that decides the result, under the names by which a difference is reported.
    fingerprint = {name: repr(value) for name, value in asdict(requested).items()} | {
        "data": data_hash,
        "validation data": validation.sha256() if validation else "",
        "number of workers": str(workers),
    }
    if run.work:
        run.work.check(fingerprint)
    plan = plan_run(examples, requested, run, validation, start, classes, unlabelled, may_rehearse)
    (
        examples,
        validation,
        labels,
        start,
        own,
        targets,
        held,
        keys,
        doubt,
        taught,
        rehearsal,
        real_texts,
    ) = plan
    base, more_texts = start.base, taught.texts if taught else []
    answers = None if rehearsal else taught  # a teacher's

    rows, with_rows = int((~held).sum()), int(targets.present().sum())
    settings = resolve(
        requested, DataSize(rows, len(labels), with_rows, start.sentences, bool(taught)), workers
    )
    settings = rehearsal.sized(requested, settings, own) if rehearsal else settings
    architecture = start.architecture(settings)
    learnt = replace(examples, texts=Texts(lambda: chain(examples.texts, more_texts)))
    data = words = prepare_data(learnt, validation, held, targets, labels, start, settings, folder)
    if rehearsal:
        data = words = rehearsal.arranged(data, requested.label_smoothing)
    use = _token_use(words, examples, more_texts[:real_texts], keys, start, settings)
    if settings.hides_rare_tokens:
        is_rare = use.counts()[data.row_of_token >= 0] == 0
        data = words = replace(data, fixed_rows=data.fixed_rows | is_rare)
    frozen, trained = architecture.split(0 if settings.sentence_training == "joint" else 1)
    if frozen.tiers:
        tuned = settings.sentence_training == "vectors"
        data = over_sentences(words, Network(device, frozen), start.parameters, tuned, folder)

    job = Job(trained, data, settings)
    state = job.initial_state(start.parameters)
    if run.work:
        fingerprint |= {
            "starting weights": checksum({}, start.parameters | {WORDS: words.initial_vectors}),
            "teacher's answers": checksum({}, {"": taught.probabilities}) if taught else "",
        }
        state = run.work.begin(fingerprint, state)
    learnt_rows = rows - (len(more_texts) if rehearsal else 0)
    outputs = counted(len(labels), "label") if examples.task.has_labels else "scores"
    announce(
        f"Training {counted(settings.tiers, 'tier')} on {counted(learnt_rows, 'row')} with "
        f"{outputs} for {counted(settings.epochs, 'epoch')}; "
        f"{counted(len(data.validation.rows) if data.validation else 0, 'row')} for validation."
    )
    if run.cluster:
        state = run.cluster.train(job, state, run)
    else:
        Trainer(job, device).run(state, run.work, run.on_step, run.on_epoch)
    state.optimizer.clear()
    if not data.passes_after(state.best_epoch, len(state.history)):
        job = replace(job, data=(data := replace(data, final_rows=data.final_rows[:0])))
    if rehearsal and not data.validation:
        rehearsal.settle(state.parameters, job.initial_state(start.parameters).parameters, own)
    if requested.tiers == "auto" and settings.tiers == 2:
        job, state = without_idle_second_tier(job, state, device)
        architecture, data, settings = job.architecture, job.data, job.settings

    network = Network(ops, job.architecture)
    if settings.classifier == "liblinear":
        output_layer.fit_svm(network, state, data)
    output_layer.penalise_absent_labels(network, state, data)
    scored = packaging.score_and_calibrate(network, state, data, start.calibration)
    scores, calibration, held_logits = scored
    if scores and doubt:
        scores["inflated"] = doubt
    origin: dict[str, Any] = {"rows": len(examples.labels)}
    origin |= {"teacher": answers.record} if answers else {}
    origin |= {"vectors_revision": start.words.revision} if start.words.revision else {}
    origin |= {"from": base.checksum()} if base else {}
    manifest = Manifest(
        task=examples.task.name,
        labels=labels,
        tiers=[tier.shape for tier in architecture.tiers],
        language=settings.language,
        temperature=calibration.temperature,
        thresholds=calibration.thresholds,
        layout=run.layout,
        settings=packaging.settings_record(requested, settings),
        training=origin | packaging.run_record(state, job, workers, data_hash, scores),
    )
    finished = dict(state.parameters)
    if frozen.tiers:
        state.parameters.pop(WORDS, None)  # those were the sentences' vectors
    parameters = start.parameters | state.parameters
    tensors = packaging.tensors(ops, architecture.bottom, parameters, start.words, words)
    unknown = 0 if WordRules.behind(start.words.tokenizer_definition) else None
    pool_rows = len(examples.labels) + np.arange(real_texts * bool(answers))
    logits_of = partial(data.weighted_logits, network, finished)
    tensors |= familiarity_tensors(
        words, use, unknown, tensors["words.vectors"], held_logits, pool_rows, logits_of, base
    )
    return StoredModel(
        manifest, tensors | examples.task.tensors() | overlap.seen_tensors(base, keys)
    )


def _token_use(
    data: TrainingData,
    examples: Examples,
    pool: list[str],
    keys: Array,
    start: StartingPoint,
    settings: Settings,
) -> TokenUse:
    owners = np.r_[keys if examples.owners is None else examples.owners, text_keys(pool)]
    earlier = np.zeros(len(start.words.vectors), np.int64)
    if start.base and (counts := start.base.tensors.get(TOKEN_COUNTS)) is not None:
        earlier[: len(counts)] = counts
    return TokenUse(data.corpus, owners, earlier, 2 if settings.hides_rare_tokens else 1)
