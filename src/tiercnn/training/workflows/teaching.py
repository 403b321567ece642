"""A teacher's part in a run: choosing it and its texts, and keeping its answers for --resume."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, announce, counted, listing, warn
from tiercnn.readers import label_key
from tiercnn.settings.schema import Settings
from tiercnn.tasks import CLASSIFICATION, MULTI_LABEL
from tiercnn.tasks.targets import Label, Targets
from tiercnn.tasks.task import Task
from tiercnn.teachers import choice, texts
from tiercnn.teachers.interface import Classifier, Encoder, Progress, unwatched
from tiercnn.teachers.names import class_texts
from tiercnn.text.sentences import well_formed
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.split import deal_folds, text_keys
from tiercnn.training.data.unlabelled import Unlabelled
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.workflows.run import Run
from tiercnn.vectors.word_tier import WordTier

_MOST_FITTED_ROWS = 4000  # the head's cost is cubic in them
_FOLDS = 8
_ENOUGH_TEXTS = 2000  # a smaller pool is filled up with made texts
_MADE_A_ROW, _MADE_SHARE = 30, 0.8  # at most; the second of the budget
_ROWS_A_CLASS_TO_SPARE = 20  # with fewer, holding a tenth out costs about a point


class Taught(NamedTuple):
    texts: list[str]
    probabilities: Floats  # (texts, labels)
    record: dict[str, Any]  # for the model file

    def joined(self, targets: Targets, exclusive: bool) -> Targets:
        """The labelled rows' targets, and then these."""
        soft = self.probabilities
        marks = np.eye(soft.shape[1], dtype=bool)[soft.argmax(axis=1)] if exclusive else soft >= 0.5
        return targets.extended(soft, marks)


@dataclass(frozen=True)
class Teaching:
    """A teacher that is ready, with the unlabelled texts that it will read."""

    teacher: Encoder | Classifier
    task: Task
    pool: list[str]
    names: list[str | None]  # for each label, the text that stands for it
    labels: list[Label]
    settings: Settings

    def needs_every_row(self, rows: int) -> bool:
        """Whether the labelled rows are too few to validate on, unless a share was asked for."""
        is_default = self.settings.validation_share is None
        is_fitted = isinstance(self.teacher, Encoder) and len(self.pool) >= rows
        return is_fitted and is_default and rows < _ROWS_A_CLASS_TO_SPARE * len(self.labels)

    @property
    def knows_the_classes(self) -> bool:
        """Whether it can do with one labelled row of a class, or none."""
        return isinstance(self.teacher, Classifier) or bool(self.pool and all(self.names))

    def answers(self, examples: Examples, words: WordTier, run: Run) -> Taught | None:
        """Teach, unless an earlier trial or a stopped run has done so."""
        key = self._fingerprint(examples)
        if key not in run.taught and run.work and (saved := run.work.read_teacher(key)):
            announce("Resuming with the teacher's saved answers.")
            run.taught[key] = Taught(
                saved[0]["texts"], saved[1]["probabilities"], saved[0]["record"]
            )
        if key not in run.taught:
            run.taught[key] = taught = self._teach(examples, words, run.on_step or unwatched)
            if taught and run.work:
                content = {"texts": taught.texts, "record": taught.record}
                run.work.save_teacher(key, content, {"probabilities": taught.probabilities})
        kept: Taught | None = run.taught[key]
        return kept

    def _fingerprint(self, examples: Examples) -> str:
        """Of all that decides the teacher's answers."""
        settings, can_tune = self.settings, bool(getattr(self.teacher, "fine_tune", None))
        chosen = settings.teacher, settings.vectors, settings.teacher_texts, settings.seed, can_tune
        parts = [*chosen, examples.sha256(), self.labels, self.names, self.pool]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _teach(self, examples: Examples, words: WordTier, progress: Progress) -> Taught | None:
        """`examples` must lack the validation rows. None if the labelled rows speak against it."""
        teacher, rng = self.teacher, generator(self.settings.seed, Stream.TEACHER)
        examples = examples.subset(rng.permutation(len(examples.labels)) < _MOST_FITTED_ROWS)
        labelled = [well_formed(text[: texts.LONGEST_TEXT]) for text in examples.texts]
        targets = examples.targets(self.labels)
        soft = targets.probabilities(np.arange(len(targets)))
        named = [number for number, name in enumerate(self.names) if name]
        known = labelled + [name for name in self.names if name]
        made = self._made(known, [*soft.argmax(axis=1).tolist(), *named], words, rng)
        record = {"source": teacher.source, "unlabelled": len(self.pool), "made": len(made)}
        announce(
            f"The teacher, {teacher.source}, is reading {counted(len(self.pool + made), 'text')}."
        )
        if isinstance(teacher, Classifier):
            logits = teacher.logits(self.pool + made, progress)[:, _columns(teacher, self.labels)]
            probabilities = examples.task.output(logits).astype(np.float32)
            return Taught(
                self.pool + made, probabilities, record | {"level": "classifier", "steps": []}
            )

        from tiercnn.teachers.adaptation import adapt
        from tiercnn.teachers.problem import Problem

        problem = Problem(
            examples.task,
            known + self.pool + made,
            targets=np.concatenate([soft, np.eye(len(self.labels), dtype=np.float32)[named]]),
            weights=np.r_[targets.weights, np.ones(len(named), np.float32)],
            folds=_folds(labelled, targets, rng),
            unlabelled=len(self.pool),
        )
        optional = (
            self.settings.teacher == "auto"
            and problem.has_evidence
            and bool(soft.any(axis=0).all())
        )
        adapted = adapt(teacher, problem, rng, progress, optional)
        if adapted is None:
            announce(
                "Training without the teacher: on your labelled rows, counting words does better."
            )
            return None
        if not teacher.fine_tune and problem.has_evidence:
            announce(
                "The teacher was frozen. Fine-tuning it helps most where classes are not topics: "
                'pip install "tiercnn[teacher]"'
            )
        record |= {
            "level": "fine-tuned" if adapted.fine_tuned else "frozen",
            "steps": adapted.steps,
        }
        return Taught(self.pool + made, adapted.probabilities, record)

    def _made(
        self, known: list[str], kinds: list[int], words: WordTier, rng: np.random.Generator
    ) -> list[str]:
        budget = int(_MADE_SHARE * self.settings.teacher_texts)
        characters = budget * texts.CHARACTERS_A_TEXT - sum(map(len, self.pool))
        if len(self.pool) >= _ENOUGH_TEXTS or characters <= 0 or not known:
            return []
        count = max(min(_MADE_A_ROW * len(known), budget - len(self.pool)), 0)
        return texts.within(texts.made_texts(known, kinds, count, words, rng), characters)


