"""The training loop: epochs, the choice of the best, and a final pass from there."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.settings import Settings
from tiercnn.training.checkpoints import WorkFolder
from tiercnn.training.course import Course
from tiercnn.training.interruption import deferred_signals
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.sizing import Sizing
from tiercnn.training.state import State
from tiercnn.training.step import Learner

OnStep = Callable[[int, int], None]  # steps done, steps in all
OnEpoch = Callable[[dict[str, Any], int], None]  # its record in the history, epochs in all

_WARM_UP_SHARE = 0.1
_FINAL_PASS_RATE = 0.5  # of the learning rate
_LARGEST_WEIGHT = 1e4  # word vectors must fit float16


class Trainer:
    def __init__(
        self, network: Network, course: Course, settings: Settings, sizing: Sizing
    ) -> None:
        self._network, self._course, self._settings = network, course, settings
        self.learner = Learner(network, course, settings, sizing.adversarial_step)
        self.epochs, self._rate = sizing.epochs, sizing.learning_rate
        self._batch_size = sizing.batch_size
        self._epoch_steps = math.ceil(len(course.rows) / sizing.batch_size)

    def run(
        self,
        state: State,
        work: WorkFolder | None,
        on_step: OnStep | None,
        on_epoch: OnEpoch | None,
    ) -> None:
        """Go on from `state` to the end."""
        size, main_steps = self._batch_size, self.epochs * self._epoch_steps
        # Patience may have cut the epochs short, and the final pass follows those that ran.
        final_order = self._final_order(
            len(state.history) if state.step >= main_steps else self.epochs
        )
        final_steps = math.ceil(len(final_order) / size)
        order = None
        # Overflow is reported by `_check_finite`, once.
        with deferred_signals(work is not None) as signals, np.errstate(all="ignore"):
            while state.step < main_steps + final_steps and not signals:
                if state.step < main_steps:
                    epoch, batch = divmod(state.step, self._epoch_steps)
                    if order is None or batch == 0:
                        rng = generator(self._settings.seed, Stream.ORDER, epoch)
                        order = rng.permutation(self._course.rows)
                    rate = self._scheduled(state.step, main_steps)
                    self._step(state, order[batch * size : (batch + 1) * size], rate)
                    if batch + 1 == self._epoch_steps:
                        self._close_epoch(state, epoch + 1)
                        if state.step == main_steps:
                            final_order = self._final_order(epoch + 1)
                            final_steps = math.ceil(len(final_order) / size)
                        if on_epoch:
                            on_epoch(state.history[-1], self.epochs)
                else:
                    batch = state.step - main_steps
                    rate = _FINAL_PASS_RATE * self._scheduled(batch, final_steps)
                    self._step(state, final_order[batch * size : (batch + 1) * size], rate)
                if on_step:
                    on_step(state.step, main_steps + final_steps)
                if work:
                    work.save_if_due(state)
            self._check_weights(state)
            if work and signals:
                work.save(state)

    def _step(self, state: State, rows: Array, rate: float) -> None:
        state.epoch_loss += self.learner.step(state, rows, rate)
        self._check_finite(state, state.epoch_loss)

    def _close_epoch(self, state: State, epoch: int) -> None:
        self._check_weights(state)
        course, patience = self._course, self._settings.patience
        record: dict[str, Any] = {"epoch": epoch, "loss": state.epoch_loss / len(course.rows)}
        state.epoch_loss = 0.0
        state.history.append(record)
        line = f"Epoch {epoch}/{self.epochs}: loss {record['loss']:.3f}"
        if course.validation is None:
            state.best_epoch = epoch
        else:
            judge, rows = course.validation.judge, course.validation.rows
            scores = judge.scores(course.weighted_logits(self._network, state.parameters, rows))
            self._check_finite(state, scores["loss"])
            record |= {f"validation_{name}": score for name, score in scores.items()}
            line += f", validation {judge.metric.replace('_f1', '-F1')} {scores[judge.metric]:.1%}"
            # Adam's rate falls to zero, so its later epochs deserve the benefit of the doubt.
            if judge.best_epoch(state.history, self._settings.optimizer == "adam") == epoch:
                state.best, state.best_epoch = _copy(state.parameters), epoch
            if epoch == self.epochs or epoch - state.best_epoch == patience:
                state.parameters, state.step = _copy(state.best), self.epochs * self._epoch_steps
        if (
            epoch % math.ceil(self.epochs / 12) == 0
            or state.step == self.epochs * self._epoch_steps
        ):
            announce(line)

    def _final_order(self, epochs: int) -> Array:
        """The held-out rows, once for every two epochs, among others that must not be forgotten."""
        course, rng = self._course, generator(self._settings.seed, Stream.ORDER, self.epochs)
        count = min(2 * len(course.final_rows), len(course.rows))
        rounds = [
            rng.permutation(np.r_[course.final_rows, rng.choice(course.rows, count, replace=False)])
            for _ in range(math.ceil(epochs / 2))
        ]
        return np.concatenate(rounds)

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
            epoch = min(max(state.step - 1, 0) // self._epoch_steps + 1, self.epochs)
            raise TiercnnError(
                f"Training overflowed in epoch {epoch}, so no model was written. "
                f"Set a learning_rate below {self._rate:g}."
            )


def _copy(parameters: Parameters) -> Parameters:
    return {name: weights.copy() for name, weights in parameters.items()}
