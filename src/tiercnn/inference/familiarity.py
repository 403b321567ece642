"""How like a model's training texts a text is. docs/service.md has the method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, unit_length
from tiercnn.errors import TiercnnError
from tiercnn.storage.model_file import REFERENCE_SIGNALS, TOKEN_COUNTS, StoredModel
from tiercnn.tasks.task import Task

CHARACTERS_READ = 100_000  # of a text, for the signals of its words
_SHARPNESS = 3  # of the softplus: a signal above its mean adds almost nothing


@dataclass(frozen=True)
class WordUse:
    counts: Array  # (tokens,): in the training texts
    vectors: Array  # (tokens, depth)

    @cached_property
    def _centre(self) -> Array:
        used = np.flatnonzero(self.counts)
        total = np.einsum("i,ij->j", self.counts[used].astype(np.float64), self.vectors[used])
        return np.asarray(unit_length(total[None])[0])

    def signals(self, tokens: Ids, offsets: Offsets) -> Array:
        """(texts, 2): its tokens' mean log count, and the cosine of their sum to all training's."""
        from scipy.sparse import csr_array

        distinct, columns = np.unique(tokens, return_inverse=True)
        shape = len(offsets) - 1, len(distinct)
        bags = csr_array((np.ones(len(tokens), np.float32), columns, offsets), shape)
        frequency = bags @ np.log1p(2.0 * self.counts[distinct]) / np.diff(offsets).clip(min=1)
        sums = unit_length(bags @ self.vectors[distinct].astype(np.float32))
        return np.column_stack([frequency, np.einsum("ij,j->i", sums, self._centre)])


def logit_signal(task: Task, logits: Array) -> Array:
    """Unlike the top probability, it is high for a text that suits two labels."""
    return np.asarray(task.centred(logits.astype(np.float64)).max(axis=1))


class Familiarity:
    def __init__(self, stored: StoredModel) -> None:
        check_has_familiarity(stored)
        self._task, reference = stored.task, stored.tensors[REFERENCE_SIGNALS].astype(np.float64)
        self._words = WordUse(stored.tensors[TOKEN_COUNTS], stored.word_vectors)
        self._means, self._deviations = reference.mean(axis=0), reference.std(axis=0).clip(min=1e-3)
        # The more labels there are, the more the top logit says, and the less the words do.
        words = min((2 / len(stored.manifest.labels)) ** 0.5, 1)
        self._weights = np.array([words, words, 1])[: reference.shape[1]]
        self._weights *= reference.any(axis=0)  # a small model has no reference for its vectors
        self._reference = np.sort(self._combined(reference))

    def of(self, tokens: Ids, offsets: Offsets, logits: Array) -> Array:
        """For each text, the share of the reference texts that are less familiar."""
        signals = np.c_[self._words.signals(tokens, offsets), logit_signal(self._task, logits)]
        below = np.searchsorted(self._reference, self._combined(signals[:, : len(self._weights)]))
        return np.asarray(below / len(self._reference) * (np.diff(offsets) > 0))

    def _combined(self, signals: Array) -> Array:
        shortfalls = (self._means - signals) / self._deviations
        return np.asarray(-(np.logaddexp(0, _SHARPNESS * shortfalls) * self._weights).sum(axis=1))


def check_has_familiarity(stored: StoredModel) -> None:
    if TOKEN_COUNTS not in stored.tensors:
        raise TiercnnError(
            "This model is from before tiercnn could judge familiarity. Train it again, on all "
            "its data and without --from."
        )
