"""How a training run is carried out."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from tiercnn.training.loop.checkpoints import WorkFolder
from tiercnn.training.loop.job import Job
from tiercnn.training.loop.state import State
from tiercnn.training.loop.trainer import OnEpoch, OnStep


class Cluster(Protocol):
    @property
    def workers(self) -> int: ...

    def train(self, job: Job, state: State, run: "Run") -> State:
        """Run a `Trainer` on each worker, and return the state in which they end."""


@dataclass(frozen=True)
class Run:
    """Of all this, only a cluster's size changes the weights."""

    threads: int | None = None
    work: WorkFolder | None = None
    on_step: OnStep | None = None
    on_epoch: OnEpoch | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # of the data file, to be remembered
    cluster: Cluster | None = None
    taught: dict[str, Any] = field(default_factory=dict)  # teachers' answers, shared among trials
