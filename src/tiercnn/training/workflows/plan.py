"""What a run learns from: its labels, its rows and held-out ones, and what a teacher adds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, warn
from tiercnn.ops.threads import thread_count
from tiercnn.settings.schema import Settings
from tiercnn.tasks.targets import Label, Targets
from tiercnn.tasks.task import Task
from tiercnn.training.data.examples import Examples, Texts
from tiercnn.training.data.split import hold_out, text_keys
from tiercnn.training.data.starting_point import StartingPoint, starting_point
from tiercnn.training.data.unlabelled import Unlabelled
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.workflows import overlap
from tiercnn.training.workflows.further import (
    Rehearsal,
    check_needs_no_rehearsal,
    prepare_rehearsal,
)
from tiercnn.training.workflows.run import Run
from tiercnn.training.workflows.teaching import Taught, prepare_teaching


class Plan(NamedTuple):
    examples: Examples  # with the task as it is fitted to them
    validation: Examples | None  # that was given, less any rows that are learnt
    labels: list[Label]
    start: StartingPoint
    own: Targets  # of the examples
    targets: Targets  # of those, and then of the taught texts
    held: Array  # marks the validation rows among `targets`
    keys: Array  # of the examples' texts
    doubt: str | None  # why the validation scores may be inflated
    taught: Taught | None  # by a teacher, or else by the model that rehearses
    rehearsal: Rehearsal | None
    real_texts: int  # this many first taught texts are the user's unlabelled ones


def plan_run(
    examples: Examples,
    requested: Settings,
    run: Run,
    validation: Examples | None,
    start: StartingPoint | None,
    classes: Sequence[Label] | None,
    unlabelled: Unlabelled,
    may_rehearse: bool,
) -> Plan:
    threads = thread_count(run.threads)
    _check_settings_suit(examples.task, requested, unlabelled)
    task = examples.task.fitted_to(examples.labels, start.task if start else None)
    examples = replace(examples, task=task)
    base = start.base if start else None
    known = list(dict.fromkeys([*(start.labels if start else ()), *(classes or ())]))
    labels, teaching, rehearsal = examples.label_set(known), None, None
    if start and examples.labels and requested.teacher == "none" and may_rehearse:
        rehearsal = prepare_rehearsal(start, examples, labels, unlabelled, requested, threads)
    if not rehearsal:
        if base:
            check_needs_no_rehearsal(base, examples)
        teaching = prepare_teaching(examples, validation, unlabelled, known, requested, threads)
    if teaching:
        labels, examples = teaching.labels, replace(examples, task=teaching.task)
    own = targets = examples.targets(labels)
    is_guided = rehearsal or (teaching and (teaching.knows_the_classes or unlabelled.classes))
    if not is_guided and (problem := examples.task.check_targets(targets, labels)):
        warn(problem)
    if validation and validation.task != examples.task:
        raise TiercnnError("Training and validation data must both have one label a row, or lists.")
    keys, held = text_keys(examples.texts), np.zeros(len(targets), bool)
    validation = validation and overlap.unlearnt_rows(validation, keys, base)
    if validation is None and not (rehearsal and rehearsal.is_news):
        rng, free = generator(requested.seed, Stream.SPLIT), overlap.surely_unseen(base, keys)
        held = hold_out(keys, targets, requested.held_share, rng, free)
    scored = text_keys(validation.texts) if validation else keys[held]
    if doubt := overlap.doubt_of_base(base, scored):
        warn(f"The validation scores may be inflated: {doubt}.")

    pool = teaching.pool if teaching else []
    if not start:
        own_texts = Texts(examples.own_texts) if requested.hides_rare_tokens else examples.texts
        texts = Texts(lambda: chain(own_texts, pool))
        start = starting_point(texts, len(targets) + len(pool), requested)
    shown = ~held | bool(teaching and teaching.needs_every_row(len(targets)))
    answers = teaching.answers(examples.subset(shown), start.words, run) if teaching else None
    taught = rehearsal.taught if rehearsal else answers
    if taught:
        targets = taught.joined(targets, examples.task.exclusive)
        held = np.r_[~shown, np.zeros(len(taught.texts), bool)]

    real = rehearsal.real_texts if rehearsal else len(pool) * bool(taught)
    return Plan(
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
        real,
    )


def _check_settings_suit(task: Task, settings: Settings, unlabelled: Unlabelled) -> None:
    for_labels = {
        "class_weight": settings.class_weight,
        "the liblinear classifier": settings.classifier == "liblinear",
        "--classes": unlabelled.classes,
    }
    if not task.has_labels and (given := [name for name, is_set in for_labels.items() if is_set]):
        raise TiercnnError(
            f"Regression has no classes, so {given[0]} does not apply. Leave it out."
        )
