"""A cluster whose workers are threads of this process. They compute what Ray's would."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tiercnn.ops.cpu import CpuOps
from tiercnn.training.inputs import Run
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.loop.workers import WorkerGroup


def as_workers(size: int, work: Any) -> list[Any]:
    """work(group) on that many threads, and what each gave."""
    meeting, brought = threading.Barrier(size), [np.empty(0)] * size

    def total(rank: int, array: np.ndarray) -> np.ndarray:
        brought[rank] = array
        meeting.wait()
        summed = sum(brought[1:], brought[0])
        meeting.wait()
        return summed

    def member(rank: int) -> Any:
        try:
            return work(WorkerGroup(rank, size, partial(total, rank)))
        except BaseException:
            meeting.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        members = [pool.submit(member, rank) for rank in range(size)]
    members.sort(key=lambda each: isinstance(each.exception(), threading.BrokenBarrierError))
    return [each.result() for each in members]


@dataclass(frozen=True)
class SimulatedCluster:
    workers: int

    def train(self, job: Job, state: State, run: Run) -> State:
        return self.every_state(job, state)[0]

    def every_state(self, job: Job, state: State) -> list[State]:
        def work(group: WorkerGroup) -> State:
            own = deepcopy(state)
            Trainer(job, CpuOps(), group).run(own)
            return own

        return as_workers(self.workers, work)
