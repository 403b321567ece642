import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import (
    FIXTURES,
    MARKS,
    ROOT,
    any_text,
    float_logits,
    onnx_outputs,
    punctuated,
    random_model,
    seeds,
    tier_shapes,
)

from tiercnn import TextClassifier, load, read
from tiercnn.integrations.onnx_graph import onnx_bytes
from tiercnn.network.activations import sigmoid, softmax
from tiercnn.network.architecture import TierShape
from tiercnn.storage.model_file import read_model
from tiercnn.text.tokenizer import library_tokenizer

LONG = ["It was ripe, a pear! " * 300, "ripe " * 1000, "很" * 4500, "J\xa0. It was\u3000a. " * 200]


@settings(max_examples=150)
@given(
    seeds,
    tier_shapes(),
    st.lists(any_text | punctuated | st.sampled_from(LONG), max_size=4),
    st.booleans(),
)
def test_the_graph_matches_the_float_network(seed, shapes, texts, multi_label):
    model = random_model(shapes, seed, "multi-label" if multi_label else "single-label")
    graph = onnx_bytes(model)
    for batch in (texts, [""], []):
        expected = (sigmoid if multi_label else softmax)(float_logits(model, batch) / 0.7)
        assert_allclose(onnx_outputs(graph, batch), expected, atol=1e-4)


def test_the_graph_finds_the_same_sentences_among_any_marks():
    model, rng = random_model([TierShape((1, 2), 9, "tanh")] * 2, 0), np.random.default_rng(0)
    texts = ["".join(rng.choice(MARKS, 12)) for _ in range(3000)]
    found = onnx_outputs(onnx_bytes(model), texts, "logits")
    assert_allclose(found, float_logits(model, texts), atol=1e-4)


def test_the_padding_changes_nothing_on_either_side():
    graph = onnx_bytes(random_model([TierShape((1, 3), 5, "tanh")] * 2, 0))
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph)
    ids = [[1, 6, 2, 0, 0], [1, 6, 2, 7, 6], [9, 9, 1, 6, 2]]
    mask = [[1, 1, 1, 0, 0], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1]]
    for output in session.run(None, {"input_ids": ids, "attention_mask": mask}):
        assert_allclose(output, output[[0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("tiers", [1, 2])
def test_an_export_with_the_default_vectors_agrees(tiercnn, english_vectors, tmp_path, tiers):
    path, graph = tmp_path / "model", tmp_path / "reviews.onnx"
    TextClassifier(tiers=tiers, epochs=4).fit(*read(ROOT / "examples/tickets.csv")).save(path)
    tiercnn("export", path, "-o", graph, "--format", "onnx")
    texts, stored = [*read(ROOT / "examples/tickets-test.csv")[0][:9], "", *LONG], read_model(path)
    expected = softmax(float_logits(stored, texts) / stored.manifest.temperature)
    assert_allclose(onnx_outputs(graph, texts), expected, atol=1e-4)

    tiercnn("export", path, "-o", tmp_path / "small", "--format", "int8")
    assert (tmp_path / "small").stat().st_size < 15e6
    assert_allclose(load(tmp_path / "small").predict_proba(texts), expected, atol=0.02)


@pytest.mark.parametrize(
    "name", ["v2-small.tiercnn", "v1-two-tiers.tiercnn", "v1-regression.tiercnn"]
)
def test_a_folder_holds_all_that_a_client_needs(tiercnn, tmp_path, name):
    command = "export", FIXTURES / name, "-o", (folder := tmp_path / "folder"), "--format", "onnx"
    tiercnn(*command)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    tokenizer = library_tokenizer((folder / "tokenizer.json").read_text("utf-8"))
    config, checks = (
        json.loads((folder / f"{x}.json").read_text()) for x in ("config", "expected")
    )
    assert list(config["id2label"].values()) == read_model(FIXTURES / name).manifest.labels
    for check in checks:
        assert tokenizer.encode(check["text"]).ids == check["input_ids"]
        ids, output = np.array([check["input_ids"]], np.int64), list(check)[-1]
        [found] = session.run([output], {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        assert_allclose(found[0], check[output], atol=0.005)
    assert ("sentencex" in (folder / "README.md").read_text()) == name.startswith("v1")
    (folder / "README.md").write_text("Mine.")
    assert "--overwrite" in tiercnn(*command, status=2).err
    assert (folder / "README.md").read_text() == "Mine."
    tiercnn(*command, "--overwrite")


def test_it_names_the_extra_to_install(tiercnn, model_path, tmp_path, monkeypatch):
    for name in [x for x in sys.modules if x.startswith("tiercnn.integrations.onnx_")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    printed = tiercnn("export", model_path, "-o", tmp_path / "m", "--format", "onnx", status=2)
    assert 'pip install "tiercnn[onnx]"' in printed.err
    assert not list(tmp_path.iterdir())
