import json
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch_oracle
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FIXTURES, any_text, item_lengths, ragged, random_model, seeds, tier_shapes

from tiercnn import TiercnnError, load
from tiercnn.arrays import offsets_of
from tiercnn.inference.shares import token_shares
from tiercnn.text.alignment import words_of
from tiercnn.text.documents import Documents
from tiercnn.text.tokenizer import Tokenizer


def one_document(lengths, tiers, rng):
    lengths = lengths[:1] if tiers == 1 else lengths
    return Documents(*ragged(lengths, 9, rng), offsets_of([len(lengths)]))


@settings(max_examples=50)
@given(seeds, tier_shapes(["relu"]), item_lengths)
def test_shares_and_bias_equal_autograds_gradient_times_input(seed, shapes, lengths):
    model = random_model(shapes, seed)
    document = one_document(lengths, len(shapes), np.random.default_rng(seed))
    score, bias, shares = token_shares(model, document, 1)

    def leaf(array):
        return torch.tensor(array, dtype=torch.float64, requires_grad=True)

    weights = {k: leaf(v) for k, v in model.tensors.items() if k.endswith((".weight", ".bias"))}
    vectors = leaf(model.word_vectors[document.tokens])
    by_place = Documents(
        np.arange(len(vectors)), document.sentence_offsets, document.document_offsets
    )
    logits = torch_oracle.logits(weights, vectors, by_place, shapes)[0]
    expected = logits[1] - logits.mean()
    expected.backward()
    biases = [(v * v.grad).sum().item() for k, v in weights.items() if k.endswith(".bias")]
    assert_allclose([score, bias], [expected.item(), sum(biases)], atol=1e-4)
    assert_allclose(shares, (vectors * vectors.grad).sum(dim=1).detach(), atol=1e-4)


@given(seeds, tier_shapes(), item_lengths)
def test_they_add_up_to_the_score_with_any_activation(seed, shapes, lengths):
    document = one_document(lengths, len(shapes), np.random.default_rng(seed))
    score, bias, shares = token_shares(random_model(shapes, seed), document, 0)
    assert bias + shares.sum() == pytest.approx(score, abs=1e-4)


@pytest.fixture(scope="module")
def model(model_path):
    return load(model_path)


@given(any_text)
@example("  A ripe pear.\n\nCrisp cider! ")
@example("ripe " * 900)
def test_any_text_splits_into_parts_that_point_into_it(model, text):
    found = model.explain(text)
    assert {key: found[key] for key in ("label", "probability")} == model.classify([text])[0]
    for parts in (found["sentences"], found["words"]):
        total = found["bias"] + sum(part["share"] for part in parts)
        assert total == pytest.approx(found["score"], abs=1e-3)
        assert all(text[part["start"] : part["end"]] == part["text"] != "" for part in parts)
        assert all(a["end"] <= b["start"] for a, b in pairwise(parts))
    json.dumps(found, allow_nan=False)


def test_the_cue_word_has_the_largest_share(model):
    text = "  We had lunch 😀 today. It was very tropical."
    found = model.explain(text)
    assert found["label"] == "mango"
    assert max(found["words"], key=lambda word: word["share"])["start"] == text.index("tropical")
    assert [x["text"] for x in found["sentences"]] == [
        "We had lunch 😀 today.",
        "It was very tropical.",
    ]
    assert found["sentences"][1]["share"] > abs(found["sentences"][0]["share"])
    against = model.explain(text, "pear")
    assert min(against["words"], key=lambda word: word["share"])["text"] == "tropical"
    assert sum(model.explain(text, x)["score"] for x in model.labels) == pytest.approx(0, abs=1e-4)


def test_a_multi_label_score_is_the_logit():
    found = load(FIXTURES / "v1-multi-label.tiercnn").explain("Crisp cider and ripe green.", 10)
    assert 1 / (1 + np.exp(-found["score"])) == pytest.approx(found["probability"], abs=1e-3)


def test_mistakes_are_named(model):
    with pytest.raises(TiercnnError, match="one string"):
        model.explain(["a list"])
    with pytest.raises(TiercnnError, match=r"no label 'kiwi'.*'pear'"):
        model.explain("ripe", "kiwi")


@pytest.fixture(scope="module")
def subword_tokenizers(english_vectors, multilingual_definition):
    return [Tokenizer(english_vectors.tokenizer_definition), Tokenizer(multilingual_definition)]


@given(st.text(min_size=1) | st.text("ab ,'很快😀\u0301\n\x00", min_size=1))
def test_words_share_out_all_tokens(subword_tokenizers, text):
    for tokenizer in subword_tokenizers:
        tokens, _ = tokenizer.encode([text])
        words = words_of(tokenizer, text, tokens)
        assert sum(count for *_, count in words) == len(tokens)
        assert all(a[1] <= b[0] for a, b in pairwise(words))


def test_each_word_gets_its_own_tokens(subword_tokenizers):
    english, multilingual = subword_tokenizers
    for tokenizer, text, expected in [
        (
            english,
            "Don't 😀😀 unbelievablyy, 很快",
            {"Don't": 3, "😀😀": 1, ",": 1, "很": 1, "快": 1},
        ),
        (multilingual, "Très bien, très rapide! 很快", {"bien": 1, ",": 1, "rapide": 1, "很快": 2}),
    ]:
        words = words_of(tokenizer, text, tokenizer.encode([text])[0])
        assert {text[start:end]: count for start, end, count in words}.items() >= expected.items()
    for tokenizer in subword_tokenizers:
        for hard in ["🔥★★★★★ ", "-" * 30 + " ", "." * 30, "哈" * 20, "😀Terrible "]:
            text = hard + "but the sound is bad"
            words = words_of(tokenizer, text, tokenizer.encode([text])[0])
            assert [text[start:end] for start, end, _ in words][-4:] == text.split()[-4:]
    assert words_of(english, "😀Terrible", english.encode(["😀Terrible"])[0]) == [(0, 9, 1)]
    long = "味道很好，送餐也很快。" * 200
    words = words_of(multilingual, long, multilingual.encode([long])[0])
    assert max(end - start for start, end, _ in words) <= 6
