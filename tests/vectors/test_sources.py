import json

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, fruit, small_classifier

from tiercnn import TiercnnError
from tiercnn.storage.model_file import read_model
from tiercnn.text.words import WordRules
from tiercnn.vectors.transformer import from_folder


@pytest.fixture
def folder(tmp_path):
    definition = json.loads(WordRules().definition(["ripe", "crisp", "golden"]))
    truncation = {"max_length": 1, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(definition | {"truncation": truncation}))
    matrix = np.random.default_rng(0).normal(5, 1, (4, 8)).astype(np.float32)
    tensors = {"bert.embeddings.word_embeddings.weight": matrix, "other": matrix[:2].copy()}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path


def test_a_folders_matrix_is_centred_and_scaled(folder):
    words = from_folder(folder, 3.0)
    assert json.loads(words.tokenizer_definition)["truncation"] is None
    matrix = np.random.default_rng(0).normal(5, 1, (4, 8))
    centred = matrix - matrix.mean(axis=0)
    expected = 3 * centred / np.linalg.norm(centred, axis=1, keepdims=True)
    assert_allclose(words.vectors, expected, atol=0.002)


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_broken_folder_is_refused(folder, name):
    (folder / name).write_text("broken")
    with pytest.raises(TiercnnError, match="Cannot use"):
        from_folder(folder, 3.0)
    (folder / name).unlink()
    with pytest.raises(TiercnnError, match="must hold"):
        from_folder(folder, 3.0)


def test_a_model_keeps_its_vectors_from_before_training(folder):
    tensors = small_classifier(vectors=folder, epochs=2).fit(*fruit(60))._stored.tensors
    restored = tensors["words.vectors"].copy()
    restored[tensors["words.trained_ids"]] = tensors["words.initial_vectors"]
    assert_array_equal(restored[:4], from_folder(folder, 3.0).vectors)
    assert (restored != tensors["words.vectors"])[:4].any()


def test_a_model_lends_its_vectors():
    path = FIXTURES / "v1-two-tiers.tiercnn"
    fitted = small_classifier(vectors=path, variant="static", epochs=1).fit(*fruit(60))
    assert_array_equal(
        fitted._stored.tensors["words.vectors"], read_model(path).tensors["words.vectors"]
    )
