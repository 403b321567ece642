"""Test scores of the default recipe, beside TF-IDF with a linear SVM."""

import statistics
from collections import Counter
from typing import Any

import numpy as np
from harness import Labelled, labelled, main, measure_groups, percent, print_table, rows, split
from kim import PUBLISHED, parts
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from tiercnn import TextClassifier

SEEDS = 0, 1, 2
METRICS = {
    **dict.fromkeys(["amazon", "dbpedia", "banking77", "clinc150", "trec", "waimai"], "accuracy"),
    "goemotions": "micro-F1",
    "long tail": "macro-F1",
}


def long_tail(examples: Labelled, seed: int) -> Labelled:
    """Thin the classes geometrically, from the largest one's size down to 5 rows."""
    labels, rng = np.array(examples[1]), np.random.default_rng(seed)
    ranked = Counter(examples[1]).most_common()
    sizes = np.geomspace(ranked[0][1], 5, len(ranked)).round().astype(int)
    kept = [
        rng.permutation(np.flatnonzero(labels == label))[:size]
        for (label, _), size in zip(ranked, sizes, strict=True)
    ]
    return rows(examples, np.concatenate(kept))


def train_and_test(name: str) -> tuple[Labelled, Labelled]:
    if name == "trec":
        return labelled("sentences/trec.train.txt.gz"), labelled("sentences/trec.test.txt.gz")
    if name == "waimai":
        everything = labelled("waimai/all.csv.gz")
        tested = np.arange(len(everything[0])) % 5 == 0
        return rows(everything, np.flatnonzero(~tested)), rows(everything, np.flatnonzero(tested))
    return split(name, "train"), split(name, "test")


def tfidf(name: str) -> TfidfVectorizer:
    analyzer = "char" if name == "waimai" else "word"
    return TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), sublinear_tf=True)


def goemotions_micro_f1(system: str, seed: int) -> float:
    parts = [
        labelled(f"goemotions/{p}.tsv.gz", label_separator=",") for p in ("train", "dev", "test")
    ]
    marks = MultiLabelBinarizer().fit(parts[0][1]).transform
    train, valid, test = ((texts, marks(labels)) for texts, labels in parts)
    if system == "tiercnn":
        model = TextClassifier(random_state=seed, n_jobs=1).fit(*train, validation_data=valid)
        return float(f1_score(test[1], model.predict(test[0]), average="micro"))
    svm = make_pipeline(tfidf("goemotions"), OneVsRestClassifier(LinearSVC())).fit(*train)
    margins = svm.decision_function(valid[0])
    best = max(
        np.arange(-1, 0.5, 0.05), key=lambda t: f1_score(valid[1], margins > t, average="micro")
    )
    return float(f1_score(test[1], svm.decision_function(test[0]) > best, average="micro"))


def default_score(name: str, system: str, seed: int) -> float:
    if name == "goemotions":
        return goemotions_micro_f1(system, seed)
    thinned = name == "long tail"
    train, test = train_and_test("banking77" if thinned else name)
    weights = "balanced" if thinned else None
    model: Any = make_pipeline(tfidf(name), LinearSVC(class_weight=weights))
    if system == "tiercnn":
        model = TextClassifier(class_weight=weights, random_state=seed, n_jobs=1)
    predicted = model.fit(*(long_tail(train, seed) if thinned else train)).predict(test[0])
    if thinned:
        return float(f1_score(test[1], predicted, average="macro"))
    return float(accuracy_score(test[1], predicted))


def scores() -> None:
    """Test scores in %: mean and standard deviation over seeds 0 to 2."""
    groups = {}
    for name in METRICS:
        groups[name, "tiercnn"] = [(name, "tiercnn", seed) for seed in SEEDS]
        groups[name, "tfidf"] = [
            (name, "tfidf", s) for s in (SEEDS if name == "long tail" else [0])
        ]
    found = measure_groups(default_score, groups)
    print_table(
        ["data", "metric", "tiercnn", "TF-IDF + LinearSVC"],
        [
            [name, metric, percent(found[name, "tiercnn"], 2), percent(found[name, "tfidf"], 2)]
            for name, metric in METRICS.items()
        ],
    )


def sentence_score(name: str, fold: int, seed: int) -> float:
    train, valid, test = parts(name, fold)
    model = TextClassifier(random_state=seed, n_jobs=1).fit(*train, validation_data=valid)
    return float(model.score(*test))


def sentences() -> None:
    """Accuracy in % on Kim's seven sets, over seeds 0 to 2, beside his non-static model's."""
    folds = {name: 1 if name in ("sst1", "sst2", "trec") else 10 for name in PUBLISHED}
    groups = {
        (name, seed): [(name, fold, seed) for fold in range(folds[name])]
        for seed in SEEDS
        for name in PUBLISHED
    }
    found = measure_groups(sentence_score, groups)
    ours = {name: [statistics.mean(found[name, seed]) for seed in SEEDS] for name in PUBLISHED}
    ours["mean"] = list(map(statistics.mean, zip(*ours.values(), strict=True)))
    his = [published[2] for published in PUBLISHED.values()]
    print_table(
        ["", *ours],
        [
            ["tiercnn", *(percent(scores, 2) for scores in ours.values())],
            ["Kim", *his, f"{statistics.mean(his):.1f}"],
        ],
    )


if __name__ == "__main__":
    main(scores, sentences)
