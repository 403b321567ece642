"""A task that needs no labels: telling real sentences from ones with half their words replaced."""

from collections.abc import Iterable

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError
from tiercnn.text.corpus import TextSpool
from tiercnn.text.sentences import split_sentences, well_formed
from tiercnn.text.words import spaced_words
from tiercnn.training.data.examples import Examples
from tiercnn.training.randomness import Stream, generator

REAL, CORRUPTED = "real", "corrupted"

_POOL_WORDS = 1_000_000
_FEWEST_SENTENCES = 10


def sentences_of(texts: Iterable[str], language: str) -> Iterable[str]:
    pieces = (piece for text in texts for piece in split_sentences(well_formed(text), language))
    return (piece for piece in pieces if piece.strip())


def real_and_corrupted(sentences: TextSpool, owners: Array, seed: int, out: TextSpool) -> Examples:
    """Each sentence and a corrupted copy. Replacements follow the text's word frequencies."""
    if len(sentences) < _FEWEST_SENTENCES:
        raise TiercnnError(f"Pretraining needs many sentences, and there are {len(sentences)}.")
    rng = generator(seed, Stream.CORRUPTION)
    share = _POOL_WORDS / sum(len(spaced_words(sentence)) for sentence in sentences)
    pool = [word for text in sentences if rng.random() < share for word in spaced_words(text)]
    for sentence in sentences:
        words = spaced_words(sentence)
        out.append(" ".join(words))
        places = rng.permutation(len(words))[: (len(words) + 1) // 2]
        for place, drawn in zip(places, rng.integers(len(pool), size=len(places)), strict=True):
            words[place] = pool[drawn]
        out.append(" ".join(words))
    return Examples(
        out, [REAL, CORRUPTED] * len(sentences), owners=np.c_[owners, 0 * owners].ravel()
    )
