import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    ONNX_SNIPPET,
    ROOT,
    any_text,
    float_logits,
    onnx_snippet,
    python,
    random_model,
    seeds,
    tier_shapes,
)

from tiercnn import TextClassifier, load, read
from tiercnn.integrations.onnx_graph import onnx_bytes
from tiercnn.network.activations import sigmoid, softmax
from tiercnn.network.architecture import TierShape
from tiercnn.storage.model_file import read_model

LONG = ["It was ripe, a pear! " * 300, "ripe " * 1000, "很" * 4500, "J\xa0. It was\u3000a. " * 200]


@settings(max_examples=60)
@given(seeds, tier_shapes(), st.lists(any_text | st.sampled_from(LONG), max_size=4), st.booleans())
def test_the_documented_snippet_matches_the_float_network(seed, shapes, texts, multi_label):
    model = random_model(shapes, seed, "multi-label" if multi_label else "single-label")
    predict_proba = onnx_snippet(onnx_bytes(model))
    for batch in (texts, [""], []):
        expected = (sigmoid if multi_label else softmax)(float_logits(model, batch) / 0.7)
        assert_allclose(predict_proba(batch), expected, atol=1e-4)


def test_what_stands_in_the_padding_changes_nothing():
    graph = onnx_bytes(random_model([TierShape((1, 3), 5, "tanh")] * 2, 0))
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph)
    sizes = {"lengths": np.array([1, 3, 2]), "sentence_counts": np.array([2, 0, 1])}
    ids = np.array([[[1, pad, pad], [2, 3, 4], [5, 6, pad]] for pad in (0, 7)])
    for zeros, sevens in zip(*(session.run(None, sizes | {"ids": x}) for x in ids), strict=True):
        assert_array_equal(zeros, sevens)


@pytest.mark.parametrize("tiers", [1, 2])
def test_an_export_with_the_default_vectors_runs_without_tiercnn(
    tiercnn, english_vectors, tmp_path, tiers
):
    path, graph = tmp_path / "model", tmp_path / "reviews.onnx"
    TextClassifier(tiers=tiers, epochs=4).fit(*read(ROOT / "examples/tickets.csv")).save(path)
    tiercnn("export", path, "-o", graph, "--format", "onnx")
    texts, stored = [*read(ROOT / "examples/tickets-test.csv")[0][:9], "", *LONG], read_model(path)
    expected = softmax(float_logits(stored, texts) / stored.manifest.temperature)
    # The long texts go alone: in one batch, each sentence would be padded to the longest.
    found = map(onnx_snippet(graph), [texts[:10], *([text] for text in LONG)])
    assert_allclose(np.concatenate(list(found)), expected, atol=1e-4)
    assert ONNX_SNIPPET.index('["ORT_DISABLE_TELEMETRY"] = "1"') < ONNX_SNIPPET.index("import onnx")
    printed = python(f"import sys; sys.modules['tiercnn'] = None\n{ONNX_SNIPPET}", cwd=tmp_path)
    assert printed.split() == load(path).predict(["Arrived late. Still, I love it."])

    tiercnn("export", path, "-o", tmp_path / "small", "--format", "int8")
    assert (tmp_path / "small").stat().st_size < 15e6
    assert_allclose(load(tmp_path / "small").predict_proba(texts), expected, atol=0.02)


def test_it_names_the_extra_to_install(tiercnn, model_path, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "tiercnn.integrations.onnx_graph")
    monkeypatch.setitem(sys.modules, "onnx", None)
    printed = tiercnn("export", model_path, "-o", tmp_path / "m", "--format", "onnx", status=2)
    assert 'pip install "tiercnn[onnx]"' in printed.err
    assert not list(tmp_path.iterdir())
