"""The small form, and models that come as bytes or from the hub."""

import json
import pickle
import zlib

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, ROOT, float_logits, random_model, seeds, tier_shapes

from tiercnn import TextClassifier, TiercnnError, export, load, read
from tiercnn.inference import shrinking
from tiercnn.storage.model_file import read_model

SMALL = FIXTURES / "v2-small.tiercnn"
EXPECTED = json.loads((FIXTURES / "v2-expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_version_2_files_give_the_answers_they_always_gave(name):
    path, expected = FIXTURES / name, EXPECTED["models"][name]
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else load(path)
    assert_allclose(model.predict_proba(EXPECTED["texts"]), expected, atol=1e-3)
    assert [x.sentences for x in model.embed_sentences(EXPECTED["texts"])] == EXPECTED["sentences"]


@given(seeds, tier_shapes())
def test_short_vectors_give_the_same_network_but_for_rounding(seed, shapes):
    model, texts = random_model(shapes, seed), ["It was ripe! A pear.", "很 a, no", ""]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shrinking, "_STEP", 0)
        assert_allclose(
            float_logits(shrinking.small(model), texts), float_logits(model, texts), atol=0.15
        )


def test_a_default_model_becomes_small_and_every_job_opens_it(tiercnn, english_vectors, tmp_path):
    model = TextClassifier(tiers=2, teacher="none").fit(*read(ROOT / "examples/tickets.csv"))
    texts, _ = read(test := ROOT / "examples/tickets-test.csv")
    small = load(path := export(model, tmp_path / "small.tiercnn"))
    assert path.stat().st_size < 2.5e6
    assert np.mean(model.predict(texts) == small.predict(texts)) >= 0.95
    found = small.explain(texts[0])
    assert found["bias"] + sum(x["share"] for x in found["words"]) == pytest.approx(
        found["score"], abs=1e-4
    )
    refused = [
        x["label"] is None for x in small.classify([*texts, "xq zzk vv"], min_familiarity=0.05)
    ]
    assert refused[-1]
    assert np.mean(refused) < 0.2
    folder = export(path, tmp_path / "folder", "onnx")
    assert sum(x.stat().st_size for x in folder.iterdir()) < 6e6
    assert read_model(export(path, tmp_path / "again")).checksum() == read_model(path).checksum()
    tiercnn("vectors", "neighbors", path, "refund")
    tiercnn("train", test, "--from", path, "-o", tmp_path / "further", "--epochs", 1)


def test_bytes_are_a_model_as_a_file_is():
    for name in ("v2-small.tiercnn", "v1-two-tiers.tiercnn"):
        content, expected = (FIXTURES / name).read_bytes(), load(FIXTURES / name).embed(["ripe"])
        for kind in (bytes, bytearray, memoryview):
            assert_array_equal(load(kind(content)).embed(["ripe"]), expected)


@given(st.integers(0, SMALL.stat().st_size - 1), st.integers(1, 255), st.binary(max_size=50))
def test_damaged_bytes_are_refused_unless_nothing_changes(place, flip, junk):
    content = bytearray(SMALL.read_bytes())
    for wrong in (junk, content[:place]):
        with pytest.raises(TiercnnError, match="cut off"):
            load(wrong)
    content[place] ^= flip
    try:
        found = read_model(bytes(content)).checksum()
    except TiercnnError:
        return
    assert found == read_model(SMALL).checksum()


@pytest.mark.parametrize("shape", [[10**12], [4], [-1], ["x"]])
def test_a_tensor_that_would_unpack_to_too_much_is_refused(shape, monkeypatch):
    bomb = np.frombuffer(zlib.compress(bytes(80_000_000), 1), np.uint8)
    manifest = {"format_version": 2, "compressed_tensors": {"a": ["uint8", shape]}}
    metadata = {"tiercnn.model": json.dumps(manifest)}
    monkeypatch.setattr("tiercnn.storage.tensor_file.checksum", None)  # it is never reached
    with pytest.raises(TiercnnError, match="not a tiercnn model"):
        load(safetensors.numpy.save({"a": bomb}, metadata))
