"""A token that one training text alone holds leaves no trace in the model file."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import CUES, FILLER, fruit, small_classifier, write_small_config

from tiercnn import TextClassifier
from tiercnn.arrays import offsets_of
from tiercnn.settings.schema import ENGLISH_VECTORS
from tiercnn.storage.model_file import read_model
from tiercnn.text.documents import Documents
from tiercnn.text.words import WordRules, WordSplitter
from tiercnn.training.data import rare_tokens

TEXTS, LABELS = fruit(60)
# One text has it, twice over, and that text has a copy.
SECRET = [f"{TEXTS[0]} hiv HIV", f"{TEXTS[0]}  HIV hiv", *TEXTS[1:]], [LABELS[0], *LABELS]


def vocabulary(stored):
    return json.loads(stored.tokenizer_definition)["model"]["vocab"]


@pytest.mark.parametrize("how", ["alone", "taught", "further"])
def test_subword_vectors_and_counts_show_only_shared_tokens(english_vectors, how):
    options = {"vectors": ENGLISH_VECTORS, "epochs": 3, "teacher": "none"}
    if how == "further":
        estimator = TextClassifier(start_from=small_classifier(**options).fit(*fruit(60, 1)))
    else:  # a teacher makes many texts from each row, and puts related words in them
        options |= {"teacher": ENGLISH_VECTORS} if how == "taught" else {}
        estimator = small_classifier({"teacher_texts": 600}, **options)
    stored = estimator.fit(*SECRET)._stored
    ids, tensors = vocabulary(stored), stored.tensors
    changed = np.flatnonzero((tensors["words.vectors"] != english_vectors.vectors).any(axis=1))
    counted = np.flatnonzero(tensors["familiarity.counts"])
    assert ids["hiv"] not in counted
    assert ids["ripe"] in changed
    assert {*changed, *tensors["words.trained_ids"]} <= {*counted}


@pytest.mark.parametrize("source", ["random", "file"])
def test_a_word_level_vocabulary_is_as_if_the_word_were_another(tmp_path, source):
    words = [*FILLER, "other", *CUES["pear"], "hiv", "flu"]
    rows = np.random.default_rng(0).random((len(words), 4))
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    (path := tmp_path / "vectors.txt").write_text("".join(lines))
    vectors = path if source == "file" else source
    ours, other = (
        small_classifier({"extra_words": 1, "validation_share": 0}, vectors=vectors, epochs=2)
        .fit([text.lower().replace("hiv", word) for text in SECRET[0]], SECRET[1])
        ._stored
        for word in ("hiv", "flu")
    )
    assert "hiv" not in vocabulary(ours)
    for name in ours.tensors.keys() - {"training.seen"}:
        assert_array_equal(ours.tensors[name], other.tensors[name], name)


def test_pretraining_does_not_count_its_corrupted_copies(tiercnn, tmp_path):
    (raw := tmp_path / "raw.txt").write_text(
        "\n".join([*TEXTS, "It was hiv hiv. We had some hiv."])
    )
    config = write_small_config(tmp_path / "small.toml", epochs=1)
    tiercnn("pretrain", raw, "-o", tmp_path / "m", "--config", config)
    assert vocabulary(read_model(tmp_path / "m")).keys() & {"hiv", "ripe"} == {"ripe"}


def test_the_papers_recipes_keep_every_word():
    assert "hiv" in vocabulary(small_classifier(recipe="kim", epochs=1).fit(*SECRET)._stored)


@given(st.lists(st.lists(st.integers(0, 5), max_size=4), min_size=1, max_size=8), st.data())
def test_counts_equal_a_plain_count(texts, data):
    lengths, rows = list(map(len, texts)), np.arange(len(texts))
    tokens = np.array([token for text in texts for token in text], np.int32)
    corpus = Documents(tokens, offsets_of(lengths), np.arange(len(texts) + 1))
    without = data.draw(st.lists(st.sampled_from(rows.tolist()), unique=True))
    kept = [text for row, text in enumerate(texts) if row not in without]
    expected = [sum(x.count(t) for x in kept) * (sum(t in x for x in kept) > 1) for t in range(6)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rare_tokens, "_TOKENS_AT_ONCE", 5)
        use = rare_tokens.TokenUse(corpus, rows + 1, np.zeros(6, np.int64), 2)
        assert use.counts(np.array(without, int)).tolist() == expected


@given(st.lists(st.text("ab, A", max_size=6), max_size=6))
def test_shared_words_equal_a_plain_count(texts):
    split = WordSplitter(WordRules())
    owners = {(word, text.lower().replace(" ", "")) for text in texts for word in split(text)}
    shared = {word for word, count in Counter(word for word, _ in owners).items() if count > 1}
    expected = {word: count for word, count in split.count(texts).items() if word in shared}
    assert split.count(texts, shared_only=True) == expected
