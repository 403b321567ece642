"""Multinomial logistic regression on fixed features of a text."""

from typing import Any

from sklearn.linear_model import LogisticRegression

from rivals.interface import Fit, Labelled

_STRENGTHS = 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100  # scikit-learn's C


class Linear:
    def learn_features(self, texts: list[str]) -> None:
        raise NotImplementedError

    def features(self, texts: list[str]) -> Any:
        raise NotImplementedError

    def fit(self, train: Labelled, valid: Labelled) -> Fit:
        self.learn_features(train[0])
        known, judged = self.features(train[0]), self.features(valid[0])
        candidates = (
            LogisticRegression(C=c, max_iter=300).fit(known, train[1]) for c in _STRENGTHS
        )
        self._classifier = max(candidates, key=lambda fitted: fitted.score(judged, valid[1]))
        return Fit()

    def predict(self, texts: list[str]) -> list[Any]:
        return self._classifier.predict(self.features(texts)).tolist()
