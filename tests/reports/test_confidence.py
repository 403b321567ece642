import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score
from support import fruit, mixed_fruit, small_classifier, write_csv

from tiercnn import load
from tiercnn.storage.model_file import read_model
from tiercnn.tasks.confidence import Answers
from tiercnn.tasks.metrics import Counts


def test_calibration_error_and_coverage_by_hand():
    answers = Answers(np.arange(4), np.array([0.5, 0.52, 0.95, 1]), np.array([1, 0, 0, 1], bool), 5)
    assert answers.calibration_error() == pytest.approx((0.01 + 0.475) / 2)
    assert answers.at(0.52) == {"min_probability": 0.52, "coverage": 0.6, "accuracy": 1 / 3}
    assert answers.at(1.1)["accuracy"] is None


def test_intervals_agree_with_scipy_and_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    actual = rng.choice(3, 300, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(300) < 0.7, actual, rng.integers(0, 3, 300))
    found = Counts.of(*(np.eye(3, dtype=bool)[x] for x in (actual, predicted))).intervals()
    wilson = binomtest(int((actual == predicted).sum()), 300).proportion_ci(method="wilson")
    assert found["accuracy"] == pytest.approx(tuple(wilson))
    draws = [
        f1_score(actual[x], predicted[x], average="macro") for x in rng.choice(300, (400, 300))
    ]
    assert found["macro_f1"] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.015)


@pytest.mark.parametrize("rows", [16, 200])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.4, 0.3, 0.2, 0.1]], ids=str)
@pytest.mark.parametrize("right", [0.5, 0.9])
def test_an_interval_holds_the_true_score_about_19_times_in_20(rows, shares, right):
    def drawn(rows):
        actual, other = rng.choice(len(shares), (2, rows), p=shares)
        predicted = np.where(rng.random(rows) < right, actual, other)
        return Counts.of(*(np.eye(len(shares), dtype=bool)[x] for x in (actual, predicted)))

    rng = np.random.default_rng(0)
    found = [drawn(rows).intervals() for _ in range(300)]
    for name, truth in drawn(200_000).scores().items():
        assert np.mean([x[name][0] <= truth <= x[name][1] for x in found]) >= 0.88, name


def test_calibration_undoes_heavy_smoothing_and_coverage_matches_predict(tiercnn, tmp_path):
    def noisy(seed):
        (texts, labels), rng = fruit(1500, seed), np.random.default_rng(seed)
        return texts, np.where(rng.random(1500) < 0.2, rng.permutation(labels), labels).tolist()

    classifier = small_classifier({"label_smoothing": 0.5}, epochs=3)
    classifier.fit(*noisy(0), validation_data=noisy(1)).save(tmp_path / "m")
    data = write_csv(tmp_path / "test.csv", ["text", "label"], *noisy(2))
    report = json.loads(tiercnn("evaluate", tmp_path / "m", data, "--json").out)
    assert read_model(tmp_path / "m").manifest.temperature < 0.6
    assert report["calibration_error"] < 0.06
    for level in report["coverage"]:
        records = load(tmp_path / "m").classify(noisy(2)[0], 1, level["min_probability"])
        assert level["coverage"] == np.mean([x["label"] is not None for x in records])


def test_calibrating_several_labels_changes_no_decision(tmp_path):
    validation = mixed_fruit(300, seed=1)
    classifier = small_classifier({"label_smoothing": 0.3}, epochs=12)
    classifier.fit(*mixed_fruit(300), validation_data=validation).save(tmp_path / "m")
    manifest = read_model(tmp_path / "m").manifest
    assert manifest.temperature < 0.8
    judged = manifest.training["validation"]["accuracy"]
    assert classifier.score(*validation) == pytest.approx(judged, abs=0.004)
