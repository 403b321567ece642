"""Each step's rows and learning rate: shuffled epochs, then a final pass with the held-out rows."""

import math

import numpy as np

from tiercnn.arrays import Array
from tiercnn.randomness import Stream, generator
from tiercnn.training.loop.job import Job, State

_WARM_UP_SHARE = 0.1
_FINAL_PASS_RATE = 0.5  # of the learning rate


class Schedule:
    """A function of the state alone, so that a resumed run equals an unbroken one."""

    def __init__(self, job: Job, workers: int = 1) -> None:
        self._rows, self._held, self._settings = job.data.rows, job.data.final_rows, job.settings
        self._data = job.data
        self._step_rows = job.settings.batch_size * workers
        self.epoch_steps = math.ceil(len(self._rows) / self._step_rows)
        self.main_steps = job.settings.epochs * self.epoch_steps
        self._rehearsed = min(2 * len(self._held), len(self._rows))  # in a round of the final pass
        self._order: dict[int, Array] = {}  # of the current epoch

    def steps(self, state: State) -> int:
        """The steps of the whole run."""
        rows = self._final_rounds(state) * (len(self._held) + self._rehearsed)
        return self.main_steps + math.ceil(rows / self._step_rows)

    def rows(self, state: State) -> Array:
        """The next step's rows, for all workers together."""
        epoch = min(state.step // self.epoch_steps, self._settings.epochs)
        if epoch not in self._order:
            self._order = {epoch: self._shuffled(epoch, self._final_rounds(state))}
        first = (state.step - epoch * self.epoch_steps) * self._step_rows
        return self._order[epoch][first : first + self._step_rows]

    def rate(self, state: State) -> float:
        """The next step's learning rate."""
        if state.step < self.main_steps:
            return self._ramp(state.step, self.main_steps)
        final_steps = self.steps(state) - self.main_steps
        return _FINAL_PASS_RATE * self._ramp(state.step - self.main_steps, final_steps)

    def _ramp(self, step: int, steps: int) -> float:
        """Adam warms up and then falls to zero. The other rules shrink their own steps."""
        if self._settings.optimizer != "adam":
            return self._settings.learning_rate
        warm_up = math.ceil(_WARM_UP_SHARE * steps)
        share = min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
        return self._settings.learning_rate * share

    def _final_rounds(self, state: State) -> int:
        """One for every two epochs that ran, which patience may have cut short."""
        if state.step < self.main_steps:
            return math.ceil(self._settings.epochs / 2)
        epochs = len(state.history)
        return math.ceil(epochs / 2) * self._data.passes_after(state.best_epoch, epochs)

    def _shuffled(self, epoch: int, rounds: int) -> Array:
        rng = generator(self._settings.seed, Stream.ORDER, epoch)
        if epoch < self._settings.epochs:
            return rng.permutation(self._rows)
        # Training rows are mixed in, so that they are not forgotten.
        others = (rng.choice(self._rows, self._rehearsed, replace=False) for _ in range(rounds))
        return np.concatenate([rng.permutation(np.r_[self._held, rows]) for rows in others])
