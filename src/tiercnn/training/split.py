"""Step 1: choose the teacher, which may add labels, and hold out the validation rows."""

from dataclasses import asdict, dataclass, replace
from itertools import chain

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce, listing, warn
from tiercnn.inference.model import Model
from tiercnn.randomness import Stream, generator
from tiercnn.storage import upgrades
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import hold_out, text_keys
from tiercnn.tasks.targets import Label, Targets
from tiercnn.teachers import choice, texts
from tiercnn.teachers.interface import Teacher
from tiercnn.teachers.pretrained import Pretrained
from tiercnn.teachers.rehearsal import Rehearsal
from tiercnn.training.data import overlap
from tiercnn.training.inputs import Inputs
from tiercnn.vectors.language import with_vectors


@dataclass(frozen=True, kw_only=True)
class Split(Inputs):
    """`examples` now has the task as it is learnt, and `validation` no row that is trained on."""

    fingerprint: dict[str, str]  # all that decides the weights, so far, by name
    teacher: Teacher
    labels: list[Label]
    keys: Array  # of the examples' texts, which copies share
    targets: Targets  # of the examples
    held: Array  # marks the validation rows among them


def split(inputs: Inputs) -> Split:
    run, base, validation = inputs.run, inputs.base, inputs.validation
    resumed, pool = run.work.resumed if run.work else {}, inputs.pool or []
    requested = upgrades.settings_of_run(inputs.requested, run.release, resumed)
    every_text = chain(inputs.examples.texts, pool)
    requested = with_vectors(requested, every_text, len(inputs.examples.labels) + len(pool))
    fingerprint = {name: repr(value) for name, value in asdict(requested).items()} | {
        "data": inputs.examples.sha256(),
        "validation data": validation.sha256() if validation else "",
        "number of workers": str(run.workers),
    }
    if run.work:
        run.work.check(fingerprint)

    teacher = _teacher(replace(inputs, requested=requested, examples=_with_task(inputs)))
    examples, labels = teacher.examples, teacher.labels  # ours, but a classifier adds its labels
    targets = examples.targets(labels)
    if not teacher.knows_the_classes() and (doubt := examples.task.check_targets(targets, labels)):
        warn(doubt)
    teacher.shares()  # refuses wrong ones, before any long work
    if validation and validation.task != examples.task:
        raise TiercnnError("Training and validation data must both have one label a row, or lists.")

    keys, held = text_keys(examples.texts), np.zeros(len(targets), bool)
    if not (validation := validation and overlap.unlearnt_rows(validation, keys, base)):
        rng, free = generator(requested.seed, Stream.SPLIT), overlap.surely_unseen(base, keys)
        held = hold_out(keys, targets, requested.held_share, rng, free)
    inputs = replace(inputs, examples=examples, requested=requested, validation=validation)
    rows = {"labels": labels, "keys": keys, "targets": targets, "held": held}
    return inputs.then(Split, fingerprint=fingerprint, teacher=teacher, **rows)


def _with_task(inputs: Inputs) -> Examples:
    """The examples, with a task that has learnt the units of their scores."""
    examples, settings = inputs.examples, inputs.requested
    if inputs.base and examples.task != inputs.base.task:
        raise TiercnnError(
            f"The data is {examples.task.name}, and the --from model is {inputs.base.task.name}. "
            "Train a new model; --vectors MODEL starts it from this one's word vectors."
        )
    for_labels = {
        "class_weight": settings.class_weight,
        "--class-shares": settings.class_shares,
        "the liblinear classifier": settings.classifier == "liblinear",
        "--classes": inputs.classes,
    }
    if not examples.task.has_labels and (given := [x for x in for_labels if for_labels[x]]):
        raise TiercnnError(
            f"Regression has no classes, so {given[0]} does not apply. Leave it out."
        )
    earlier = inputs.base or inputs.given_start
    task = examples.task.fitted_to(examples.labels, earlier.task if earlier else None)
    return replace(examples, task=task)


def _teacher(inputs: Inputs) -> Teacher:
    """The model that is trained further, a pretrained one, or one that teaches nothing."""
    examples, settings, base, run = inputs.examples, inputs.requested, inputs.base, inputs.run
    known = list(dict.fromkeys([*(base.manifest.labels if base else ()), *inputs.first_labels]))
    nobody, rows = Teacher(examples, examples.label_set(known), [], settings), len(examples.labels)
    if base:
        if new := sorted(nobody.labels[len(base.manifest.labels) :], key=str):
            announce(f"New labels: {listing(new)}.")
        may = rows and settings.teacher == "none" and upgrades.may_rehearse(run.release)
        if may and (rehearsal := Rehearsal.of(Model(base, run.threads), nobody, inputs.pool or ())):
            if inputs.classes:
                warn("The class names need a teacher, and go unused: with --from, name one.")
            return rehearsal
        _check_needs_no_rehearsal(base, examples)

    labels = examples.label_set(known, inputs.classes)
    # The pool is sampled only if a large one would get a teacher.
    if not (reason := choice.reason_for_none(settings, rows, len(labels), has_pool=True)):
        scored = chain(examples.texts, inputs.validation.texts if inputs.validation else ())
        settings = choice.within_memory(settings, len(labels))
        pool = texts.sample(inputs.pool or (), scored, settings.teacher_texts)
        if not (reason := choice.reason_for_none(settings, rows, len(labels), len(pool) >= rows)):
            model = inputs.opened_teacher or choice.open_teacher(settings, run.threads)
            plain = replace(nobody, labels=labels, pool=pool, settings=settings)
            return Pretrained.of(model, plain, known, inputs.classes)
    if not rows:
        raise TiercnnError(f"No row has a label, and there is no teacher: {reason}.")
    if inputs.pool is not None or inputs.classes:
        what = "class names" if inputs.pool is None else "unlabelled texts"
        warn(f"The {what} need a teacher, and go unused: {reason}.")
    return nobody


def _check_needs_no_rehearsal(base: StoredModel, examples: Examples) -> None:
    present = set(examples.all_labels())
    if len(present) == 1 < base.task.fewest_labels:
        raise TiercnnError(
            f"Every row has the label {listing(present)}, so there is nothing to tell it from. "
            "Add some rows of the model's other labels."
        )
    if absent := [label for label in base.manifest.labels if label not in present]:
        warn(
            f"The new data has no row of {listing(absent)}. The model keeps them, but cannot "
            "learn to tell them from new labels: add some of their rows for that."
        )
