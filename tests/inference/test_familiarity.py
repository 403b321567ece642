import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FIXTURES, SMALL, fruit, mixed_fruit, ragged, seeds, small_classifier, write_csv

from tiercnn import TextRegressor, TiercnnError, load
from tiercnn.inference.familiarity import WordUse
from tiercnn.integrations.http_app import create_app
from tiercnn.storage.model_file import REFERENCE_SIGNALS, TOKEN_COUNTS, read_model

FOREIGN = ["xq zvv kjh wpo", "Der Zug kommt heute leider zu spät.", "", "东京是日本的首都"]
OWN = fruit(400, seed=5)[0]


def shares(model, texts):
    return np.array([record["familiarity"] for record in model.classify(texts, min_familiarity=0)])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), seeds)
def test_the_word_signals_equal_a_plain_loop(lengths, seed):
    rng = np.random.default_rng(seed)
    counts, vectors = rng.integers(1, 50, 12), rng.standard_normal((12, 5)).astype(np.float16)
    tokens, offsets = ragged(lengths, 12, rng)
    exact, expected = vectors.astype(np.float64), []
    for text in np.split(tokens, offsets[1:-1]):
        own, whole = exact[text].sum(axis=0), counts @ exact
        cosine = own @ whole / np.linalg.norm(own) / np.linalg.norm(whole)
        expected.append([np.log(1 + 2 * counts[text]).mean(), cosine])
    assert_allclose(WordUse(counts, vectors).signals(tokens, offsets), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [100, 2000], ids=["no validation", "validation"])
def test_familiarity_is_a_share_of_the_models_own_texts(rows, tmp_path):
    small_classifier(epochs=4).fit(*fruit(rows)).save(tmp_path / "model")
    model = load(tmp_path / "model")
    own = shares(model, OWN)
    assert_allclose(np.quantile(own, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.15)
    assert not shares(model, FOREIGN).any()
    assert own[:9].tolist() == [shares(model, [text])[0] for text in OWN[:9]]
    for plain, judged in zip(model.classify(OWN), model.classify(OWN, 1, 0, 0.3), strict=True):
        label = plain["label"] if judged["familiarity"] >= 0.3 else None
        assert judged == plain | {"label": label, "familiarity": judged["familiarity"]}


def test_every_task_gives_no_answer_for_a_foreign_text(tiercnn, tmp_path):
    texts, labels = mixed_fruit(300)
    small_classifier(epochs=3).fit(texts, labels).save(tmp_path / "label")
    regressor = TextRegressor(vectors="random", epochs=3, settings=SMALL)
    regressor.fit(texts, list(map(len, labels))).save(tmp_path / "score")
    data = write_csv(tmp_path / "new.csv", ["text"], [*FOREIGN[:2], *texts[:20]])
    for key in ("label", "score"):
        output = tmp_path / "out.parquet"
        tiercnn("predict", tmp_path / key, data, "--min-familiarity", 0.02, "-o", output)
        table = pd.read_parquet(output)
        assert table[f"predicted_{key}"].isna().equals(table.predicted_familiarity < 0.02)
        assert table[f"predicted_{key}"].isna()[:2].all()
        assert table[f"predicted_{key}"].notna().sum() > 15


def test_predict_filter_the_server_and_a_small_file_agree(tiercnn, model_path, tmp_path):
    texts = [*FOREIGN[:2], *OWN[:60]]
    data, least = write_csv(tmp_path / "a.csv", ["text"], texts), ["--min-familiarity", 0.3]
    expected = load(model_path).classify(texts, min_familiarity=0.3)
    printed = tiercnn("predict", model_path, data, *least).out
    assert list(map(json.loads, printed.splitlines())) == expected
    client = TestClient(create_app(read_model(model_path), 1))
    answer = client.post("/predict", json={"texts": texts, "min_familiarity": 0.3})
    assert answer.json()["results"] == expected
    for only, labels in (([], ("pear", "apple", "mango")), (["--only", "pear"], ("pear",))):
        tiercnn("filter", model_path, data, "-o", tmp_path / "kept.csv", *only, *least)
        kept = [text for text, x in zip(texts, expected, strict=True) if x["label"] in labels]
        assert pd.read_csv(tmp_path / "kept.csv").text.tolist() == kept != []
    tiercnn("export", model_path, "-o", tmp_path / "small", "--format", "int8")
    assert_allclose(
        shares(load(tmp_path / "small"), texts), shares(load(model_path), texts), atol=0.15
    )


def test_an_older_model_is_to_be_trained_again(tiercnn, tmp_path):
    old, data = FIXTURES / "v1-two-tiers.tiercnn", write_csv(tmp_path / "a.csv", ["text"], OWN)
    with pytest.raises(TiercnnError, match="Train it again"):
        load(old).classify(["a"], min_familiarity=0.05)
    for command in ("predict", "filter"):
        arguments = command, old, data, "-o", tmp_path / "b.csv", "--min-familiarity", 0.05
        assert "Train it again" in tiercnn(*arguments, status=2).err


def test_bad_thresholds_and_tensors_are_refused(model_path, tmp_path):
    for bad in (5, float("nan"), "0.1"):
        with pytest.raises(TiercnnError, match="min_familiarity must be from 0 to 1"):
            load(model_path).classify(["a"], min_familiarity=bad)
    stored = read_model(model_path)
    for name, part in ((TOKEN_COUNTS, slice(1, None)), (REFERENCE_SIGNALS, slice(0))):
        tensors = stored.tensors | {name: stored.tensors[name][part]}
        replace(stored, tensors=tensors).save(tmp_path / "bad")
        with pytest.raises(TiercnnError, match="not a valid tiercnn model"):
            load(tmp_path / "bad")
