"""Self-training: class means and their covariance, refitted on the unlabelled texts' guesses."""

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import softmax

_ROUNDS = 5
_ANCHOR = 0.5  # the weight that the first scores keep, so that classes cannot drift far
_SHRINKAGE = 0.5  # of the covariance, towards a sphere
_PULL = 0.8  # towards the expected class shares; 1 would enforce them
_SOFTNESS = 0.2  # of the guesses that are pulled, in median margins
_LABEL_WEIGHT = 3


def margin(scores: Floats) -> float:
    """The median gap between a row's two highest scores: the unit in which scores are mixed."""
    gaps = np.ptp(np.partition(scores, -2)[:, -2:], axis=1) if scores.shape[1] > 1 else abs(scores)
    return max(float(np.median(gaps)), 1e-6)


def self_trained(
    first: Floats, vectors: Floats, pool: slice, known: Array, targets: Floats
) -> Floats:
    """Better scores for all rows, in margins. The rows `known` have these `targets`."""
    labelled, unlabelled = vectors[known], vectors[pool]
    moments = unlabelled.T @ unlabelled + _LABEL_WEIGHT * labelled.T @ labelled
    expected = targets.sum(axis=0) + 5
    scores = first = first / margin(first[pool])
    for _ in range(_ROUNDS):
        guesses = (scores[pool] + _offsets(scores[pool], expected)).argmax(axis=1)
        marks = np.eye(len(expected), dtype=np.float32)[guesses]
        counts = marks.sum(axis=0) + _LABEL_WEIGHT * targets.sum(axis=0) + 1e-3
        means = (marks.T @ unlabelled + _LABEL_WEIGHT * targets.T @ labelled) / counts[:, None]
        within = (moments - (means.T * counts) @ means) / counts.sum()
        sphere = (np.trace(within) / len(within) + 1e-6) * np.eye(len(within), dtype=np.float32)
        weight = np.linalg.solve((1 - _SHRINKAGE) * within + _SHRINKAGE * sphere, means.T)
        scores = vectors @ weight - (means * weight.T).sum(axis=1) / 2  # linear discriminants
        scores = scores / margin(scores[pool]) + _ANCHOR * first
        scores /= margin(scores[pool])
    return scores


def _offsets(scores: Floats, expected: Floats) -> Floats:
    """What to add to each class's score to move its share part of the way to `expected`."""
    probabilities, factors = softmax(scores / _SOFTNESS), np.ones(len(expected), np.float32)
    for _ in range(5):  # Sinkhorn's iteration, relaxed
        shares = probabilities.T @ (1 / (probabilities @ factors)) / len(scores)
        factors = (expected / expected.sum() / (shares + 1e-6)) ** _PULL
    return np.asarray(_SOFTNESS * np.log(factors))
