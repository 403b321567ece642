"""Finding labels that are probably wrong, by models that did not train on them."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.errors import TiercnnError, announce, announcements_off
from tiercnn.inference.model import Model, logits_of
from tiercnn.ops.threads import thread_count
from tiercnn.settings.schema import ENGLISH_VECTORS, Settings
from tiercnn.teachers.choice import offering_none
from tiercnn.teachers.interface import unwatched
from tiercnn.teachers.linear import linear_logits
from tiercnn.teachers.texts import CHARACTERS_A_TEXT, LONGEST_TEXT
from tiercnn.text.documents import chunks
from tiercnn.text.sentences import well_formed
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.split import deal_folds, text_keys
from tiercnn.training.data.starting_point import starting_point
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.workflows.fit import train
from tiercnn.training.workflows.run import Run

_FOLDS, _FOLDS_OF_LARGE_DATA, _LARGE_DATA = 5, 3, 50_000
_EPOCHS_AT_ONE_ROW = 450  # about half of training's: a longer run learns wrong labels by heart
_MOST_TEACHER_CELLS = 10_000_000  # rows times labels


class Verdicts(NamedTuple):
    probabilities: Array  # of each row's own label
    suggested: list[Any]  # for each row, in the form of the task's column


def audit(examples: Examples, settings: Settings, run: Run) -> Verdicts:
    """Each fold is judged by a model of the others. Copies of a text are in one fold."""
    task, labels = examples.task.fitted_to(examples.labels, None), examples.label_set()
    examples, rows = replace(examples, task=task), len(examples.labels)
    targets = examples.targets(labels)
    task.check_targets(targets, labels)
    folds = _FOLDS if rows < _LARGE_DATA else _FOLDS_OF_LARGE_DATA
    rng = generator(settings.seed, Stream.FOLDS)
    fold_of_row = deal_folds(text_keys(examples.texts), targets, folds, rng)
    if fold_of_row.max() + 1 < folds:
        raise TiercnnError(f"An audit needs at least {folds} different texts. Label more first.")
    vectors = _teachers_vectors(examples, len(labels), settings, run)
    settings = _for_folds(settings, rows - rows // folds)
    start = replace(starting_point(examples.texts, rows, settings), task=task)  # and so its units
    fit, suggested = np.zeros(rows), [None] * rows
    for fold in range(folds):
        announce(f"Fold {fold + 1} of {folds}")
        is_judged = fold_of_row == fold
        with announcements_off(), warnings.catch_warnings(action="ignore"):
            stored = train(examples.subset(~is_judged), settings, run, None, start, labels)
        model, left, second = Model(stored, run.threads), np.flatnonzero(is_judged), None
        if vectors is not None:
            second = linear_logits(task, vectors, targets.probabilities(np.arange(rows)), is_judged)
        for texts in chunks(examples.subset(is_judged).texts, 1000, 2_000_000):
            judged, left = np.split(left, [len(texts)])
            logits = logits_of(model, texts).astype(np.float64)
            if second is not None:
                logits, second = (logits + second[: len(texts)]) / 2, second[len(texts) :]
            outputs = stored.task.output(logits)
            fit[judged] = task.fit_of(outputs, [examples.labels[row] for row in judged], labels)
            answers = task.predict(outputs, labels, stored.calibration)
            for row, answer in zip(judged.tolist(), answers, strict=True):
                suggested[row] = answer
    return Verdicts(task.probability_of_fit(fit), suggested)


def _for_folds(settings: Settings, rows: int) -> Settings:
    if settings.recipe == "default":
        epochs = settings.epochs or min(max(round(_EPOCHS_AT_ONE_ROW / rows**0.5), 2), 100)
        step, tiers = (
            settings.adversarial_step or 0.0,
            1 if settings.tiers == "auto" else settings.tiers,
        )
        settings = replace(settings, epochs=epochs, adversarial_step=step, tiers=tiers)
    return replace(settings, teacher="none", validation_share=0.0)


def _teachers_vectors(
    examples: Examples, labels: int, settings: Settings, run: Run
) -> Floats | None:
    """For a second opinion, if the default teacher can read all the texts within its budget."""
    if settings.teacher not in ("auto", "none"):
        raise TiercnnError("An audit's --teacher must be auto or none.")
    characters = sum(min(len(text), LONGEST_TEXT) for text in examples.texts)
    if (
        (settings.teacher, settings.vectors) != ("auto", ENGLISH_VECTORS)
        or characters > settings.teacher_texts * CHARACTERS_A_TEXT
        or len(examples.labels) * labels > _MOST_TEACHER_CELLS
    ):
        return None
    from tiercnn.teachers.onnx_encoder import OnnxEncoder

    with offering_none():
        encode = OnnxEncoder(thread_count(run.threads))
    announce("The teacher is reading the texts.")
    texts = [well_formed(text[:LONGEST_TEXT]) for text in examples.texts]
    return unit_length(encode(texts, run.on_step or unwatched).whole)
