import unicodedata

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import FIXTURES, small_classifier

from tiercnn import load
from tiercnn.storage.model_file import read_model
from tiercnn.text.tokenizer import Tokenizer, library_tokenizer
from tiercnn.text.words import WordRules
from tiercnn.vectors.new_words import with_new_symbols


def test_only_frequent_unknown_symbols_get_tokens(english_vectors):
    texts = [f"nice🎉🎉 for {price}€" for price in range(3)] + ["odd 🦆 🦆 🦆"] * 3
    definition, ids = with_new_symbols(english_vectors.tokenizer_definition, texts)
    assert list(ids) == [len(english_vectors.vectors)]
    found = Tokenizer(definition).encode(texts[:1])[0].tolist()
    assert found == library_tokenizer(definition).encode(texts[0], add_special_tokens=False).ids
    assert found.count(ids[0]) == 2
    assert not with_new_symbols(definition, texts)[1]


@pytest.mark.usefixtures("english_vectors")
def test_emoji_are_learnt_with_the_default_vectors(tmp_path):
    things = "rug", "mug", "pen", "hat", "fan"
    texts = [f"my {thing} came{face}" for thing in things for face in "🥳🤬"]
    fitted = small_classifier(vectors=None, teacher="none").fit(texts, ["glad", "cross"] * 5)
    fitted.save(path := tmp_path / "model")
    assert list(load(path).predict(["my cup came 🤬", "🥳 my cup came"])) == ["cross", "glad"]


def test_composed_and_decomposed_accents_are_one_word():
    composed = ["crème brûlée", "rosé", "crème brûlée!", "rosé!"]
    decomposed = [unicodedata.normalize("NFD", text) for text in composed]
    one, other = (
        small_classifier().fit(x * 5, ["eat", "sip"] * 10) for x in (composed, decomposed)
    )
    assert_array_equal(one.predict_proba(composed), one.predict_proba(decomposed))
    assert_allclose(other.predict_proba(composed), one.predict_proba(composed))
    assert list(other.predict(composed)) == ["eat", "sip"] * 2


def test_an_older_model_keeps_its_word_rules():
    definition = read_model(FIXTURES / "v1-two-tiers.tiercnn").tokenizer_definition
    rules, words = WordRules.behind(definition)
    assert (rules.lowercase, rules.composed) == (True, False)
    assert WordRules.behind(rules.definition(words)) == (rules, words)
