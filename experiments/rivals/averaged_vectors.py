"""The mean of a text's word vectors."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from rivals.linear import Linear
from rivals.words import word_vectors, words_of


class AveragedVectors(Linear):
    def __init__(self, vectors: Path) -> None:
        self._path = vectors

    def learn_features(self, texts: list[str]) -> None:
        vectors = word_vectors(self._path)
        self._matrix = np.array(list(vectors.values()))
        self._shares = TfidfVectorizer(  # each word's share of the text
            analyzer=words_of, vocabulary=list(vectors), use_idf=False, norm="l1", dtype=np.float32
        ).fit(texts[:1])

    def features(self, texts: list[str]) -> Any:
        return self._shares.transform(texts) @ self._matrix
