import os
import random
import socket
import sys
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ROOT, SMALL, fruit, fruit_text, python, small_classifier

from tiercnn import TextClassifier, TiercnnError, read
from tiercnn.ops import cpu
from tiercnn.settings.resolve import DataSize, resolved_settings
from tiercnn.settings.schema import ENGLISH_VECTORS, Settings
from tiercnn.storage.model_file import read_model
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import hold_out, text_keys
from tiercnn.tasks.task import Validation
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.trainer import best_epoch
from tiercnn.training.pipeline import train

TEST = fruit(90, seed=1)


def sized(rows, labels, **given):
    return resolved_settings(Settings(**given), DataSize(rows, labels, labels))


def held_out(texts, labels, seed=0):
    targets = Examples(texts, labels).targets(sorted(set(labels)))
    return hold_out(text_keys(texts), targets, 0.1, np.random.default_rng(seed))


def test_validation_is_stratified():
    labels = ["a"] * 700 + ["b"] * 200 + ["c"] * 100 + ["lone"]
    for seed in range(20):
        held = held_out([str(row) for row in range(len(labels))], labels, seed)
        assert Counter(np.array(labels)[held].tolist()) == {"a": 70, "b": 20, "c": 10}


def test_copies_of_a_text_stay_on_one_side():
    texts = [f"{'Text' if row % 2 else ' text'} {row // 4}" for row in range(800)] + ["spam"] * 200
    held = held_out(texts, random.Random(0).choices("ab", k=1000))
    assert 80 <= held.sum() <= 100
    assert set(held[:800].reshape(200, 4).sum(axis=1)) == {0, 4}
    assert not held[800:].any()


def test_rows_sorted_by_label_are_learnt_in_one_epoch():
    rows = sorted(zip(*fruit(3000), strict=True), key=lambda row: row[1])
    assert small_classifier(epochs=1).fit(*zip(*rows, strict=True)).score(*TEST) > 0.95


def test_a_class_of_one_row_is_kept_and_named():
    texts, labels = fruit(100, names=("pear", "apple"))
    with pytest.warns(UserWarning, match="Fewer than 5 rows have the label 'plum'"):
        fitted = small_classifier().fit([*texts, "Purple jam."], [*labels, "plum"])
    assert fitted.classes_.tolist() == ["apple", "pear", "plum"]


@pytest.mark.parametrize(
    "labels", [["a"] * 30, list(range(30)), list(range(20_001)) * 2], ids=["one", "own", "many"]
)
def test_labels_that_cannot_be_learnt_are_refused_before_any_work(labels):
    with pytest.raises(TiercnnError, match="label="):
        small_classifier(vectors="never-opened").fit(["text"] * len(labels), labels)


@pytest.mark.parametrize("vectors", ["random", None])
def test_forty_rows_are_learnt_with_defaults(request, vectors):
    if vectors is None:
        request.getfixturevalue("english_vectors")
    texts, labels = (column[:40] for column in read(ROOT / "examples/tickets.csv"))
    fitted = TextClassifier(vectors=vectors).fit(texts, labels)
    assert fitted.score(texts, labels) == 1
    assert fitted.predict_proba(texts).max(axis=1).mean() > 0.8


def test_training_length_follows_the_data():
    steps = [sized(rows, 2).epochs * rows for rows in (200, 2000, 20_000, 200_000)]
    assert steps == sorted(steps)
    assert sized(200, 2).epochs >= 30
    assert sized(200_000, 2).epochs == 2


def test_tiers_follow_the_texts():
    texts, labels = fruit(60)
    one_sentence = [text.replace(".", ",") for text in texts]
    for rows, tiers in [(texts, 2), (one_sentence, 1), (["A pear. " * 900, *one_sentence[1:]], 1)]:
        assert len(small_classifier(epochs=1).fit(rows, labels)._stored.manifest.tiers) == tiers


def test_the_seed_alone_decides_the_weights(monkeypatch):
    monkeypatch.setattr(cpu, "_LEAST_SHARE", 1)
    runs = [{"n_jobs": 1}, {"n_jobs": 3}, {"n_jobs": 3}, {"random_state": 1}]
    sums = [small_classifier(epochs=2, **run).fit(*fruit(200))._stored.checksum() for run in runs]
    assert sums[0] == sums[1] == sums[2] != sums[3]


