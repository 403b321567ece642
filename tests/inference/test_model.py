import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, float_logits, fruit, python, small_classifier

from tiercnn import TextClassifier, TiercnnError, load, read
from tiercnn.inference.model import sentence_batches
from tiercnn.inference.predictor import Predictor
from tiercnn.inference.table import table_scales
from tiercnn.network.activations import softmax
from tiercnn.network.architecture import Architecture, TierShape
from tiercnn.ops import kernel
from tiercnn.ops.cpu import CpuOps
from tiercnn.storage.model_file import Manifest, StoredModel, read_model
from tiercnn.text.words import WordRules

TEXTS = fruit(600, seed=1)[0]


@pytest.fixture
def model(model_path):
    return load(model_path)


@pytest.mark.parametrize("tiers", [1, 2])
def test_the_table_matches_the_training_network_within_a_thousandth(
    english_vectors, tmp_path, tiers
):
    path = tmp_path / "tickets.tiercnn"
    TextClassifier(tiers=tiers, epochs=6).fit(*read(ROOT / "examples/tickets.csv")).save(path)
    texts, stored = [*read(ROOT / "examples/tickets-test.csv")[0], ""], read_model(path)
    logits = float_logits(stored, texts)
    assert_allclose(load(path).predict_proba(texts), softmax(logits), atol=1e-3)


def test_the_table_cannot_overflow():
    shape, vectors = TierShape((64,), 2, "relu"), np.array([[7.0], [-7.0]], np.float16)
    weight = np.random.default_rng(0).uniform(0.5, 1, (128, 1)).astype(np.float32)
    tier = Architecture.of([shape]).bottom
    tensors = {tier.weight: weight, tier.bias: np.zeros(2, np.float32)}
    tensors["table.scales"] = table_scales(CpuOps(), vectors, tensors, tier)
    tensors |= {"words.vectors": vectors, "output.weight": np.zeros((1, 2), "f4")}
    tensors |= {"output.bias": np.zeros(1, "f4")}
    tensors["tokenizer"] = np.frombuffer(WordRules().definition([]).encode(), np.uint8)
    stored = StoredModel(Manifest("single-label", ["a"], [shape], "en"), tensors)
    maxima = Predictor(stored).answers(["word " * 64]).vectors
    assert_allclose(maxima[0], 7 * weight.reshape(64, 2).sum(axis=0), rtol=1e-3)


def test_any_text_gets_probabilities_that_sum_to_one(model):
    texts = ["ripe", "", "   ", "Crisp cider.", None, "\ud800", "J\xa0.", "\x00", "zzz " * 5000]
    probabilities = model.predict_proba(texts)
    assert probabilities.shape == (len(texts), 3)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert model.predict(texts)[0:4:3] == ["pear", "apple"]
    assert_array_equal(probabilities[1], probabilities[2])


def test_no_texts_give_no_rows(model):
    assert model.predict([]) == model.classify([]) == []
    assert model.predict_proba([]).shape == (0, 3)
    assert model.embed([]).shape == (0, model.embed(["a"]).shape[1])


def test_a_result_depends_on_its_text_alone(model_path):
    together = load(model_path, threads=3).predict_proba([*TEXTS, "It was ripe. " * 3000])
    fresh = load(model_path, threads=1)
    for row in (599, 0, 257):
        assert_array_equal(fresh.predict_proba([TEXTS[row]])[0], together[row])


def test_line_feeds_give_one_prediction_and_trailing_ones_change_nothing(model):
    vectors = model.embed(["a ripe\npear", "a ripe\npear\n", "a ripe\npear\r\n\r\n"])
    assert_array_equal(vectors, [vectors[0]] * 3)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one text", "not one string"),
        (b"one text", "not one string"),
        (["a", 3], r"texts\[1\] is int"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column"),
        ({"text": "a"}, "not dict"),
        (None, "not NoneType"),
    ],
)
def test_what_is_not_a_column_of_texts_is_refused(model, texts, cause):
    for method in (model.predict, model.predict_proba, model.embed, model.classify):
        with pytest.raises(TiercnnError, match=cause):
            method(texts)


