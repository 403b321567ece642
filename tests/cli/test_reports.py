import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support
from support import FIXTURES, fruit, small_classifier, write_csv

from tiercnn.tasks.evaluation import Evaluation

MODEL = FIXTURES / "v1-two-tiers.tiercnn"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_scores_equal_scikit_learns(pairs):
    actual, predicted = zip(*pairs, strict=True)
    records = [{"label": label, "probability": 1} for label in predicted]
    report = Evaluation(records, actual, range(5)).report
    assert report["accuracy"] == pytest.approx(accuracy_score(actual, predicted))
    for average in ("macro", "micro"):
        assert report[f"{average}_f1"] == pytest.approx(
            f1_score(actual, predicted, average=average)
        )
    expected = precision_recall_fscore_support(
        actual, predicted, labels=range(5), average=None, zero_division=0
    )
    for key, column in zip(("precision", "recall", "f1", "rows"), expected, strict=True):
        assert [row[key] for row in report["classes"]] == pytest.approx(column)


def test_unknown_labels_are_errors_and_are_named(tiercnn, tmp_path):
    labels = ["Pear", "apple", "[red]kiwi\x1b", "pear"]
    texts = ["Juicy ripe green.", "Crisp cider core.", "Juicy ripe green.", "Crisp cider core."]
    data = write_csv(tmp_path / "test.csv", ["text", "label"], texts, labels)
    report = json.loads(tiercnn("evaluate", MODEL, data, "--json").out)
    assert (report["rows"], report["accuracy"]) == (4, 0.5)
    assert {"label": "pear", "predicted": "apple", "rows": 1} in report["confusions"]
    printed = tiercnn("evaluate", MODEL, data)
    assert "lacks the label '[red]kiwi\\x1b': 1 row" in printed.err
    assert "[red]kiwi\\x1b" in printed.out
    assert printed.out.startswith("accuracy 50.0%")


def test_a_model_of_numbers_is_evaluated_on_a_file(tiercnn, tmp_path):
    texts, labels = fruit(60, names=("pear", "apple"))[0], [1, 2] * 30
    small_classifier().fit(texts, labels).save(tmp_path / "model")
    data = write_csv(tmp_path / "test.csv", ["text", "label"], texts, labels)
    assert "accuracy 100.0%" in tiercnn("evaluate", tmp_path / "model", data).out
    (tmp_path / "classes.txt").write_text("pear\napple\n")
    assert "accuracy 100.0%" in tiercnn("evaluate", tmp_path / "model", data).out


def test_check_finds_what_would_hurt(tiercnn, tmp_path, english_vectors):
    texts, labels = fruit(60, names=("pear", "apple"))
    texts += [texts[0].upper(), texts[1], "", "jam", "no label"]
    labels += ["apple", "Apple", "pear", "plum", ""]
    data = write_csv(tmp_path / "data.csv", ["text", "label"], texts, labels)
    report = json.loads(tiercnn("check", data, "--json").out)
    assert report["labels"] == {"apple": 32, "pear": 31, "plum": 1}
    counts = "rows", "unlabelled_rows", "blank_texts", "repeated_rows", "conflicting_texts"
    assert [report[key] for key in counts] == [64, 1, 1, 2, 1]
    rows = [{"row": 1, "line": 2, "label": "pear"}, {"row": 61, "line": 62, "label": "apple"}]
    assert report["conflicts"] == [{"text": texts[0], "labels": ["apple", "pear"], "rows": rows}]
    assert report["merged_spellings"] == {"apple": ["Apple"]}
    assert report["unknown_token_share"] == 0
    printed = tiercnn("check", data).out
    for advice in ("the label 'plum'", "--class-weight balanced", "different labels", "blank in 1"):
        assert advice in printed
