"""Predicting the raters' mean score of film-review sentences."""

import statistics

import numpy as np
from harness import labelled, main, measure_groups, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from tiercnn import TextRegressor
from tiercnn.tasks.score_evaluation import agreement
from tiercnn.teachers.onnx_encoder import OnnxEncoder

PENALTIES = np.geomspace(0.1, 10, 5)  # chosen by leaving training rows out
FEW = 200


def estimator(name: str, seed: int) -> object:
    if name == "TF-IDF with ridge":
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_union(words, pieces), RidgeCV(PENALTIES, cv=3))
    if name == "frozen MiniLM with ridge":
        encode = OnnxEncoder(1)
        vectors = FunctionTransformer(lambda texts: encode(texts, lambda *_: None).whole)
        return make_pipeline(vectors, RidgeCV(PENALTIES))
    teacher = "none" if name.endswith("no teacher") else "auto"
    return TextRegressor(teacher=teacher, random_state=seed, n_jobs=1)


def rating_scores(name: str, few: bool, seed: int) -> dict:
    (texts, scores), test = labelled("ratings/train.csv.gz"), labelled("ratings/test.csv.gz")
    scores = np.array(scores, float)
    if few:
        scores[np.random.default_rng(seed).permutation(len(scores))[FEW:]] = np.nan
    predicted = estimator(name, seed).fit(texts, scores).predict(test[0])
    return agreement(np.array(test[1], float), predicted)


def _table(groups: dict) -> None:
    found = measure_groups(rating_scores, groups)
    metrics = "pearson", "spearman", "mae", "rmse"
    lines = [
        [name, *(f"{statistics.mean(run[x] for run in runs):.3f}" for x in metrics)]
        for name, runs in found.items()
    ]
    print_table(["", *metrics], lines)


def all_rows() -> None:
    """On the test file. tiercnn's figures are the mean of three seeds."""
    peers = "TF-IDF with ridge", "frozen MiniLM with ridge"
    groups = {"tiercnn": [("tiercnn", False, seed) for seed in range(3)]}
    _table(groups | {name: [(name, False, 0)] for name in peers})


def few_rows() -> None:
    """From 200 scored rows, and the others as unlabelled text: the mean of two draws."""
    names = "tiercnn", "tiercnn, no teacher"
    _table({name: [(name, True, seed) for seed in range(2)] for name in names})


if __name__ == "__main__":
    main(all_rows, few_rows)
