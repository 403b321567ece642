"""Training on Ray Train: each worker runs the ordinary loop, and they average their weights."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce, listening, needs_extra, warn
from tiercnn.integrations.ray_cluster import Workers, gist
from tiercnn.ops.cpu import CpuOps
from tiercnn.training.inputs import Run
from tiercnn.training.loop.checkpoints import (
    CHECKPOINT_NAME,
    Clock,
    read_checkpoint,
    write_checkpoint,
)
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.loop.workers import WorkerGroup

with needs_extra("ray"):
    import ray
    import torch
    from ray import train
    from ray.train.backend import Backend
    from ray.train.collective import broadcast_from_rank_zero
    from ray.train.torch import TorchConfig, TorchTrainer
    from ray.util.queue import Queue

RETRIES = 3  # Ray's default is none
_FOLDER = "tiercnn-ray"  # in the work folder


class _NoRendezvous(TorchConfig):
    """PyTorch's rendezvous listens on every interface. On one machine, a file does instead."""

    backend_cls = Backend


class RayTraining:
    def __init__(self, workers: Workers, is_local: bool) -> None:
        self.workers, self._threads, self._is_local = workers.count, workers.threads, is_local

    def train(self, job: Job, state: State, run: Run) -> State:
        assert run.work, "Ray keeps its checkpoints in the work folder"
        storage = run.work.path.resolve() / _FOLDER
        shutil.rmtree(storage, ignore_errors=True)  # from a killed run
        # Ray would silently resume any run of the same name. Only --resume may, through `state`.
        folder = storage / secrets.token_hex(8)
        try:
            with _followed(run, folder) as news:
                # Each machine gets one copy of the arrays, which its workers map without reading.
                given = {"start": ray.put((job, state)), "threads": self._threads, "news": news}
                given["meeting place"] = storage if self._is_local else None
                result = TorchTrainer(
                    _work,
                    train_loop_config=given,
                    torch_config=(_NoRendezvous if self._is_local else TorchConfig)("gloo"),
                    scaling_config=train.ScalingConfig(
                        num_workers=self.workers, resources_per_worker={"CPU": self._threads}
                    ),
                    run_config=train.RunConfig(
                        name=folder.name,
                        storage_path=str(storage),
                        failure_config=train.FailureConfig(RETRIES),
                        checkpoint_config=train.CheckpointConfig(num_to_keep=2),
                    ),
                ).fit()
            assert result.checkpoint  # the last holds the final state
            return read_checkpoint(Path(result.checkpoint.path) / CHECKPOINT_NAME)[0]
        except train.TrainingFailedError as error:
            raise TiercnnError(
                f"The workers failed {RETRIES + 1} times: {gist(error)} Every machine needs this "
                f"release of tiercnn, and the same {run.work.path}. Then repeat with --resume."
            ) from error
        finally:
            shutil.rmtree(storage, ignore_errors=True)


@contextmanager
def _followed(run: Run, folder: Path) -> Iterator[Queue]:
    """A queue on which the first worker reports progress, notices and checkpoints."""
    # Here, so that the loss of another machine does not take it.
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    news, errors = Queue(actor_options={"num_cpus": 0, "label_selector": here}), []

    def follow() -> None:
        starts = 0
        while item := news.get():
            match item:
                case "start", step:
                    if (starts := starts + 1) > 1:
                        warn(f"A worker failed. All go on from step {step:,}.")
                case "warning", message:
                    warn(message)
                case "line", line:
                    announce(line)
                case "steps", done, total:
                    run.on_step(done, total)
                case "checkpoint", name if run.work:  # kept for --resume, should this process end
                    with suppress(TiercnnError):  # Ray has already put a newer one in its place
                        run.work.save(read_checkpoint(folder / name / CHECKPOINT_NAME)[0])
                case "error", message:
                    errors.append(message)

    follower = threading.Thread(target=copy_context().run, args=[follow], daemon=True)
    follower.start()
    try:
        yield news
    finally:
        news.put(None)
        follower.join()
    if errors:
        raise TiercnnError(errors[0])


def summed(array: Array) -> Array:
    """`WorkerGroup.total` over torch.distributed."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    torch.distributed.all_reduce(tensor)
    return tensor.numpy()


class _Worker:
    """A worker's link to the outside: its notices, its progress and Ray's checkpoints."""

    def __init__(self, group: WorkerGroup, news: Queue) -> None:
        self._group, self._news, self._clock, self._shown_at = group, news, Clock(), 0.0

    def tell(self, *item: object) -> None:
        if self._group.rank == 0:
            self._news.put(item)

    def on_step(self, done: int, total: int) -> None:
        if time.monotonic() > self._shown_at + 1:
            self._shown_at = time.monotonic()
            self.tell("steps", done, total)

    def save_if_due(self, state: State) -> None:
        if self._group.total(np.array([float(self._clock.is_due())]))[0]:
            self.save(state)

    def save(self, state: State, last: bool = False) -> None:
        """Only the first worker writes: all have the same weights, and restart from its moments."""
        name, checkpoint = f"step-{state.step}-{secrets.token_hex(4)}", None
        with tempfile.TemporaryDirectory() as folder:
            try:
                if self._group.rank == 0:
                    write_checkpoint(Path(folder) / CHECKPOINT_NAME, state, {})
                    checkpoint = train.Checkpoint(folder)
            except TiercnnError as error:  # the others wait in `report`, so this one must get there
                message = f"The first worker could not save step {state.step:,}. {error}"
                self.tell("error" if last else "warning", message)
            train.report({"step": state.step}, checkpoint, checkpoint_dir_name=name)
        if checkpoint and not last:
            self.tell("checkpoint", name)
        self._clock.note_saved()


def _work(given: dict[str, Any]) -> None:
    context = train.get_context()
    group = WorkerGroup(context.get_world_rank(), context.get_world_size(), summed)
    if folder := given["meeting place"]:
        name = broadcast_from_rank_zero(secrets.token_hex(8))  # a new file for each attempt
        size = context.get_world_size()
        store = torch.distributed.FileStore(str(folder / name), size)  # type: ignore[attr-defined]
        torch.distributed.init_process_group("gloo", store=store, rank=group.rank, world_size=size)
    job, state = ray.get(given["start"])
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            state = read_checkpoint(Path(folder) / CHECKPOINT_NAME)[0]
    state, worker = deepcopy(state), _Worker(group, given["news"])  # what Ray maps is read-only
    worker.tell("start", state.step)
    try:
        with listening(on_notice=partial(worker.tell, "line"), spell=str):
            Trainer(job, CpuOps(given["threads"]), group).run(state, worker, worker.on_step)
    except TiercnnError as error:  # an overflow: all workers meet it, and a retry would too
        worker.tell("error", str(error))
    else:
        state.optimizer.clear()
        worker.save(state, last=True)
