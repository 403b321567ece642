"""Scores, from reading them to every way of using the model."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_val_score
from support import FIXTURES, SMALL, fruit_text, onnx_outputs, seeds, write_csv, write_small_config

from tiercnn import TextClassifier, TextRegressor, TiercnnError, load, read
from tiercnn.integrations.http_app import create_app
from tiercnn.readers import read_labelled
from tiercnn.readers.labels.scores import number_in
from tiercnn.storage.model_file import read_model
from tiercnn.tasks import REGRESSION
from tiercnn.tasks.metrics import agreement
from tiercnn.training.loop.trainer import Trainer

WORTH = {"pear": 1.0, "apple": 2.0, "mango": 4.0, "plum": 7.0}


def rated(rows, seed=0):
    rng = random.Random(seed)
    kinds = rng.choices(list(WORTH), k=rows)
    scores = [round(WORTH[kind] + rng.gauss(0, 0.2), 2) for kind in kinds]
    return [fruit_text([kind], rng) for kind in kinds], np.array(scores)


TEXTS, SCORES = rated(300)
NEW, NEW_SCORES = rated(60, seed=1)


def regressor(**arguments):
    return TextRegressor(**{"vectors": "random", "epochs": 15, "settings": SMALL, **arguments})


def rmse(model, scores=NEW_SCORES):
    return float(np.mean((np.array(model.predict(NEW)) - scores) ** 2) ** 0.5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    regressor().fit(TEXTS, SCORES).save(path := tmp_path_factory.mktemp("scores") / "model")
    return path


@pytest.fixture
def train(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "rated.csv", ["text", "quality"], TEXTS, SCORES)
    write_csv(tmp_path / "new.csv", ["text", "quality"], NEW, NEW_SCORES)
    write_small_config(tmp_path / "small.toml", epochs=15)
    return lambda *more, **status: tiercnn(
        "train", *more, "--config", "small.toml", "-o", "m", **status
    )


def scores_in(tmp_path, cells, scores=None, delimiter=","):
    lines = [f'Text number {row}.{delimiter}"{cell}"' for row, cell in enumerate(cells)]
    (file := tmp_path / "cells.csv").write_text("\n".join([f"text{delimiter}score", *lines]))
    return read_labelled([file], scores=scores)


@given(st.floats(-1e100, 1e100), st.sampled_from(".,"))
def test_any_number_is_read_back_with_either_mark(number, mark):
    assert number_in(f" {number!r} ".replace(".", mark)) == number


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("cells", "are_scores"),
    [
        ([f"{x / 7:.2f}" for x in range(-20, 20)], True),
        ([f"{x / 7:.2f}".replace(".", ",") for x in range(40)], True),
        ([str(x % 5 + 1) for x in range(40)], False),
        ([str(x % 10 / 2) for x in range(40)], False),
        ([str(x) for x in range(40)] * 2, False),
        ([*map(str, range(20)), *(f"{x},{x + 1}" for x in range(19))], False),
    ],
    ids=["fractions", "commas", "stars", "half stars", "class numbers", "lists of those"],
)
def test_only_many_fractions_are_scores_unasked(tmp_path, cells, are_scores):
    found = scores_in(tmp_path, cells)
    assert found.has_scores == are_scores
    assert found.labels == [float(x.replace(",", ".")) if are_scores else x for x in cells]
    assert read(tmp_path / "cells.csv")[1] == cells


@pytest.mark.parametrize("cell", ["N/A", "nan", "inf", "1e999", "1,234.5", "1_0", "4 stars"])
@pytest.mark.parametrize("asked", [None, True])
def test_a_cell_that_is_no_number_is_named_by_its_line(tmp_path, cell, asked):
    with pytest.raises(TiercnnError, match=r"cells.csv, line 32: the score .* is no finite"):
        scores_in(tmp_path, [*SCORES[:30], cell, *SCORES[30:40], cell], asked)


def test_many_bad_cells_do_not_turn_scores_into_classes(tmp_path):
    for bad in (["N/A"] * 40, [f"({x})" for x in SCORES[:40]], [f"{x}-" for x in SCORES[:40]]):
        with pytest.raises(TiercnnError, match="line 42: the score"):
            scores_in(tmp_path, [*SCORES[:40], *bad])


def test_a_mark_that_may_separate_thousands_is_not_guessed_at(tmp_path):
    for cells, delimiter in [
        (["7", "1,200"], ","),
        (["2.5", "1,200"], ";"),
        (["2,5", "1.200"], ";"),
    ]:
        with pytest.raises(TiercnnError, match=r"line 3: .* thousands"):
            scores_in(tmp_path, cells, True, delimiter)
    assert scores_in(tmp_path, ["7", "1,200"], True, ";").labels == [7, 1.2]
    assert scores_in(tmp_path, ["0,125", "1,200"], True).labels == [0.125, 1.2]


@given(seeds)
def test_the_metrics_equal_scipys(seed):
    actual, predicted = np.random.default_rng(seed).integers(0, 6, (2, 30)) * 1e-30
    found = agreement(actual, predicted)
    assert found["pearson"] == pytest.approx(stats.pearsonr(actual, predicted)[0], abs=1e-9)
    assert found["spearman"] == pytest.approx(stats.spearmanr(actual, predicted)[0], abs=1e-9)
    assert found["rmse"] * 1e30 == pytest.approx(
        np.linalg.norm(actual - predicted) * 1e30 / 30**0.5
    )
    assert agreement(actual, 0 * actual)["pearson"] == 0


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e6, -5e7), (1, 1.7e12)])
def test_scores_come_back_in_their_own_units(factor, shift):
    model = regressor().fit(TEXTS, factor * SCORES + shift)
    assert rmse(model, factor * NEW_SCORES + shift) < 0.6 * factor


def test_skewed_scores_keep_their_mean_and_one_wild_score_does_no_harm():
    model = regressor().fit(TEXTS, np.exp(SCORES))
    assert model.predict(NEW).mean() == pytest.approx(np.exp(NEW_SCORES).mean(), rel=0.15)
    with pytest.warns(UserWarning, match=r"Far from the other scores: 1 row, such as 1e\+09"):
        model = regressor().fit(TEXTS, np.r_[1e9, SCORES[1:]])
    assert stats.pearsonr(model.predict(NEW), NEW_SCORES)[0] > 0.8


def test_it_is_a_scikit_learn_regressor():
    model = clone(regressor(tiers=1)).fit(TEXTS, list(map(str, SCORES)), None, (NEW, NEW_SCORES))
    assert is_regressor(model)
    assert model.history_[-1]["validation_rmse"] == pytest.approx(rmse(model), abs=0.2)
    assert model.transform(NEW).shape == (60, len(model.get_feature_names_out()))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(NEW), model.predict(NEW))
    assert cross_val_score(regressor(epochs=40), TEXTS, SCORES, cv=2).min() > 0.85
    doubled = regressor().fit(TEXTS * 2, [*SCORES, *SCORES + 10], [9] * 300 + [1] * 300)
    assert np.mean(doubled.predict(NEW) - NEW_SCORES) == pytest.approx(1, abs=0.7)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda: regressor().fit(TEXTS, [0.1] * 300), "Every row has the score 0.1"),
        (lambda: regressor().fit(TEXTS, [1, np.inf] * 150), r"scores\[1\]: .* no finite"),
        (lambda: regressor().fit(TEXTS, ["good"] * 300), "no finite"),
        (lambda: regressor(settings={"class_weight": "balanced"}).fit(TEXTS, SCORES), "no classes"),
        (lambda: regressor(settings={"task": "multi-label"}).fit(TEXTS, SCORES), "TextClassifier"),
        (lambda: TextClassifier(settings={"task": "regression"}).fit(TEXTS, SCORES), "Regressor"),
    ],
)
def test_mistakes_are_named(fit, cause):
    with pytest.raises(TiercnnError, match=cause):
        fit()


def test_the_command_line_finds_scores_and_uses_them(tiercnn, train, tmp_path):
    printed = train("rated.csv", "--cv", 2)
    assert "so this is regression" in printed.err
    assert "validation Pearson 0.9" in printed.out
    report = json.loads(tiercnn("evaluate", "m", "new.csv", "--json").out)
    assert report.keys() == {"rows", "pearson", "spearman", "mae", "rmse", "intervals", "inflated"}
    assert report["rmse"] == pytest.approx(rmse(load("m")))
    assert report["rmse"] < 0.6
    expected = load("m").predict(NEW)
    lines = tiercnn("predict", "m", "new.csv").out.splitlines()
    assert list(map(json.loads, lines)) == [{"score": score} for score in expected]
    tiercnn("predict", "m", "new.csv", "-o", "p.parquet")
    assert pq.read_table("p.parquet")["predicted_score"].to_pylist() == expected
    assert "regression" in tiercnn("info", "m").out
    checked = json.loads(tiercnn("check", "rated.csv", "--json").out)
    assert (checked["scores"]["most"], checked["labels"]) == (SCORES.max(), {})
    for flags in (["--top-k", 2], ["--min-probability", 0.5], ["--probability-of", "score"]):
        assert "no labels" in tiercnn("predict", "m", "new.csv", *flags, status=2).err


def test_stars_are_classes_unless_asked(tiercnn, train, tmp_path):
    stars = SCORES.round().astype(int)
    write_csv(tmp_path / "stars.csv", ["text", "category", "stars"], TEXTS, ["a", "b"] * 150, stars)
    train("stars.csv", "--label", "stars")
    assert "7" in load("m").labels
    train("stars.csv", "--task", "regression")
    assert rmse(load("m")) < 0.7
    tiercnn(
        "tune",
        "stars.csv",
        "-o",
        "t",
        "--task",
        "regression",
        "--config",
        "small.toml",
        "--minutes",
        0.03,
    )
    train("stars.csv", "--task", "classification")
    assert load("m").labels == ["a", "b"]
    assert rmse(load("t")) < 0.7
    assert 'task = "regression"' in (tmp_path / "t.toml").read_text()


def test_fractions_are_the_score_rather_than_years(tmp_path):
    years = [2000 + row % 9 for row in range(300)]
    data = write_csv(tmp_path / "x.csv", ["text", "quality", "year"], TEXTS, SCORES, years)
    assert read_labelled([data], scores=True).labels == SCORES.tolist()
    data = write_csv(tmp_path / "x.csv", ["text", "quality"], TEXTS, SCORES + np.arange(300) / 1e5)
    assert len(read(data)[1]) == 300


def test_training_further_starts_from_the_calibrated_scores(tiercnn, train, path):
    stored = read_model(path)
    replace(stored, manifest=replace(stored.manifest, temperature=2.0)).save(Path("shy"))
    tiercnn("train", "new.csv", "--from", "shy", "--epochs", 40, "-o", "m")
    assert rmse(load("m")) < 0.6 < 1 < rmse(load("shy"))


def test_training_further_keeps_the_units_or_takes_new_ones(tiercnn, train, path, tmp_path):
    write_csv(tmp_path / "few.csv", ["text", "quality"], ["A purple prune."] * 3, [7, 7, 7])
    tiercnn("train", "few.csv", "--from", path, "--epochs", 1, "-o", "m")
    assert rmse(load("m")) < 1
    write_csv(tmp_path / "wide.csv", ["text", "quality"], TEXTS, 1000 * SCORES)
    assert "another scale" in tiercnn("train", "wide.csv", "--from", path, "-o", "m").err
    assert rmse(load("m"), 1000 * NEW_SCORES) < 600


def test_a_stopped_run_resumes_to_the_same_scores(train, monkeypatch):
    train("rated.csv")
    expected, step = load("m").predict(NEW), Trainer._step

    def stopping(trainer, state):
        if state.step == 20:
            raise TiercnnError("Stopped.")
        step(trainer, state)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_step", stopping)
        patch.setattr("tiercnn.training.loop.checkpoints.Clock.is_due", lambda _: True)
        train("rated.csv", status=2)
    assert "Resuming from step 20" in train("rated.csv", "--resume").err
    assert load("m").predict(NEW) == expected


@pytest.mark.usefixtures("english_vectors")
def test_a_teacher_scores_the_unlabelled_texts():
    scores = np.r_[100 * SCORES[:60], [np.nan] * 240]
    model = TextRegressor(settings={"teacher_texts": 300}).fit(TEXTS, scores)
    assert model._stored.manifest.training["teacher"]["unlabelled"] == 240
    assert rmse(model, 100 * NEW_SCORES) < 0.6 * np.std(100 * NEW_SCORES)


def test_fine_tuning_pulls_like_scores_together():
    directions = REGRESSION.directions(np.array([[-1], [-1], [0], [1]], np.float32))
    assert_allclose(directions @ directions[0], [1, 1, 0.5**0.5, 0], atol=1e-6)


def test_shares_add_up_to_the_predicted_score(tiercnn, path, tmp_path):
    model, text = load(path), "We had a purple prune. It was very tart."
    explained = model.explain(text)
    assert explained["score"] == model.predict([text])[0]
    for parts in (explained["words"], explained["sentences"]):
        total = explained["bias"] + sum(part["share"] for part in parts)
        assert total == pytest.approx(explained["score"], abs=1e-4)
    assert max(explained["words"], key=lambda word: word["share"])["text"] in (
        "purple",
        "prune",
        "tart",
    )
    printed = tiercnn("explain", path, text, "--html", tmp_path / "why.html").out
    assert printed.startswith(f"score +{explained['score']:.4g} = bias")
    assert f"Score {explained['score']:.4g}" in (tmp_path / "why.html").read_text()


def test_the_report_plots_every_row_and_leads_with_the_worst(tiercnn, path, tmp_path, page):
    texts, scores = [*NEW, "<b>Purple</b> prune jam."], [*NEW_SCORES, -3]
    data = write_csv(tmp_path / "new.csv", ["text", "score"], texts, scores)
    tiercnn("evaluate", path, data, "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#scatter circle").count() == 61
    assert page.locator(".verdict").first.inner_text().endswith("given -3 line 62")
    assert page.locator(".text").first.inner_text() == texts[-1]


def test_exports_and_the_server_give_the_same_scores(tiercnn, path, tmp_path):
    expected = load(path).predict(NEW)
    tiercnn("export", path, "-o", tmp_path / "small", "--format", "int8")
    assert_allclose(load(tmp_path / "small").predict(NEW), expected, atol=0.05)
    tiercnn("export", path, "-o", tmp_path / "m.onnx", "--format", "onnx")
    assert_allclose(onnx_outputs(tmp_path / "m.onnx", NEW, "score")[:, 0], expected, atol=0.01)
    client = TestClient(create_app(read_model(path), 1))
    assert client.post("/predict", json={"texts": NEW}).json()["results"] == [
        {"score": x} for x in expected
    ]
    assert client.post("/predict", json={"texts": NEW, "top_k": 2}).status_code == 422
    assert (
        client.post("/explain", json={"texts": NEW[:1]}).json()["results"][0]["score"]
        == expected[0]
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_stored_regression_models_give_the_scores_they_always_gave():
    expected = json.loads((FIXTURES / "v1-regression-expected.json").read_text())
    for model in (
        load(FIXTURES / "v1-regression.tiercnn"),
        joblib.load(FIXTURES / "v1-regressor.joblib"),
    ):
        assert_allclose(model.predict(expected["texts"]), expected["scores"], atol=0.01)
