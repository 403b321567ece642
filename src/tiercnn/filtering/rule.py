"""What a record must score to be kept, and the count of what was."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.inference.model import (
    Model,
    affordable,
    outputs_and_familiarity,
    outputs_of,
    stored_of,
)
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.targets import listed

_PROBABILITY_STEP = 0.001
_SHARES = 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99


@dataclass(frozen=True)
class Rule:
    """A text's value is its score, or the highest probability of the labels in `columns`.

    With only `min_familiarity` to go by, it is its familiarity.
    """

    columns: tuple[int, ...]
    least: float | None  # None: one of those labels must be the model's answer
    min_familiarity: float | None = None

    @property
    def _is_of_familiarity(self) -> bool:
        return not self.columns and self.least is None

    def judge(self, model: Model, texts: list[str]) -> tuple[Array, Array]:
        """Whether each text passes, and the values of those that some threshold would pass."""
        judged = [self._judge(model, batch) for batch in affordable(model, texts)]
        passes, values = map(np.concatenate, zip(*judged, strict=True))
        return passes, values

    def _judge(self, model: Model, texts: list[Any]) -> tuple[Array, Array]:
        if self.min_familiarity is None:
            return self._by_outputs(outputs_of(model, texts), stored_of(model))
        outputs, shares = outputs_and_familiarity(model, texts)
        is_familiar = np.array(shares) >= self.min_familiarity
        if self._is_of_familiarity:
            return is_familiar, np.array(shares)
        passes, values = self._by_outputs(outputs, stored_of(model))
        return passes & is_familiar, values[is_familiar]

    def _by_outputs(self, outputs: Array, stored: StoredModel) -> tuple[Array, Array]:
        values = outputs[:, self.columns or [0]].max(axis=1)
        if self.least is not None:
            return values >= self.least, values
        answers = stored.task.predict(outputs, range(outputs.shape[1]), stored.calibration)
        wanted = set(self.columns)
        return np.array([not wanted.isdisjoint(listed(x)) for x in answers], bool), values

    def step(self, stored: StoredModel) -> float:
        """The width of a bin of values: a power of ten, so that thresholds are round."""
        if self.columns or self._is_of_familiarity:
            return _PROBABILITY_STEP
        return float(10 ** round(math.log10(stored.task.share_unit(stored.calibration) / 50)))


@dataclass
class Tally:
    read: int = 0
    kept: int = 0
    without_text: int = 0
    bins: dict[int, int] = field(default_factory=Counter)  # value // step -> records

    def add(self, other: "Tally") -> None:
        self.read += other.read
        self.kept += other.kept
        self.without_text += other.without_text
        for place, count in other.bins.items():
            self.bins[place] = self.bins.get(place, 0) + count

    def thresholds(self, step: float) -> dict[float, int]:
        """Some thresholds across the spread of values, with the records that reach each."""
        places = sorted(self.bins, reverse=True)
        reaching = list(accumulate(self.bins[place] for place in places))
        wanted = [share * reaching[-1] for share in _SHARES] if places else []
        found = np.searchsorted(reaching, wanted).tolist()
        return {float(f"{places[i] * step:.12g}"): reaching[i] for i in found}
