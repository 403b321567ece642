"""tiercnn behind the same interface."""

from typing import Any

from rivals.interface import Fit, Labelled
from tiercnn import TextClassifier


class Recipe:
    def __init__(self, **settings: Any) -> None:
        self._classifier = TextClassifier(settings=settings, n_jobs=1)

    def fit(self, train: Labelled, valid: Labelled) -> Fit:
        history = self._classifier.fit(*train, validation_data=valid).history_
        return Fit(curve=[(x["epoch"], x["loss"], x["validation_accuracy"]) for x in history])

    def predict(self, texts: list[str]) -> list[Any]:
        return self._classifier.predict(texts).tolist()
