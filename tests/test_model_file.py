import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FIXTURES, fruit, write_csv

from tiercnn import TiercnnError, load
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.settings.schema import check_settings
from tiercnn.storage.model_file import read_model
from tiercnn.storage.output_file import replacing
from tiercnn.storage.tensor_file import write_tensor_file

MODEL = FIXTURES / "v1-two-tiers.tiercnn"
EXPECTED = json.loads((FIXTURES / "v1-expected.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("altered") / "model"


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_version_1_files_give_the_answers_they_always_gave(name):
    model, expected = load(FIXTURES / name), EXPECTED["models"][name]
    assert model.labels == expected["labels"]
    assert model.predict(EXPECTED["texts"]) == expected["predictions"]
    assert_allclose(model.predict_proba(EXPECTED["texts"]), expected["probabilities"], atol=1e-3)


@given(st.binary(max_size=200) | st.integers(0, MODEL.stat().st_size - 1))
def test_arbitrary_and_cut_off_files_are_refused(scratch, content):
    scratch.write_bytes(content if isinstance(content, bytes) else MODEL.read_bytes()[:content])
    with pytest.raises(TiercnnError, match="cut off"):
        load(scratch)


@given(st.integers(0, 2500) | st.integers(0, MODEL.stat().st_size - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused_unless_it_changes_nothing(scratch, place, flip):
    content = bytearray(MODEL.read_bytes())
    content[place] ^= flip
    scratch.write_bytes(content)
    try:
        found = read_model(scratch).checksum()
    except TiercnnError:
        return
    assert found == read_model(MODEL).checksum()


@pytest.mark.parametrize(
    ("manifest", "tensors", "cause"),
    [
        ({"format_version": 3}, {}, "format version 3.*Upgrade"),
        ({}, {"boundaries.kinds": np.zeros(2, "u1")}, "boundaries.kinds"),
        ({"features": ["telepathy"]}, {}, "'telepathy'.*Upgrade"),
        ({"task": "ranking"}, {}, "'ranking'.*Upgrade"),
        ({"tiers": []}, {}, "not a valid"),
        ({"labels": ["only"]}, {}, "output.weight"),
        ({"labels": None}, {}, "not a valid"),
        ({}, {"tier2.weight": np.zeros((2, 2), "f4")}, "tier2.weight"),
        ({}, {"tokenizer": np.frombuffer(b"{}", "u1")}, "tokenizer"),
    ],
)
def test_a_sealed_file_that_does_not_hold_together_is_refused(scratch, manifest, tensors, cause):
    model = read_model(MODEL)
    write_tensor_file(scratch, "model", asdict(model.manifest) | manifest, model.tensors | tensors)
    with pytest.raises(TiercnnError, match=cause):
        load(scratch)


def test_other_paths_are_refused(tmp_path):
    safetensors.numpy.save_file({"a": np.zeros(2)}, tmp_path / "other")
    for name, cause in [("other", "not a tiercnn model"), ("no", "not exist"), ("", "not a file")]:
        with pytest.raises(TiercnnError, match=cause):
            load(tmp_path / name)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "model"
    target.write_text("old")

    def fill_the_disk():
        with replacing(target) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    with pytest.raises(TiercnnError, match="No space left"):
        fill_the_disk()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_of_release_0_3_knows_what_it_was_trained_on(tiercnn, tmp_path):
    model, names = FIXTURES / "v1-0.3.tiercnn", ("pear", "apple", "mango", "plum")
    expected = json.loads((FIXTURES / "v1-0.3-expected.json").read_text())
    found = load(model).classify(list(expected), min_familiarity=0.05)
    assert found == [pytest.approx(record, abs=1e-3) for record in expected.values()]
    rows = write_csv(tmp_path / "rows.csv", ["text", "label"], *fruit(320, names=names))
    report = json.loads(tiercnn("evaluate", model, rows, "--json").out)
    assert report["rows"] == 240  # it ignores "plum"
    assert "about 100% of these texts" in report["inflated"]


def test_an_int8_file_gives_the_answers_it_always_gave():
    expected = json.loads((FIXTURES / "v1-int8-expected.json").read_text())
    found = load(FIXTURES / "v1-int8.tiercnn").predict_proba(EXPECTED["texts"])
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_can_be_chosen_and_stored(activation, scratch):
    assert check_settings({"activation": activation}) == {"activation": activation}
    model = read_model(MODEL)
    tiers = [replace(tier, activation=activation) for tier in model.manifest.tiers]
    replace(model, manifest=replace(model.manifest, tiers=tiers)).save(scratch)
    assert read_model(scratch).manifest.tiers[0].activation == activation
