"""Step 2: load the word vectors, and add the teacher's texts as rows after the user's own."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import announce
from tiercnn.storage import upgrades
from tiercnn.tasks.examples import Examples, Reiterable
from tiercnn.teachers.interface import Lessons
from tiercnn.training.data.starting_point import StartingPoint, from_model, starting_point
from tiercnn.training.split import Split
from tiercnn.vectors.word_tier import WordTier


@dataclass(frozen=True, kw_only=True)
class Taught(Split):
    """`targets` and `held` now cover the examples and then the texts of the lessons."""

    start: StartingPoint
    lessons: Lessons | None

    @property
    def spared(self) -> Array:
        """The rows of the lessons that are not learnt."""
        return len(self.keys) + np.arange(self.teacher.spared())


def teach(divided: Split) -> Taught:
    start = divided.given_start or _starting_point(divided)
    shown = ~divided.held | divided.teacher.needs_every_row()  # then none stays held out
    if not (lessons := _lessons(divided, divided.examples.subset(shown), start.words)):
        return divided.then(Taught, start=start, lessons=None)
    targets = divided.targets.extended(lessons.probabilities, divided.examples.task.exclusive)
    held = np.r_[~shown, np.zeros(len(lessons.texts), bool)]
    return divided.then(Taught, start=start, lessons=lessons, targets=targets, held=held)


def _starting_point(divided: Split) -> StartingPoint:
    examples, pool = divided.examples, divided.teacher.pool
    settings = upgrades.settings_of_words(divided.requested, divided.run.release)
    if divided.base:
        return from_model(divided.base, examples.texts, settings)
    own = Reiterable(examples.own_texts) if settings.hides_rare_tokens else examples.texts
    return starting_point(
        Reiterable(lambda: chain(own, pool)), len(divided.keys) + len(pool), settings
    )


def _lessons(divided: Split, shown: Examples, words: WordTier) -> Lessons | None:
    """The teacher's, unless an earlier trial or a stopped run has kept them."""
    run, work = divided.run, divided.run.work
    if (key := divided.teacher.fingerprint(shown)) is None:
        return divided.teacher.teach(shown, words, run.on_step)
    if key not in run.lessons and work and (saved := work.read_teacher(key)):
        announce("Resuming with the teacher's saved answers.")
        run.lessons[key] = Lessons(saved[0]["texts"], saved[1]["probabilities"], saved[0]["record"])
    if key not in run.lessons:
        run.lessons[key] = new = divided.teacher.teach(shown, words, run.on_step)
        if new and work:
            content = {"texts": new.texts, "record": new.record}
            work.save_teacher(key, content, {"probabilities": new.probabilities})
    return run.lessons[key]
