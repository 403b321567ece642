"""A rare class: its threshold, its share, the rows that may have it, and its count."""

import json
import random
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score
from support import FILLER, FIXTURES, ROOT, fruit, mixed_fruit, small_classifier, write_csv

from tiercnn import TextClassifier, TiercnnError, estimate, load, read, suggest
from tiercnn.integrations.http_app import create_app
from tiercnn.storage.model_file import read_model
from tiercnn.tasks.metrics import wilson
from tiercnn.tasks.ranking import Curve
from tiercnn.tasks.shares import with_sample

CUES = "ripe", "tart", "jam", "prune"


def spam(rows, share, seed):
    """Each cue is in 45% of the spam and 10% of the rest, so that no model can be sure."""
    rng = random.Random(seed)
    labels = ["spam" if rng.random() < share else "ham" for _ in range(rows)]
    cues = ([x for x in CUES if rng.random() < (0.45 if y == "spam" else 0.1)] for y in labels)
    return [" ".join(rng.sample(x + rng.choices(FILLER, k=7), 7 + len(x))) for x in cues], labels


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("rare") / "model"
    small_classifier({"validation_share": 0.4}, epochs=4).fit(*spam(6000, 0.08, 0)).save(path)
    return path


@pytest.fixture
def rows(tmp_path):
    return write_csv(tmp_path / "rows.csv", ["text", "label"], *spam(2000, 0.08, 1))


@given(
    st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1).filter(
        lambda x: any(y for _, y in x)
    )
)
def test_a_curve_equals_scikit_learns_and_a_round_threshold_keeps_the_same_rows(pairs):
    probabilities, truth = map(np.array, zip(*pairs, strict=True))
    curve = Curve.of(probabilities, truth)
    assert curve.average_precision() == pytest.approx(average_precision_score(truth, probabilities))
    for point, count in enumerate(curve.given):
        assert (probabilities >= curve.round_threshold(point)).sum() == count


@pytest.mark.parametrize(("metric", "least"), [("recall", 0.7), ("precision", 0.4)])
def test_the_threshold_that_is_found_gives_what_it_says(tiercnn, path, rows, metric, least):
    command = "evaluate", path, rows, "--positive", "Spam", f"--target-{metric}", least
    report = json.loads(tiercnn(*command, "--json").out)
    target, (texts, labels) = report["target"], read(rows)
    assert target[metric] >= least
    assert target["recall_interval"][0] < target["recall"] < target["recall_interval"][1]
    expected = average_precision_score(
        np.equal(labels, "spam"), load(path).predict_proba(texts)[:, 1]
    )
    assert report["classes"][1]["average_precision"] == pytest.approx(expected)
    advice = re.search(r"--threshold (\S+)\.", tiercnn(*command).out)[1]
    again = json.loads(tiercnn("evaluate", path, rows, "--threshold", advice, "--json").out)
    assert [again["classes"][1][x] for x in ("precision", "recall")] == [
        target["precision"],
        target["recall"],
    ]


def test_a_report_draws_the_curves_and_accuracy_does_not_hide_a_missed_class(tiercnn, path, rows):
    page = rows.with_suffix(".html")
    printed = tiercnn("evaluate", path, rows, "--target-accuracy", 0.9, "--report", page)
    assert "most rows of 'spam' are missed" in printed.err
    assert page.read_text().count('aria-label="precision against recall"') == 2


def test_every_door_applies_a_threshold_alike(tiercnn, path, rows, tmp_path):
    texts, model = read(rows)[0][:900], load(path)
    expected = ["spam" if p >= 0.1 else "ham" for p in model.predict_proba(texts)[:, 1]]
    assert expected != model.predict(texts)
    records = model.classify(texts, threshold={"spam": 0.1})
    assert [x["label"] for x in records] == expected
    printed = tiercnn("predict", path, rows, "--threshold", "spam=0.1").out
    assert list(map(json.loads, printed.splitlines()))[:900] == records
    client = TestClient(create_app(read_model(path), 1))
    body = {"texts": texts, "threshold": {"spam": 0.1}}
    assert client.post("/predict", json=body).json()["results"] == records
    assert client.post("/predict", json=body | {"threshold": {"eggs": 1}}).status_code == 422
    tiercnn("filter", path, rows, "-o", tmp_path / "kept.csv", "--threshold", "spam=10%")
    kept = [text for text, label in zip(texts, expected, strict=True) if label == "spam"]
    assert pd.read_csv(tmp_path / "kept.csv").text.tolist()[: len(kept)] == kept


