"""Training's network, the predictor and the ONNX graph compute one function."""

import json
import string

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from support import CUES, FILLER, float_logits, fruit, mixed_fruit, onnx_outputs, small_classifier

from tiercnn.inference.model import Model
from tiercnn.integrations.onnx_graph import onnx_bytes
from tiercnn.network.activations import ACTIVATIONS
from tiercnn.settings.resolve import RECIPES
from tiercnn.vectors.files import write_vector_file

pytestmark = pytest.mark.filterwarnings("ignore::tiercnn.errors.TiercnnWarning")

TEXTS = [
    *fruit(9, seed=1)[0],
    "",
    " ",
    "Ripe",
    "Zzz 很 😀. It was juicier!\n\nRED, tart.",
    "a " * 300,
]
WORDS = [*FILLER, *CUES["pear"], *CUES["apple"]]  # the others are cut into pieces
LETTERS = [*string.ascii_lowercase, ".", ","]


def numbered(pieces):
    return {piece: number for number, piece in enumerate(["[UNK]", *pieces])}


WORDPIECE = {
    "type": "WordPiece",
    "vocab": numbered([*WORDS, *LETTERS, *(f"##{letter}" for letter in LETTERS)]),
    "unk_token": "[UNK]",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100,
}
MERGES = [["r", "i"], ["Ġ", "t"], ["ri", "p"], ["e", "r"]]
BPE = {"type": "BPE", "vocab": numbered([*LETTERS, "Ġ", *map("".join, MERGES)]), "merges": MERGES}
PIECES = numbered(["▁", *LETTERS, *(f"▁{word}" for word in WORDS)])
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -3.0] for piece in PIECES]}
SUBWORDS = {  # a model and its pre-tokenizer
    "wordpiece": (WORDPIECE, {"type": "BertPreTokenizer"}),
    "bpe": (BPE, {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}),
    "unigram": (UNIGRAM, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}),
}


@pytest.fixture(scope="module", params=["random", "word file", *SUBWORDS])
def vectors(request, tmp_path_factory):
    """A `--vectors` source for each kind of tokenizer."""
    folder, rng = tmp_path_factory.mktemp("vectors"), np.random.default_rng(0)
    if request.param == "random":
        return "random"
    if request.param == "word file":
        write_vector_file(folder / "words.bin", WORDS, rng.random((len(WORDS), 16), np.float32))
        return folder / "words.bin"
    model, splitter = SUBWORDS[request.param]
    definition = {"version": "1.0", "added_tokens": [], "model": model, "pre_tokenizer": splitter}
    definition["normalizer"] = {"type": "Lowercase"}
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    matrix = rng.standard_normal((len(model["vocab"]), 16), np.float32)
    save_file({"word_embeddings.weight": matrix}, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_all_three_give_the_same_probabilities(vectors, recipe, activation, tmp_path):
    settings = {"activation": activation, "learning_rate": None}
    data = mixed_fruit(60) if activation == "tanh" else fruit(60)
    settings["tiers"] = 1 if recipe == "kim" else 2
    if recipe == "chen":
        kim = small_classifier(settings | {"tiers": 1}, recipe="kim", vectors=vectors, epochs=2)
        kim.fit(*data).save(tmp_path / "tier")
        settings["sentence_tier"] = tmp_path / "tier"
    fitted = small_classifier(settings, recipe=recipe, vectors=vectors, epochs=6).fit(*data)
    stored = fitted._stored
    assert len(stored.manifest.tiers) == (1 if recipe == "kim" else 2)
    expected = stored.task.output(float_logits(stored, TEXTS) / stored.manifest.temperature)
    assert np.ptp(expected, axis=0).max() > 0.01  # so that agreeing means something
    assert_allclose(Model(stored).predict_proba(TEXTS), expected, atol=1e-3)
    assert_allclose(onnx_outputs(onnx_bytes(stored), TEXTS), expected, atol=1e-4)
