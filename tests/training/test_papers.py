import gzip
import json
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC
from support import (
    CUES,
    FILLER,
    fruit,
    mixed_fruit,
    small_classifier,
    write_csv,
    write_small_config,
)

from tiercnn import TiercnnError, load
from tiercnn.api.pretrain import real_and_corrupted
from tiercnn.inference.model import sentence_batches
from tiercnn.readers import ReadOptions, raw_texts
from tiercnn.storage.model_file import read_model
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import deal_folds, text_keys
from tiercnn.text.corpus import TextSpool
from tiercnn.vectors.files import write_vector_file

pytestmark = pytest.mark.filterwarnings("ignore:The sentence tier brings")

TRAIN, TEST = fruit(300), fruit(90, seed=1)
KNOWN = [*FILLER, *CUES["pear"], *CUES["apple"], "succulent"]  # no mango words


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    matrix = np.random.default_rng(0).normal(0, 0.5, (len(KNOWN), 16)).astype(np.float32)
    matrix[-1] = matrix[KNOWN.index("juicy")]
    path = tmp_path_factory.mktemp("vectors") / "words.bin"
    write_vector_file(path, KNOWN, matrix)
    return path


def kim(vectors, settings=None, **arguments):
    settings = {"learning_rate": None, **(settings or {})}
    return small_classifier(settings, recipe="kim", vectors=vectors, **arguments)


@pytest.fixture(scope="module")
def sentence_tier(vectors):
    kim(vectors).fit(*fruit(300, seed=2)).save(path := vectors.with_name("sentences.tiercnn"))
    return path


def changes(tensors):
    """Which word vectors training changed: (rows, columns), boolean."""
    ids, changed = tensors["words.trained_ids"], np.zeros(tensors["words.vectors"].shape, bool)
    changed[ids] = tensors["words.vectors"][ids] != tensors["words.initial_vectors"]
    return changed


@pytest.mark.parametrize(
    ("variant", "depth", "known_columns", "unknown_columns"),
    [
        ("rand", 24, 24, 24),
        ("static", 16, 0, 0),
        ("non-static", 16, 16, 16),
        ("multichannel", 16, 16, 16),
        ("unknown-only", 16, 0, 16),
        ("extended", 66, 50, 50),
    ],
)
def test_each_variant_trains_what_it_should(
    vectors, variant, depth, known_columns, unknown_columns
):
    fitted = kim(vectors, variant=variant).fit(*TRAIN)
    assert fitted.score(*TEST) > 0.9
    changed = changes(fitted._stored.tensors)
    assert changed.shape[1] == depth
    assert changed[:-4].any(axis=0).sum() == known_columns
    assert changed[-4:].any(axis=0).sum() == unknown_columns  # the mango words


def test_two_channels_start_as_the_sum_of_two_copies(vectors):
    one, two = (
        kim(vectors, variant=variant, epochs=1, learning_rate=1e-9).fit(*TRAIN)._stored.tensors
        for variant in ("static", "multichannel")
    )
    assert_array_equal(two["words.vectors"], one["words.vectors"] * 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "adagrad"},
        {"optimizer": "adam"},
        {"activation": "tanh"},
        {"activation": "hard-tanh"},
    ],
    ids=str,
)
def test_other_optimisers_and_activations_learn(vectors, settings):
    assert kim(vectors, settings).fit(*TRAIN).score(*TEST) > 0.9


def test_the_norm_limit_holds_before_scaling_for_dropout(vectors):
    weight = kim(vectors, {"max_norm": 0.7}).fit(*TRAIN)._stored.tensors["output.weight"]
    assert_allclose(np.linalg.norm(weight, axis=1), 0.7 * 0.5, rtol=1e-3)


def test_patience_ends_training(vectors):
    wrong = TEST[0], TEST[1][1:] + TEST[1][:1]
    fitted = kim(vectors, {"patience": 3}).fit(*TRAIN, validation_data=wrong)
    assert len(fitted.history_) == fitted._stored.manifest.training["best_epoch"] + 3 < 25


def test_a_word_unseen_in_training_keeps_its_vector(vectors):
    fitted = kim(vectors, variant="static", epochs=2).fit(*TRAIN)
    juicy, succulent, unheard = fitted.transform(["very juicy", "very succulent", "very zesty"])
    assert_array_equal(succulent, juicy)
    assert (unheard != juicy).any()


@pytest.mark.parametrize(
    ("recipe", "reading", "first_tier_moves"),
    [
        ("chen", None, False),
        ("chen", "vectors", False),
        ("chen", "joint", True),
        ("default", None, True),
    ],
)
def test_building_on_a_sentence_tier(sentence_tier, tmp_path, recipe, reading, first_tier_moves):
    settings = {"sentence_tier": sentence_tier, "sentence_training": reading, "learning_rate": None}
    small_classifier(settings, recipe=recipe).fit(*TRAIN).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert np.mean(np.array(model.predict(TEST[0])) == TEST[1]) > 0.9
    assert len(read_model(tmp_path / "model").manifest.tiers) == 2
    before, after = (next(sentence_batches(m, TEST[0]))[0] for m in (load(sentence_tier), model))
    assert (before != after).any() == first_tier_moves


