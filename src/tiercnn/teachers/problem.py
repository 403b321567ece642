"""What an encoder is adapted to, and how well some scores fit its labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tiercnn.arrays import Array, Floats
from tiercnn.tasks.task import Task

_LEAST_SCALE, _MOST_SCALE = 0.3, 30
_SCALE_WITHOUT_EVIDENCE = 3.0


class Evidence(NamedTuple):
    loss: float  # summed over the labelled rows, each scored by a model that did not see it
    scale: float  # scale * scores + offset are the logits with that loss
    offset: float


@dataclass(frozen=True)
class Problem:
    """`texts` holds the labelled rows, the class names, the unlabelled texts, and the made ones."""

    task: Task
    texts: list[str]
    targets: Floats  # (labelled rows and names, labels)
    weights: Floats  # of those
    folds: Array  # of each labelled row; -1 if it cannot be scored, as its class has no other
    unlabelled: int
    shares: Array | None = None  # of the labels in the unlabelled texts, if the user knows them

    @property
    def labelled(self) -> int:
        return len(self.folds)

    @property
    def names(self) -> Array:
        return np.arange(self.labelled, len(self.targets))

    @property
    def pool(self) -> slice:
        return slice(len(self.targets), len(self.targets) + self.unlabelled)

    @property
    def has_evidence(self) -> bool:
        return bool((self.folds >= 0).any())

    def held_out_scores(self, scores_without: Callable[[Array], Floats]) -> Floats:
        """Each labelled row's scores, from the model that leaves its fold out."""
        scores = np.zeros((self.labelled, self.targets.shape[1]), np.float32)
        for fold in np.unique(self.folds[self.folds >= 0]):
            rows = np.flatnonzero(self.folds == fold)
            scores[rows] = scores_without(rows)[rows]
        return scores

    def evidence(self, held_out_scores: Floats) -> Evidence:
        if not self.has_evidence:
            return Evidence(0.0, _SCALE_WITHOUT_EVIDENCE, 0.0)
        rows = np.flatnonzero(self.folds >= 0)
        scores, weights = held_out_scores[rows].astype(np.float64), self.weights[rows]
        # As in Platt's method, doubt one row, or flawless scores would ask for certainty.
        doubt, even = 1 / (len(rows) + 2), np.ones(scores.shape[1], np.float32)
        targets = self.task.smoothed(self.targets[rows], doubt, even)

        def loss_and_gradient(point: Array) -> tuple[float, list[float]]:
            losses, slopes = self.task.loss(point[0] * scores + point[1], targets)
            slopes = slopes * weights[:, None]
            return float(losses @ weights), [float((slopes * scores).sum()), float(slopes.sum())]

        bounds = [(_LEAST_SCALE, _MOST_SCALE), (None, None)]
        best = minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=bounds)
        return Evidence(float(best.fun), *best.x.tolist())
