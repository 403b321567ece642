"""The training loop: steps in the schedule's order, and the choice of the best epoch."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from tiercnn.arrays import library_of, on_host
from tiercnn.errors import Progress, TiercnnError, announce
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.ops.interface import Ops
from tiercnn.settings.schema import Settings
from tiercnn.tasks.task import Validation
from tiercnn.training.loop.checkpoints import deferred_signals
from tiercnn.training.loop.job import Job, State
from tiercnn.training.loop.schedule import Schedule
from tiercnn.training.loop.step import Learner, StepResult
from tiercnn.training.loop.workers import WorkerGroup

OnEpoch = Callable[[dict[str, Any], int], None]  # its record in the history, epochs in all

_LARGEST_WEIGHT = 1e4  # word vectors must fit float16
_ALONE = WorkerGroup()


class Checkpoints(Protocol):
    def save(self, state: State) -> None: ...

    def save_if_due(self, state: State) -> None: ...


class Trainer:
    def __init__(self, job: Job, ops: Ops, workers: WorkerGroup = _ALONE) -> None:
        self._data, self._settings, self._workers = job.data, job.settings, workers
        self._network, self._schedule = Network(ops, job.architecture), Schedule(job, workers.size)
        self._learner = Learner(job, ops, workers.rank)
        # Waiting for a device, or for other workers, costs too much to do at every step.
        must_wait = workers.size > 1 or job.settings.device != "cpu"
        self._sync_steps = job.settings.sync_steps if must_wait else 1
        self._pending: list[StepResult] = []  # since the last synchronisation

    def run(
        self,
        state: State,
        checkpoints: Checkpoints | None = None,
        on_step: Progress | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> None:
        """Go on from `state` to the end. It is on the device meanwhile, and then on the host."""
        state.move(self._network.ops.put)
        schedule = self._schedule
        # Overflow is reported by `_check_finite`, once.
        with deferred_signals(checkpoints is not None) as signals, np.errstate(all="ignore"):
            while state.step < schedule.steps(state) and not signals:
                self._step(state)
                if state.step <= schedule.main_steps and state.step % schedule.epoch_steps == 0:
                    self._end_epoch(state, state.step // schedule.epoch_steps)
                    if on_epoch:
                        on_epoch(state.history[-1], self._settings.epochs)
                if on_step:
                    on_step(state.step, schedule.steps(state))
                if checkpoints and not self._pending:
                    checkpoints.save_if_due(state)
            self._synchronise(state)
            self._check_weights(state)
            state.move(on_host)
            if checkpoints and signals:
                checkpoints.save(state)

    def _step(self, state: State) -> None:
        rows = self._workers.share(self._schedule.rows(state))
        self._pending.append(self._learner.step(state, rows, self._schedule.rate(state)))
        if len(self._pending) == self._sync_steps:
            self._synchronise(state)

    def _synchronise(self, state: State) -> None:
        """Read the losses back and average the weights. All workers then have the same state."""
        if results := self._pending:
            self._pending = []
            losses = np.array([float(result.loss) for result in results])
            for loss in self._workers.total(losses).tolist():
                state.epoch_loss += loss
            self._check_finite(state, state.epoch_loss)
            self._workers.average(state.parameters, [result.word_rows for result in results])

    def _end_epoch(self, state: State, epoch: int) -> None:
        self._synchronise(state)
        self._check_weights(state)
        data, settings, main_steps = self._data, self._settings, self._schedule.main_steps
        record: dict[str, Any] = {"epoch": epoch, "loss": state.epoch_loss / len(data.rows)}
        state.epoch_loss = 0.0
        state.history.append(record)
        line = f"Epoch {epoch}/{settings.epochs}: loss {record['loss']:.3f}"
        if held := data.validation:
            logits_of = partial(data.weighted_logits, self._network, state.parameters)
            scores = data.task.scores(self._workers.map_rows(logits_of, held.rows), held)
            record |= {f"validation_{name}": score for name, score in scores.items()}
            self._check_finite(state, record["validation_loss"])
            line += f", validation loss {record['validation_loss']:.3f}"
            if best_epoch(state.history, held, settings) == epoch:
                state.best, state.best_epoch = _copy(state.parameters, state.best), epoch
            if epoch == settings.epochs or epoch - state.best_epoch == settings.patience:
                state.parameters, state.step = _copy(state.best, state.parameters), main_steps
        else:
            state.best_epoch = epoch
        is_shown = epoch % math.ceil(settings.epochs / 12) == 0 or state.step == main_steps
        if is_shown and self._workers.rank == 0:
            announce(line)

    def _check_weights(self, state: State) -> None:
        for weights in state.parameters.values():
            self._check_finite(state, max(weights.max(), -weights.min()), _LARGEST_WEIGHT)

    def _check_finite(self, state: State, value: float, limit: float = math.inf) -> None:
        if not abs(value) < limit:  # NaN too
            epoch = max(min(state.step, self._schedule.main_steps) - 1, 0)
            raise TiercnnError(
                f"Training overflowed in epoch {epoch // self._schedule.epoch_steps + 1}, so no "
                f"model was written. Set a learning_rate below {self._settings.learning_rate:g}."
            )


def best_epoch(history: list[dict[str, Any]], held: Validation, settings: Settings) -> int:
    """The last epoch with the top score. On few rows that would be luck, so it is the last."""
    if not held.can_choose:
        among = history if settings.patience else history[-1:]  # `patience` asks for a choice
        return int(min(reversed(among), key=lambda x: x["validation_loss"])["epoch"])
    scores = {record["epoch"]: record[f"validation_{held.metric}"] for record in history}
    least = top = max(scores.values())
    if settings.optimizer == "adam":  # its rate falls to zero, so a later epoch wins a near tie
        least -= (max(top * (1 - top), 0) / held.evidence) ** 0.5
    return int(max(epoch for epoch, score in scores.items() if score >= least))


def _copy(parameters: Parameters, earlier: Parameters) -> Parameters:
    """Into the `earlier` arrays, if there are any: fresh memory is slow to touch."""
    for name, array in earlier.items():
        array[...] = parameters[name]
    return earlier or {k: library_of(x).asarray(x, copy=True) for k, x in parameters.items()}
