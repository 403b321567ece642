"""The settings whose defaults follow the size of the data."""

import math
from dataclasses import dataclass

from tiercnn.network.optimizers import DEFAULT_RATES
from tiercnn.settings import Settings

_SMALLEST_BATCH, _LARGEST_BATCH = 50, 128
_STEPS_AN_EPOCH = 75  # between those two
_SMALLEST_SHARE, _MOST_ROWS_FOR_RATE = 32, 512  # with several workers
_LARGEST_ON_DEVICE = 1024  # a GPU needs such batches, and large data can spare the steps
_MANY_LABELS = 50  # from here on, more filters and more epochs pay
_ADVERSARIAL_STEP = 0.1
_MOST_ADVERSARIAL_ROWS = 200_000  # it doubles the time, and guards against overfitting few rows


def default_filters(labels: int) -> int:
    return 128 if labels < _MANY_LABELS else 256


@dataclass(frozen=True)
class Sizing:
    epochs: int
    batch_size: int  # of each worker
    learning_rate: float
    adversarial_step: float

    @classmethod
    def of(cls, settings: Settings, rows: int, labels: int, workers: int = 1) -> "Sizing":
        # Rows seen grow with the square root of the rows: 6 epochs on 20,000, and 57 on 200.
        epochs = min(max(round((800 if labels < _MANY_LABELS else 1200) / math.sqrt(rows)), 2), 100)
        smallest = _SMALLEST_BATCH if workers == 1 else _SMALLEST_SHARE
        batch_size = min(max(rows // (workers * _STEPS_AN_EPOCH), smallest), _LARGEST_BATCH)
        if settings.device != "cpu":
            batch_size = min(max(rows // (2 * _STEPS_AN_EPOCH), batch_size), _LARGEST_ON_DEVICE)
        batch_size = settings.batch_size or batch_size
        rate = DEFAULT_RATES[settings.optimizer]
        if settings.optimizer == "adam":
            # Averaged workers move only as far as one does, so their rate follows all their rows.
            together = min(min(batch_size, _LARGEST_BATCH) * workers, _MOST_ROWS_FOR_RATE)
            rate *= (together / _SMALLEST_BATCH) ** 0.75
        step = settings.adversarial_step
        if step is None:
            step = _ADVERSARIAL_STEP if rows <= _MOST_ADVERSARIAL_ROWS else 0.0
        return cls(settings.epochs or epochs, batch_size, settings.learning_rate or rate, step)
