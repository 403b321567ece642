"""Step 2: load the word vectors, and add the teacher's texts as rows after the user's own."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from tiercnn.errors import announce
from tiercnn.storage import upgrades
from tiercnn.tasks.examples import Examples, Texts
from tiercnn.teachers.interface import Lessons
from tiercnn.training.data.starting_point import StartingPoint, from_model, starting_point
from tiercnn.training.split import Split
from tiercnn.vectors.word_tier import WordTier


@dataclass(frozen=True, kw_only=True)
class Taught(Split):
    """`targets` and `held` now cover the examples and then the texts of the lessons."""

    start: StartingPoint
    lessons: Lessons | None


def teach(split: Split) -> Taught:
    start = split.given_start or _starting_point(split)
    shown = ~split.held | split.teacher.needs_every_row()
    if not (lessons := _lessons(split, split.examples.subset(shown), start.words)):
        return split.then(Taught, start=start, lessons=None)
    targets = split.targets.extended(lessons.probabilities, split.examples.task.exclusive)
    held = np.r_[~shown, np.zeros(len(lessons.texts), bool)]
    return split.then(Taught, start=start, lessons=lessons, targets=targets, held=held)


def _starting_point(split: Split) -> StartingPoint:
    examples, pool = split.examples, split.teacher.pool
    settings = upgrades.settings_of_words(split.requested, split.run.release)
    if split.base:
        return from_model(split.base, examples.texts, settings)
    own = Texts(examples.own_texts) if settings.hides_rare_tokens else examples.texts
    return starting_point(Texts(lambda: chain(own, pool)), len(split.keys) + len(pool), settings)


def _lessons(split: Split, shown: Examples, words: WordTier) -> Lessons | None:
    """The teacher's, unless an earlier trial or a stopped run has kept them."""
    run, work = split.run, split.run.work
    if (key := split.teacher.fingerprint(shown)) is None:
        return split.teacher.teach(shown, words, run.on_step)
    if key not in run.lessons and work and (saved := work.read_teacher(key)):
        announce("Resuming with the teacher's saved answers.")
        run.lessons[key] = Lessons(saved[0]["texts"], saved[1]["probabilities"], saved[0]["record"])
    if key not in run.lessons:
        run.lessons[key] = new = split.teacher.teach(shown, words, run.on_step)
        if new and work:
            content = {"texts": new.texts, "record": new.record}
            work.save_teacher(key, content, {"probabilities": new.probabilities})
    return run.lessons[key]
