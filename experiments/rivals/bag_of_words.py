"""Counts of the 5,000 commonest words."""

from typing import Any

from sklearn.feature_extraction.text import CountVectorizer

from rivals.linear import Linear
from rivals.words import words_of


class BagOfWords(Linear):
    def learn_features(self, texts: list[str]) -> None:
        self._counter = CountVectorizer(analyzer=words_of, max_features=5000).fit(texts)

    def features(self, texts: list[str]) -> Any:
        return self._counter.transform(texts)
