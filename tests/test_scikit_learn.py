"""scikit-learn's conventions, and its own checks of them."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from support import SMALL, fruit, mixed_fruit, small_classifier

from tiercnn import TextClassifier, TextRegressor, TiercnnError, load
from tiercnn.estimator import _TextEstimator

TEXTS, LABELS = fruit(60)
WEIGHTS = np.array([0.0 if label == "mango" else 1.0 for label in LABELS])


@pytest.mark.parametrize(("kind", "y"), [(TextClassifier, LABELS), (TextRegressor, [1, 3, 5] * 20)])
def test_arguments_have_scikit_learns_names(kind, y):
    made = kind(vectors="random", epochs=1, settings=SMALL)
    assert_array_equal(made.fit_transform(X=TEXTS, y=y), made.fit(X=TEXTS, y=y).transform(X=TEXTS))
    assert made.score(X=TEXTS, y=y) == made.score(TEXTS, y)
    assert isinstance(made.set_output(transform="pandas").transform(X=TEXTS), pd.DataFrame)
    with pytest.raises(TypeError):
        kind("kim")


def test_sample_weights_are_routed():
    """A class whose rows weigh nothing is not learnt, which shows that they arrived."""
    with sklearn.config_context(enable_metadata_routing=True):
        ours = small_classifier(epochs=1).set_fit_request(sample_weight=True)
        ours.set_score_request(sample_weight=True)
        last = LogisticRegression().set_fit_request(sample_weight=False)
        given = {"sample_weight": WEIGHTS}
        folds = cross_validate(ours, TEXTS, LABELS, cv=2, params=given, return_estimator=True)
        search = GridSearchCV(ours, {"epochs": [1]}, cv=2, error_score="raise")
        fitted = [
            *folds["estimator"],
            search.fit(TEXTS, LABELS, **given).best_estimator_,
            make_pipeline(sklearn.clone(ours), last).fit(TEXTS, LABELS, **given)[0],
            make_pipeline(sklearn.clone(ours)).fit(TEXTS, LABELS, **given)[0],
        ]
        assert all(each.classes_.tolist() == ["apple", "pear"] for each in fitted)
        calibrated = CalibratedClassifierCV(ours, cv=2).fit(
            TEXTS, LABELS, sample_weight=WEIGHTS + 1
        )
        assert calibrated.predict_proba(TEXTS).shape == (60, 3)


def test_lists_of_labels_are_cross_validated():
    texts, labels = mixed_fruit(400)
    assert cross_val_score(small_classifier(epochs=20), texts, labels, cv=KFold(2)).min() > 0.8


@pytest.mark.parametrize("container", [np.array, lambda x: pd.DataFrame(x, columns=["a", "b"])])
def test_two_columns_of_labels_have_an_area_under_the_curve(container):
    texts, labels = mixed_fruit(400)
    marks = container([[int(name in row) for name in ("pear", "plum")] for row in labels])
    ours = small_classifier(epochs=10)
    assert cross_val_score(ours, texts, marks, cv=2, scoring="roc_auc").min() > 0.95
    assert_array_equal(ours.fit(texts, marks).decision_function(texts) >= 0, ours.predict(texts))
    assert not hasattr(ours.fit(TEXTS, LABELS), "decision_function")


def as_text(rows):
    """A text for each row of numbers, with a word for each number's rough size."""
    rows = np.asarray(rows, float).round()
    return [" ".join(f"c{i}v{x + 500:.0f}" for i, x in enumerate(row)) for row in rows]


@pytest.fixture
def on_numbers(monkeypatch):
    """scikit-learn's checks give only numbers, so they become texts where those are read."""
    tags_of = _TextEstimator.__sklearn_tags__

    def of_a_matrix(self):
        tags = tags_of(self)
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        return tags

    monkeypatch.setattr(_TextEstimator, "__sklearn_tags__", of_a_matrix)
    for module in ("text.inputs", "estimator"):
        monkeypatch.setattr(
            f"tiercnn.{module}.as_texts", lambda x: x if isinstance(x[0], str) else as_text(x)
        )


# Left out: those of a matrix's shape, type and missing values, and of labels that it refuses.
CHECKS = """
    estimator_cloneable estimator_repr valid_tag_types no_attributes_set_in_init mixin_order
    do_not_raise_errors_in_init_or_set_params parameters_default_constructible get_params_invariance
    set_params estimators_overwrite_params dont_overwrite_parameters
    estimators_fit_returns_self estimators_unfitted fit_check_is_fitted fit_idempotent
    estimators_pickle pipeline_consistency methods_sample_order_invariance methods_subset_invariance
    sample_weights_list sample_weights_not_overwritten sample_weights_shape transformers_unfitted
    set_output_transform dict_unchanged fit_score_takes_y
"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [TextClassifier, TextRegressor])
@pytest.mark.parametrize("check", CHECKS.split())
def test_its_own_checks_pass(on_numbers, kind, check):
    made = kind(vectors="random", epochs=1, settings=SMALL)
    getattr(estimator_checks, f"check_{check}")(kind.__name__, made)


def test_a_label_that_start_from_adds_takes_its_place_among_the_sorted_ones(tmp_path):
    first = small_classifier(epochs=10, class_weight={"pear": 2}).fit(
        *fruit(200, 0, ("pear", "plum"))
    )
    rows, test = (fruit(150, seed, ("pear", "plum", "apple")) for seed in (1, 2))
    further = TextClassifier(start_from=first).fit(*rows)
    assert further.classes_.tolist() == ["apple", "pear", "plum"]
    assert get_scorer("roc_auc_ovr")(further, *test) > 0.98
    further.save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_proba(TEXTS), further.predict_proba(TEXTS))
    assert further._stored.manifest.training["class_weights"] == [1, 2, 1]


def test_a_frames_columns_come_back_in_its_order():
    texts, labels = mixed_fruit(400)
    frame = pd.DataFrame({x: [int(x in row) for row in labels] for x in ("pear", "plum", "apple")})
    first = small_classifier(epochs=20).fit(texts, frame[["plum", "pear"]])
    further = TextClassifier(start_from=first, epochs=12).fit(texts, frame.iloc[:, ::-1])
    assert get_scorer("roc_auc")(further, texts, frame.iloc[:, ::-1]) > 0.9


@pytest.mark.parametrize("names", [("pear", "apple", "mango"), (3, 1, 2)])
def test_cross_val_predict_takes_weights_by_name(names):
    labels, folds = np.array(names * 20), KFold(2)
    ours = small_classifier(epochs=1, class_weight=dict(zip(names, (9, 1, 3), strict=True)))
    with pytest.warns(UserWarning, match="as they do in cross_val_predict"):
        found = cross_val_predict(ours, TEXTS, labels, cv=folds, method="predict_proba")
    assert_array_equal(found[:30], ours.fit(TEXTS[30:], labels[30:]).predict_proba(TEXTS[:30]))


def test_it_cannot_tell_which_number_one_name_stands_for():
    ours = small_classifier(epochs=1, class_weight={"pear": 9})
    with pytest.raises(TiercnnError, match="give a weight for every label"):
        cross_val_predict(ours, TEXTS, LABELS, cv=2, method="predict_proba")
