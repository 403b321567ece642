"""Self-training: two classifiers that err differently, refitted on the unlabelled texts' guesses.

One is linear discriminants on dense vectors, and the other naive Bayes on words. The second
learns the words of a class that no labelled row holds.
"""

from typing import Any

import numpy as np
from scipy import sparse

from tiercnn.arrays import Array, Floats
from tiercnn.network.activations import softmax
from tiercnn.tasks.shares import factors_for
from tiercnn.teachers.problem import Problem

ROUNDS = 4
ANCHOR = 0.8  # of the first scores, which stop classes drifting; beside 1 for the discriminants
WORDS = 0.25  # of naive Bayes's log probabilities
SHRINKAGE = 0.7  # of the covariance, towards a sphere
WITH_NAMES_ALONE = 0.3, 0.9  # the anchor and the shrinkage, as the first guesses are then poor
_PULL, _SOFTNESS = 0.9, 0.2  # towards given shares, which 1 would enforce; of guesses, in margins
_SMOOTHING = 0.02  # of each word's weight in each class
_MOST_WORDS, _MOST_COUNTS = 30_000, 8_000_000  # the second of words times labels


def margin(scores: Floats) -> float:
    """The median gap between a row's two highest scores: the unit in which scores are mixed."""
    gaps = np.ptp(np.partition(scores, -2)[:, -2:], axis=1) if scores.shape[1] > 1 else abs(scores)
    return max(float(np.median(gaps)), 1e-6)


class SelfTraining:
    def __init__(self, vectors: Floats, words: Any, problem: Problem) -> None:
        """`vectors` and the sparse `words` have a row for each text of the problem."""
        pool, labels, self._shares = problem.pool, problem.targets.shape[1], problem.shares
        texts = np.bincount(words[: pool.stop].indices, minlength=words.shape[1])  # of each word
        most = min(_MOST_WORDS, _MOST_COUNTS // labels)
        commonest = np.sort(np.argsort(-texts, kind="stable")[:most])
        self._vectors, self._words = vectors, words[:, commonest[texts[commonest] > 1]]
        self._pool, self._pool_words = pool, self._words[pool].tocoo()
        self._pool_moments = vectors[pool].T @ vectors[pool]

    def scores(self, first: Floats, known: Array, targets: Floats) -> Floats:
        """Better scores than `first`, in margins. The rows `known` have these `targets`."""
        pool, rows = self._pool, np.r_[known, self._pool]
        vectors, words = self._vectors[: len(first)], self._words[: len(first)]
        moments = self._pool_moments + vectors[known].T @ vectors[known]
        fitted_vectors, fitted_words = vectors[rows], words[rows]
        classes = sparse.eye_array(first.shape[1], dtype=np.float32, format="csr")
        first, anchor, shrinkage = first / margin(first[pool]), ANCHOR, SHRINKAGE
        if not len(known):
            anchor, shrinkage = WITH_NAMES_ALONE
            first += _towards(np.full(first.shape[1], 1 / first.shape[1]), first[pool])
        scores = first
        for _ in range(ROUNDS):
            shift = 0 if self._shares is None else _towards(self._shares, scores[pool])
            guesses = (scores[pool] + shift).argmax(axis=1)
            marks = sparse.vstack([sparse.csr_array(targets), classes[guesses]]).T.tocsr()
            sums, counts = marks @ fitted_vectors, marks.sum(axis=1)
            scores = _discriminants(vectors, sums, counts, moments, shrinkage)
            scores /= margin(scores[pool])
            scores += anchor * first
            scores += WORDS * self._naive_bayes(words, marks @ fitted_words, guesses)
            scores /= margin(scores[pool])
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))

    def _naive_bayes(self, words: Any, counts: Any, guesses: Array) -> Floats:
        """A text's own words are taken out of its class, or every guess would confirm itself."""
        counts = counts.T.toarray(order="C")  # (words, labels)
        counts += _SMOOTHING
        own, rows = self._pool_words, np.arange(len(guesses))
        with_own = counts[own.col, guesses[own.row]]
        change = own.data * np.log((with_own - own.data).clip(_SMOOTHING) / with_own)
        counts /= counts.sum(axis=0)
        scores: Floats = words @ np.log(counts, out=counts)
        scores[self._pool][rows, guesses] += np.bincount(own.row, change, len(rows))
        return scores


def _discriminants(
    vectors: Floats, sums: Floats, counts: Floats, moments: Floats, shrinkage: float
) -> Floats:
    """From each class's sum and count of vectors, and the second moments of them all."""
    means = sums / (counts[:, None] + 1e-3)
    within = (moments - sums.T @ means) / counts.sum()
    sphere = (np.trace(within) / len(within) + 1e-6) * np.eye(len(within), dtype=np.float32)
    weight = np.linalg.solve((1 - shrinkage) * within + shrinkage * sphere, means.T)
    return np.asarray(vectors @ weight - (means * weight.T).sum(axis=1) / 2)


def _towards(shares: Array, scores: Floats) -> Floats:
    """What to add to each class's score. With names alone, some draw most texts and others none."""
    factors = factors_for(softmax(scores / _SOFTNESS), shares, rounds=5, pull=_PULL)
    return np.asarray(_SOFTNESS * np.log(factors))