def test_a_label_below_its_threshold_is_given_nowhere():
    model = small_classifier(epochs=10).fit(*fruit(300))
    text = fruit(1, 5)[0]
    assert model.classify(text, threshold={"pear": 1})[0]["label"] in ("apple", "mango")
    assert model.classify(text, threshold=dict.fromkeys(model.classes_, 1))[0]["label"] is None
    several = small_classifier(epochs=10).fit(*mixed_fruit(300))
    assert several.classify(text, threshold={"pear": 1, "plum": 0})[0]["label"] == ["plum"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate MODEL none.csv --positive eggs --target-recall 0.5", "no label 'eggs'"),
        ("evaluate MODEL none.csv --positive spam", "one target"),
        ("evaluate MODEL none.csv --target-recall 0.5", "--positive"),
        ("predict MODEL none.csv --threshold spam", "a label and a number"),
        ("predict MODEL none.csv --threshold spam=2", "from 0 to 1"),
        ("predict MODEL none.csv --threshold spam=nan", "from 0 to 1"),
        ("predict MODEL none.csv --threshold spam=.1 --threshold Spam=.2", "twice"),
        ("suggest MODEL none.csv -o s.csv --find eggs", "no label 'eggs'"),
        ("train none.csv -o m --class-shares spam=6", "above 0 and below 1"),
        ("train ROWS -o m --vectors random --class-shares eggs=0.1", "names 'eggs'"),
        (
            "train ROWS -o m --vectors random --class-shares spam=.5 --class-shares ham=.7",
            "sum to 1.2",
        ),
    ],
)
def test_a_bad_option_is_refused_before_any_work(tiercnn, path, rows, monkeypatch, command, cause):
    monkeypatch.chdir(rows.parent)
    words = [{"MODEL": path, "ROWS": rows}.get(word, word) for word in command.split()]
    printed = tiercnn(*words, status=2).err
    assert cause in printed
    assert "Training" not in printed


def test_stated_shares_set_the_probabilities_and_are_not_applied_twice():
    balanced, texts = spam(3000, 0.5, 0), spam(3000, 0.05, 1)[0]
    plain, told = (
        small_classifier(epochs=4, class_shares=x).fit(*balanced) for x in (None, {"spam": 0.05})
    )
    assert plain.predict_proba(texts)[:, 1].mean() > 0.25
    assert told.predict_proba(texts)[:, 1].mean() == pytest.approx(0.05, abs=0.02)
    further = TextClassifier(start_from=told._model, epochs=1).fit(*spam(1000, 0.5, 2))
    assert further.predict_proba(texts)[:, 1].mean() == pytest.approx(0.05, abs=0.02)


def test_a_taught_run_says_where_the_pool_went_and_follows_stated_shares(
    tiercnn, english_vectors, tmp_path
):
    (config := tmp_path / "quick.toml").write_text("teacher_texts = 500\nepochs = 3\n")
    command = "train", ROOT / "examples/tickets-few.csv", "-o", tmp_path / "m", "--config", config
    printed = tiercnn(*command, "--class-shares", "billing=0.6").out
    assert float(re.search(r"went to: billing ([\d.]+)%", printed)[1]) == pytest.approx(60, abs=8)
    assert "Never predicted: 'billing'" in tiercnn(*command, "--class-shares", "billing=1e-5").out


