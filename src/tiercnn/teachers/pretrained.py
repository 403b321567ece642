"""Teachers that are pretrained models: an encoder that is fitted to the rows, or a classifier."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import Progress, TiercnnError, announce, counted, listing
from tiercnn.randomness import Stream, generator
from tiercnn.readers import label_key
from tiercnn.tasks import CLASSIFICATION, MULTI_LABEL
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import deal_folds, text_keys
from tiercnn.tasks.shares import factors_for
from tiercnn.tasks.targets import Label, Targets
from tiercnn.teachers import texts
from tiercnn.teachers.interface import Lessons, Teacher
from tiercnn.teachers.models import Classifier, Encoder
from tiercnn.teachers.names import class_texts
from tiercnn.text.sentences import well_formed
from tiercnn.vectors.word_tier import WordTier

_MOST_FITTED_ROWS = 4000  # with the names; the head's cost is cubic in them
_FOLDS = 8
_ENOUGH_TEXTS = 2000  # a smaller pool is filled up with made texts
_SPANS_A_TEXT, _MOST_SPANS = 12, 10_000
_VARIANTS_A_ROW, _MADE_SHARE = 30, 0.8  # at most; the second of the budget
_SPARED_SHARE, _FEWEST_SPARED, _MOST_SPARED = 0.08, 20, 200  # of the pool
_FEWEST_FOR_SHARES = 200  # in the pool
_ROWS_A_CLASS_TO_SPARE = 20  # with fewer, holding a tenth out costs about a point


@dataclass(frozen=True)
class Pretrained(Teacher):
    model: Encoder | Classifier
    names: list[str | None]  # for each label, the text that stands for it
    is_described: bool  # the user has listed the classes

    @classmethod
    def of(
        cls,
        model: Encoder | Classifier,
        plain: Teacher,
        known: Sequence[Label],
        classes: Mapping[Label, str | None],
    ) -> "Pretrained":
        """Every refusal comes here, before any long work. The `known` labels stay first."""
        examples, labels, names = plain.examples, plain.labels, []
        if isinstance(model, Classifier):
            if not examples.task.has_labels:
                raise TiercnnError(
                    f"{model.source} gives labels. For scores, let an encoder teach."
                )
            labels = examples.label_set(known, _with_own_labels(model, examples, labels))
            examples = replace(examples, task=MULTI_LABEL if model.multi_label else CLASSIFICATION)
        else:
            names = class_texts(labels, classes) if examples.task.has_labels else []
            _check_classes(examples, labels, names, classes)
        if not plain.pool and not examples.labels:
            raise TiercnnError("There is no text to learn from. Give some in DATA or --unlabeled.")
        return cls(examples, labels, plain.pool, plain.settings, model, names, bool(classes))

    def knows_the_classes(self) -> bool:
        has_names = self.is_described or bool(self.pool and all(self.names))
        return has_names or isinstance(self.model, Classifier)

    def needs_every_row(self) -> bool:
        """If they are too few to validate on, and no share was asked for."""
        rows, is_default = len(self.examples.labels), self.settings.validation_share is None
        is_fitted = isinstance(self.model, Encoder) and len(self.pool) >= rows
        return is_fitted and is_default and rows < _ROWS_A_CLASS_TO_SPARE * len(self.labels)

    def pool_shares(self) -> Array | None:
        is_telling = self.examples.task.exclusive and len(self.pool) >= _FEWEST_FOR_SHARES
        return self.shares() if is_telling else None

    def spared(self) -> int:
        count = min(int(_SPARED_SHARE * len(self.pool)), _MOST_SPARED)
        return count if count >= _FEWEST_SPARED else 0

    def fingerprint(self, shown: Examples) -> str:
        settings, can_tune = self.settings, bool(getattr(self.model, "fine_tune", None))
        chosen = settings.teacher, settings.vectors, settings.teacher_texts, settings.seed, can_tune
        parts = [*chosen, shown.sha256(), self.labels, self.names, self.pool]
        parts += [settings.class_shares] if settings.class_shares else []
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def teach(self, shown: Examples, words: WordTier, progress: Progress) -> Lessons:
        teacher, rng = self.model, generator(self.settings.seed, Stream.TEACHER)
        named = [number for number, name in enumerate(self.names) if name]
        most = max(_MOST_FITTED_ROWS - len(named), _MOST_FITTED_ROWS // 2)
        examples = shown.subset(rng.permutation(len(shown.labels)) < most)
        labelled = [well_formed(text[: texts.LONGEST_TEXT]) for text in examples.texts]
        targets = examples.targets(self.labels)
        soft = targets.probabilities(np.arange(len(targets)))
        known = labelled + [name for name in self.names if name]
        made = self._made(known, [*soft.argmax(axis=1).tolist(), *named], words, rng)
        record = {"source": teacher.source, "unlabelled": len(self.pool), "made": len(made)}
        unlabelled = self.pool + made
        read = counted(len(self.pool), "text") + f" and {len(made):,} synthetic ones" * bool(made)
        announce(f"Reading {read} with the teacher, {teacher.source}.")
        if isinstance(teacher, Classifier):
            logits = teacher.logits(unlabelled, progress)[:, _columns(teacher, self.labels)]
            probabilities = examples.task.output(logits).astype(np.float32)
            record |= {"level": "classifier", "steps": []}
            return self._lessons(unlabelled, probabilities, record)

        from tiercnn.teachers.adaptation import adapt
        from tiercnn.teachers.problem import Problem

        problem = Problem(
            examples.task,
            known + unlabelled,
            targets=np.concatenate([soft, np.eye(len(self.labels), dtype=np.float32)[named]]),
            weights=np.r_[targets.weights, np.ones(len(named), np.float32)],
            folds=_folds(labelled, targets, rng),
            unlabelled=len(self.pool),
            shares=self.pool_shares(),
        )
        adapted = adapt(teacher, problem, rng, progress)
        level = "fine-tuned" if adapted.would_tune and teacher.fine_tune else "frozen"
        record |= {"level": level, "steps": adapted.steps}
        return self._lessons(unlabelled, adapted.probabilities, record)

    def _lessons(self, read: list[str], probabilities: Floats, record: dict[str, Any]) -> Lessons:
        """With the stated shares, and a record of where the pool went."""
        task, pool = self.examples.task, slice(len(self.pool))
        if (shares := self.pool_shares()) is not None:
            probabilities = probabilities + np.float32(1e-12)
            probabilities *= factors_for(probabilities[pool], shares)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        if task.has_labels and self.pool:
            own = probabilities[pool]
            given = own == own.max(axis=1, keepdims=True) if task.exclusive else own >= 0.5
            found = zip(self.labels, given.mean(axis=0).tolist(), strict=True)
            record = record | {"pool_shares": list(map(list, found))}
        return Lessons(read, probabilities, record)

    def _made(
        self, known: list[str], kinds: list[int], words: WordTier, rng: np.random.Generator
    ) -> list[str]:
        budget = int(_MADE_SHARE * self.settings.teacher_texts)
        characters = budget * texts.CHARACTERS_A_TEXT - sum(map(len, self.pool))
        if len(self.pool) >= _ENOUGH_TEXTS or characters <= 0:
            return []
        room, pool = budget - len(self.pool), self.pool[self.spared() :]
        made = texts.spans(pool, max(min(_SPANS_A_TEXT * len(pool), _MOST_SPANS, room), 0), rng)
        # Variants are further from real text, so they only make up for too few spans.
        if (count := min(_VARIANTS_A_ROW * len(known), room) - len(made)) > 0:
            made += texts.variants(known, kinds, count, words, rng)
        return texts.within(made, characters)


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
    elsewhere = np.array([marks[folds != fold].any(axis=0) for fold in range(_FOLDS)])[folds]
    is_alone = (marks & ~elsewhere).sum(axis=1) == np.maximum(marks.sum(axis=1), 1)
    return np.where(is_alone, -1, folds)
