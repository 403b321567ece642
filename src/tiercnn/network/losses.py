"""Losses: each row's loss, and its gradient with respect to that row's logits."""

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.network.activations import sigmoid


def softmax_loss(logits: Floats, targets: Floats, smoothing: float = 0.0) -> tuple[Floats, Floats]:
    """Cross-entropy with one label a row."""
    wanted = targets * (1 - smoothing) + smoothing / logits.shape[1]
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return -(wanted * log_probabilities).sum(axis=1), np.exp(log_probabilities) - wanted


def sigmoid_loss(logits: Floats, targets: Floats, smoothing: float = 0.0) -> tuple[Floats, Floats]:
    """A yes-or-no cross-entropy for each label, summed."""
    wanted = targets * (1 - smoothing) + smoothing / max(logits.shape[1], 2)
    return (np.logaddexp(0, logits) - wanted * logits).sum(axis=1), sigmoid(logits) - wanted
