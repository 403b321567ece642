import pickle

from numpy.testing import assert_allclose, assert_array_equal
from support import fruit, write_csv

from tiercnn import load
from tiercnn.storage.model_file import read_model


def test_an_int8_model_serves_wherever_a_model_does(tiercnn, model_path, tmp_path):
    small, (texts, labels) = tmp_path / "small", fruit(90, seed=3)
    tiercnn("export", model_path, "-o", small, "--format", "int8")
    probabilities = load(small).predict_proba(texts)
    assert_allclose(probabilities, load(model_path).predict_proba(texts), atol=0.01)
    assert_array_equal(pickle.loads(pickle.dumps(load(small))).predict_proba(texts), probabilities)
    assert load(small).explain("It was ripe.")["label"] == "pear"

    tiercnn("export", small, "-o", tmp_path / "twice", "--format", "int8")
    assert (tmp_path / "twice").read_bytes() == small.read_bytes()
    assert read_model(small).checksum() in tiercnn("info", small).out
    assert "before training" not in tiercnn("vectors", "neighbors", small, "ripe").out
    data = write_csv(tmp_path / "more.csv", ["text", "label"], texts, labels)
    tiercnn("train", data, "--from", small, "-o", tmp_path / "further")
    assert load(tmp_path / "further").predict(texts) == labels


def test_an_export_never_replaces_its_model(tiercnn, model_path):
    printed = tiercnn("export", model_path, "-o", model_path, "--format", "int8", status=2)
    assert "also an input" in printed.err
