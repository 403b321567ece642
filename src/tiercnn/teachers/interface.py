"""What training asks of a teacher: targets for more texts than the user has labelled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tiercnn.arrays import Array, Floats
from tiercnn.errors import Progress
from tiercnn.network.layers import Parameters
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.settings.schema import Settings
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.shares import stated_shares
from tiercnn.tasks.targets import Label, Targets
from tiercnn.vectors.word_tier import WordTier


class Lessons(NamedTuple):
    texts: list[str]  # the teacher's pool, and then texts that were made for it
    probabilities: Floats  # (texts, labels)
    record: dict[str, Any]  # of the teacher, for the model file


@dataclass(frozen=True)
class Teacher:
    """As it is, it teaches nothing. `Pretrained` and `Rehearsal` do."""

    examples: Examples  # all the labelled rows, with the task that is to be learnt
    labels: list[Label]
    pool: list[str]  # the user's unlabelled texts that it will label
    settings: Settings

    def shares(self) -> Array | None:
        """(labels,): how common the user says that each is in the texts to come."""
        if not (stated := self.settings.class_shares):
            return None
        counts = self.examples.targets(self.labels).counts()
        return stated_shares(stated, self.labels, counts, self.examples.task.exclusive)

    def pool_shares(self) -> Array | None:
        """The `shares`, if its answers for the pool are made to have them."""
        return None

    def knows_the_classes(self) -> bool:
        """Whether one labelled row of a class, or none, will do."""
        return False

    def needs_every_row(self) -> bool:
        """Whether no labelled row should be held out for validation."""
        return False

    def spared(self) -> int:
        """How many first texts of the pool are not learnt, to show how new texts are answered."""
        return 0

    def fingerprint(self, shown: Examples) -> str | None:
        """Of all that decides the lessons, if they take long enough to be worth keeping."""
        return None

    def teach(self, shown: Examples, words: WordTier, progress: Progress) -> Lessons | None:
        """`shown` are the labelled rows that it may be fitted to."""
        return None

    def paced(self, used: ResolvedSettings) -> ResolvedSettings:
        """The settings with which its lessons are best learnt."""
        return used

    def arranged(self, targets: Targets, rows: Array, weights: Floats) -> tuple[Targets, Array]:
        """The targets, and the rows of an epoch. `weights` are those of the classes."""
        return targets, rows

    def settle(self, trained: Parameters, initial: Parameters) -> None:
        """Correct the weights after a run that had no validation rows."""
