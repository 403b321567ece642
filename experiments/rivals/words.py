"""Words and their vectors, as tiercnn's `kim` recipe has them, so that no system sees less."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tiercnn.text.words import WordRules, WordSplitter

_MOST_VECTORS = 200_000  # the file lists the commonest first
_split = WordSplitter(WordRules())


def words_of(text: str) -> list[str]:
    return _split(text)


def word_vectors(path: Path) -> dict[str, np.ndarray]:
    """By lower-cased word. A word's own vector beats that of another spelling."""
    from gensim.models import KeyedVectors

    found = KeyedVectors.load_word2vec_format(str(path), binary=True, limit=_MOST_VECTORS)
    ranked = sorted(found.index_to_key, key=lambda word: word != word.lower())
    return {word.lower(): found[word] for word in reversed(ranked)}


class Vocabulary:
    """Numbers for words, from 1. An unknown word is 0."""

    def __init__(self, words: Iterable[str]) -> None:
        self.numbers = {word: number for number, word in enumerate(dict.fromkeys(words), 1)}

    def __len__(self) -> int:
        return len(self.numbers) + 1

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.numbers.get(word, 0) for word in words] or [0]

    def matrix(self, vectors: dict[str, np.ndarray]) -> np.ndarray:
        """A row a number. Words without a vector get a random one of the same variance."""
        known = np.array(list(vectors.values()))
        rows = np.random.default_rng(0).normal(0, known.std(), (len(self), known.shape[1]))
        rows[0] = 0
        for word in self.numbers.keys() & vectors.keys():
            rows[self.numbers[word]] = vectors[word]
        return rows.astype(np.float32)
