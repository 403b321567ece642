"""Self-training: two classifiers that err differently, refitted on the unlabelled texts' guesses.

One is linear discriminants on dense vectors, and the other naive Bayes on words. The second
learns the words of a class that no labelled row holds.
"""

from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import softmax
from tiercnn.teachers.ridge import centred

_ROUNDS = 5
_WORDS, _ANCHOR = 1.5, 0.9  # beside 1 for the discriminants; the first scores stop classes drifting
_TOPICS, _TOPIC_LENGTH = 100, 0.7  # the latent semantic vector that joins the encoder's
_SHRINKAGE = 0.4  # of the covariance, towards a sphere
_SMOOTHING = 0.02  # of each word's weight in each class
_LEAST_WORD_MARGIN = 0.2  # so that words which say nothing are not scaled up
_PULL = 0.8  # towards the expected class shares; 1 would enforce them
_SOFTNESS = 0.2  # of the guesses that are pulled, in median margins
_LABEL_WEIGHT = 3


def margin(scores: Floats) -> float:
    """The median gap between a row's two highest scores: the unit in which scores are mixed."""
    gaps = np.ptp(np.partition(scores, -2)[:, -2:], axis=1) if scores.shape[1] > 1 else abs(scores)
    return max(float(np.median(gaps)), 1e-6)


class SelfTraining:
    def __init__(self, vectors: Floats, words: Any, pool: slice) -> None:
        """`vectors` and the sparse `words` have a row a text. Those in `pool` lack labels."""
        is_shared = np.bincount(words[: pool.stop].indices, minlength=words.shape[1]) > 1
        self._words, self._pool = words[:, np.flatnonzero(is_shared)], pool
        left, values, _ = randomized_svd(self._words, _TOPICS, n_iter=2, random_state=0)
        self._vectors = np.hstack([vectors, _TOPIC_LENGTH * centred(left * values**0.5, pool)])
        self._pool_words = self._words[pool].tocoo()
        self._pool_moments = self._vectors[pool].T @ self._vectors[pool]

    def scores(self, first: Floats, known: Array, targets: Floats) -> Floats:
        """Better scores than `first`, in margins. The rows `known` have these `targets`."""
        pool, expected = self._pool, targets.sum(axis=0) + 5
        labelled = self._vectors[known]
        moments = self._pool_moments + _LABEL_WEIGHT * labelled.T @ labelled
        marks = np.zeros_like(first)  # (texts, labels): the weight of each text in each class
        marks[known] = _LABEL_WEIGHT * targets
        scores = first = first / margin(first[pool])
        for _ in range(_ROUNDS):
            guesses = (scores[pool] + _offsets(scores[pool], expected)).argmax(axis=1)
            marks[pool] = guesses[:, None] == np.arange(len(expected))
            dense, words = self._discriminants(marks, moments), self._naive_bayes(marks, guesses)
            scores = dense / margin(dense[pool]) + _ANCHOR * first
            scores += _WORDS / max(margin(words[pool]), _LEAST_WORD_MARGIN) * words
            scores /= margin(scores[pool])
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))

    def _discriminants(self, marks: Floats, moments: Floats) -> Floats:
        counts = marks.sum(axis=0) + 1e-3
        means = marks.T @ self._vectors / counts[:, None]
        within = (moments - (means.T * counts) @ means) / counts.sum()
        sphere = (np.trace(within) / len(within) + 1e-6) * np.eye(len(within), dtype=np.float32)
        weight = np.linalg.solve((1 - _SHRINKAGE) * within + _SHRINKAGE * sphere, means.T)
        return np.asarray(self._vectors @ weight - (means * weight.T).sum(axis=1) / 2)

    def _naive_bayes(self, marks: Floats, guesses: Array) -> Floats:
        """A text's own words are taken out of its class, or every guess would confirm itself."""
        counts = self._words.T @ marks + _SMOOTHING  # (words, labels)
        scores: Floats = self._words @ np.log(counts / counts.sum(axis=0))
        own, rows = self._pool_words, np.arange(len(guesses))
        with_own = counts[own.col, guesses[own.row]]
        change = own.data * np.log((with_own - own.data).clip(_SMOOTHING) / with_own)
        scores[self._pool][rows, guesses] += np.bincount(own.row, change, len(rows))
        return scores


def _offsets(scores: Floats, expected: Floats) -> Floats:
    """What to add to each class's score to move its share part of the way to `expected`."""
    probabilities, factors = softmax(scores / _SOFTNESS), np.ones(len(expected), np.float32)
    for _ in range(5):  # Sinkhorn's iteration, relaxed
        shares = probabilities.T @ (1 / (probabilities @ factors)) / len(scores)
        factors = (expected / expected.sum() / (shares + 1e-6)) ** _PULL
    return np.asarray(_SOFTNESS * np.log(factors))
