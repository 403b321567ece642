"""Data-parallel training: workers step on their own rows, and periodically average weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array, Floats, Ids
from tiercnn.network.layers import Parameters
from tiercnn.network.model import WORDS


@dataclass(frozen=True)
class WorkerGroup:
    """One worker's handle on the group. All workers must make the same calls in one order."""

    rank: int = 0
    size: int = 1
    # The sum of every worker's array, the same to the bit for all. It may overwrite its argument.
    total: Callable[[Array], Array] = lambda array: array

    def share(self, rows: Array) -> Array:
        """This worker's rows of a step. If there are too few to go round, some are taken twice."""
        return np.resize(rows, max(len(rows), self.size))[self.rank :: self.size]

    def map_rows(self, compute: Callable[[Array], Floats], rows: Array) -> Floats:
        """Return compute(rows). Each worker computes its share, and all receive the whole."""
        if self.size == 1 or len(rows) < self.size:
            return self.total(compute(rows) * (self.rank == 0))
        mine = compute(self.share(rows))
        whole = np.zeros((len(rows), mine.shape[1]), np.float32)
        whole[self.rank :: self.size] = mine
        return self.total(whole)

    def average(self, parameters: Parameters, word_rows: list[Ids]) -> None:
        """Make all workers' weights equal, in place. This one has changed `word_rows`.

        A word's vector is averaged over the workers that changed it: a mean over all would shrink
        a rare word's update by their number. Vectors that none changed are not sent.
        """
        if self.size == 1:
            return
        dense = [parameters[name] for name in sorted(parameters) if name != WORDS]
        means = self.total(np.concatenate([each.ravel() for each in dense])) / self.size
        for weights in dense:
            weights[:] = means[: weights.size].reshape(weights.shape)
            means = means[weights.size :]
        if WORDS in parameters:
            words, mine = parameters[WORDS], np.zeros(len(parameters[WORDS]), bool)
            mine[np.concatenate(word_rows)] = True
            counts = self.total(mine.astype(np.float32))
            changed = np.flatnonzero(counts)
            sent = words[changed]
            sent[~mine[changed]] = 0
            words[changed] = self.total(sent) / counts[changed, None]
