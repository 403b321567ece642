"""All that a training run is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from tiercnn.errors import Progress, unwatched
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.targets import Label
from tiercnn.teachers.interface import Lessons
from tiercnn.teachers.models import Classifier, Encoder
from tiercnn.training.data.starting_point import StartingPoint
from tiercnn.training.loop.checkpoints import WorkFolder
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import OnEpoch

Next = TypeVar("Next")


class Cluster(Protocol):
    @property
    def workers(self) -> int: ...

    def train(self, job: Job, state: State, run: "Run") -> State:
        """Run a `Trainer` on each worker, and return the state in which they end."""


@dataclass(frozen=True)
class Run:
    """How it is carried out. Of all this, only a cluster's size changes the weights."""

    threads: int | None = None
    work: WorkFolder | None = None
    on_step: Progress = unwatched
    on_epoch: OnEpoch | None = None
    cluster: Cluster | None = None
    lessons: dict[str, Lessons | None] = field(default_factory=dict)  # shared among trials

    @property
    def workers(self) -> int:
        return self.cluster.workers if self.cluster else 1

    @property
    def release(self) -> str | None:
        """That of the checkpoint which is resumed."""
        return self.work.release if self.work else None


@dataclass(frozen=True)
class Inputs:
    """Each step gives a subclass of what it takes, with the fields that it has worked out."""

    examples: Examples
    requested: Settings
    run: Run = field(default_factory=Run)
    validation: Examples | None = None  # None: hold some examples out
    pool: Sequence[str] | None = None  # unlabelled texts
    classes: Mapping[Label, str | None] = field(default_factory=dict)  # each one's description
    first_labels: Sequence[Label] = ()  # the first outputs, whether they occur or not
    layout: dict[str, Any] = field(default_factory=dict)  # of the data file, to be remembered
    base: StoredModel | None = None  # the model that is trained further
    # These two are made as the settings say, unless the caller has them at hand.
    given_start: StartingPoint | None = None
    opened_teacher: Encoder | Classifier | None = None

    def then(self, kind: Callable[..., Next], **found: Any) -> Next:
        return kind(**vars(self) | found)