def test_find_gives_rows_of_the_class(path):
    texts, labels = spam(3000, 0.05, 3)
    chosen = suggest(path, texts, 50, find="spam")
    assert np.mean([labels[row] == "spam" for row in chosen]) > 3 * 0.05


def test_a_workbook_of_suggestions_keeps_text_as_text_and_trains(tiercnn, path, tmp_path):
    texts = ["=1+1", "007", "1e5", "2024-01-02", "http://example.com/a", "two\nlines", "@ripe é"]
    pool = write_csv(tmp_path / "pool.csv", ["id", "text"], range(7), texts)
    tiercnn("suggest", path, pool, "-o", out := tmp_path / "out.xlsx", "--text", "text")
    sheet = (book := openpyxl.load_workbook(out))["texts"]
    assert sorted((x.value, x.data_type) for x in sheet["B"][1:]) == sorted((x, "s") for x in texts)
    [rule] = sheet.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("C2:C8", "choices!$A$1:$A$2")
    assert [cell.value for cell in book["choices"]["A"]] == ["ham", "spam"]
    for number, cell in enumerate(sheet["C"][1:]):
        cell.value = ("ham", "spam")[number % 2]
    book.save(out)
    assert sorted(read(out)[0]) == sorted(texts)
    assert "was changed" in tiercnn("suggest", path, pool, "-o", out, status=2).err


def test_an_estimate_corrects_what_a_count_misses(tiercnn, path, tmp_path):
    texts, labels = spam(6000, 0.3, 4)
    pool = write_csv(tmp_path / "pool.csv", ["text"], texts)
    printed = tiercnn("estimate", path, pool, "--json")
    report = json.loads(printed.out)
    assert load(path).predict(texts).count("spam") < 0.15 * report["rows"] == 900
    assert (
        report["shares"]["spam"]["low"]
        < labels.count("spam") / 6000
        < report["shares"]["spam"]["high"]
    )
    assert report["shares"]["spam"]["share"] == pytest.approx(0.3, rel=0.2)
    assert "assumes" in printed.err
    assert report == estimate(path, texts).to_dict()
    sample = write_csv(tmp_path / "sample.csv", ["text", "label"], texts[:400], labels[:400])
    found = json.loads(tiercnn("estimate", path, pool, "--sample", sample, "--json").out)
    assert found == estimate(path, texts, (texts[:400], labels[:400])).to_dict()


def test_an_estimate_refuses_what_would_mislead(path):
    with pytest.raises(TiercnnError, match="must be new to the model"):
        estimate(path, ["ripe"], sample=spam(500, 0.08, 0))
    with pytest.raises(TiercnnError, match="no record of its errors"):
        estimate(FIXTURES / "v1-two-tiers.tiercnn", ["ripe"])
    with pytest.raises(TiercnnError, match="no text"):
        estimate(path, ["", None])


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_a_samples_interval_covers_the_truth_and_is_narrower_than_its_own(path, share):
    texts, labels = spam(20_000, share, 5)
    probabilities, truth = load(path).predict_proba(texts)[:, 1:], np.equal(labels, "spam")[:, None]
    covered, widths = [], []
    for drawn in np.random.default_rng(0).integers(len(texts), size=(1000, 400)):
        found = with_sample(
            probabilities.mean(axis=0), 10**6, probabilities[drawn], truth[drawn] * 1.0
        )
        covered.append(found.low[0] <= truth.mean() <= found.high[0])
        widths.append((found.high[0] - found.low[0]) / np.ptp(wilson(truth[drawn].mean(), 400)))
    assert np.mean(covered) >= 0.93
    assert np.mean(widths) < 0.98


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_probability_is_a_column_of_numbers(tiercnn, path, rows, suffix):
    out = rows.with_name(f"out.{suffix}")
    tiercnn("predict", path, rows, "-o", out, "--probability-of", "spam", "--probability-of", "ham")
    table = getattr(pd, f"read_{suffix}")(out)
    found = table[["predicted_probability_of_ham", "predicted_probability_of_spam"]]
    assert_allclose(found, load(path).predict_proba(table.text))
