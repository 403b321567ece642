import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import fruit, mixed_fruit, small_classifier, write_csv, write_small_config

from tiercnn import TiercnnError, load, read

TEXTS, LABELS = fruit(300, names=("pear", "apple"))
SHARES = {"pear": {"pear": 0.7, "apple": 0.1, "plum": 0.2}, "apple": {"apple": 0.9, "pear": 0.1}}
SOFT = [SHARES[label] for label in LABELS]
EXACT = {"label_smoothing": 0, "validation_share": 0}


def test_the_probabilities_themselves_are_learnt():
    fitted = small_classifier(EXACT).fit(TEXTS, SOFT)
    assert fitted.classes_.tolist() == ["apple", "pear", "plum"]
    found = fitted.predict_proba(TEXTS)
    assert_allclose(found[::2].mean(axis=0), [0.1, 0.7, 0.2], atol=0.05)
    assert_allclose(found[1::2].mean(axis=0), [0.9, 0.1, 0], atol=0.05)
    assert fitted.score(TEXTS, SOFT) == 1


@pytest.mark.parametrize("data", [fruit(200), mixed_fruit(200)], ids=["one", "several"])
def test_certain_soft_labels_equal_hard_ones(data):
    texts, labels = data
    soft = [
        dict.fromkeys(np.atleast_1d(x).tolist(), 1.0) if i % 2 else x for i, x in enumerate(labels)
    ]
    models = (small_classifier(epochs=2).fit(texts, column) for column in (labels, soft))
    assert_allclose(*(model.predict_proba(texts) for model in models), atol=1e-4)


def test_every_way_to_save_them_trains_the_same_model(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"text": TEXTS, "label": SOFT})
    table.to_json("a.jsonl", orient="records", lines=True)
    table.to_csv("b.csv", index=False)
    table.to_parquet("c.parquet")
    pairs = pa.array([list(x.items()) for x in SOFT], pa.map_(pa.string(), pa.float64()))
    pq.write_table(pa.table({"text": TEXTS, "label": pairs}), "d.parquet")
    write_csv(tmp_path / "e.csv", ["text", "label"], TEXTS, map(json.dumps, SOFT))
    config = write_small_config(tmp_path / "small.toml", epochs=12)
    expected = small_classifier(epochs=12).fit(TEXTS, SOFT).predict_proba(TEXTS)
    for name in ("a.jsonl", "b.csv", "c.parquet", "d.parquet", "e.csv"):
        assert read(name) == (TEXTS, SOFT)
        tiercnn("train", name, "-o", "model", "--config", config)
        assert_array_equal(load("model").predict_proba(TEXTS), expected)
    assert json.loads(tiercnn("evaluate", "model", "a.jsonl", "--json").out)["accuracy"] > 0.9
    assert "3 folds" in tiercnn("train", "a.jsonl", "--cv", 3, "--config", config).out


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"pear": 1.2, "apple": -0.2}, "from 0 to 1"),
        ({"pear": float("nan")}, "from 0 to 1"),
        ({"pear": "high"}, "from 0 to 1"),
        ({"pear": 0.5, "apple": 0.2}, "sum to 0.7, not 1"),
        ({}, "sum to 0, not 1"),
    ],
)
def test_impossible_probabilities_are_refused_by_row(bad, cause):
    with pytest.raises(TiercnnError, match=f"row 3 .*{cause}"):
        small_classifier(vectors="never-opened").fit(TEXTS, [*SOFT[:2], bad, *SOFT[3:]])


@pytest.mark.parametrize(
    ("cell", "cause"), [('{"pear": -3, "apple": 4}', "from 0 to 1"), ('{"pear": 1', "not a number")]
)
def test_check_and_validation_refuse_them_too(tiercnn, tmp_path, cell, cause):
    cells = list(map(json.dumps, SOFT))
    good = write_csv(tmp_path / "good.csv", ["text", "label"], TEXTS, cells)
    bad = write_csv(tmp_path / "bad.csv", ["text", "label"], TEXTS, [*cells[:-1], cell])
    assert json.loads(tiercnn("check", good, "--json").out)["labels"] == {"pear": 150, "apple": 150}
    assert cause in tiercnn("check", bad, status=2).err
    assert cause in tiercnn("train", good, "--valid", bad, "-o", tmp_path / "m", status=2).err
