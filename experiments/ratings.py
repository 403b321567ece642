"""Predicting the raters' mean score of film-review sentences."""

import statistics

import numpy as np
from harness import labelled, main, measure_groups, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from tiercnn import TextRegressor
from tiercnn.settings.schema import ENGLISH_VECTORS
from tiercnn.tasks.metrics import agreement
from tiercnn.teachers.choice import frozen_encoder

PENALTIES = np.geomspace(0.1, 10, 5)  # one is chosen by cross-validation on the training rows


def estimator(name: str, seed: int) -> object:
    if name == "TF-IDF with ridge":
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_union(words, pieces), RidgeCV(PENALTIES, cv=3))
    if name == "frozen MiniLM with ridge":
        encode = frozen_encoder(ENGLISH_VECTORS, 1)
        vectors = FunctionTransformer(lambda texts: encode(texts, lambda *_: None).whole)
        return make_pipeline(vectors, RidgeCV(PENALTIES))
    return TextRegressor(random_state=seed, n_jobs=1)


def rating_scores(name: str, seed: int) -> dict:
    (texts, given), test = labelled("ratings/train.csv.gz"), labelled("ratings/test.csv.gz")
    predicted = estimator(name, seed).fit(texts, np.array(given, float)).predict(test[0])
    return agreement(np.array(test[1], float), predicted)


def scores() -> None:
    """On the test file. tiercnn's figures are the mean of three seeds."""
    peers = "TF-IDF with ridge", "frozen MiniLM with ridge"
    groups = {"tiercnn": [("tiercnn", seed) for seed in range(3)]}
    found = measure_groups(rating_scores, groups | {name: [(name, 0)] for name in peers})
    metrics = "pearson", "spearman", "mae", "rmse"
    lines = [
        [name, *(f"{statistics.mean(run[x] for run in runs):.3f}" for x in metrics)]
        for name, runs in found.items()
    ]
    print_table(["", *metrics], lines)


if __name__ == "__main__":
    main(scores)