def prepare_teaching(
    examples: Examples,
    validation: Examples | None,
    unlabelled: Unlabelled,
    known: Sequence[Label],
    settings: Settings,
    threads: int,
) -> Teaching | None:
    """Open the teacher and sample its texts. Every refusal comes here, before any long work."""
    rows, has_pool = len(examples.labels), unlabelled.texts is not None
    labels = examples.label_set(known, unlabelled.classes)
    teacher, pool = None, []
    if not (reason := choice.reason_for_none(settings, rows, len(labels), has_pool=True)):
        scored = chain(examples.texts, validation.texts if validation else ())
        pool = texts.sample(unlabelled.texts or (), scored, settings.teacher_texts)
        reason = choice.reason_for_none(settings, rows, len(labels), len(pool) >= rows)
    if not reason:
        teacher = unlabelled.teacher or choice.open_teacher(settings, threads)
    elif rows and (has_pool or unlabelled.classes):
        what = "unlabelled texts" if has_pool else "class names"
        warn(f"The {what} need a teacher, and go unused: {reason}.")
    if not teacher:
        if not rows:
            raise TiercnnError(f"No row has a label, and there is no teacher: {reason}.")
        return None

    names = class_texts(labels, unlabelled.classes) if examples.task.has_labels else []
    if isinstance(teacher, Classifier):
        if not examples.task.has_labels:
            raise TiercnnError(f"{teacher.source} gives labels. For scores, let an encoder teach.")
        labels, names = examples.label_set(known, _with_own_labels(teacher, examples, labels)), []
        task: Task = MULTI_LABEL if teacher.multi_label else CLASSIFICATION
    else:
        task = examples.task
        _check_classes(examples, labels, names, unlabelled.classes)
    if not pool and not rows:
        raise TiercnnError("There is no text to learn from. Give some in DATA or --unlabeled.")
    return Teaching(teacher, task, pool, names, labels, settings)


def _check_classes(
    examples: Examples, labels: list[Label], names: list[str | None], given: Iterable[Label]
) -> None:
    if len(labels) < examples.task.fewest_labels:
        raise TiercnnError(
            "There is nothing to tell apart. Label two classes, or name them with --classes."
        )
    present = set(examples.all_labels())
    nameless = {label for label, name in zip(labels, names, strict=False) if not name}
    if unknown := [label for label in given if label in nameless - present]:
        raise TiercnnError(
            f"The class {listing(unknown)} has no labelled row, and no name that says what it "
            "means. Label a row of it, or give it a description."
        )


def _with_own_labels(teacher: Classifier, examples: Examples, labels: list[Label]) -> list[Label]:
    """`labels`, and then the classifier's others."""
    theirs = {label_key(label): label for label in teacher.labels}
    if foreign := [label for label in labels if label_key(str(label)) not in theirs]:
        raise TiercnnError(
            f"The teacher has no label {listing(foreign)}; it gives {listing(teacher.labels)}. "
            "Rename yours, or let an encoder teach."
        )
    if examples.labels and teacher.multi_label != (examples.task == MULTI_LABEL):
        raise TiercnnError("The teacher and the data must both have one label a row, or several.")
    ours = {label_key(str(label)) for label in labels}
    return [*labels, *(label for key, label in theirs.items() if key not in ours)]


def _columns(teacher: Classifier, labels: Sequence[Label]) -> list[int]:
    return [list(map(label_key, teacher.labels)).index(label_key(str(label))) for label in labels]


def _folds(labelled: list[str], targets: Targets, rng: np.random.Generator) -> Array:
    """Each row's fold, or -1 if leaving it out would leave no other row of its class."""
    if not labelled:
        return np.empty(0, int)
    folds = deal_folds(text_keys(labelled), targets, _FOLDS, rng)
    marks = targets.matrix(np.arange(len(targets)))
    in_half = np.array([marks[folds % 2 == half].any(axis=0) for half in (0, 1)])
    is_alone = (marks & ~in_half[1 - folds % 2]).sum(axis=1) == np.maximum(marks.sum(axis=1), 1)
    return np.where(is_alone, -1, folds)
