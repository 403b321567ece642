"""Long documents and many labels: the same answers as in one piece, in little memory."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, fruit, random_model, seeds, tier_shapes

from tiercnn import load
from tiercnn.inference import model as model_module
from tiercnn.inference import shares
from tiercnn.inference.model import Model, sentence_batches, stored_of
from tiercnn.text import documents
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer

PIECES = ["ripe ", "Pear. ", "It was! ", "a\n\n", " ", "很, ", "unknown "]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), max_size=4)


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@given(seeds, tier_shapes(), texts)
def test_a_document_in_parts_gives_the_same_answer(seed, shapes, texts):
    model = Model(random_model(shapes, seed), 1)
    whole = model.predict_proba(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_CHARACTERS_AT_ONCE", 20)
        patch.setattr(documents, "_PIECES_AT_ONCE", 3)
        patch.setattr("tiercnn.inference.predictor._MOST_BYTES", 0)
        for each in (model, Model(stored_of(model), 1)):  # whose table is still empty
            assert_array_equal(each.predict_proba(texts), whole)


def test_subwords_in_parts_are_the_same_tokens(
    english_vectors, multilingual_definition, monkeypatch
):
    text = " ".join(fruit(50)[0]) + " Unbelievably  naïve,\nisn't it? 很好 " * 20
    monkeypatch.setattr(documents, "_CHARACTERS_AT_ONCE", 37)
    for definition in (english_vectors.tokenizer_definition, multilingual_definition):
        encoder = Encoder(Tokenizer(definition), "en")
        assert_array_equal(encoder.tokens([text])[0], encoder.tokenizer.encode([text])[0])


@given(seeds, tier_shapes(), texts)
def test_an_explanation_in_blocks_gives_the_same_shares(seed, shapes, texts):
    stored = random_model(shapes, seed)
    document = stored.encoder().for_tiers(["".join(texts)], len(shapes))
    whole = shares.token_shares(stored, document, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shares, "_WINDOWS_AT_ONCE", 5)
        patch.setattr(shares, "_SENTENCES_AT_ONCE", 2)
        for ours, expected in zip(shares.token_shares(stored, document, 0), whole, strict=True):
            assert_allclose(ours, expected, atol=1e-4)


def test_a_document_of_tiny_sentences_takes_little_memory(model_path):
    model, text = load(model_path), "a! " * 300_000
    model.explain("Warm up.")
    assert peak_of(lambda: model.predict([text])) < 35 * len(text)


def test_sentence_vectors_come_a_few_at_a_time(model_path, monkeypatch):
    model, given = load(model_path), fruit(10)[0]
    [(vectors, places)] = sentence_batches(model, given)
    monkeypatch.setattr(model_module, "_SENTENCES_AT_ONCE", 3)
    parts = list(sentence_batches(model, given))
    assert len(parts) == 7
    assert_array_equal(np.concatenate([x for x, _ in parts]), vectors)
    assert [place for _, some in parts for place in some] == places


def test_many_labels_take_little_memory():
    stored, count = stored_of(load(FIXTURES / "v1-two-tiers.tiercnn")), 20_000
    weight = np.random.default_rng(0).random(
        (count, stored.tensors["output.weight"].shape[1]), "f4"
    )
    tensors = stored.tensors | {"output.weight": weight, "output.bias": np.zeros(count, "f4")}
    manifest = replace(stored.manifest, labels=list(range(count)))
    model, given = Model(replace(stored, manifest=manifest, tensors=tensors)), fruit(1000)[0]
    assert model.predict(given)[-300:] == model.predict_proba(given[-300:]).argmax(axis=1).tolist()
    for answer in (model.predict, model.classify):
        assert peak_of(lambda: answer(given)) < 100_000_000  # noqa: B023


def test_the_command_refuses_to_explain_too_long_a_text(tiercnn, model_path, tmp_path, monkeypatch):
    (path := tmp_path / "long.txt").write_text("ripe " * 200_001)
    with path.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        for source in (["-"], ["--data", path]):
            assert "1,000,000 characters" in tiercnn("explain", model_path, *source, status=2).err
