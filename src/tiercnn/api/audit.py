"""Finding labels that are probably wrong, by models that did not train on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tiercnn.api.check import duplicates
from tiercnn.api.options import Data, Options, Result, checked_output, split_options
from tiercnn.api.rows import Reader, expects_scores
from tiercnn.arrays import Array, Floats, unit_length
from tiercnn.errors import TiercnnError, announce, progress_bar, silently
from tiercnn.inference.model import Model, logits_of
from tiercnn.ops.threads import thread_count
from tiercnn.readers import Origins
from tiercnn.readers.sources.shards import Location
from tiercnn.settings.resolve import requested_settings
from tiercnn.settings.schema import Settings
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.targets import listed
from tiercnn.teachers import choice
from tiercnn.teachers.linear import linear_logits
from tiercnn.teachers.texts import CHARACTERS_A_TEXT, LONGEST_TEXT
from tiercnn.text.documents import chunks
from tiercnn.text.sentences import well_formed
from tiercnn.training.data.starting_point import starting_point
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train
from tiercnn.vectors.language import with_vectors
from tiercnn.writers.audit_file import own_columns, write_audit
from tiercnn.writers.record_files import SUFFIXES, check_kept, check_suffix

_FOLDS, _FOLDS_OF_LARGE_DATA, _LARGE_DATA = 5, 3, 50_000
_EPOCHS_AT_ONE_ROW = 450  # about half of training's: a longer run learns wrong labels by heart
_MOST_TEACHER_CELLS = 10_000_000  # rows times labels


@dataclass(frozen=True, slots=True)
class Suspect(Result):
    position: int  # in `texts`; or, for files, in the texts that `read` gives
    label: Any
    suggested_label: Any  # the answer of a model that did not train on this text
    probability: float  # of its own label, by that model
    copies: tuple[int, ...]  # the positions of this text, if they have different labels

    @property
    def is_disputed(self) -> bool:
        return {*listed(self.label)} != {*listed(self.suggested_label)}


def audit(
    texts: Data,
    labels: Any = None,
    *,
    output: Location | None = None,
    keep: Sequence[str] = (),
    overwrite: bool = False,
    threads: int | None = None,
    **options: Unpack[Options],
) -> list[Suspect]:
    """Return every labelled row, first those whose label is most likely wrong.

    Args:
        texts, labels, threads, options: As for `train`.
        output: A table to write the rows to.
        keep: Columns of the files to copy into it.
        overwrite: Replace `output` even if it shows someone's work.
    """
    (reading, chosen, named), guard = split_options(options), Guard(overwrite)
    if output:
        check_suffix(Path(output), SUFFIXES)
        checked_output(output, [texts, *named], guard)
    settings = requested_settings(chosen)
    with Reader(reading) as reader:
        rows = reader.rows(texts, labels, expects_scores(settings.task), keep=keep)
        examples, origins = rows.examples(rows.task(settings.task)), rows.origins or Origins()
        check_kept(origins.kept, own_columns(origins))
        if output:
            guard.check(Path(output), [*own_columns(origins), *origins.kept])
        with progress_bar("Training") as on_step:
            verdicts = _verdicts(examples, settings, Run(threads, on_step=on_step))
        conflicts = duplicates(examples)[1]
        if output:
            write_audit(
                Path(output), rows.texts, examples.labels, verdicts, conflicts, origins, guard
            )
    places = [at if rows.found else origins.place(at)["row"] - 1 for at in range(len(rows.column))]
    copies: dict[int, tuple[int, ...]] = {}
    for alike in conflicts:
        copies |= dict.fromkeys(alike, tuple(places[row] for row in alike))
    chances, suggested = verdicts
    return [
        Suspect(places[x], examples.labels[x], suggested[x], float(chances[x]), copies.get(x, ()))
        for x in np.argsort(chances, kind="stable").tolist()
    ]


def _verdicts(examples: Examples, settings: Settings, run: Run) -> tuple[Array, list[Any]]:
    """Each row's probability and suggested label.

    Each fold is judged by a model of the others. Copies of a text are in one fold.
    """
    task, labels = examples.task.fitted_to(examples.labels, None), examples.label_set()
    examples, rows = replace(examples, task=task), len(examples.labels)
    targets = examples.targets(labels)
    task.check_targets(targets, labels)
    folds = _FOLDS if rows < _LARGE_DATA else _FOLDS_OF_LARGE_DATA
    fold_of_row = examples.folds(labels, folds, settings.seed)
    if fold_of_row.max() + 1 < folds:
        raise TiercnnError(f"An audit needs at least {folds} different texts. Label more first.")
    settings = with_vectors(settings, examples.texts, rows)
    vectors = _teachers_vectors(examples, len(labels), settings, run)
    settings = _for_folds(settings, rows - rows // folds)
    start = replace(starting_point(examples.texts, rows, settings), task=task)  # and so its units
    fit, suggested = np.zeros(rows), [None] * rows
    for fold in range(folds):
        announce(f"Fold {fold + 1} of {folds}")
        is_judged = fold_of_row == fold
        with silently():
            others = examples.subset(~is_judged)
            stored = train(Inputs(others, settings, run, first_labels=labels, given_start=start))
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
    return task.probability_of_fit(fit), suggested


def _for_folds(settings: Settings, rows: int) -> Settings:
    if settings.recipe == "default":
        epochs = settings.epochs or min(max(round(_EPOCHS_AT_ONE_ROW / rows**0.5), 2), 100)
        step = settings.adversarial_step or 0.0
        tiers = 1 if settings.tiers == "auto" else settings.tiers
        settings = replace(settings, epochs=epochs, adversarial_step=step, tiers=tiers)
    # No noise, since these models judge only texts like those that they train on.
    return replace(settings, teacher="none", validation_share=0.0, noise=False)


def _teachers_vectors(
    examples: Examples, labels: int, settings: Settings, run: Run
) -> Floats | None:
    """For a second opinion, if the default teacher can read all the texts within its budget."""
    if settings.teacher not in ("auto", "none"):
        raise TiercnnError("An audit's --teacher must be auto or none.")
    characters = sum(min(len(text), LONGEST_TEXT) for text in examples.texts)
    if (
        settings.teacher == "none"
        or settings.vectors not in choice.WITH_TEACHER
        or characters > settings.teacher_texts * CHARACTERS_A_TEXT
        or len(examples.labels) * labels > _MOST_TEACHER_CELLS
    ):
        return None
    with choice.offering_none():
        encode = choice.frozen_encoder(settings.vectors, thread_count(run.threads))
    assert encode
    announce("The teacher is reading the texts.")
    texts = [well_formed(text[:LONGEST_TEXT]) for text in examples.texts]
    return unit_length(encode(texts, run.on_step).whole)