def test_chens_classifier_is_liblinear_on_the_paragraph_vectors(sentence_tier):
    settings = {"sentence_tier": sentence_tier, "validation_share": 0, "learning_rate": None}
    fitted = small_classifier(settings, recipe="chen", epochs=3).fit(*TRAIN)
    svm = LinearSVC(C=1).fit(fitted.transform(TRAIN[0]), TRAIN[1])
    assert_allclose(fitted._stored.tensors["output.weight"], svm.coef_, atol=0.02)
    assert_array_equal(fitted.predict(TEST[0]), svm.predict(fitted.transform(TEST[0])))


def test_liblinear_with_several_labels_and_a_final_pass():
    fitted = small_classifier({"classifier": "liblinear"}).fit(*mixed_fruit(400))
    assert fitted.score(*mixed_fruit(100, seed=1)) > 0.9


def test_a_sentence_tier_brings_its_own_settings(tmp_path):
    small_classifier({"language": "de"}, tiers=1, epochs=1).fit(*TRAIN).save(tmp_path / "tier")
    settings = {"sentence_tier": tmp_path / "tier"}
    with pytest.warns(UserWarning, match="its own 'vectors'"):
        fitted = small_classifier(settings, vectors="other.bin", epochs=1).fit(*TRAIN)
    assert fitted._stored.manifest.language == "de"
    assert fitted._stored.manifest.settings["vectors"] == "random"
    with pytest.raises(TiercnnError, match="static or non-static"):
        small_classifier(settings, variant="extended").fit(*TRAIN)


def test_chen_needs_a_sentence_tier():
    with pytest.raises(TiercnnError, match="sentence_tier="):
        small_classifier(recipe="chen").fit(*TRAIN)


def test_half_the_words_are_replaced():
    sentences = [" ".join(f"w{row}-{place}" for place in range(8)) for row in range(500)]
    with tempfile.TemporaryFile() as file:
        examples = real_and_corrupted(sentences, np.arange(1, 501), 0, TextSpool(file))
        texts = np.array([text.split() for text in examples.texts])
    assert examples.labels[:2] == ["real", "corrupted"]
    assert [" ".join(words) for words in texts[::2]] == sentences
    replaced = (texts[::2] != texts[1::2]).sum(axis=1)
    assert replaced.max() == 4
    assert replaced.mean() > 3.99


def test_pretraining_learns_word_order_and_can_be_built_on(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"We had {a} lunch today. It was very {b}." for a in KNOWN for b in KNOWN]
    (tmp_path / "raw.txt").write_text("\n".join(lines))
    small = ["--config", write_small_config(tmp_path / "small.toml", epochs=10)]
    assert "1 tier on 1," in tiercnn("pretrain", "raw.txt", "-o", "tier", *small).err
    answers = load("tier").predict(["We had ripe lunch today.", "We was very lunch It"])
    assert answers == ["real", "corrupted"]
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *TRAIN)
    assert (
        "accuracy 100"
        in tiercnn(
            "train", "fruit.csv", "-o", "m", "--sentence-tier", "tier", *small, "--epochs", 20
        ).out
    )


def test_wordnet_gives_its_glosses(tmp_path):
    (tmp_path / "data.noun").write_text(
        "  1 A licence | of use  \n00001740 03 n 01 pear 0 | a fruit  \n"
    )
    (tmp_path / "data.adv.gz").write_bytes(
        gzip.compress(b'00000001 02 r 01 so 0 | thus; "so it is"\n')
    )
    assert list(raw_texts(str(tmp_path), ReadOptions())) == ["a fruit", 'thus; "so it is"']


def test_all_of_wordnet_is_read(data_dir):
    assert sum(1 for _ in raw_texts(str(data_dir / "wordnet"), ReadOptions())) == 117_791


def test_folds_are_stratified_and_keep_copies_together():
    texts, labels = [str(row // 2) for row in range(200)], ["a"] * 150 + ["b"] * 50
    targets = Examples(texts, labels).targets(["a", "b"])
    folds = deal_folds(text_keys(texts), targets, 5, np.random.default_rng(0))
    assert_array_equal(folds[::2], folds[1::2])
    assert np.bincount(folds[:150]).tolist() == [30] * 5
    assert np.bincount(folds[150:]).tolist() == [10] * 5


def test_cross_validation_scores_rows_that_were_not_learnt(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = ["--config", write_small_config(tmp_path / "small.toml", epochs=15), "--cv", 3]
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *TRAIN)
    assert "standard deviation" in tiercnn("train", "fruit.csv", *small).out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fruit.csv", "small.toml"]
    noise = [f"word{row} and word{row}" for row in range(300)]  # learnt by heart, or not at all
    write_csv(tmp_path / "noise.csv", ["text", "label"], noise, TRAIN[1])
    for name, least, most in [("fruit.csv", 0.95, 1), ("noise.csv", 0.2, 0.45)]:
        tiercnn("train", name, *small, "-o", "model")
        scores = json.loads(tiercnn("info", "model", "--json").out)["training"]["cross_validation"]
        assert len(scores["accuracy"]["folds"]) == 3
        assert least <= scores["accuracy"]["mean"] <= most
