"""A filter of a model's labelled texts, to tell when a score is of rows that it learnt.

It keeps only the last bits of each text's key. So about one unseen text in ten passes too, and only
many together prove anything.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array

FIRST, LATER = "training.seen", "training.seen_later"  # the names of the tensors

_BITS_A_TEXT, _FEWEST_BITS = 8, 64
_LATER_CHANCE = 0.02  # that all further training together adds for an unseen text
_DEVIATIONS, _LEAST_SHARE = 4, 0.02  # from which an overlap is reported


@dataclass(frozen=True)
class SeenTexts:
    first: Array  # uint8: a Bloom filter with one hash, of the first run's texts
    later: Array  # sorted uint64: for each text of a further run, a 1 and the last bits of its key

    @classmethod
    def of(cls, keys: Array) -> "SeenTexts":
        bits = np.zeros(1 << (max(_BITS_A_TEXT * len(keys), _FEWEST_BITS) - 1).bit_length(), bool)
        bits[keys % np.uint64(len(bits))] = True
        return cls(np.packbits(bits), np.empty(0, np.uint64))

    @classmethod
    def among(cls, tensors: Mapping[str, Array]) -> "SeenTexts | None":
        later = tensors.get(LATER, np.empty(0, np.uint64))
        return cls(tensors[FIRST], later) if FIRST in tensors else None

    def tensors(self) -> dict[str, Array]:
        return {FIRST: self.first} | ({LATER: self.later} if len(self.later) else {})

    def extended(self, keys: Array) -> "SeenTexts":
        """The old keys are gone, so the filter cannot be rebuilt larger. Instead each run keeps
        enough bits of its own to use only a part of the chance that is left, and it never fills.
        """
        if not len(new := np.unique(keys[~self.may_hold(keys)])):
            return self
        left = _LATER_CHANCE - self._later_chance()
        bits = math.ceil(math.log2(len(new) / (left * left / _LATER_CHANCE / 4)))
        return SeenTexts(self.first, np.union1d(self.later, _marks(new, bits)))

    def may_hold(self, keys: Array) -> Array:
        found: Array = np.unpackbits(self.first)[keys % np.uint64(8 * len(self.first))] > 0
        for bits in np.unique(self._later_bits()).tolist():
            marks = _marks(keys, bits)  # `np.isin` would sort all of `later` again each time
            found |= self.later.take(np.searchsorted(self.later, marks), mode="clip") == marks
        return found

    def share_of(self, keys: Array) -> float:
        """An estimate for the distinct keys. Zero unless it is well beyond chance."""
        keys, fill = np.unique(keys), float(np.unpackbits(self.first).mean())
        chance = min(fill + self._later_chance(), 0.999)
        excess = float(self.may_hold(keys).sum()) - chance * len(keys)
        if excess <= 1 + _DEVIATIONS * (len(keys) * chance * (1 - chance)) ** 0.5:
            return 0.0
        share = excess / len(keys) / (1 - chance)
        return share if share >= _LEAST_SHARE else 0.0

    def _later_bits(self) -> Array:
        return np.asarray(np.frexp(self.later.astype(np.float64))[1] - 1)

    def _later_chance(self) -> float:
        return float((0.5 ** self._later_bits()).sum())


def _marks(keys: Array, bits: int) -> Array:
    return keys % np.uint64(1 << bits) + np.uint64(1 << bits)
