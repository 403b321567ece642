import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from support import fruit, mixed_fruit, small_classifier

from tiercnn import TextClassifier, TiercnnError, load

TRAIN, TEST = fruit(180), fruit(60, seed=1)


def test_clone_pickle_and_fitted_state():
    classifier = small_classifier(epochs=8, widths=[2, 3])
    assert is_classifier(classifier)
    assert clone(classifier).get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        classifier.predict(["a"])
    copy = pickle.loads(pickle.dumps(classifier.fit(*TRAIN)))
    assert_array_equal(copy.predict_proba(TEST[0]), classifier.predict_proba(TEST[0]))
    assert [record["epoch"] for record in copy.history_] == list(range(1, 9))
    assert copy.classes_.tolist() == ["apple", "mango", "pear"]


def test_cross_validation_search_and_pipeline():
    assert cross_val_score(small_classifier(), *TRAIN, cv=2, scoring="roc_auc_ovr").min() > 0.95
    search = GridSearchCV(small_classifier(epochs=25), {"learning_rate": [1e-7, 1e-2]}, cv=2)
    assert search.fit(*TRAIN).best_params_ == {"learning_rate": 1e-2}
    pipeline = make_pipeline(small_classifier(epochs=25), LogisticRegression()).fit(*TRAIN)
    assert pipeline.score(*TEST) > 0.9
    assert len(pipeline[0].get_feature_names_out()) == pipeline[0].transform(["a"]).shape[1]


def test_columns_of_any_library_are_taken_by_position():
    expected = small_classifier(epochs=1).fit(*TRAIN).predict_proba(TEST[0])
    for column in (np.array, pl.Series, lambda values: pd.Series(values, range(180, 0, -1))):
        fitted = small_classifier(epochs=1).fit(*map(column, TRAIN))
        assert_array_equal(fitted.predict_proba(TEST[0]), expected)


@pytest.mark.parametrize("names", [(7, -1), (True, False), (0.5, 2.0), ("Yes", "yes ")])
def test_labels_come_back_exactly_as_given(tmp_path, names):
    texts, labels = fruit(60, names=("pear", "apple"))[0], list(names * 30)
    classifier = small_classifier().fit(texts, np.array(labels))
    classifier.save(tmp_path / "m")
    for predicted in (classifier.predict(texts).tolist(), load(tmp_path / "m").predict(texts)):
        assert list(map(repr, predicted)) == list(map(repr, labels))


def test_a_subclass_may_fix_arguments():
    class Quick(TextClassifier):
        def __init__(self):
            super().__init__(vectors="random", epochs=1)

    assert len(Quick().fit(*fruit(30)).history_) == 1


def test_rows_with_a_missing_text_or_label_are_skipped_and_counted():
    texts, labels = [None, "ripe", *TRAIN[0]], ["pear", float("nan"), *TRAIN[1]]
    with pytest.warns(UserWarning, match="Skipped 2 rows"):
        fitted = small_classifier(epochs=1).fit(texts, labels)
    assert fitted.history_ == small_classifier(epochs=1).fit(*TRAIN).history_


def test_lists_of_labels_and_indicator_matrices_train_the_same_model():
    (texts, labels), (new_texts, new_labels) = mixed_fruit(400), mixed_fruit(100, seed=1)
    binarizer = MultiLabelBinarizer().fit(labels)
    matrix = binarizer.transform(labels)
    from_lists = small_classifier(epochs=20).fit(texts, labels)
    marks = binarizer.transform(from_lists.predict(new_texts))
    assert f1_score(binarizer.transform(new_labels), marks, average="micro") > 0.95
    assert from_lists.score(new_texts, new_labels) > 0.9
    frame = pd.DataFrame(matrix, columns=binarizer.classes_)
    named = small_classifier(epochs=20).fit(texts, frame, validation_data=(texts, matrix))
    assert named.score(texts, matrix) == named.score(texts, frame) > 0.9
    assert named.history_[-1]["validation_micro_f1"] > 0.9
    for indicator in (matrix, matrix.tolist(), scipy.sparse.csr_matrix(matrix), frame):
        assert_array_equal(
            small_classifier(epochs=20).fit(texts, indicator).predict(new_texts), marks
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": TRAIN[1][1:]}, "180 texts but 179 labels"),
        ({"y": ["a", 1] * 90}, "mix strings and numbers"),
        ({"y": [b"a", b"b"] * 90}, "cannot be saved"),
        ({"y": np.full((180, 2), 3)}, "only 0 and 1"),
        ({"X": "one string"}, "not one string"),
        ({"X": [], "y": []}, "No row"),
        ({"sample_weight": [-1] * 180}, "sample_weight"),
        ({"sample_weight": [1]}, "sample_weight"),
        ({"validation_data": TRAIN[0]}, "pair"),
    ],
)
def test_wrong_data_is_refused(arguments, cause):
    with pytest.raises(TiercnnError, match=cause):
        small_classifier().fit(**{"X": TRAIN[0], "y": TRAIN[1], **arguments})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"epochs": 0}, "epochs must be a whole number"),
        ({"dropout": 1}, "dropout must be"),
        ({"widths": []}, "widths must be a list"),
        ({"tiers": 3}, "tiers must be one of"),
        ({"class_weight": {"pear": -1}}, "class_weight must be"),
        ({"class_weight": {"kiwi": 2}}, "names 'kiwi'"),
        ({"settings": {"batchsize": 3}}, "Did you mean 'batch_size'"),
        ({"vectors": "missing.bin"}, "vectors missing.bin do not exist"),
    ],
)
def test_wrong_settings_are_refused(arguments, cause):
    with pytest.raises(TiercnnError, match=cause):
        TextClassifier(**{"vectors": "random", **arguments}).fit(*TRAIN)


def test_only_verbose_prints(capsys):
    small_classifier(epochs=1).fit(*TRAIN)
    assert tuple(capsys.readouterr()) == ("", "")
    small_classifier(epochs=1, verbose=True).fit(*TRAIN)
    assert "Epoch 1/1" in capsys.readouterr().err