def test_the_best_epoch_is_kept():
    texts, labels = fruit(300, seed=1)
    wrong = texts, labels[1:] + labels[:1]  # so each epoch makes validation worse
    fitted = small_classifier(epochs=12).fit(*fruit(100), validation_data=wrong)
    scores = [record["validation_accuracy"] for record in fitted.history_]
    assert fitted.score(*wrong) == pytest.approx(max(scores), abs=0.01)
    assert max(scores) > scores[-1] + 0.1


def test_the_final_pass_learns_the_held_out_rows():
    texts, labels = fruit(300)
    texts = [f"{text} Word{row}" for row, text in enumerate(texts)]
    kim = {"recipe": "kim", "token_dropout": 0}  # which keeps the words of one text alone
    trained = [
        small_classifier(kim | {"final_pass": final}, epochs=3).fit(texts, labels)
        for final in (False, True)
    ]
    without, with_it = (len(fitted._stored.tensors["words.trained_ids"]) for fitted in trained)
    assert with_it >= without + 20


def test_static_vectors_stay_as_they_were():
    tensors = small_classifier(variant="static", epochs=2).fit(*fruit(60))._stored.tensors
    assert len(tensors["words.trained_ids"]) == 0


def ambiguous(rows_of_pear, rows_of_apple):
    """Texts that say nothing of their label."""
    rng = random.Random(0)
    labels = ["pear"] * rows_of_pear + ["apple"] * rows_of_apple
    return [fruit_text([], rng) for _ in labels], labels


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "expected"),
    [(None, None, 0.2), ("balanced", None, 0.5), ({"apple": 16}, None, 0.8), (None, 4.0, 0.5)],
)
def test_weights_move_probabilities_as_they_should(class_weight, sample_weight, expected):
    texts, labels = ambiguous(1600, 400)
    weights = sample_weight and [sample_weight if x == "apple" else 1 for x in labels]
    settings = {"label_smoothing": 0, "validation_share": 0}
    fitted = small_classifier(settings, epochs=1, class_weight=class_weight)
    apple = fitted.fit(texts, labels, weights).predict_proba(texts)[:, 0]
    assert apple.mean() == pytest.approx(expected, abs=0.06)


def test_balancing_very_unequal_classes_keeps_the_large_one():
    texts, labels = fruit(2400, names=["pear"] * 79 + ["apple"])
    fitted = small_classifier(class_weight="balanced").fit(texts, labels)
    assert fitted.score(*fruit(200, seed=1, names=["pear", "apple"])) > 0.9


def test_class_weights_may_have_numpy_keys():
    weights = dict(zip(np.arange(2), np.array([1.0, 2.0]), strict=True))
    fitted = small_classifier(epochs=1, class_weight=weights).fit(fruit(60)[0], [0, 1] * 30)
    assert fitted._stored.manifest.training["class_weights"] == [1, 2]


def test_a_flawless_validation_does_not_bring_certainty():
    probabilities = small_classifier(epochs=6).fit(*fruit(1500)).predict_proba(TEST[0])
    assert 0.98 < probabilities.max(axis=1).mean() < 0.9999


def test_rows_of_weight_zero_are_as_if_absent():
    texts, labels = fruit(90)
    weighted = small_classifier(epochs=2).fit([*texts, "x"], [*labels, "kiwi"], [1] * 90 + [0])
    plain = small_classifier(epochs=2).fit(texts, labels)
    assert_array_equal(weighted.predict_proba(texts), plain.predict_proba(texts))


@pytest.mark.parametrize(
    ("counts", "class_weight", "metric"),
    [
        ((150, 150), None, "accuracy"),
        ((150, 150), "balanced", "macro_f1"),
        ((270, 30), None, "macro_f1"),
    ],
)
def test_the_metric_suits_the_balance(counts, class_weight, metric):
    fitted = small_classifier(epochs=1, class_weight=class_weight).fit(*ambiguous(*counts))
    assert fitted._stored.manifest.training["validation"]["metric"] == metric


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory as Linux gives it")
@pytest.mark.parametrize("tiers", [1, 2])
def test_one_huge_row_costs_memory_in_proportion(tiers):
    code = """
import random, re, sys
from tiercnn import TextClassifier
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
words = [f"w{n}" for n in range(5000)]
texts, labels = [" ".join(random.choices(words, k=8)) for _ in range(1000)], [0, 1] * 500
classifier = TextClassifier(vectors="random", epochs=1, tiers=int(sys.argv[1]))
classifier.fit(texts, labels).predict(texts)
before, texts[0] = peak(), " ".join(random.choices(words, k=200_000))
classifier.fit(texts, labels).predict(texts)
print(peak() - before)
"""
    assert int(python(code, tiers)) < 200  # MB; one padded batch would take 10,000


