"""Counts of the k-means clusters that a text's word vectors fall in."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer

from rivals.linear import Linear
from rivals.words import word_vectors, words_of


class BagOfCentroids(Linear):
    def __init__(self, vectors: Path, clusters: int = 5000) -> None:
        self._path, self._clusters = vectors, clusters

    def learn_features(self, texts: list[str]) -> None:
        vectors = word_vectors(self._path)
        found = KMeans(self._clusters, random_state=0).fit(np.array(list(vectors.values())))
        self._cluster_of = dict(zip(vectors, found.labels_.tolist(), strict=True))
        self._counter = CountVectorizer(analyzer=self._clusters_in).fit(texts)

    def features(self, texts: list[str]) -> Any:
        return self._counter.transform(texts)

    def _clusters_in(self, text: str) -> list[int]:
        return [self._cluster_of[word] for word in words_of(text) if word in self._cluster_of]
