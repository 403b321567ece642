"""What it costs two workers to average their weights, and a projection from that to more machines.

    TIERCNN_DATA=... experiments/loopback-only python benchmarks/synchronise.py

Two processes of one thread train an epoch of Amazon through torch.distributed, as Ray's workers
do. They leave out the adversarial pass, as is the default on data large enough for a cluster.
"""

import json
import os
import statistics
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tiercnn import read
from tiercnn.integrations.ray_training import summed
from tiercnn.network.batch import Batch
from tiercnn.network.model import WORDS
from tiercnn.ops.cpu import CpuOps
from tiercnn.settings.schema import Settings
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.loop.workers import WorkerGroup
from tiercnn.training.pipeline import train

SETTINGS = Settings(epochs=2, batch_size=128, adversarial_step=0, validation_share=0)
GIGABITS = 10, 25


def worker(rank: int, job: Job, state: State, folder: str) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    rounds, sizes, ended = [], [], [time.perf_counter()]

    def total(array: np.ndarray) -> np.ndarray:
        sizes.append(array.nbytes)
        return summed(array)

    class Timed(WorkerGroup):
        def average(self, parameters: dict, word_rows: list) -> None:
            began = time.perf_counter()  # both have just added up their losses, so neither waits
            sizes.clear()
            super().average(parameters, word_rows)
            ended.append(time.perf_counter())
            if len(word_rows) == SETTINGS.sync_steps:
                rounds.append((sum(sizes), ended[-1] - began, began - ended[-2]))

    Trainer(job, CpuOps(), Timed(rank, 2, total)).run(state)
    if rank == 0:
        medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
        Path(folder, "medians").write_text(json.dumps(medians))


@dataclass(frozen=True)
class Measured:
    workers: int = 2

    def train(self, job: Job, state: State, run: Run) -> State:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(worker, (job, state, folder), nprocs=2)
            size, meeting, steps = json.loads(Path(folder, "medians").read_text())
        print(f"Measured: {size / 1e6:.1f} MB in {1000 * meeting:.0f} ms", end=", ")
        print(f"after {SETTINGS.sync_steps} steps that took {1000 * steps:.0f} ms.\n")
        for machines in (8, 64):
            project(machines, job, state, meeting / size, steps)
        return state


def project(machines: int, job: Job, state: State, seconds_a_byte: float, steps: float) -> None:
    """A ring sends 2 (n - 1) / n times the bytes, where two workers sent them once."""
    rows = machines * SETTINGS.sync_steps * job.sizing.batch_size
    words = len(
        job.data.row_of_token
    )  # the whole vocabulary, where the sample has too few rows to count on
    if rows <= len(job.data.rows):
        chosen = np.random.default_rng(0).permutation(job.data.rows)[:rows]
        words = len(Batch.of(job.data.corpus, chosen, SETTINGS.token_dropout).distinct_tokens)
    dense = sum(weights.nbytes for name, weights in state.parameters.items() if name != WORDS)
    size = dense + words * state.parameters[WORDS][0].nbytes
    sent = 2 * (machines - 1) / machines * size
    cells = [f"{machines}", f"{size / 1e6:.0f}"]
    for gigabits in GIGABITS:
        meeting = sent * (seconds_a_byte + 8 / (gigabits * 1e9)) + 8 * (machines - 1) * 50e-6
        cells += [f"{1000 * meeting:.0f}", f"{machines * steps / (steps + meeting):.1f}x"]
    print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        data = read(sorted(Path(os.environ["TIERCNN_DATA"], "amazon").glob("train*")))
    train(Inputs(Examples(*data), SETTINGS, Run(cluster=Measured())))
