"""From a user's files to examples, and to what a teacher needs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tiercnn.readers import LabelledData, ReadOptions, read_labelled
from tiercnn.readers.labels.spellings import respeller
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks import CLASSIFICATION, REGRESSION, choose_task
from tiercnn.tasks.task import Task
from tiercnn.training.data.examples import Examples


def expects_scores(task: str, base: StoredModel | None = None) -> bool | None:
    """Whether the labels must be numbers. None if that is left to how they look."""
    if task == "auto":
        return not base.task.has_labels if base else None
    return task == REGRESSION.name


def task_of(
    data: LabelledData, asked: str, *more: list[Any], default: Task = CLASSIFICATION
) -> Task:
    if data.has_scores:
        return REGRESSION
    return choose_task(data.labels, *more, asked=asked, default=default)


def examples_of(
    data: LabelledData,
    validation_file: str | None,
    reading: ReadOptions,
    task_name: str,
    base: StoredModel | None,
    classes: Iterable[str] = (),
) -> tuple[Examples, Examples | None]:
    """Training and validation examples that spell their labels alike, and as `base` does."""
    held = None
    if validation_file:
        # Phrases are for learning from; trees are scored on whole sentences.
        form = reading.format and reading.format.removesuffix("-phrases")
        whole = replace(reading, format=form, ignored_labels=())  # the layout has those
        held = read_labelled([validation_file], whole, data.layout, scores=data.has_scores)
    default = base.task if base else CLASSIFICATION
    task = task_of(data, task_name, held.labels if held else [], default=default)
    known = base.manifest.labels if base else []
    examples = Examples.of(data.texts, data.spelled_as(known, soft=True), task)
    if held is None:
        return examples, None
    known = examples.label_set(known)
    known += [x for x in map(respeller(known, {}), classes) if x not in known]
    return examples, Examples.of(held.texts, held.spelled_as(known, soft=True), task)
