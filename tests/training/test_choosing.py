"""What validation rows may decide, and that the saved model is the one that they scored."""

import json
import re

import numpy as np
import pytest
from support import fruit, mixed_fruit, small_classifier, write_csv, write_small_config

from tiercnn import TextClassifier, read
from tiercnn.tasks.examples import Examples
from tiercnn.training import pipeline

INTERVAL = r"[\d.]+% \([\d.]+% to [\d.]+%\)"


def noisy(rows, names=("pear", "apple"), wrong=0.3):
    (texts, labels), rng = fruit(rows, names=names), np.random.default_rng(0)
    texts = [
        f"{text} w{a} w{b}"
        for text, (a, b) in zip(texts, rng.integers(400, size=(rows, 2)), strict=True)
    ]
    return texts, np.where(rng.random(rows) < wrong, rng.permutation(labels), labels).tolist()


def held_rows_score(estimator, texts, labels, monkeypatch):
    """The saved model's accuracy on the rows that were held out, and the training record."""
    splits, split = [], pipeline.split
    monkeypatch.setattr(pipeline, "split", lambda x: splits.append(split(x)) or splits[0])
    held = estimator.fit(texts, labels) and Examples(texts, labels).subset(splits[0].held)
    return estimator.score(list(held.texts), held.labels), estimator._stored.manifest.training


@pytest.mark.parametrize(
    "data", [noisy(2000, ["pear"] * 9 + ["apple"]), mixed_fruit(2000)], ids=["rare", "lists"]
)
def test_a_model_that_weights_rare_labels_is_saved_as_it_was_scored(data, monkeypatch):
    estimator = small_classifier(epochs=3, class_weight="balanced")
    score, training = held_rows_score(estimator, *data, monkeypatch)
    assert score == pytest.approx(training["validation"]["accuracy"], abs=0.006)
    plain = small_classifier({"final_pass": False}, epochs=3, class_weight="balanced").fit(*data)
    assert (plain.predict_proba(data[0]) == estimator.predict_proba(data[0])).all()


def test_so_is_one_of_an_earlier_epoch(monkeypatch):
    estimator = small_classifier(
        {"validation_share": 0.5, "word_rate": 3}, epochs=30, tiers=1, class_weight="balanced"
    )
    score, training = held_rows_score(estimator, *noisy(1200, wrong=0.5), monkeypatch)
    assert training["best_epoch"] < 30
    assert score == pytest.approx(training["validation"]["accuracy"], abs=0.004)


def test_a_rare_emotion_scores_on_new_rows_as_it_did_in_validation(data_dir, english_vectors):
    texts, labels = read(data_dir / "goemotions/train.tsv.gz", label_separator=",")
    marks = ["approval" in row for row in labels]
    fitted = TextClassifier(class_weight="balanced").fit(texts[:8000], marks[:8000])
    low, _ = fitted._stored.manifest.training["validation"]["intervals"]["accuracy"]
    assert fitted.score(texts[-8000:], marks[-8000:]) > max(low - 0.01, 0.85)


@pytest.mark.parametrize(
    "names", [["pear", "apple"] * 8, ["pear"] * 600 + ["apple"] * 6], ids=["few", "few of a class"]
)
def test_thin_evidence_chooses_no_epoch(names):
    texts, labels = fruit(len(names), 1, names)
    wrong = texts, [{"pear": "apple", "apple": "pear"}[label] for label in labels]
    fitted = small_classifier(epochs=12, class_weight="balanced")
    fitted.fit(*fruit(100, names=("pear", "apple")), validation_data=wrong)
    assert fitted._stored.manifest.training["best_epoch"] == 12


def test_validation_rows_that_are_training_rows_are_left_out():
    train, fresh = fruit(300), fruit(40, seed=1)
    mixed = [x.upper() for x in train[0]] + fresh[0], train[1] + fresh[1]
    with pytest.warns(UserWarning, match="Left 300 rows out of validation"):
        found = small_classifier(epochs=3).fit(*train, validation_data=mixed)
    assert found.history_ == small_classifier(epochs=3).fit(*train, validation_data=fresh).history_
    with pytest.warns(UserWarning, match="goes unused"):
        found = small_classifier(epochs=3).fit(*train, validation_data=train)
    assert found.history_ == small_classifier(epochs=3).fit(*train).history_


def test_every_printed_score_has_an_interval_with_width(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "a.csv", ["text", "label"], *fruit(300))
    small = "--config", write_small_config(tmp_path / "small.toml", epochs=12)
    for command in (
        ["train", "a.csv", "-o", "m", *small],
        ["info", "m"],
        ["evaluate", "m", "a.csv"],
    ):
        said = "".join(tiercnn(*command))
        assert re.search(f"accuracy {INTERVAL}, macro-F1 {INTERVAL}", said)
        assert not re.search(r"(accuracy|F1) [\d.]+%(?! \()", said)
    scores = json.loads(tiercnn("info", "m", "--json").out)["training"]["validation"]
    assert scores["accuracy"] == 1
    assert scores["intervals"]["accuracy"] == pytest.approx([0.886, 1], abs=0.001)
    folds = tiercnn("train", "a.csv", "--cv", 2, *small).out
    assert re.search(r"accuracy .* 9\d\.\d% to \d+\.\d%", folds)