@pytest.mark.parametrize(
    ("text", "symptom"),
    [
        ("送餐很快，味道也非常好吃，下次还会再点", "unknown"),
        ("Die Lieferung kam pünktlich, aber die Verpackung war leider beschädigt.", "pieces"),
    ],
)
def test_english_vectors_that_are_given_for_other_languages_are_doubted(
    english_vectors, text, symptom
):
    with pytest.warns(UserWarning, match=f"{symptom}.*paraphrase-multilingual-MiniLM-L12-v2"):
        TextClassifier(vectors=ENGLISH_VECTORS, teacher="none", epochs=1, filters=4).fit(
            [text] * 10, [0, 1] * 5
        )


def test_without_a_network_the_error_names_the_flag(tmp_path):
    code = """
import time, tiercnn
time.sleep = lambda seconds: None  # between the hub client's retries
try: tiercnn.TextClassifier().fit(["a", "b"] * 9, [0, 1] * 9)
except tiercnn.TiercnnError as error: print(error)
"""
    with socket.socket() as deaf:  # bound, and never listening
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        printed = python(code, env=os.environ | hub | {"HF_HUB_CACHE": str(tmp_path)})
    assert "cannot be reached" in printed
    assert "refused" in printed
    assert 'vectors="random"' in printed


def test_real_questions_are_classified(data_dir, english_vectors):
    fitted = TextClassifier(epochs=3).fit(*read(data_dir / "sentences/trec.train.txt.gz"))
    assert fitted.score(*read(data_dir / "sentences/trec.test.txt.gz")) > 0.87


def test_batches_and_the_adversarial_pass_follow_the_data_unless_given():
    small, large, huge = (sized(rows, 2) for rows in (500, 20_000, 500_000))
    assert (small.batch_size, large.batch_size, huge.batch_size) == (50, 128, 128)
    assert small.learning_rate == 0.002 < large.learning_rate
    assert large.adversarial_step > huge.adversarial_step == 0
    given = {"epochs": 3, "batch_size": 7, "learning_rate": 0.1, "adversarial_step": 0.3}
    assert given.items() <= vars(sized(500_000, 2, **given)).items()


@pytest.mark.parametrize(
    ("last", "lenient", "best"), [(0.895, True, 3), (0.895, False, 2), (0.88, True, 2)]
)
def test_a_later_epoch_may_win_within_a_standard_error(last, lenient, best):
    held = Validation(np.arange(1000), np.zeros((1000, 2)), np.ones(1000), np.ones(2), "accuracy")
    history = [{"epoch": i, "validation_accuracy": x} for i, x in enumerate([0.8, 0.9, last], 1)]
    assert best_epoch(history, held, Settings(optimizer="adam" if lenient else "adagrad")) == best


def test_the_sentences_own_loss_shapes_the_first_tier_and_is_not_saved(tmp_path):
    tensors = []
    for share in (0, 2):
        classifier = small_classifier({"sentence_loss": share}, tiers=2, epochs=2)
        classifier.fit(*fruit(120)).save(tmp_path / "m")
        tensors.append(read_model(tmp_path / "m").tensors)
    assert tensors[0].keys() == tensors[1].keys()
    assert not np.allclose(tensors[0]["tier1.weight"], tensors[1]["tier1.weight"], atol=1e-3)


def test_the_final_pass_follows_the_epochs_that_ran():
    steps = []
    settings = Settings(**SMALL, vectors="random", optimizer="adagrad", epochs=1000, patience=2)
    texts, labels = fruit(300)
    run = Run(on_step=lambda done, total: steps.append(done))
    shuffled = np.random.default_rng(0).permutation(labels).tolist()
    model = train(Inputs(Examples(texts, shuffled), settings, run))
    epochs = len(model.manifest.training["history"])
    assert 6 * epochs < len(steps) <= 7 * epochs + 2 < 1000


def test_many_labels_get_more_filters_and_epochs():
    assert sized(9000, 77).epochs > sized(9000, 6).epochs
    for count, filters in [(3, 128), (60, 256)]:
        labels = list(range(count)) * 5
        classifier = TextClassifier(vectors="random", epochs=1).fit(list(map(str, labels)), labels)
        assert classifier.transform(["1"]).shape == (1, 3 * filters)
        assert classifier._stored.manifest.settings["filters"] == filters
