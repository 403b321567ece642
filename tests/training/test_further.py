"""Training a model further, and scores of rows that a model has learnt."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.preprocessing import MultiLabelBinarizer
from support import CUES, FIXTURES, fruit, mixed_fruit, seeds, small_classifier, write_csv

from tiercnn import TextClassifier, TextRegressor, TiercnnError, load
from tiercnn.storage.model_file import read_model
from tiercnn.storage.seen_texts import SeenTexts

TRAIN, TEST = fruit(300), fruit(150, seed=1)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def with_lists():
    return small_classifier(epochs=30).fit(*mixed_fruit(400))


def test_rows_of_a_new_label_alone_leave_the_old_ones(model_path):
    further = TextClassifier(start_from=model_path).fit(*fruit(80, names=["plum"]))
    assert further.classes_.tolist() == ["apple", "mango", "pear", "plum"]
    assert further.score(*TEST) > 0.95
    assert further.score(*fruit(50, seed=2, names=["plum"])) > 0.9


def test_corrections_of_one_class_are_learnt(tiercnn, model_path, tmp_path):
    texts = [f"The purple jam was {word}." for word in ("here", "very", "some", "today")] * 3
    label = next(x for x in ("apple", "pear") if x != load(model_path).predict(texts)[0])
    write_csv(tmp_path / "fixes.csv", ["text", "label"], texts, [label] * 12)
    tiercnn("train", "fixes.csv", "--from", model_path, "-o", "next")
    assert load("next").predict(texts) == [label] * 12
    assert np.mean(np.array(load("next").predict(TEST[0])) == TEST[1]) > 0.95
    described = (json.loads(tiercnn("info", x, "--json").out) for x in (model_path, "next"))
    assert next(described)["checksum"] == next(described)["training"]["from"]
    assert texts[0].encode() not in (tmp_path / "next").read_bytes()


@pytest.mark.parametrize("name", ["two-tiers", "multi-label", "int8"])
def test_a_model_without_token_counts_rehearses_too(name):
    old = load(FIXTURES / f"v1-{name}.tiercnn")
    texts, labels = fruit(30, names=["plum"])
    further = TextClassifier(start_from=old).fit(
        texts, ["damson" if isinstance(old.labels[0], str) else 99] * len(labels)
    )
    answers = zip(further.predict(TEST[0]), old.predict(TEST[0]), strict=True)
    assert np.mean([set(np.ravel(a)) == set(np.ravel(b)) for a, b in answers]) > 0.85


def test_a_regressor_keeps_its_other_scores():
    stars = {"pear": 1, "apple": 3, "mango": 5}
    first = TextRegressor(
        **{k: small_classifier().get_params()[k] for k in ("vectors", "settings")}
    )
    first.fit(TRAIN[0], [stars[x] for x in TRAIN[1]])
    further = TextRegressor(start_from=first).fit(fruit(30, names=["plum"])[0], [4] * 30)
    assert further.score(TEST[0], [stars[x] for x in TEST[1]]) > 0.8
    assert further.predict(fruit(30, 2, ["plum"])[0]).mean() == pytest.approx(4, abs=0.4)


def test_start_from_survives_cloning_and_refuses_other_things(model_path):
    estimator = TextClassifier(start_from=load(model_path), epochs=1)
    copy = pickle.loads(pickle.dumps(clone(estimator)))
    assert (
        copy.fit(*TEST).predict_proba(TEST[0]) == estimator.fit(*TEST).predict_proba(TEST[0])
    ).all()
    with pytest.raises(TiercnnError, match="start_from must be"):
        TextClassifier(start_from=3).fit(*TEST)
    with pytest.raises(TiercnnError, match="model is single-label"):
        TextRegressor(start_from=model_path).fit(TEST[0], range(150))


def test_a_fitted_estimator_answers_as_its_file_does(with_lists):
    with_lists.save("m")
    model, texts = load("m"), TEST[0][:5]
    assert with_lists.classify(texts, 2, 0.3, 0.1) == model.classify(texts, 2, 0.3, 0.1)
    assert with_lists.explain(texts[0], "plum") == model.explain(texts[0], "plum")
    assert with_lists.thresholds_ == model.thresholds
    reached = model.predict_proba(TEST[0]) >= [model.thresholds[x] for x in model.labels]
    assert (reached == [[x in row for x in model.labels] for row in model.predict(TEST[0])]).all()
    assert load(FIXTURES / "v1-two-tiers.tiercnn").thresholds is None


def test_score_takes_labels_in_any_form(with_lists):
    texts, labels = zip(*(x for x in zip(*mixed_fruit(90, 3), strict=True) if x[1]), strict=True)
    matrix = MultiLabelBinarizer().fit_transform(labels)
    frame = pd.DataFrame(matrix, columns=with_lists.classes_).iloc[:, ::-1]
    scores = {with_lists.score(texts, x) for x in (labels, matrix, frame, [*map(",".join, labels)])}
    assert len(scores) == 1
    assert scores.pop() > 0.8


def test_no_score_of_learnt_rows_goes_unmarked(tiercnn, model_path, tmp_path):
    write_csv(tmp_path / "train.csv", ["text", "label"], *TRAIN)
    write_csv(tmp_path / "test.csv", ["text", "label"], *TEST)
    assert "about 100% of these texts" in tiercnn("evaluate", model_path, "train.csv").out
    assert "inflated" not in tiercnn("evaluate", model_path, "test.csv").out

    further = "--from", model_path, "--epochs", 1
    said = tiercnn("train", "train.csv", "test.csv", "test.csv", *further, "-o", "m").out
    assert "inflated" not in said
    assert (
        15 <= json.loads(tiercnn("info", "m", "--json").out)["training"]["validation"]["rows"] < 36
    )
    said = tiercnn("train", "test.csv", "--valid", "train.csv", *further, "-o", "n")
    assert "validation data is a training text too" in said.err
    assert "may be inflated" in tiercnn("train", "train.csv", "--cv", 2, *further).out
    assert "may be inflated" in tiercnn("evaluate", "m", "train.csv").out
    old = "--from", FIXTURES / "v1-two-tiers.tiercnn", "--epochs", 1
    assert "may be inflated" in tiercnn("train", "train.csv", *old, "-o", "n").out


@given(seeds, st.integers(0, 3000), st.integers(0, 3000))
def test_the_filter_forgets_nothing_and_estimates_the_share(seed, first, second):
    keys = np.random.default_rng(seed).integers(0, 2**64, first + second + 3000, np.uint64)
    seen = keys[: first + second]
    filter = SeenTexts.of(seen[:first]).extended(seen[first:])
    assert filter.may_hold(seen).all()
    assert filter.share_of(keys[len(seen) :]) == 0
    assert filter.share_of(keys) == pytest.approx(len(seen) / len(keys), abs=0.06)


def test_the_filter_does_not_fill_up():
    keys = np.random.default_rng(0).integers(0, 2**64, (201, 1000), np.uint64)
    filter = SeenTexts.of(keys[0])
    for more in keys[1:200]:
        filter = filter.extended(more)
    assert filter.may_hold(keys[:200].ravel()).all()
    assert 0.08 < filter.may_hold(keys[200]).mean() < 0.16


def test_after_many_rounds_most_new_rows_may_still_be_held_out(tmp_path):
    model = small_classifier(epochs=8, tiers=1).fit(*fruit(128))
    for round in range(1, 13):
        model = TextClassifier(start_from=model, epochs=1).fit(*fruit(128, round))
    TextClassifier(start_from=model, epochs=1).fit(*fruit(600, 99)).save("m")
    assert read_model(tmp_path / "m").manifest.training["validation"]["rows"] >= 48


def test_start_from_takes_labels_as_the_model_has_them(model_path):
    texts, labels = fruit(30)
    with pytest.raises(TiercnnError, match="Convert yours"):
        TextClassifier(start_from=model_path).fit(texts, [0, 1, 2] * 10)
    with pytest.warns(UserWarning, match="class names need a teacher"):
        TextClassifier(start_from=model_path, epochs=1).fit(texts, labels, classes=["kiwi"])


def test_a_frames_columns_go_by_their_names():
    texts, labels = mixed_fruit(200)
    frame = pd.DataFrame({name: [int(name in row) for row in labels] for name in sorted(CUES)})
    first = small_classifier(epochs=1).fit(texts, frame)
    further = TextClassifier(start_from=first, epochs=1)
    further.fit(texts, frame.rename(columns={"apple": "kiwi"}))
    assert further.classes_.tolist() == [*sorted(CUES), "kiwi"]
