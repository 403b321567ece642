"""Losses: each row's loss, and its gradient with respect to that row's logits.

Targets may be soft. For `softmax_loss`, each row of them sums to 1.
"""

import numpy as np

from tiercnn.arrays import Floats, library_of
from tiercnn.network.activations import sigmoid, softplus


def softmax_loss(logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Cross-entropy with one label a row."""
    xp = library_of(logits)
    shifted = logits - xp.amax(logits, axis=1, keepdims=True)
    log_probabilities = shifted - xp.log(xp.exp(shifted).sum(axis=1, keepdims=True))
    return -(targets * log_probabilities).sum(axis=1), xp.exp(log_probabilities) - targets


def sigmoid_loss(logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """A yes-or-no cross-entropy for each label, summed."""
    return (softplus(logits) - targets * logits).sum(axis=1), sigmoid(logits) - targets


def squared_loss(logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Half the squared error, so that a prediction aims at the mean."""
    errors = logits - targets
    return (errors * errors).sum(axis=1) / 2, errors


def smoothed(targets: Floats, smoothing: float, class_weights: Floats) -> Floats:
    """Hand a share of each target to all classes, in inverse proportion to their weights.

    Once weighted, every class has then gained the same, so smoothing changes no decision.
    """
    inverse = 1 / class_weights.astype(np.float64)
    shares = inverse / inverse.sum() if len(inverse) > 1 else np.full(1, 0.5)
    soft: Floats = targets * np.float32(1 - smoothing) + (smoothing * shares).astype(np.float32)
    return soft
