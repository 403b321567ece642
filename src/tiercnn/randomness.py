"""Every draw comes from (seed, purpose, count), so a resumed run equals an unbroken one."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WORDS, ORDER, DROPOUT, SPLIT, WEIGHTS, FOLDS, CORRUPTION, TEACHER, NOISE = range(9)


def generator(seed: int, stream: Stream, count: int = 0, worker: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, stream, count, worker] if worker else [seed, stream, count])