def test_columns_are_taken_by_position(model):
    texts = ["ripe green", None, "crisp cider"]
    expected = model.predict_proba(texts)
    for column in [
        iter(texts),
        np.array(texts),
        pd.Series(texts, index=[5, 0, 2]),
        pd.Series(texts, dtype="string"),
        pd.DataFrame({"text": texts}),
        pl.Series(texts),
        pl.DataFrame({"text": texts}),
    ]:
        assert_array_equal(model.predict_proba(column), expected)


@pytest.mark.parametrize("names", [("pear", "apple", "mango"), ("2", "10", "1"), (2, 10, 1)])
def test_columns_follow_labels_before_and_after_reload(tmp_path, names):
    texts, fruits = fruit(150)
    labels = [names[fruits.index(name)] for name in fruits]
    classifier = small_classifier(epochs=25).fit(texts, labels)
    classifier.save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert classifier.classes_[classifier.predict_proba(texts).argmax(1)].tolist() == labels
    assert [model.labels[i] for i in model.predict_proba(texts).argmax(1)] == labels
    assert model.predict(texts) == labels


def test_classify(model):
    (best,), (proba,) = model.classify(["ripe juicy"]), model.predict_proba(["ripe juicy"])
    assert best == {"label": "pear", "probability": proba.max()}
    (unsure,) = model.classify(["ripe juicy"], top_k=9, min_probability=1.0)
    assert unsure["label"] is None
    assert unsure["candidates"][0] == best
    assert [c["probability"] for c in unsure["candidates"]] == sorted(proba, reverse=True)
    for wrong in ({"top_k": 0}, {"min_probability": 50}):
        with pytest.raises(TiercnnError, match=next(iter(wrong))):
            model.classify(["a"], **wrong)


def test_sentence_vectors_come_with_their_place(model):
    texts = [*TEXTS[:300], "", "  Très ripe.\n\nA cider!  "]
    [(vectors, places)] = sentence_batches(model, texts)
    assert [texts[row][a:b] for row, a, b in places[-2:]] == ["Très ripe.", "A cider!"]
    assert len(vectors) == len(places) == 602
    assert_array_equal(vectors[-1], next(sentence_batches(model, ["A cider!"]))[0][0])


def test_eight_threads_with_tiny_caches_agree_with_one(model_path):
    expected = load(model_path).embed(TEXTS)
    shared = Predictor(read_model(model_path), table_bytes=3000, cached_words=8)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: shared.answers([text]).vectors[0], TEXTS * 3))
    assert_array_equal(found, np.tile(expected, (3, 1)))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_agrees_even_if_locks_were_held(model_path):
    expected, model = load(model_path).predict_proba(TEXTS), load(model_path, threads=2)
    model.predict(["ripe"] * 1000)  # starts the pool, and leaves most of the table empty
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(model.predict_proba(TEXTS)), daemon=True)
    with kernel._loading:
        child.start()
    assert_array_equal(answers.get(timeout=120), expected)
    child.join()


def test_a_pickled_model_agrees(model):
    assert_array_equal(pickle.loads(pickle.dumps(model)).embed(TEXTS), model.embed(TEXTS))


def test_a_moved_model_needs_no_network_vectors_or_training_code(model_path, model, tmp_path):
    moved = shutil.copy(model_path, tmp_path / "elsewhere")
    printed = python(
        "import sys, tiercnn; print(tiercnn.load(sys.argv[1]).classify(['a ripe pear']));"
        "heavy = 'tiercnn.training', 'tiercnn.vectors', 'huggingface_hub', 'sklearn', 'torch';"
        "print([name for name in heavy if name in sys.modules])",
        moved,
    )
    assert printed.splitlines() == [str(model.classify(["a ripe pear"])), "[]"]
