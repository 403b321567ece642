"""The training loop: epochs, the choice of the best, and a final pass from there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from tiercnn.arrays import Array, library_of, on_host
from tiercnn.errors import TiercnnError, announce
from tiercnn.model_file import TierShape
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.ops.interface import Ops
from tiercnn.reports.metrics import METRIC_NAMES
from tiercnn.settings import Settings
from tiercnn.training.course import Course
from tiercnn.training.interruption import deferred_signals
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.sizing import Sizing
from tiercnn.training.state import State
from tiercnn.training.step import Learner, Lesson
from tiercnn.training.team import Team

OnStep = Callable[[int, int], None]  # steps done, steps in all
OnEpoch = Callable[[dict[str, Any], int], None]  # its record in the history, epochs in all

_WARM_UP_SHARE = 0.1
_FINAL_PASS_RATE = 0.5  # of the learning rate
_LARGEST_WEIGHT = 1e4  # word vectors must fit float16
_ALONE = Team()


class Checkpoints(Protocol):
    def save(self, state: State) -> None: ...

    def save_if_due(self, state: State) -> None: ...


@dataclass(frozen=True)
class Job:
    """All that a process needs to train. It can be pickled."""

    shapes: list[TierShape]
    course: Course
    settings: Settings
    sizing: Sizing


class Trainer:
    def __init__(self, job: Job, ops: Ops, team: Team = _ALONE) -> None:
        self._course, self._settings, self._team = job.course, job.settings, team
        self._network, sizing = Network(ops, job.shapes), job.sizing
        self._learner = Learner(
            self._network, job.course, job.settings, sizing.adversarial_step, team.rank
        )
        self._epochs, self._rate = sizing.epochs, sizing.learning_rate
        self._step_rows = sizing.batch_size * team.size
        self._epoch_steps = math.ceil(len(job.course.rows) / self._step_rows)
        self._main_steps = self._epochs * self._epoch_steps
        # Waiting for a device, or for other workers, costs too much to do at every step.
        self._steps_apart = job.settings.sync_steps
        if team.size == 1 and job.settings.device == "cpu":
            self._steps_apart = 1
        self._unsettled: list[Lesson] = []

    def run(
        self,
        state: State,
        checkpoints: Checkpoints | None = None,
        on_step: OnStep | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> None:
        """Go on from `state` to the end. It is on the device meanwhile, and then on the host."""
        state.move(self._network.ops.put)
        final_order, steps = self._final_pass(state)
        order = None
        # Overflow is reported by `_check_finite`, once.
        with deferred_signals(checkpoints is not None) as signals, np.errstate(all="ignore"):
            while state.step < steps and not signals:
                if state.step < self._main_steps:
                    epoch, batch = divmod(state.step, self._epoch_steps)
                    if order is None or batch == 0:
                        rng = generator(self._settings.seed, Stream.ORDER, epoch)
                        order = rng.permutation(self._course.rows)
                    self._step(state, order, batch, self._scheduled(state.step, self._main_steps))
                    if batch + 1 == self._epoch_steps:
                        self._close_epoch(state, epoch + 1)
                        if state.step == self._main_steps:
                            final_order, steps = self._final_pass(state)
                        if on_epoch:
                            on_epoch(state.history[-1], self._epochs)
                else:
                    batch = state.step - self._main_steps
                    rate = _FINAL_PASS_RATE * self._scheduled(batch, steps - self._main_steps)
                    self._step(state, final_order, batch, rate)
                if on_step:
                    on_step(state.step, steps)
                if checkpoints and not self._unsettled:
                    checkpoints.save_if_due(state)
            self._settle(state)
            self._check_weights(state)
            state.move(on_host)
            if checkpoints and signals:
                checkpoints.save(state)

    def _step(self, state: State, order: Array, batch: int, rate: float) -> None:
        rows = order[batch * self._step_rows : (batch + 1) * self._step_rows]
        self._unsettled.append(self._learner.step(state, self._team.share(rows), rate))
        if len(self._unsettled) == self._steps_apart:
            self._settle(state)

    def _settle(self, state: State) -> None:
        """Read the losses back, and meet the other workers. After this, all decide alike."""
        if lessons := self._unsettled:
            self._unsettled = []
            losses = np.array([float(lesson.loss) for lesson in lessons])
            for loss in self._team.total(losses).tolist():
                state.epoch_loss += loss
            self._check_finite(state, state.epoch_loss)
            self._team.average(state.parameters, [lesson.word_rows for lesson in lessons])

    def _close_epoch(self, state: State, epoch: int) -> None:
        self._settle(state)
        self._check_weights(state)
        course, patience = self._course, self._settings.patience
        record: dict[str, Any] = {"epoch": epoch, "loss": state.epoch_loss / len(course.rows)}
        state.epoch_loss = 0.0
        state.history.append(record)
        line = f"Epoch {epoch}/{self._epochs}: loss {record['loss']:.3f}"
        if course.validation is None:
            state.best_epoch = epoch
        else:
            judge = course.validation.judge
            logits_of = partial(course.weighted_logits, self._network, state.parameters)
            scores = judge.scores(self._team.joined(logits_of, course.validation.rows))
            self._check_finite(state, scores["loss"])
            record |= {f"validation_{name}": score for name, score in scores.items()}
            line += f", validation {METRIC_NAMES[judge.metric]} {scores[judge.metric]:.1%}"
            # Adam's rate falls to zero, so its later epochs deserve the benefit of the doubt.
            if judge.best_epoch(state.history, self._settings.optimizer == "adam") == epoch:
                state.best, state.best_epoch = _copy(state.parameters), epoch
            if epoch == self._epochs or epoch - state.best_epoch == patience:
                state.parameters, state.step = _copy(state.best), self._main_steps
        is_shown = epoch % math.ceil(self._epochs / 12) == 0 or state.step == self._main_steps
        if is_shown and self._team.rank == 0:
            announce(line)

    def _final_pass(self, state: State) -> tuple[Array, int]:
        """Its rows in order, and the steps of the whole run.

        The held-out rows come once for every two epochs, among others that must not be forgotten.
        """
        # Patience may have cut the epochs short, and the final pass follows those that ran.
        epochs = len(state.history) if state.step >= self._main_steps else self._epochs
        course, rng = self._course, generator(self._settings.seed, Stream.ORDER, self._epochs)
        count = min(2 * len(course.final_rows), len(course.rows))
        rounds = [
            rng.permutation(np.r_[course.final_rows, rng.choice(course.rows, count, replace=False)])
            for _ in range(math.ceil(epochs / 2))
        ]
        order = np.concatenate(rounds)
        return order, self._main_steps + math.ceil(len(order) / self._step_rows)

    def _scheduled(self, step: int, steps: int) -> float:
        """Adam warms up and then falls to zero. The other rules shrink their own steps."""
        if self._settings.optimizer != "adam":
            return self._rate
        warm_up = math.ceil(_WARM_UP_SHARE * steps)
        return self._rate * min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))

    def _check_weights(self, state: State) -> None:
        for weights in state.parameters.values():
            within = max(weights.max(), -weights.min()) < _LARGEST_WEIGHT
            self._check_finite(state, 0.0 if within else math.inf)

    def _check_finite(self, state: State, value: float) -> None:
        if not math.isfinite(value):
            epoch = min(max(state.step - 1, 0) // self._epoch_steps + 1, self._epochs)
            raise TiercnnError(
                f"Training overflowed in epoch {epoch}, so no model was written. "
                f"Set a learning_rate below {self._rate:g}."
            )


def _copy(parameters: Parameters) -> Parameters:
    return {name: library_of(x).asarray(x, copy=True) for name, x in parameters.items()}
