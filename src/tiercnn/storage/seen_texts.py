"""A Bloom filter of a model's labelled texts, to tell when a score is of rows that it learnt.

It has one hash and about a byte a text. So one unseen text in ten passes too, and only many
together prove anything.
"""

import numpy as np

from tiercnn.arrays import Array

_BITS_A_TEXT, _FEWEST_BITS = 8, 64
_DEVIATIONS, _LEAST_SHARE = 4, 0.02  # from which an overlap is reported


def marked(keys: Array, earlier: Array | None = None) -> Array:
    """The filter's bytes, for these text keys and all that passed an `earlier` filter."""
    bits = np.zeros(_FEWEST_BITS, bool) if earlier is None else np.unpackbits(earlier) > 0
    while len(bits) < _BITS_A_TEXT * len(keys):
        bits = np.tile(bits, 2)
    bits[keys % np.uint64(len(bits))] = True
    return np.packbits(bits)


def may_have_seen(filter: Array, keys: Array) -> Array:
    return np.asarray(np.unpackbits(filter)[keys % np.uint64(8 * len(filter))] > 0)


def seen_share(filter: Array, keys: Array) -> float:
    """An estimate for the distinct keys. Zero unless it is well beyond chance."""
    keys, chance = np.unique(keys), min(float(np.unpackbits(filter).mean()), 0.999)
    excess = float(may_have_seen(filter, keys).sum()) - chance * len(keys)
    if excess <= 1 + _DEVIATIONS * (len(keys) * chance * (1 - chance)) ** 0.5:
        return 0.0
    share = excess / len(keys) / (1 - chance)
    return share if share >= _LEAST_SHARE else 0.0
