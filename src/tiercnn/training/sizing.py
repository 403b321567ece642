"""The settings whose defaults follow the size of the data."""

import math
from dataclasses import dataclass

from tiercnn.network.optimizers import DEFAULT_RATES
from tiercnn.settings import Settings

_SMALLEST_BATCH, _LARGEST_BATCH = 50, 128
_STEPS_AN_EPOCH = 75  # between those two
_ADVERSARIAL_STEPS = {1: 0.1, 2: 0.05}  # by the number of tiers
_MOST_ADVERSARIAL_ROWS = 200_000  # it doubles the time, and guards against overfitting few rows


@dataclass(frozen=True)
class Sizing:
    epochs: int
    batch_size: int
    learning_rate: float
    adversarial_step: float

    @classmethod
    def of(cls, settings: Settings, rows: int, tiers: int) -> "Sizing":
        # Rows seen grow with the square root of the rows: 4 epochs on 20,000 documents, 40 on 200.
        epochs = min(max(round((800 if tiers == 1 else 560) / math.sqrt(rows)), 2), 100)
        batch_size = min(max(rows // _STEPS_AN_EPOCH, _SMALLEST_BATCH), _LARGEST_BATCH)
        batch_size = settings.batch_size or batch_size
        rate = DEFAULT_RATES[settings.optimizer]
        if settings.optimizer == "adam":
            rate *= (min(batch_size, _LARGEST_BATCH) / _SMALLEST_BATCH) ** 0.75
        step = settings.adversarial_step
        if step is None:
            step = _ADVERSARIAL_STEPS[tiers] if rows <= _MOST_ADVERSARIAL_ROWS else 0.0
        return cls(settings.epochs or epochs, batch_size, settings.learning_rate or rate, step)
